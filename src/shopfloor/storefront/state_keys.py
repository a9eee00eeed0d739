"""What the future of a place in the catalogue depends on, in each view. A state key is made of it."""

from __future__ import annotations

from collections.abc import Collection

from shopfloor.core.progress import key_of
from shopfloor.core.react import SHOWN_PRODUCTS
from shopfloor.storage.caches import Memo
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.state import DONE, START, State

_CACHED_QUERIES = 1024


class PlaceFacts:
    """Tells apart the places of one catalogue by no more than their later pages and rewards show.

    The views `with_addresses` print the query as written, and the options in the order of their clicks. The views
    `marked_by_address` mark an option whose quoted name is in the address, where a query may have put it.
    """

    def __init__(
        self, catalogue: Catalogue, with_addresses: Collection[str], marked_by_address: Collection[str] = ()
    ) -> None:
        self._results = catalogue.results
        self._with_addresses = with_addresses
        self._marked_by_address = marked_by_address
        self._listings = Memo(self._digest_listing, _CACHED_QUERIES)

    def of(self, state: State, mode: str) -> tuple[object, ...]:
        """The facts of a state that matter in an observation mode. The session's name is never among them."""
        # The last page has no links, so only its own address shows the order.
        shows_order = mode == "url" if state.view == DONE else mode in self._with_addresses
        options = state.options if shows_order else tuple(sorted(state.options))
        if state.view == DONE:
            return state.task, DONE, state.asin, options
        visited = sorted(state.visited) if mode == "text_rich" else None
        listing = None if state.view == START else self._listing(state, mode)
        return state.task, state.instruction, state.view, listing, state.page_number, state.asin, options, visited

    def _listing(self, state: State, mode: str) -> object:
        """What the query lists, or the query itself where a page can show more of it than that."""
        query = state.query
        if mode in self._with_addresses or (mode in self._marked_by_address and '"' in query):
            return [query]
        if mode == "react" and state.page_number == 1:
            found = self._results[query]
            return len(found), list(found[:SHOWN_PRODUCTS])
        return self._listings[query]

    def _digest_listing(self, query: str) -> str:
        return key_of(list(self._results[query]))
