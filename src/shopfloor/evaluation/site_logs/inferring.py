"""From the pages that a person saw to actions that lead through them.

A browser's Back button leaves no line in a log, so a page need not follow from the one before it. The clicks that
lead there in the shop are filled in.
"""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.core.actions import search_for
from shopfloor.evaluation.site_logs.reading import Stop
from shopfloor.suites.classic.pages import RESULTS_PER_PAGE
from shopfloor.suites.classic.state import DONE, ITEM, RESULTS, START, SUB_PAGES
from shopfloor.suites.classic.suite import Shop


class LostError(Exception):
    """The logged pages cannot be reached in this shop."""


def infer_actions(shop: Shop, task: int, stops: Sequence[Stop]) -> list[str]:
    route = _Route(shop, task)
    opened_from: dict[str | None, Stop] = {}
    for stop in stops:
        if stop.view == START:
            route.to_start()
        elif stop.view == RESULTS:
            route.to_results(stop.query, stop.page_number)
        elif stop.view == DONE:
            # The done page does not log the search that led to it.
            if stop.asin not in opened_from:
                raise LostError(f"it buys {stop.asin} without having opened it")
            route.to_product_page(opened_from[stop.asin]._replace(view=ITEM, options=stop.options))
            route.click("buy now")
        else:
            opened_from[stop.asin] = stop
            route.to_product_page(stop)
    return route.actions


class _Route:
    def __init__(self, shop: Shop, task: int) -> None:
        self.actions: list[str] = []
        self._shop, self._state = shop, shop.reset(task)
        # As the log has them. The shop may spell a query otherwise, and put a value in another group that has it.
        self._query = ""
        self._options: dict[str, str] = {}

    def to_start(self) -> None:
        if self._state.view != START:
            self.click("back to search")

    def to_results(self, query: str, number: int) -> None:
        if self._state.view == START or query != self._query:
            self.to_start()
            self._take(search_for(query))
            self._query = query
        while self._state.view != RESULTS:
            self.click("< prev")
        while self._state.page_number != number:
            self.click("next >" if self._state.page_number < number else "< prev")

    def to_product_page(self, stop: Stop) -> None:
        options, state = dict(stop.options), self._state
        # A choice can be changed, but it is only undone by opening the product again.
        if (state.asin, self._query) != (stop.asin, stop.query) or not self._options.keys() <= options.keys():
            self.to_results(stop.query, self._page_that_lists(stop))
            self.click(stop.asin or "")
            self._options = {}
        changed = [value for group, value in options.items() if self._options.get(group) != value]
        if self._state.view in SUB_PAGES and (changed or self._state.view != stop.view):
            self.click("< prev")
        for value in changed:
            self.click(value)
        self._options = options
        if self._state.view != stop.view:
            self.click(stop.view)

    def click(self, name: str) -> None:
        self._take(f"click[{name.lower()}]")

    def _page_that_lists(self, stop: Stop) -> int:
        query = self._shop.step(self._shop.reset(self._state.task), search_for(stop.query)).query
        listed = [product.asin for product in self._shop.search(query)]
        if stop.asin not in listed:
            raise LostError(f"its search {stop.query[:80]!r} does not list {stop.asin} here")
        return listed.index(stop.asin) // RESULTS_PER_PAGE + 1

    def _take(self, action: str) -> None:
        was_done, self._state = self._state.done, self._shop.step(self._state, action)
        if was_done or not self._state.valid:
            raise LostError(f"the shop does not accept {action[:80]} there")
        self.actions.append(action)
