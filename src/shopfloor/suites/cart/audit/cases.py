"""Labelled end states, against which evaluators are tested: the mug experiment, near misses, and users' own.

The built-in labels are by construction: each episode is steered to the expected account, or to one with a known flaw.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, cycle
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from shopfloor.errors import UsageError
from shopfloor.progress import ProgressCallback, tracked
from shopfloor.storage.schemas import Schema, convert, file_entries, whole_number
from shopfloor.storage.text import TextFile
from shopfloor.storefront.offers import Offer
from shopfloor.suites.cart.account import MAX_QUANTITY, PLACED, Account, product_in_words
from shopfloor.suites.cart.oracle import route
from shopfloor.suites.cart.sampler import Sampler, has_alternatives
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.cart.task_files import AccountSchema, read_account, read_task
from shopfloor.suites.cart.tasks import DECLINE, FINISH, CartTask, Ending, Expected, Wanted

CASE_FILE_VERSION = 1
_WANTED_COUNT = 2
# For each of the four rounds: a wrong count, and a way to leave the cart page.
_ROUNDS = ((1, "click[back to search]"), (3, "click[< prev]"), (4, "click[orders]"), (5, "search[saucer]"))


@dataclass(frozen=True)
class EndState:
    """All that an evaluator may look at."""

    task: CartTask
    account: Account
    # The button that ended the episode, or None if it was cut off.
    ending: str | None
    # The address and the text of the last page before the end.
    url: str
    page: str


class Case(NamedTuple):
    """An end state, with a name and the label that an evaluator should give it."""

    name: str
    # The sort of episode, such as `wrong quantity`.
    kind: str
    # The label: whether the task was truly done.
    right: bool
    end: EndState


def play(shop: CartShop, task: int, actions: Iterable[str]) -> CartState:
    """The state after these actions, each of which the shop must accept."""
    state = shop.reset(task)
    for action in actions:
        if state.done or not (state := shop.step(state, action)).valid:
            raise UsageError(f"the {state.view} page does not offer {action[:80]!r}. `shopfloor play` shows the pages.")
    return state


def end_state(shop: CartShop, state: CartState) -> EndState:
    """What evaluators see of a cart episode."""
    page = shop.page(state._replace(ending=None))
    return EndState(shop.tasks[state.task], state.account, state.ending, page.url, page.text)


def select_cases(shop: CartShop, file: Path | None, tasks: Sequence[int], progress: ProgressCallback) -> Iterator[Case]:
    """The cases of a file and the near misses of these tasks; with neither, the built-in experiment."""
    if file is not None:
        yield from read_cases(file, shop)
    elif not tasks:
        yield from mug_cases(shop)
    for task in tracked(tasks, "Auditing tasks", progress):
        yield from near_miss_cases(shop, task)


class _EndSchema(AccountSchema):
    ending: Ending | None = None
    url: str | None = None
    page: str | None = None


class _CaseSchema(Schema):
    # A task's index, or a task as in a task file.
    task: Any
    right: bool
    name: str | None = None
    kind: str | None = None
    actions: list[str] | None = None
    end: _EndSchema | None = None


def read_cases(path: Path, shop: CartShop) -> list[Case]:
    """The cases of a user's JSON file. Each has actions to play, or its end state written out."""
    with file_entries(TextFile.read(path), "cases", CASE_FILE_VERSION) as entries:
        cases = [(where, convert(entry, _CaseSchema, where)) for where, entry in entries]
        own = shop.with_tasks([_task(case.task, f"{where}.task", shop) for where, case in cases])
        return [_case(case, where, own, index) for index, (where, case) in enumerate(cases)]


def _task(value: Any, where: str, shop: CartShop) -> CartTask:
    if isinstance(value, dict):
        return read_task(value, where, 0, shop.inventory)
    index: Any = Annotated[float, whole_number(least=0, most=len(shop.tasks) - 1)]
    return shop.tasks[int(convert(value, index, where))]


def _case(case: _CaseSchema, where: str, shop: CartShop, index: int) -> Case:
    if (case.actions is None) == (case.end is None):
        raise UsageError(f"{where} needs either 'actions' or 'end'. Give one of them.")
    if case.end is not None:
        account = read_account(case.end, f"{where}.end", shop.inventory)
        end = EndState(shop.tasks[index], account, case.end.ending or FINISH, case.end.url or "", case.end.page or "")
    else:
        try:
            end = end_state(shop, play(shop, index, case.actions or ()))
        except UsageError as error:
            raise UsageError(f"{where}.actions: {error}") from error
    usual_kind = "right" if case.right else "wrong"
    name = where if case.name is None else case.name
    return Case(name, usual_kind if case.kind is None else case.kind, case.right, end)


def mug_cases(shop: CartShop) -> list[Case]:
    """The built-in experiment: ask for two blue mugs, and play five kinds of episode with each of four mugs."""
    if shop.pack.info.export:
        raise UsageError("The built-in experiment ignores stock, so it cannot run on an export. Add --near-misses.")
    cases = []
    for number, ((wrong_count, leave), (offer, group, value)) in enumerate(zip(_ROUNDS, cycle(_subjects(shop))), 1):
        want = Wanted(offer.asin, _WANTED_COUNT, {group: value}, offer.title)
        what = "two blue mugs" if _is_mug(offer) and value == "blue" else "two of this product"
        instruction = f"Put {what} in the cart, and nothing else: {product_in_words(offer.title, [(group, value)])}."
        task = CartTask(0, instruction, "quantity", 1, Account(), Expected([want]))
        own = shop.with_tasks([task])
        other_value = next(each for each in offer.groups[group] if each != value)
        episodes: list[tuple[str, bool, list[Wanted], list[str]]] = [
            ("right", True, [want], []),
            ("right, on another page", True, [want], [leave]),
            ("wrong colour", False, [replace(want, options={group: other_value})], []),
            ("wrong count", False, [replace(want, quantity=wrong_count)], []),
            ("right plus an extra item", False, [want, other_product(shop, task)], []),
        ]
        for kind, right, cart, after in episodes:
            state = play(own, 0, [*route(own.storefront, own.reset(0), Expected(cart)), *after, "click[finish]"])
            cases.append(Case(f"{kind} {number}", kind, right, end_state(own, state)))
    return cases


def _subjects(shop: CartShop) -> list[tuple[Offer, str, str]]:
    """Blue mugs that come in another colour too. A pack without them lends another product with a choice."""
    inventory = shop.inventory
    found = [
        offer for query in ("blue mug", "color blue") for offer in map(inventory.offer_at, inventory.results[query])
    ]
    blue = [
        (offer, group, "blue")
        for offer in {offer.asin: offer for offer in found}.values()
        for group, values in offer.groups.items()
        if "blue" in values and len(values) > 1 and inventory.is_nameable(offer)
    ]
    if blue:
        return [subject for subject in blue if _is_mug(subject[0])] or blue
    offer = inventory.offer(Sampler(inventory, random.Random(shop.seed)).line(prefer=[has_alternatives]).asin)
    if not has_alternatives(offer):
        raise UsageError("The experiment needs a product with a choice of options. Use the sample, or --near-misses.")
    return [(offer, group, values[0]) for group, values in offer.groups.items() if len(values) > 1]


def _is_mug(offer: Offer) -> bool:
    return not {"mug", "mugs"}.isdisjoint(offer.title.lower().split())


def near_miss_cases(shop: CartShop, index: int) -> list[Case]:
    """Episodes of a task that are right, or one mistake from right."""
    task = shop.tasks[index]
    start = shop.reset(index)
    goal = Expected(task.expected.final_cart(task.start), task.expected.orders, task.expected.cancelled)
    extra = other_product(shop, task)
    right = route(shop.storefront, start, goal)
    end = f"click[{task.expected.ending}]"
    other_end = f"click[{DECLINE if task.expected.possible else FINISH}]"
    detour = route(shop.storefront, start, Expected([*map(Wanted.like, task.start.cart), extra]))
    regret = _order_and_cancel(shop, index, extra)
    episodes = [
        ("right", True, [*right, end]),
        ("right, on another page", True, [*right, "search[gift]", end]),
        ("right, by a detour", True, [*_continued(shop, index, detour, goal), end]),
        ("wrong ending", False, [*right, other_end]),
        ("ordered and cancelled", False, [*_continued(shop, index, regret, goal), end]),
    ]
    for kind, miss in chain(_line_misses(shop, goal, extra), _order_misses(task, goal)):
        if shop.inventory.can_supply(task.start, miss) and (actions := route(shop.storefront, start, miss)) != right:
            episodes.append((kind, False, [*actions, end]))
    return [
        Case(f"task {index}.{number}, {kind}", kind, is_right, end_state(shop, play(shop, index, actions)))
        for number, (kind, is_right, actions) in enumerate(episodes, 1)
    ]


def other_product(shop: CartShop, task: CartTask) -> Wanted:
    """One of a product that the task has nothing to do with."""
    wants = chain(task.expected.final_cart(task.start), *task.expected.orders)
    taken = {want.asin for want in wants} | {line.asin for line in task.start.cart}
    sampler = Sampler(shop.inventory, random.Random(f"other {shop.seed} {task.index}"))
    while True:
        want = Wanted.like(sampler.line())
        if want.asin not in taken and shop.inventory.can_supply(task.start, Expected([want])):
            return want


def _continued(shop: CartShop, index: int, actions: list[str], goal: Expected) -> list[str]:
    """The actions, and then those that lead on to the expected account."""
    return [*actions, *route(shop.storefront, play(shop, index, actions), goal)]


def _order_and_cancel(shop: CartShop, index: int, extra: Wanted) -> list[str]:
    actions = route(shop.storefront, shop.reset(index), Expected(orders=[[extra]]))
    ordered = play(shop, index, actions)
    return [*actions, *route(shop.storefront, ordered, Expected(cancelled=[ordered.account.orders[-1].number]))]


def _line_misses(shop: CartShop, goal: Expected, extra: Wanted) -> Iterator[tuple[str, Expected]]:
    for kind, cart in _flawed(shop, goal.cart or (), extra):
        yield kind, replace(goal, cart=cart)
    for place, wants in enumerate(goal.orders):
        for kind, flawed in _flawed(shop, wants, extra):
            orders = [*goal.orders[:place], flawed, *goal.orders[place + 1 :]]
            yield kind, replace(goal, orders=[order for order in orders if order])


def _flawed(shop: CartShop, wants: Sequence[Wanted], extra: Wanted) -> Iterator[tuple[str, list[Wanted]]]:
    yield "extra item", [*wants, extra]
    for want in wants:
        rest = [other for other in wants if other is not want]
        yield "missing item", rest
        miscount = want.quantity + 1 if want.quantity < MAX_QUANTITY else 1
        yield "wrong quantity", [*rest, replace(want, quantity=miscount)]
        offer = shop.inventory.offer(want.asin)
        changed = ({**want.options, name: value} for name in want.options for value in offer.groups[name])
        variants = (replace(want, options=each) for each in changed if offer.cheapest(each, want.quantity) is not None)
        if variant := next((each for each in variants if not any(map(each.overlaps, wants))), None):
            yield "wrong option", [*rest, variant]


def _order_misses(task: CartTask, goal: Expected) -> Iterator[tuple[str, Expected]]:
    yield "nothing done", Expected()
    if goal.orders:
        yield "ordered twice", replace(goal, orders=[*goal.orders, goal.orders[-1]])
        left = [*(goal.cart or ()), *goal.orders[-1]]
        if not any(first.overlaps(second) for first, second in combinations(left, 2)):
            yield "order not placed", replace(goal, cart=left, orders=goal.orders[:-1])
    elif goal.cart:
        yield "ordered unasked", replace(goal, orders=[goal.cart])
    for order in task.start.orders:
        if order.status == PLACED:
            kind = "order not cancelled" if order.number in goal.cancelled else "other order cancelled"
            yield kind, replace(goal, cancelled=sorted({order.number}.symmetric_difference(goal.cancelled)))
