"""The actions that lead from one classic page to another. Browsers go back, and scrapers jump."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from shopfloor.core.actions import search_for
from shopfloor.core.nodes import BUTTON, Node
from shopfloor.core.server_hooks import Browsing
from shopfloor.storefront.rules import after_click
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State

FARTHEST_PAGE = 100
_PREVIOUS = Node("< Prev", BUTTON)
# By group and value, the name under which an option is clicked, where that is not the value.
OptionNames = Mapping[tuple[str, str], str]


class ClassicBrowsing(Browsing):
    def candidates(self, here: State, there: State) -> Iterator[list[str]]:
        return routes(here, there, {})

    def is_same_page(self, one: State, other: State) -> bool:
        return is_same_place(one, other)

    def is_choice(self, before: State, after: State) -> bool:
        return before.view == after.view == ITEM

    def is_change(self, before: State, after: State) -> bool:
        return after.done

    def query(self, state: State) -> str | None:
        return None if state.view in (START, DONE) else state.query


def is_same_place(one: State, other: State) -> bool:
    if (one.view, one.asin, dict(one.options)) != (other.view, other.asin, dict(other.options)):
        return False
    # An address can hold a query that no action can, such as one with a bracket.
    is_same_search = search_for(one.query) == search_for(other.query)
    return one.view in (START, DONE) or (is_same_search and one.page_number == other.page_number)


def routes(here: State, there: State, names: OptionNames) -> Iterator[list[str]]:
    """Up to two pages back and then onward, or else a new search."""
    yield []
    if there.view == START:
        yield ["click[back to search]"]
        return
    for backs in range(3):
        yield ["click[< prev]"] * backs + _onward(here, there, names)
        here = after_click(here, _PREVIOUS)
    if 1 <= there.page_number <= FARTHEST_PAGE:
        results = State(there.task, there.session, RESULTS, there.query, there.page_number)
        paging = ["click[next >]"] * (there.page_number - 1)
        yield [search_for(there.query), *paging, *_onward(results, there, names)]


def _onward(here: State, there: State, names: OptionNames) -> list[str]:
    """The clicks forward from a page of results or an item."""
    clicks = []
    if here.view == RESULTS and there.view != DONE and there.page_number <= FARTHEST_PAGE:
        clicks += ["next >"] * (there.page_number - max(here.page_number, 1))
    if there.view != RESULTS:
        clicks += [] if here.view == ITEM else [there.asin or ""]
        clicks += [names.get(option, option[1]) for option in there.options if option not in here.options]
        clicks += ["buy now"] if there.view == DONE else [there.view] if there.view in SUB_PAGES else []
    return [f"click[{name.lower()}]" for name in clicks]
