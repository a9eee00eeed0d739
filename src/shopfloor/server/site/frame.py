"""A suite's page as a person gets it: in a frame, and with each click saying which page it came from."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.responses import Response

from shopfloor.core.actions import read_action
from shopfloor.core.markup import HtmlWriter
from shopfloor.core.nodes import BUTTON, PRODUCT, Link, Node
from shopfloor.core.page import Page
from shopfloor.core.server_hooks import Notice
from shopfloor.server.episodes import Episodes
from shopfloor.server.site.addresses import result_path, session_path
from shopfloor.server.site.clicks import REFUSALS, EpisodeHistory, page_digest
from shopfloor.server.site.pages import render
from shopfloor.server.store import StoredEpisode
from shopfloor.storage.unicode import well_formed

_OVER = Notice("This task is over, so its earlier pages are closed.")
_NO_WAY_BACK = Notice("That earlier page cannot be opened again. This is the latest one.")


class _PersonsWriter(HtmlWriter):
    """Writes a page whose forms and links carry the fields of a `ClickForm`."""

    def __init__(self, page: Page, session: str, at: int, chosen: Collection[str], focused: str | None) -> None:
        super().__init__(page)
        self._is_visited = page.is_marked
        self._address = session_path(session)
        self._chosen = chosen
        self._focused = focused
        self.fields = (("at", str(at)), ("load", secrets.token_hex(8)), ("digest", str(page_digest(page))))

    def link(self, node: Node) -> Link:
        fields = (*self.fields, ("action", well_formed(f"click[{node.text.lower()}]")))
        # A product has a real link, so that it can be opened in a new tab.
        if node.role == PRODUCT:
            return Link(f"{self._address}?{urlencode(fields)}")
        return Link(self._address, "post", fields)

    def search_link(self, node: Node) -> Link:
        return Link(self._address, "post", self.fields)

    def attributes(self, node: Node) -> str:
        attributes = ""
        if node.text.lower() == self._focused:
            attributes += " autofocus"
        if node.role == BUTTON and node.text in self._chosen:
            attributes += ' aria-pressed="true"'
        if node.role == PRODUCT and self._is_visited(node):
            attributes += " data-visited"
        return attributes


class TaskFrame:
    """Shows a person's task with a link home, the steps left, the words searched for, and notices."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._browsing = episodes.hooks.browsing

    def page(self, stored: StoredEpisode, at: int, refusal: str | None = None) -> Response:
        """The page as it stood after `at` steps. Showing it changes nothing."""
        latest = stored.action_count
        state = stored.episode.state
        notice = Notice(REFUSALS[refusal], is_warning=True) if refusal in REFUSALS else None
        if stored.episode.over:
            if notice is None and at < latest:
                notice = _OVER
            return self._render(stored, state, latest, notice)

        history = EpisodeHistory(self._episodes, stored)
        at = min(at, latest)
        focused = None
        route = self._browsing.route(state, history.states[at])
        if route is None:
            at = latest
            notice = notice or _NO_WAY_BACK
        elif at == latest and latest > 0 and notice is None:
            before, after = history.around(at)
            notice = self._browsing.notice(before, after)
            focused = self._focus(before, after, history.actions[-1].action)
        for action in route or []:
            state = self._suite.step(state, action)
        return self._render(stored, state, at, notice, focused, self._typed_query(state, history))

    def _typed_query(self, state: Any, history: EpisodeHistory) -> str | None:
        """The search that led to the page, in the person's own spelling where that is known."""
        query = self._browsing.query(state)
        for logged in reversed(history.actions):
            if logged.typed and read_action(logged.action)[1] == query:
                return logged.typed
        return query

    def _focus(self, before: Any, after: Any, action: str) -> str | None:
        """After a click that stays on its page: the same button, or the nearest one before it if it has gone."""
        old = self._suite.page(before)
        new = self._suite.page(after)
        _, name = read_action(action)
        stays = self._browsing.is_choice(before, after) or self._browsing.notice(before, after)
        if not (stays and old.kind == new.kind and name in old.targets):
            return None
        up_to_it = old.clickables[: old.clickables.index(name) + 1]
        return next((each for each in reversed(up_to_it) if each in new.targets), None)

    def _render(
        self,
        stored: StoredEpisode,
        state: Any,
        at: int,
        notice: Notice | None,
        focused: str | None = None,
        query: str | None = None,
    ) -> Response:
        episode = stored.episode
        page = self._suite.page(state)
        writer = _PersonsWriter(page, stored.id, at, self._browsing.chosen_buttons(state), focused)
        content = "".join(writer.group(block.group) for block in page.blocks if block.group.kind != "notice")
        return render(
            "task.html",
            task=episode.task,
            kind=page.kind,
            content=Markup(content),
            notice=notice,
            query=query,
            is_retry=self._episodes.store.finished_tasks.is_retry(stored),
            steps_left=None if episode.over else (episode.rules.max_steps or 0) - episode.steps,
            latest=session_path(stored.id, stored.action_count) if at < stored.action_count else None,
            result=result_path(stored.id) if episode.over else None,
            # A page without buttons is a tool's reply, and the person types the next call.
            tools=None if page.targets or episode.over else self._suite.tools,
            instruction=None if episode.instruction in page.text else episode.instruction,
            help=self._suite.help,
            address=session_path(stored.id),
            fields=writer.fields,
        )
