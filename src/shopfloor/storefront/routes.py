"""The one inference of clicks between pages. Browsers go back, scrapers jump, and logs list only pages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shopfloor.core.actions import search_for
from shopfloor.core.server_hooks import Browsing
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.pages import PREVIOUS, RESULTS_PER_PAGE
from shopfloor.storefront.rules import after_click
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, SUB_PAGES, State

# A route takes fewer clicks on Next than this.
FARTHEST_PAGE = 100
BACK_TO_SEARCH = "click[back to search]"
# By group and value, the name under which an option is clicked, where that is not the value.
OptionNames = Mapping[tuple[str, str], str]


class InferredEpisode(NamedTuple):
    """A session of which only the pages are known, with the actions that lead through them."""

    session: str
    # The file and the line where it starts.
    place: str
    # None if the shop lacks its goal.
    task: int | None
    actions: Sequence[str]
    logged_reward: float | None
    # Why it cannot be played in this shop. It then has no actions.
    obstacle: str = ""
    # Whether it is from the authors' file of demonstrations, which is read to be trained on.
    is_demonstration: bool = False
    # Whether its instruction is that of one of WebShop's human test or eval goals, whatever its index here.
    is_held_out: bool = False
    # How it may differ here from what the person had, each as a clause.
    differences: Sequence[str] = ()


class ClassicBrowsing(Browsing):
    """How a person moves about WebShop's pages. Only a purchase changes anything."""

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
    """Whether two states show the same page, whatever was visited on the way."""
    if (one.view, one.asin, dict(one.options)) != (other.view, other.asin, dict(other.options)):
        return False
    if one.view in (START, DONE):
        return True
    # An address can hold a query that no action can, such as one with a bracket.
    return search_for(one.query) == search_for(other.query) and one.page_number == other.page_number


def is_last_page(state: State, catalogue: Catalogue) -> bool:
    """Whether a state is a page of results that no further result follows."""
    return state.view == RESULTS and state.page_number * RESULTS_PER_PAGE >= len(catalogue.results[state.query])


def routes(here: State, there: State, names: OptionNames) -> Iterator[list[str]]:
    """The actions that may lead from one page to another: up to two pages back and then onward, or a new search."""
    yield []
    if there.view == START:
        yield [BACK_TO_SEARCH]
        return
    for backs in range(3):
        yield ["click[< prev]"] * backs + _onward(here, there, names)
        here = after_click(here, PREVIOUS)
    if 1 <= there.page_number <= FARTHEST_PAGE:
        results = State(there.task, there.session, RESULTS, there.query, there.page_number)
        paging = ["click[next >]"] * (there.page_number - 1)
        yield [search_for(there.query), *paging, *_onward(results, there, names)]


def route_to_result(search: str, rank: int, asin: str) -> list[str]:
    """A search, and the clicks that open the product which it lists at this rank, counted from 0."""
    return [search, *["click[next >]"] * (rank // RESULTS_PER_PAGE), f"click[{asin.lower()}]"]


def _onward(here: State, there: State, names: OptionNames) -> list[str]:
    """The clicks forward from a page of results or an item."""
    clicks = []
    pages_ahead = there.page_number - max(here.page_number, 1)
    if here.view == RESULTS and there.view != DONE and pages_ahead < FARTHEST_PAGE:
        clicks += ["next >"] * pages_ahead
    if there.view != RESULTS:
        if here.view != ITEM:
            clicks.append(there.asin or "")
        clicks += [names.get(option, option[1]) for option in there.options if option not in here.options]
    if there.view == DONE:
        clicks.append("buy now")
    elif there.view in SUB_PAGES:
        clicks.append(there.view)
    return [f"click[{name.lower()}]" for name in clicks]
