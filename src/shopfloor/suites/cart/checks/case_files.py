"""The cases of an audit, and users' own, read from a JSON file: actions to play, or an end state written out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.progress import Progress, tracked
from shopfloor.storage import documents
from shopfloor.storage.text import TextFile
from shopfloor.suites.cart.checks.cases import Case, EndState, end_state, play
from shopfloor.suites.cart.checks.mugs import mug_cases
from shopfloor.suites.cart.checks.near_misses import near_miss_cases
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.cart.task import ENDINGS, FINISH, CartTask
from shopfloor.suites.cart.task_files import read_account, read_task

CASE_FILE_VERSION = 1


def select_cases(shop: CartShop, file: Path | None, tasks: Sequence[int], progress: Progress) -> Iterator[Case]:
    """The cases of a file and the near misses of these tasks; with neither, the built-in experiment."""
    if file is not None:
        yield from read_cases(file, shop)
    elif not tasks:
        yield from mug_cases(shop)
    for task in tracked(tasks, "Auditing tasks", progress):
        yield from near_miss_cases(shop, task)


def read_cases(path: Path, shop: CartShop) -> list[Case]:
    with documents.reading(TextFile.read(path), "cases", CASE_FILE_VERSION) as entries:
        cases = [
            (where, documents.fields(entry, where, ("task", "right"), ("name", "kind", "actions", "end")))
            for where, entry in entries
        ]
        own = shop.with_tasks([_task(case["task"], f"{where}.task", shop) for where, case in cases])
        return [_case(case, where, own, index) for index, (where, case) in enumerate(cases)]


def _task(value: Any, where: str, shop: CartShop) -> CartTask:
    if isinstance(value, dict):
        return read_task(value, where, 0, shop.inventory)
    return shop.tasks[documents.whole(value, where, least=0, most=len(shop.tasks) - 1)]


def _case(case: dict[str, Any], where: str, shop: CartShop, index: int) -> Case:
    if ("actions" in case) == ("end" in case):
        raise UsageError(f"{where} needs either 'actions' or 'end'. Give one of them.")
    right = documents.flag(case["right"], f"{where}.right")
    name = documents.text(case.get("name", where), f"{where}.name")
    kind = documents.text(case.get("kind", "right" if right else "wrong"), f"{where}.kind")
    if "end" in case:
        return Case(name, kind, right, _written_end(case["end"], f"{where}.end", shop, index))
    actions = [documents.text(action, place) for place, action in documents.items(case["actions"], f"{where}.actions")]
    try:
        return Case(name, kind, right, end_state(shop, play(shop, index, actions)))
    except UsageError as error:
        raise UsageError(f"{where}.actions: {error}") from error


def _written_end(value: Any, where: str, shop: CartShop, index: int) -> EndState:
    end = documents.fields(value, where, optional=("cart", "orders", "ending", "url", "page"))
    return EndState(
        shop.tasks[index],
        read_account({key: end.get(key) for key in ("cart", "orders")}, where, shop.inventory),
        documents.choice(end.get("ending", FINISH), f"{where}.ending", ENDINGS),
        documents.text(end.get("url", ""), f"{where}.url"),
        documents.text(end.get("page", ""), f"{where}.page"),
    )
