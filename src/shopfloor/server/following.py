"""Recording a session on WebShop's own routes: each address that it asks for becomes the actions that lead there."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from shopfloor.core.actions import read_action
from shopfloor.core.episode import Episode
from shopfloor.core.server_hooks import hooks_of
from shopfloor.evaluation.run_log import LoggedAction, inferred_route
from shopfloor.server.episodes import Episodes
from shopfloor.server.saved import SITE, StoredEpisode
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.routes import FARTHEST_PAGE
from shopfloor.storefront.search import find_products
from shopfloor.storefront.state import DONE, START, State
from shopfloor.storefront.urls import site_path
from shopfloor.suites.classic.suite import Shop

_EARLIER_QUERIES = 5
_logger = logging.getLogger("shopfloor.server")


class Follower:
    def __init__(self, episodes: Episodes, shop: Shop) -> None:
        self._episodes = episodes
        self._shop = shop
        self._browsing = hooks_of(shop).browsing

    async def follow_agent(self, state: State) -> None:
        """A finished episode is final until the start page begins another, and a purchase alone begins none."""
        episodes = self._episodes
        saved = episodes.store.find(SITE, state.session)
        if (state.view == START and saved.episode.over) if saved else state.view != DONE:
            episode = Episode(self._shop, state.task, episodes.rules(), session=state.session)
            saved = await episodes.start(SITE, episode, id=state.session, replace=True)
        await self.follow(saved, state)

    async def follow(self, saved: StoredEpisode | None, state: State) -> None:
        """Bring an episode that is not over to the page of `state`."""
        while saved and not saved.episode.over and (route := self._route(saved, state)):
            if await self._episodes.advance(saved, route):
                return
            saved = self._episodes.store.find(saved.interface, saved.id)

    def _route(self, saved: StoredEpisode, state: State) -> list[LoggedAction]:
        here = saved.episode.state
        for there in self._ways_to_buy(saved, state) if state.view == DONE else [state]:
            if (actions := self._browsing.route(here, there)) is not None:
                route = inferred_route(actions)
                # An action cannot hold a bracket, but an address can.
                is_search = len(route) == 1 and read_action(actions[0])[0] == "search"
                return [LoggedAction(actions[0], typed=there.query)] if is_search else route
        _logger.warning("A page is not recorded, since no actions lead to %.300s", site_path(state))
        return []

    def _ways_to_buy(self, saved: StoredEpisode, state: State) -> Iterator[State]:
        """The address of a purchase does not say how the product was found: by a recent search, or else its title."""
        pack, asin = self._shop.pack, state.asin or ""
        parsed = (read_action(logged.action) for logged in reversed(self._episodes.store.actions(saved)))
        queries = list(dict.fromkeys(query for name, query in parsed if name == "search"))
        for query in [*queries[:_EARLIER_QUERIES], pack.product(asin).title.lower()]:
            found: Sequence[int] = find_products(pack, self._shop.seed, query)[: FARTHEST_PAGE * RESULTS_PER_PAGE]
            if (position := pack.position(asin)) in found:
                yield state._replace(query=query, page_number=list(found).index(position) // RESULTS_PER_PAGE + 1)
