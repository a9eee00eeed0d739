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
from shopfloor.evaluation.log_files import ExtraPurchase
from shopfloor.evaluation.logged_run import LoggedAction, RunLog, inferred_route
from shopfloor.evaluation.sessions import SITE
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, html_reply
from shopfloor.server.site.addresses import checked_query, session_path
from shopfloor.server.site.people import PeoplePages
from shopfloor.server.store import StoredEpisode
from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.routes import FARTHEST_PAGE
from shopfloor.storefront.rules import after_search
from shopfloor.storefront.search import find_products
from shopfloor.storefront.state import DONE, ITEM, START, State
from shopfloor.storefront.urls import site_path
from shopfloor.suites.classic.suite import Shop

_EARLIER_QUERIES = 5
_logger = logging.getLogger("shopfloor.server")


def is_visit(request: Request) -> bool:
    """Whether a client has itself asked to see a page. Only such a request is recorded."""
    # A GET has no Origin to refuse, and another site's page must not write the log.
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_prefetch = "prefetch" in request.headers.get("sec-purpose", "")
    return request.method != "HEAD" and not is_foreign and not is_prefetch


class WebShopRoutes:
    """The pages of the classic suite, or of a subclass that keeps its `step`, at the original's addresses."""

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
        suite = episodes.suite
        # An address leads straight to its page, so a subclass's own `step` would be passed over.
        return cls(episodes, suite) if isinstance(suite, Shop) and type(suite).step is Shop.step else None

    def search(self, place: State, query: str) -> Response:
        """The answer to the search form: a redirect to the results."""
        return RedirectResponse(site_path(after_search(place, checked_query(query))), 303)

    def act(self, place: State, action: str) -> Response:
        """The answer to a posted action, as the buttons of a subclass's `TextPage` send: a redirect to its result."""
        return RedirectResponse(site_path(self._shop.step(self._state_at(place), action)), 303)

    async def agent_page(self, request: Request, place: State) -> Response:
        """The page at an address, with exactly the suite's text."""
        state = self._state_at(place)
        log = self._episodes.config.log
        if self._records_agents and is_visit(request):
            before = await self._agent_episode(state)
            clicked = self._as_clicked(state)
            stored = await self._follow(before, clicked)
            if stored and self._limits_steps:
                self._require_within_limit(stored.episode, state)
            if log and state.view == DONE:
                self._count_if_extra(log, clicked, ends_episode=_has_just_bought(before, stored))
                if stored and not stored.episode.over:
                    # No actions make this purchase, and yet its reward is shown, so no later one may count.
                    await self._episodes.store.forfeit(log.id, stored.id)
                    self._episodes.store.write_log()
        elif log and state.view == DONE:
            raise RefusalError(403, "This server records each purchase, so it takes one only from its own pages.")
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

    def _as_clicked(self, state: State) -> State:
        """A purchase with the options that clicks on its values choose, if it earns the same. Else the state itself.

        An address can hold values that the product lacks, or under other names.
        """
        if state.view != DONE:
            return state
        item = self._state_at(state._replace(view=ITEM, options=()))
        for _, value in state.options:
            after = self._shop.step(item, f"click[{value.lower()}]")
            if after.view == ITEM:
                item = after
        bought = self._shop.step(item, "click[buy now]")
        return bought if bought.view == DONE and bought.reward == state.reward else state

    async def _agent_episode(self, state: State) -> StoredEpisode | None:
        """The episode that follows a session's pages, if one does. A log has a session only up to its first purchase.

        No request tells a second trial from the Back button, or from a search for the best reward.
        """
        store = self._episodes.store
        stored = store.find(SITE, state.session)
        has_bought = store.first_finish(state.session, state.task) is not None
        if has_bought and not self._limits_steps:
            return None
        if stored and not self._gives_way(stored, state, has_bought=has_bought):
            return stored
        # To buy from nowhere is how a client tries a reward, which only a log must know.
        if state.view == DONE and (has_bought or store.log_id is None):
            return None
        if stored:
            await self._episodes.make_way(stored)
        episode = Episode(self._shop, state.task, self._episodes.site_rules, session=state.session)
        return await self._episodes.start_or_find(SITE, episode, state.session, is_logged=not has_bought)

    def _gives_way(self, stored: StoredEpisode, state: State, *, has_bought: bool) -> bool:
        """Whether the page of `state` begins another episode in place of the session's stored one."""
        at_start = state.view == START
        if stored.episode.over and at_start:
            return True
        # What follows a purchase is in no log, and yet is of this run.
        if has_bought and stored.episode.task == state.task:
            return False
        return self._episodes.gives_way(stored, state.task, at_start=at_start)

    def _count_if_extra(self, log: RunLog, state: State, *, ends_episode: bool) -> None:
        """Leave a trace of a reward that is about to be shown, unless it is that of the session's first purchase."""
        options = dict(sorted(state.options))
        first = self._episodes.store.first_finish(state.session, state.task)
        # That episode began under another log, or none.
        if first is None and ends_episode:
            return
        if first and first.done and (first.asin, dict(first.options)) == (state.asin, options):
            return
        try:
            log.add_purchase(ExtraPurchase(state.session, state.task, state.asin or "", options, state.reward))
        except OSError as error:
            raise RefusalError(503, f"Nothing was bought, since the log cannot be written: {error}.") from error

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


def _has_just_bought(before: StoredEpisode | None, after: StoredEpisode | None) -> bool:
    """Whether a request has brought an episode to its purchase."""
    return before is not None and after is not None and not before.episode.over and after.episode.terminated
