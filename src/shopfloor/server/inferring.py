"""From the addresses that a client asks for to the actions that lead there, so that its episode can be replayed.

An address may be any distance from the one before: browsers go back, and scrapers jump.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from shopfloor.suites.classic.finder import find_products
from shopfloor.suites.classic.pages import RESULTS_PER_PAGE
from shopfloor.suites.classic.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State
from shopfloor.suites.classic.suite import Shop

_FARTHEST_PAGE = 100


def find_actions(shop: Shop, here: State, there: State) -> list[str] | None:
    """Actions from one state to another. None if no actions lead there."""
    for actions in _candidates(shop, here, there):
        if is_same_place(reduce(shop.step, actions, here), there):
            return actions
    return None


def is_same_place(one: State, other: State) -> bool:
    if (one.view, one.asin, dict(one.options)) != (other.view, other.asin, dict(other.options)):
        return False
    return one.view in (START, DONE) or (one.query, one.page_number) == (other.query, other.page_number)


def _candidates(shop: Shop, here: State, there: State) -> Iterator[list[str]]:
    """The routes worth trying, shortest first."""
    yield []
    if there.view == START:
        yield ["click[back to search]"]
        return
    for backs in range(3):
        back = ["click[< prev]"] * backs
        yield back + _onward(reduce(shop.step, back, here), there)
    for query in _queries(shop, here, there):
        page_number = there.page_number if there.view != DONE else _page_of(shop, query, there.asin or "")
        if page_number <= _FARTHEST_PAGE:
            results = State(there.task, there.session, RESULTS, query, page_number)
            yield [f"search[{query}]", *["click[next >]"] * (page_number - 1), *_onward(results, there)]


def _onward(here: State, there: State) -> list[str]:
    """The clicks forward from a page of results or an item."""
    if there.view == RESULTS:
        return ["click[next >]"] if there.page_number == here.page_number + 1 else []
    names = [] if here.view == ITEM else [there.asin or ""]
    names += [value for group, value in there.options if (group, value) not in here.options]
    names += ["buy now"] if there.view == DONE else [there.view] if there.view in SUB_PAGES else []
    return [f"click[{name.lower()}]" for name in names]


def _queries(shop: Shop, here: State, there: State) -> list[str]:
    if there.view != DONE:
        return [there.query]
    # The address of a purchase does not say how the product was found.
    return [here.query, shop.pack.product(there.asin or "").title.lower().replace("[", " ").replace("\n", " ")]


def _page_of(shop: Shop, query: str, asin: str) -> int:
    found = find_products(shop.pack, shop.seed, query)[: _FARTHEST_PAGE * RESULTS_PER_PAGE]
    position = shop.pack.position(asin)
    return next((rank // RESULTS_PER_PAGE + 1 for rank, each in enumerate(found) if each == position), 1)
