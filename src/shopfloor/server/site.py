"""The pages that agents and people shop on.

A classic address holds the whole state, as in the original. A cart lives in the store, and clicks are posted to it.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.markup import render_html
from shopfloor.server.bodies import html_reply, read_form
from shopfloor.server.episodes import Episodes
from shopfloor.server.paths import checked_query, read_address, task_in_name
from shopfloor.server.refusal import RefusalError
from shopfloor.server.store import Saved
from shopfloor.server.trail import find_actions, is_same_place
from shopfloor.storage.caches import Memo
from shopfloor.suites.classic.addresses import path_part, site_path
from shopfloor.suites.classic.rules import after_search
from shopfloor.suites.classic.state import DONE, ITEM, START, State
from shopfloor.suites.classic.suite import Shop

# A session that was started on the front page is a person's, and only such a one may have its reward explained.
SITE, PERSON = "site", "person"
_CACHED_SESSIONS = 4096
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
        self._follows_everyone = episodes.settings.follow_visits or episodes.settings.log is not None
        self._tasks = Memo(self._task_of, _CACHED_SESSIONS)

    async def respond(self, request: Request) -> Response:
        """Whatever no named route has taken."""
        place = read_address(
            request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
        )
        if request.method not in ("GET", "HEAD", "POST"):
            raise RefusalError(405, "The site's pages take GET and POST.")
        place = place._replace(task=self._tasks[place.session])
        form = await read_form(request, _Form) if request.method == "POST" and place.view == START else None
        if isinstance(self._suite, Shop):
            return await self._classic(self._suite, place, form)
        if place.view != START:
            raise RefusalError(404, "This server has the cart suite, whose pages are all at /SESSION.")
        return await self._cart_click(place, form) if form else self._cart_page(place)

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
        episode = (
            self._find(state.session) if self._follows_everyone else self._episodes.store.find(PERSON, state.session)
        )
        if episode or self._follows_everyone:
            episode = await self._follow(shop, episode, state)
        return html_reply(render_html(shop.page(state), explanation=_explanation(episode) if state.done else None))

    async def _follow(self, shop: Shop, episode: Saved | None, state: State) -> Saved | None:
        """Bring the session's stored episode to the page that is asked for. After an end, that is a new episode."""
        while not (episode and is_same_place(episode.state, state)):
            going = episode if episode and not episode.over else None
            route = find_actions(shop, going.state if going else shop.reset(state.task, session=state.session), state)
            if route is None:
                _logger.warning("A visit is not recorded, since no actions lead to %.300s", site_path(state))
                return None
            actions, reached = route
            if going is None:
                interface = episode.interface if episode else SITE
                return await self._episodes.start(interface, reached, id=state.session, actions=actions, replace=True)
            episode = await self._episodes.advance(going, reached, actions) or self._find(state.session)
            if episode and episode.truncated:
                break
        return episode

    def _cart_page(self, place: State) -> Response:
        episode = self._find(place.session)
        state = episode.state if episode else self._suite.reset(place.task, session=place.session)
        if episode and episode.truncated and episode.interface == PERSON:
            return RedirectResponse(result_path(episode.id), 303)
        steps = episode.steps if episode else 0
        return html_reply(render_html(self._suite.page(state), steps=steps, explanation=_explanation(episode)))

    async def _cart_click(self, place: State, form: _Form) -> Response:
        action = form.action if form.search_query is None else f"search[{checked_query(form.search_query)}]"
        if action is None or len(action) > MAX_ACTION_LENGTH:
            raise RefusalError(422, f"Post `search_query`, or an `action` of up to {MAX_ACTION_LENGTH:,} characters.")
        episode = self._find(place.session)
        if episode is None:
            state = self._suite.reset(place.task, session=place.session)
            episode = await self._episodes.start(SITE, state, id=place.session)
        if form.steps is None or episode.truncated:
            await self._episodes.step(episode.interface, episode.id, action)
        elif form.steps == episode.steps and not episode.over:
            await self._episodes.advance(episode, self._suite.step(episode.state, action), [action])
        return RedirectResponse(f"/{path_part(place.session)}", 303)


def result_path(session: str) -> str:
    return f"/app/result/{path_part(session)}"


def _explanation(episode: Saved | None) -> str | None:
    return result_path(episode.id) if episode and episode.interface == PERSON and episode.over else None
