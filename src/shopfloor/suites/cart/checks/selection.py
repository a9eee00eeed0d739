"""Which cases an audit covers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from shopfloor.progress import Progress, tracked
from shopfloor.suites.cart.checks.case_files import read_cases
from shopfloor.suites.cart.checks.cases import Case
from shopfloor.suites.cart.checks.mugs import mug_cases
from shopfloor.suites.cart.checks.near_misses import near_miss_cases
from shopfloor.suites.cart.suite import CartShop


def select_cases(shop: CartShop, file: Path | None, tasks: Sequence[int], progress: Progress) -> Iterator[Case]:
    """The cases of a file and the near misses of these tasks; with neither, the built-in experiment."""
    if file is not None:
        yield from read_cases(file, shop)
    elif not tasks:
        yield from mug_cases(shop)
    for task in tracked(tasks, "Auditing tasks", progress):
        yield from near_miss_cases(shop, task)
