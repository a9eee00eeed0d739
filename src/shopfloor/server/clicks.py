"""What a person's click does to the stored episode. It may come from an earlier page, another tab, or twice."""

from __future__ import annotations

import time
import zlib
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from shopfloor.core.actions import MAX_ACTION_LENGTH, search_for
from shopfloor.core.page import Page
from shopfloor.core.server_hooks import hooks_of
from shopfloor.evaluation.run_log import LoggedAction
from shopfloor.server.episodes import Episodes, take
from shopfloor.server.models import Index
from shopfloor.server.saved import StoredEpisode
from shopfloor.storage.tables import to_bytes

# Why a click was not carried out. An address carries the key.
REFUSALS = {
    "over": "Your last click was not carried out: this task was already over.",
    "outdated": "Your last click was not carried out, because its page was out of date. This is the page now.",
    "repeated": "That click had already been carried out, so it was not repeated.",
    "invalid": "Your last click was not carried out: the shop does not accept it on this page.",
    "far": "Your last click was not carried out: too few steps are left to return to its page. This is the latest one.",
}
_DOUBLE_CLICK_SECONDS = 2.0
Text = Annotated[str, Meta(max_length=MAX_ACTION_LENGTH)]


class Click(Struct):
    """The fields of a form or a link on a person's page."""

    action: Text | None = None
    search_query: str | None = None
    # A tool call, on a page that has no buttons.
    typed: Text | None = None
    # The number of steps after which the page stood. None is the latest page.
    at: Index | None = None
    # Random for each load of a page, so that a click which is sent twice counts once.
    load: Annotated[str, Meta(pattern="^[0-9a-f]{0,32}$")] = ""
    # The `page_digest` of what the person saw.
    digest: int | None = None
    # The choices that were clicked on the same page just before, one a line. The browser may have dropped those.
    choices: Text = ""


class Landing(NamedTuple):
    """The page that a click leads to."""

    at: int
    refusal: str | None = None


class History:
    """A stored episode's actions, with the state at its start and after each."""

    def __init__(self, episodes: Episodes, saved: StoredEpisode) -> None:
        suite = episodes.suite
        self.actions = episodes.store.actions(saved)
        start = suite.reset(saved.episode.task, session=saved.id)
        earlier = accumulate((logged.action for logged in self.actions), suite.step, initial=start)
        self.states: list[Any] = [*list(earlier)[:-1], saved.episode.state]

    def around(self, step: int) -> tuple[Any, Any]:
        """The states before and after a step, counted from 1."""
        return self.states[step - 1], self.states[step]


class Clicks:
    """Going Back costs nothing. Only a click on an earlier page spends the inferred steps that lead back to it."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._browsing = hooks_of(episodes.suite).browsing

    async def take(self, saved: StoredEpisode, click: Click, logged: LoggedAction) -> Landing | None:
        """None if another request changed the episode first."""
        history, latest = History(self._episodes, saved), saved.action_count
        request_id = f"{click.load}:{zlib.crc32(to_bytes(logged.action))}" if click.load else None
        earlier = self._episodes.store.steps_of_requests(saved, f"{click.load}:") if click.load else {}
        if step := earlier.get(request_id or ""):
            is_double_click = step == latest and time.time() - saved.touched < _DOUBLE_CLICK_SECONDS
            needs_word = self._browsing.is_change(*history.around(step)) and not is_double_click
            return Landing(step, "repeated" if needs_word else None)
        if saved.episode.over:
            return Landing(latest, "over")
        at, digest = latest if click.at is None else min(click.at, latest), click.digest
        if earlier and self._browsing.is_choice(*history.around(last := max(earlier.values()))):
            at, digest = last, None
        route = self._browsing.route(saved.episode.state, history.states[at])
        if route is None:
            return Landing(latest, "outdated")
        episode, inferred = saved.episode.fork(), [LoggedAction(action, inferred=True) for action in route]
        take(episode, inferred)
        if episode.over:
            return Landing(latest, "far")
        if refusal := self._refusal(episode.state, logged.action, digest):
            return Landing(at, refusal)
        advanced = await self._episodes.advance(saved, [*inferred, logged], request_id)
        return Landing(advanced.action_count) if advanced else None

    def action_of(self, saved: StoredEpisode, click: Click) -> LoggedAction | None:
        if click.search_query is not None:
            return LoggedAction(search_for(click.search_query), typed=click.search_query)
        if click.typed is not None:
            return LoggedAction(self._suite.tools.typed_action(saved.episode.page, click.typed.strip()))
        return None if click.action is None else LoggedAction(click.action)

    def _refusal(self, state: Any, action: str, digest: int | None) -> str | None:
        page, after = self._suite.page(state), self._suite.step(state, action)
        is_outdated = digest is not None and digest != page_digest(page)
        # A page without buttons is a tool's reply, which says itself what was wrong.
        if page.targets and not after.valid:
            return "outdated" if is_outdated else "invalid"
        return "outdated" if is_outdated and self._browsing.is_change(state, after) else None


def page_digest(page: Page) -> int:
    return zlib.crc32(to_bytes("".join(block.text for block in page.blocks if block.group.kind != "notice")))
