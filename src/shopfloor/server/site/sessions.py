"""The pages of a session, which are all that no named route has taken.

A person's session goes to `PeoplePages`, and one of the classic suite to `WebShopRoutes`. In any other suite an
agent's state is stored, every page is at /SESSION with exactly the suite's text, and clicks are posted there.
"""

from __future__ import annotations

import re
import secrets
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shopfloor.core.actions import search_for
from shopfloor.core.episode import Episode
from shopfloor.core.markup import render_html
from shopfloor.core.nodes import Link, Node
from shopfloor.core.page import Page
from shopfloor.evaluation.logged_run import LoggedAction
from shopfloor.evaluation.sessions import PERSON, SITE
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, html_reply, read_form
from shopfloor.server.schemas import ActionText, NonNegative
from shopfloor.server.site.addresses import checked_query, read_address, session_path, task_in_name
from shopfloor.server.site.people import PeoplePages
from shopfloor.server.site.webshop import WebShopRoutes, is_visit
from shopfloor.server.store import StoredEpisode
from shopfloor.storefront.state import START, State
from shopfloor.storefront.urls import action_link

# What browsers and crawlers ask any site for, such as robots.txt and apple-touch-icon.png.
_FILE_NAME = re.compile(
    r"\..*|.*\.(css|gif|html?|ico|jpe?g|js|json|map|php|png|svg|txt|webmanifest|xml)", re.IGNORECASE
)


class _AgentForm(Struct):
    search_query: str | None = None
    action: ActionText | None = None
    # How many steps the episode had taken when the page was sent.
    steps: NonNegative | None = None


class _PostingPage:
    """A page whose every click is posted to /SESSION, also where its own links are WebShop's addresses."""

    def __init__(self, page: Page, session: str) -> None:
        self.kind = page.kind
        self.blocks = page.blocks
        self.has_search_bar = page.has_search_bar
        self._page = page
        self._session = session

    def link(self, node: Node) -> Link:
        return action_link(self._session, node)

    def is_chosen(self, node: Node) -> bool:
        return self._page.is_chosen(node)


class SessionPages:
    """The handler of /SESSION and of the addresses that WebShop derives from it."""

    def __init__(self, episodes: Episodes, people: PeoplePages | None) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._people = people
        self._webshop = WebShopRoutes.of(episodes)

    async def respond(self, request: Request) -> Response:
        """Show the page at the request's address, or carry out the click that it posts."""
        path = request.scope["raw_path"].decode("latin-1")
        query = request.scope["query_string"].decode("latin-1")
        place = read_address(path, query)
        if place.view == START and task_in_name(place.session) is None and _FILE_NAME.fullmatch(place.session):
            raise RefusalError(404, "There is no such file. A session's name may not look like one: try /fixed_0.")
        if request.method not in ("GET", "HEAD", "POST"):
            raise RefusalError(405, "The site's pages take GET and POST.")
        # Drawn from the name, a task is the same in every worker and after a restart.
        task = self._episodes.pick_task(task_in_name(place.session), seed=f"{self._suite.spec.seed} {place.session}")
        try:
            return await self._respond(request, place._replace(task=task))
        except RefusalError as error:
            error.link = error.link or ("Back to the task", session_path(place.session))
            raise

    async def _respond(self, request: Request, place: State) -> Response:
        people = self._people if self._people and self._people.owns(place.session) else None
        if people and (stored := self._episodes.store.find(PERSON, place.session)):
            await self._episodes.show(stored)
        if people and place.view == START:
            return await people.respond(request, place.session)
        form = await read_form(request, _AgentForm) if request.method == "POST" else None
        if self._webshop:
            if people:
                return await self._webshop.person_page(people, place)
            if form and form.search_query is not None and place.view == START:
                return self._webshop.search(place, form.search_query)
            if form and form.action is not None:
                return self._webshop.act(place, form.action)
            return await self._webshop.agent_page(request, place)
        if place.view != START:
            raise RefusalError(
                404,
                "The pages of this server's suite are all at /SESSION, since its steps are not WebShop's. "
                "Use the forms of those pages, or the JSON API.",
            )
        return await self._click(place, form) if form else await self._page(request, place)

    def _new_episode(self, place: State) -> Episode[Any]:
        return Episode(self._suite, place.task, self._episodes.site_rules, session=place.session)

    async def _clear_left_over(self, place: State, *, at_start: bool) -> None:
        """Close the session's episode if it is of another run, unless its client has gone on under this server."""
        episodes = self._episodes
        stored = episodes.store.find(SITE, place.session)
        is_from_before = stored is not None and stored.touched < episodes.config.started
        if stored and is_from_before and episodes.gives_way(stored, place.task, at_start=at_start):
            await episodes.make_way(stored)

    async def _page(self, request: Request, place: State) -> Response:
        if is_visit(request):
            await self._clear_left_over(place, at_start=True)
        stored = self._episodes.store.find(SITE, place.session)
        # A log also holds the episode of a client that reads its task and leaves.
        if stored is None and self._episodes.config.log and is_visit(request):
            stored = await self._episodes.start_or_find(SITE, self._new_episode(place), place.session)
        episode = stored.episode if stored else self._new_episode(place)
        return html_reply(render_html(_PostingPage(episode.page, place.session), steps=episode.steps))

    async def _click(self, place: State, form: _AgentForm) -> Response:
        if form.search_query is not None:
            logged = LoggedAction(search_for(checked_query(form.search_query)), typed=form.search_query)
        elif form.action is not None:
            logged = LoggedAction(form.action)
        else:
            raise RefusalError(422, "Post `search_query` or `action`.")
        if not form.steps:
            await self._clear_left_over(place, at_start=False)
        while True:
            stored = await self._find_or_start(place, form)
            if self._was_taken(stored, form, logged):
                break
            _require_current(stored.episode, form)
            if await self._episodes.advance(stored, [logged]):
                break
        return RedirectResponse(session_path(place.session), 303)

    async def _find_or_start(self, place: State, form: _AgentForm) -> StoredEpisode:
        if stored := self._episodes.store.find(SITE, place.session):
            return stored
        if form.steps:
            link = ("Start the task again", session_path(place.session))
            raise RefusalError(410, "This task has expired, because it was left idle. Start it again.", link)
        return await self._episodes.start_or_find(SITE, self._new_episode(place), place.session)

    def _was_taken(self, stored: StoredEpisode, form: _AgentForm, logged: LoggedAction) -> bool:
        """Whether this is a form's second sending."""
        return form.steps == stored.action_count - 1 and self._episodes.store.actions(stored)[-1] == logged


def _require_current(episode: Episode[Any], form: _AgentForm) -> None:
    if episode.over:
        if episode.truncated:
            cause = f"ended unfinished, with a reward of 0, when all of its {episode.steps} steps were used"
        else:
            cause = "is over, and has been scored"
        link = ("Start the task again", session_path(f"{secrets.token_hex(4)}_fixed_{episode.task}"))
        raise RefusalError(409, f"This task {cause}. Start it again under a new session name.", link)
    if form.steps not in (None, episode.steps):
        raise RefusalError(
            409, "This click was not carried out, because its page was out of date. Load the page again."
        )
