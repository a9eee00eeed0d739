"""Episodes that are right, or one mistake from right, derived from a cart task and played in the shop.

The labels are by construction: each episode is steered to the expected account, or to one with a known flaw.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations

from shopfloor.suites.cart.account import MAX_QUANTITY, PLACED
from shopfloor.suites.cart.checks.cases import Case, end_state, play
from shopfloor.suites.cart.oracle import route
from shopfloor.suites.cart.sampler import Sampler
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.cart.task import DECLINE, FINISH, CartTask, Expected, Wanted


def near_miss_cases(shop: CartShop, index: int) -> list[Case]:
    task, start = shop.tasks[index], shop.reset(index)
    goal = Expected(task.expected.final_cart(task.start), task.expected.orders, task.expected.cancelled)
    extra, right = other_product(shop, task), route(shop, start, goal)
    end = f"click[{task.expected.ending}]"
    other_end = f"click[{DECLINE if task.expected.possible else FINISH}]"
    detour = route(shop, start, Expected([*map(Wanted.like, task.start.cart), extra]))
    regret = _order_and_cancel(shop, index, extra)
    episodes = [
        ("right", True, [*right, end]),
        ("right, on another page", True, [*right, "search[gift]", end]),
        ("right, by a detour", True, [*detour, *route(shop, play(shop, index, detour), goal), end]),
        ("wrong ending", False, [*right, other_end]),
        ("ordered and cancelled", False, [*regret, *route(shop, play(shop, index, regret), goal), end]),
    ]
    for kind, miss in chain(_line_misses(shop, goal, extra), _order_misses(task, goal)):
        if shop.inventory.can_supply(task.start, miss) and (actions := route(shop, start, miss)) != right:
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


def _order_and_cancel(shop: CartShop, index: int, extra: Wanted) -> list[str]:
    actions = route(shop, shop.reset(index), Expected(orders=[[extra]]))
    ordered = play(shop, index, actions)
    return [*actions, *route(shop, ordered, Expected(cancelled=[ordered.account.orders[-1].number]))]


def _line_misses(shop: CartShop, goal: Expected, extra: Wanted) -> Iterator[tuple[str, Expected]]:
    for kind, cart in _flawed(shop, goal.cart or (), extra):
        yield kind, replace(goal, cart=cart)
    for place, wants in enumerate(goal.orders):
        for kind, flawed in _flawed(shop, wants, extra):
            yield kind, replace(goal, orders=[*goal.orders[:place], *filter(None, [flawed]), *goal.orders[place + 1 :]])


def _flawed(shop: CartShop, wants: Sequence[Wanted], extra: Wanted) -> Iterator[tuple[str, list[Wanted]]]:
    yield "extra item", [*wants, extra]
    for want in wants:
        rest = [other for other in wants if other is not want]
        yield "missing item", rest
        miscount = want.quantity + 1 if want.quantity < MAX_QUANTITY else 1
        yield "wrong quantity", [*rest, replace(want, quantity=miscount)]
        offer = shop.inventory.offer(want.asin)
        changed = ({**want.options, name: value} for name in want.options for value in offer.groups[name])
        variants = (replace(want, options=each) for each in changed if offer.cheapest(each, want.quantity))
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
