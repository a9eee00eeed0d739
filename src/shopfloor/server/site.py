"""The pages that agents and people shop on.

A classic address holds the whole state, as in the original. Any other suite's state is stored, and clicks are posted.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.episode import Episode
from shopfloor.core.markup import render_html
from shopfloor.server.bodies import html_reply, read_form
from shopfloor.server.episodes import Episodes, take
from shopfloor.server.inferring import find_actions, is_same_place
from shopfloor.server.paths import checked_query, read_address, task_in_name
from shopfloor.server.refusal import RefusalError
from shopfloor.server.store import Saved
from shopfloor.suites.classic.addresses import path_part, site_path
from shopfloor.suites.classic.rules import after_search
from shopfloor.suites.classic.state import DONE, ITEM, START, State
from shopfloor.suites.classic.suite import Shop

# A session that was started on the front page is a person's, and only such a one may have its reward explained.
SITE, PERSON = "site", "person"
_logger = logging.getLogger("shopfloor.server")


@dataclass
class _Form:
    search_query: str | None = None
    action: str | None = None
    # How many steps the episode had taken when the page was shown.
    steps: int | None = None


class Site:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._follows_everyone = episodes.settings.store_sessions or episodes.settings.log is not None

    async def respond(self, request: Request) -> Response:
        """Whatever no named route has taken."""
        place = read_address(
            request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
        )
        if request.method not in ("GET", "HEAD", "POST"):
            raise RefusalError(405, "The site's pages take GET and POST.")
        place = place._replace(task=self._task_of(place.session))
        form = await read_form(request, _Form) if request.method == "POST" and place.view == START else None
        if isinstance(self._suite, Shop):
            return await self._classic(self._suite, place, form)
        if place.view != START:
            raise RefusalError(404, "The pages of this server's suite are all at /SESSION.")
        return await self._click(place, form) if form else self._page(place)

    def _task_of(self, session: str) -> int:
        # Drawn from the name, a task is the same in every worker and after a restart.
        return self._episodes.pick_task(task_in_name(session), seed=f"{self._suite.seed} {session}")

    def _find(self, session: str) -> Saved | None:
        return self._episodes.store.find(PERSON, session) or self._episodes.store.find(SITE, session)

    async def _classic(self, shop: Shop, state: State, form: _Form | None) -> Response:
        if form and form.search_query is not None:
            return RedirectResponse(site_path(after_search(state, checked_query(form.search_query))), 303)
        if state.asin is not None and state.asin not in shop.pack:
            raise RefusalError(404, f"There is no product {state.asin[:40]!r}. Use an id that a search gives.")
        if state.view == DONE:
            state = shop.step(state._replace(view=ITEM), "click[buy now]")
        saved = (
            self._find(state.session) if self._follows_everyone else self._episodes.store.find(PERSON, state.session)
        )
        if saved or self._follows_everyone:
            saved = await self._follow(shop, saved, state)
        return html_reply(render_html(shop.page(state), explanation=_explanation(saved) if state.done else None))

    def _new(self, place: State) -> Episode[Any]:
        return Episode(self._suite, place.task, self._episodes.rules(), session=place.session)

    async def _follow(self, shop: Shop, saved: Saved | None, state: State) -> Saved | None:
        """Bring the session's stored episode to the page that is asked for. After an end, that is a new episode."""
        while not (saved and is_same_place(saved.episode.state, state)):
            going = saved if saved and not saved.episode.over else None
            episode = going.episode if going else self._new(state)
            actions = find_actions(shop, episode.state, state)
            if actions is None:
                _logger.warning("A page is not recorded, since no actions lead to %.300s", site_path(state))
                return None
            if going is None:
                interface, actions = saved.interface if saved else SITE, take(episode, actions)
                return await self._episodes.start(interface, episode, id=state.session, actions=actions, replace=True)
            saved = await self._episodes.advance(going, actions) or self._find(state.session)
            if saved and saved.episode.truncated:
                break
        return saved

    def _page(self, place: State) -> Response:
        saved = self._find(place.session)
        episode = saved.episode if saved else self._new(place)
        if saved and episode.truncated and saved.interface == PERSON:
            return RedirectResponse(result_path(saved.id), 303)
        return html_reply(render_html(episode.page, steps=episode.steps, explanation=_explanation(saved)))

    async def _click(self, place: State, form: _Form) -> Response:
        action = form.action if form.search_query is None else f"search[{checked_query(form.search_query)}]"
        if action is None or len(action) > MAX_ACTION_LENGTH:
            raise RefusalError(422, f"Post `search_query`, or an `action` of up to {MAX_ACTION_LENGTH:,} characters.")
        saved = self._find(place.session) or await self._episodes.start(SITE, self._new(place), id=place.session)
        if form.steps is None or saved.episode.truncated:
            await self._episodes.step(saved.interface, saved.id, action)
        elif form.steps == saved.episode.steps and not saved.episode.over:
            await self._episodes.advance(saved, [action])
        return RedirectResponse(f"/{path_part(place.session)}", 303)


def result_path(session: str) -> str:
    return f"/app/result/{path_part(session)}"


def _explanation(saved: Saved | None) -> str | None:
    return result_path(saved.id) if saved and saved.interface == PERSON and saved.episode.over else None
