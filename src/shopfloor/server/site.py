"""The pages that agents shop on, with exactly the suite's text. A person's session is passed on to `People`.

A classic address holds the whole state, as in the original. Any other suite's state is stored, and clicks are posted.
"""

from __future__ import annotations

import secrets
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shopfloor.core.actions import search_for
from shopfloor.core.episode import Episode
from shopfloor.core.markup import render_html
from shopfloor.evaluation.run_log import LoggedAction
from shopfloor.server.bodies import html_reply, read_form
from shopfloor.server.episodes import Episodes
from shopfloor.server.following import Follower
from shopfloor.server.models import Action, Index
from shopfloor.server.pages import session_path
from shopfloor.server.paths import checked_query, read_address, task_in_name
from shopfloor.server.people import People
from shopfloor.server.refusal import RefusalError
from shopfloor.server.saved import SITE, StoredEpisode
from shopfloor.storefront.rules import after_search
from shopfloor.storefront.state import DONE, ITEM, START, State
from shopfloor.storefront.urls import site_path
from shopfloor.suites.classic.suite import Shop


class _Form(Struct):
    search_query: str | None = None
    action: Action | None = None
    # How many steps the episode had taken when the page was sent.
    steps: Index | None = None


class Site:
    def __init__(self, episodes: Episodes, people: People | None) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._people = people
        self._records_agents = episodes.settings.store_sessions or episodes.settings.log is not None

    async def respond(self, request: Request) -> Response:
        """Whatever no named route has taken."""
        place = read_address(
            request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
        )
        if request.method not in ("GET", "HEAD", "POST"):
            raise RefusalError(405, "The site's pages take GET and POST.")
        # Drawn from the name, a task is the same in every worker and after a restart.
        task = self._episodes.pick_task(task_in_name(place.session), seed=f"{self._suite.spec.seed} {place.session}")
        try:
            return await self._respond(request, place._replace(task=task))
        except RefusalError as error:
            error.way_on = error.way_on or ("Back to the task", session_path(place.session))
            raise

    async def _respond(self, request: Request, place: State) -> Response:
        people = self._people if self._people and self._people.owns(place.session) else None
        if people and place.view == START:
            return await people.respond(request, place.session)
        form = await read_form(request, _Form) if request.method == "POST" and place.view == START else None
        if isinstance(self._suite, Shop):
            if form and form.search_query is not None:
                return RedirectResponse(site_path(after_search(place, checked_query(form.search_query))), 303)
            return await self._classic(request, self._suite, place, people)
        if place.view != START:
            raise RefusalError(404, "The pages of this server's suite are all at /SESSION.")
        return await self._click(place, form) if form else self._page(place)

    async def _classic(self, request: Request, shop: Shop, state: State, people: People | None) -> Response:
        if state.asin is not None and state.asin not in shop.pack:
            raise RefusalError(404, f"There is no product {state.asin[:40]!r}. Use an id that a search gives.")
        if state.view == DONE:
            state = shop.step(state._replace(view=ITEM), "click[buy now]")
        if people:
            await Follower(self._episodes, shop).follow(people.find(state.session), state)
            return people.page(state.session)
        # A GET has no Origin to refuse, and another site's page must not write the log.
        if self._records_agents and request.headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
            await Follower(self._episodes, shop).follow_agent(state)
        return html_reply(shop.page(state).html)

    def _new(self, place: State) -> Episode[Any]:
        return Episode(self._suite, place.task, self._episodes.rules(), session=place.session)

    def _page(self, place: State) -> Response:
        saved = self._episodes.store.find(SITE, place.session)
        episode = saved.episode if saved else self._new(place)
        return html_reply(render_html(episode.page, steps=episode.steps))

    async def _click(self, place: State, form: _Form) -> Response:
        if form.search_query is not None:
            logged = LoggedAction(search_for(checked_query(form.search_query)), typed=form.search_query)
        elif form.action is not None:
            logged = LoggedAction(form.action)
        else:
            raise RefusalError(422, "Post `search_query` or `action`.")
        while not self._was_taken(saved := await self._stored(place, form), form, logged):
            _require_current(saved, form)
            if await self._episodes.advance(saved, [logged]):
                break
        return RedirectResponse(session_path(place.session), 303)

    async def _stored(self, place: State, form: _Form) -> StoredEpisode:
        if saved := self._episodes.store.find(SITE, place.session):
            return saved
        if form.steps:
            way_on = ("Start the task again", session_path(place.session))
            raise RefusalError(410, "This task has expired, because it was left idle. Start it again.", way_on)
        try:
            return await self._episodes.start(SITE, self._new(place), id=place.session)
        except RefusalError:
            # The other half of a double click may have started it.
            if saved := self._episodes.store.find(SITE, place.session):
                return saved
            raise

    def _was_taken(self, saved: StoredEpisode, form: _Form, logged: LoggedAction) -> bool:
        """Whether this is a form's second sending."""
        return form.steps == saved.action_count - 1 and self._episodes.store.actions(saved)[-1] == logged


def _require_current(saved: StoredEpisode, form: _Form) -> None:
    episode = saved.episode
    if episode.over:
        cause = f"ended unfinished, with a reward of 0, when all of its {episode.steps} steps were used"
        message = f"This task {cause if episode.truncated else 'is over, and has been scored'}."
        again = session_path(f"{secrets.token_hex(4)}_fixed_{episode.task}")
        raise RefusalError(409, f"{message} Start it again under a new session name.", ("Start the task again", again))
    if form.steps not in (None, episode.steps):
        raise RefusalError(
            409, "This click was not carried out, because its page was out of date. Load the page again."
        )
