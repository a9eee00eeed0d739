"""WebShop's own routes, on which an address holds the whole state. No other file of the server knows a suite.

Where a session is recorded, each address that it asks for becomes the actions that lead there.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shopfloor.core.actions import read_action
from shopfloor.core.episode import Episode
from shopfloor.evaluation.logged_run import LoggedAction, inferred_route
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, html_reply
from shopfloor.server.site.addresses import checked_query, session_path
from shopfloor.server.site.people import PeoplePages
from shopfloor.server.store import SITE, StoredEpisode
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.routes import FARTHEST_PAGE
from shopfloor.storefront.rules import after_search
from shopfloor.storefront.search import find_products
from shopfloor.storefront.state import DONE, ITEM, START, State
from shopfloor.storefront.urls import site_path
from shopfloor.suites.classic.suite import Shop

_EARLIER_QUERIES = 5
_logger = logging.getLogger("shopfloor.server")


class WebShopRoutes:
    """The pages of the classic suite, or of a subclass of it, at the original's addresses."""

    def __init__(self, episodes: Episodes, shop: Shop) -> None:
        self._episodes = episodes
        self._shop = shop
        self._browsing = episodes.hooks.browsing
        # The original has no step limit, and clients that search a tree go far beyond any. Only a protocol sets one.
        self._limits_steps = shop.spec.protocol is not None
        self._records_agents = self._limits_steps or episodes.config.store_sessions or episodes.config.log is not None

    @classmethod
    def of(cls, episodes: Episodes) -> WebShopRoutes | None:
        """The routes of a server, or None if its suite does not have them."""
        return cls(episodes, episodes.suite) if isinstance(episodes.suite, Shop) else None

    def search(self, place: State, query: str) -> Response:
        """The answer to the search form: a redirect to the results."""
        return RedirectResponse(site_path(after_search(place, checked_query(query))), 303)

    async def agent_page(self, request: Request, place: State) -> Response:
        """The page at an address, with exactly the suite's text."""
        state = self._state_at(place)
        # A GET has no Origin to refuse, and another site's page must not write the log.
        if self._records_agents and request.headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
            stored = await self._follow(await self._agent_episode(state), state)
            if stored and self._limits_steps:
                self._require_within_limit(stored.episode, state)
        return html_reply(self._shop.page(state).html)

    async def person_page(self, people: PeoplePages, place: State) -> Response:
        """The latest page of a person's task, after it has followed the address."""
        await self._follow(people.find(place.session), self._state_at(place))
        return people.page(place.session)

    def _state_at(self, place: State) -> State:
        if place.asin is not None and place.asin not in self._shop.pack:
            raise RefusalError(404, f"There is no product {place.asin[:40]!r}. Use an id that a search gives.")
        # A subclass may start its episodes with more than an address holds, such as an instruction of its own.
        state = self._shop.reset(place.task, session=place.session)._replace(
            view=place.view, query=place.query, page_number=place.page_number, asin=place.asin, options=place.options
        )
        if state.view == DONE:
            return self._shop.step(state._replace(view=ITEM), "click[buy now]")
        return state

    async def _agent_episode(self, state: State) -> StoredEpisode | None:
        """A finished episode is final until the start page begins another, and a purchase alone begins none."""
        stored = self._episodes.store.find(SITE, state.session)
        # Under other levels or kinds, the session's name may have drawn another task.
        if stored and stored.episode.task != state.task:
            stored = None
        is_first_page = stored is None and state.view != DONE
        is_restart = stored is not None and stored.episode.over and state.view == START
        if is_first_page or is_restart:
            episode = Episode(self._shop, state.task, self._episodes.site_rules, session=state.session)
            return await self._episodes.start(SITE, episode, id=state.session, replace=True)
        return stored

    def _require_within_limit(self, episode: Episode[State], state: State) -> None:
        if episode.truncated and not self._browsing.is_same_page(episode.state, state):
            raise RefusalError(
                409,
                f"This episode has used the {episode.steps} steps of the {self._shop.spec.protocol} protocol. "
                "Its start page begins another.",
                ("Start the task again", session_path(state.session)),
            )

    async def _follow(self, stored: StoredEpisode | None, state: State) -> StoredEpisode | None:
        """Bring an episode that is not over to the page of `state`, and give it as it then stands."""
        while stored and not stored.episode.over and (route := self._route(stored, state)):
            if advanced := await self._episodes.advance(stored, route):
                return advanced
            stored = self._episodes.store.find(stored.interface, stored.id)
        return stored

    def _route(self, stored: StoredEpisode, state: State) -> list[LoggedAction]:
        goals = self._ways_to_buy(stored, state) if state.view == DONE else [state]
        for there in goals:
            actions = self._browsing.route(stored.episode.state, there)
            if actions is None:
                continue
            if len(actions) == 1 and read_action(actions[0])[0] == "search":
                # An action cannot hold a bracket, but an address can.
                return [LoggedAction(actions[0], typed=there.query)]
            return inferred_route(actions)
        _logger.warning("A page is not recorded, since no actions lead to %.300s", site_path(state))
        return []

    def _ways_to_buy(self, stored: StoredEpisode, state: State) -> Iterator[State]:
        """The address of a purchase does not say how the product was found: by a recent search, or else its title."""
        pack = self._shop.pack
        asin = state.asin or ""
        position = pack.position(asin)
        latest_first = (read_action(logged.action) for logged in reversed(self._episodes.store.actions(stored)))
        queries = list(dict.fromkeys(query for name, query in latest_first if name == "search"))
        for query in [*queries[:_EARLIER_QUERIES], pack.product(asin).title.lower()]:
            found = list(find_products(pack, self._shop.spec.seed, query)[: FARTHEST_PAGE * RESULTS_PER_PAGE])
            if position in found:
                yield state._replace(query=query, page_number=found.index(position) // RESULTS_PER_PAGE + 1)
