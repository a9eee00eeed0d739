"""Labelled end states, which is what evaluators are tested against."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from shopfloor.errors import UsageError
from shopfloor.suites.cart.account import Account
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.cart.task import CartTask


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
