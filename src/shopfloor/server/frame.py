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
from shopfloor.core.server_hooks import Notice, hooks_of
from shopfloor.server.clicks import REFUSALS, History, page_digest
from shopfloor.server.episodes import Episodes
from shopfloor.server.pages import render, result_path, session_path
from shopfloor.server.saved import StoredEpisode

_OVER = Notice("This task is over, so its earlier pages are closed.")
_NO_WAY_BACK = Notice("That earlier page cannot be opened again. This is the latest one.")


class _PersonsWriter(HtmlWriter):
    def __init__(self, page: Page, session: str, at: int, chosen: Collection[str], focused: str | None) -> None:
        super().__init__(page)
        self._is_visited = page.is_marked
        self._address = session_path(session)
        self._chosen = chosen
        self._focused = focused
        self.fields = (("at", str(at)), ("load", secrets.token_hex(8)), ("digest", str(page_digest(page))))

    def link(self, node: Node) -> Link:
        fields = (*self.fields, ("action", f"click[{node.text.lower()}]"))
        # A product has a real link, so that it can be opened in a new tab.
        if node.role == PRODUCT:
            return Link(f"{self._address}?{urlencode(fields, errors='replace')}")
        return Link(self._address, "post", fields)

    def search_link(self, node: Node) -> Link:
        return Link(self._address, "post", self.fields)

    def attributes(self, node: Node) -> str:
        marks = {
            " autofocus": node.text.lower() == self._focused,
            ' aria-pressed="true"': node.role == BUTTON and node.text in self._chosen,
            " data-visited": node.role == PRODUCT and self._is_visited(node),
        }
        return "".join(mark for mark, holds in marks.items() if holds)


class Frame:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._browsing = hooks_of(episodes.suite).browsing

    def page(self, saved: StoredEpisode, at: int, refusal: str | None = None) -> Response:
        """The page as it stood after `at` steps. Showing it changes nothing."""
        latest, state = saved.action_count, saved.episode.state
        notices = [Notice(REFUSALS[refusal], is_warning=True)] if refusal in REFUSALS else []
        if saved.episode.over:
            return self._render(saved, state, latest, notices or ([_OVER] if at < latest else []))
        history, at, focused = History(self._episodes, saved), min(at, latest), None
        route = self._browsing.route(state, history.states[at])
        if route is None:
            at, route, notices = latest, [], notices or [_NO_WAY_BACK]
        elif at == latest > 0 and not notices:
            notices = [notice] if (notice := self._browsing.notice(*history.around(at))) else []
            focused = self._focus(*history.around(at), history.actions[-1].action)
        for action in route:
            state = self._suite.step(state, action)
        query = self._browsing.query(state)
        typed = (logged.typed for logged in reversed(history.actions) if read_action(logged.action)[1] == query)
        return self._render(saved, state, at, notices, focused, next(filter(None, typed), query))

    def _focus(self, before: Any, after: Any, action: str) -> str | None:
        """After a click that stays on its page: the same button, or the nearest one before it if it has gone."""
        old, new, name = self._suite.page(before), self._suite.page(after), read_action(action)[1]
        stays = self._browsing.is_choice(before, after) or self._browsing.notice(before, after)
        if not (stays and old.kind == new.kind and name in old.targets):
            return None
        up_to_it = old.clickables[: old.clickables.index(name) + 1]
        return next((each for each in reversed(up_to_it) if each in new.targets), None)

    def _render(
        self,
        saved: StoredEpisode,
        state: Any,
        at: int,
        notices: list[Notice],
        focused: str | None = None,
        query: str | None = None,
    ) -> Response:
        page, episode = self._suite.page(state), saved.episode
        writer = _PersonsWriter(page, saved.id, at, self._browsing.chosen_buttons(state), focused)
        content = "".join(writer.group(block.group) for block in page.blocks if block.group.kind != "notice")
        return render(
            "task.html",
            task=episode.task,
            kind=page.kind,
            content=Markup(content),
            notices=notices,
            query=query,
            is_retry=self._episodes.store.verdicts.is_retry(saved),
            steps_left=None if episode.over else (episode.rules.max_steps or 0) - episode.steps,
            latest=session_path(saved.id, saved.action_count) if at < saved.action_count else None,
            result=result_path(saved.id) if episode.over else None,
            # A page without buttons is a tool's reply, and the person types the next call.
            tools=None if page.targets or episode.over else self._suite.tools,
            instruction=episode.instruction if episode.instruction not in page.text else None,
            help=self._suite.help,
            address=session_path(saved.id),
            fields=writer.fields,
        )
