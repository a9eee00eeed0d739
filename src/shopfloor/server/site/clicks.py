"""What a person's click does to the stored episode. It may come from an earlier page, another tab, or twice."""

from __future__ import annotations

import time
import zlib
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from shopfloor.core.actions import search_for
from shopfloor.core.page import Page
from shopfloor.evaluation.logged_run import LoggedAction
from shopfloor.server.episodes import Episodes, take_actions
from shopfloor.server.schemas import ActionText, NonNegative
from shopfloor.server.store import StoredEpisode
from shopfloor.storage.unicode import well_formed

# Why a click was not carried out. An address carries the key.
REFUSALS = {
    "over": "Your last click was not carried out: this task was already over.",
    "outdated": "Your last click was not carried out, because its page was out of date. This is the page now.",
    "repeated": "That click had already been carried out, so it was not repeated.",
    "invalid": "Your last click was not carried out: the shop does not accept it on this page.",
    "far": "Your last click was not carried out: too few steps are left to return to its page. This is the latest one.",
}
_DOUBLE_CLICK_SECONDS = 2.0


class ClickForm(Struct):
    """The fields of a form or a link on a person's page."""

    action: ActionText | None = None
    search_query: str | None = None
    # A tool call, on a page that has no buttons.
    typed: ActionText | None = None
    # The number of steps after which the page stood. None is the latest page.
    at: NonNegative | None = None
    # Random for each load of a page, so that a click which is sent twice counts once.
    load: Annotated[str, Meta(pattern="^[0-9a-f]{0,32}$")] = ""
    # The `page_digest` of what the person saw.
    digest: int | None = None
    # The choices that were clicked on the same page just before, one a line. The browser may have dropped those.
    choices: ActionText = ""


class ClickResult(NamedTuple):
    """The page that a click leads to, as a number of steps, and a key of `REFUSALS` if it was not carried out."""

    at: int
    refusal: str | None = None


class EpisodeHistory:
    """A stored episode's actions, with the state at its start and after each."""

    def __init__(self, episodes: Episodes, stored: StoredEpisode) -> None:
        suite = episodes.suite
        self.actions = episodes.store.actions(stored)
        start = suite.reset(stored.episode.task, session=stored.id)
        self.states: list[Any] = list(accumulate((each.action for each in self.actions), suite.step, initial=start))
        self.states[-1] = stored.episode.state

    def around(self, step: int) -> tuple[Any, Any]:
        """The states before and after a step, counted from 1."""
        return self.states[step - 1], self.states[step]


class Clicks:
    """Carries out people's clicks.

    Going Back costs nothing. Only a click on an earlier page spends the inferred steps that lead back to it.
    """

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._browsing = episodes.hooks.browsing

    def action_of(self, stored: StoredEpisode, click: ClickForm) -> LoggedAction | None:
        """The action that a form stands for, if it has one."""
        if click.search_query is not None:
            return LoggedAction(search_for(click.search_query), typed=click.search_query)
        if click.typed is not None:
            return LoggedAction(self._suite.tools.typed_action(stored.episode.page, click.typed.strip()))
        return None if click.action is None else LoggedAction(click.action)

    async def take(self, stored: StoredEpisode, click: ClickForm, logged: LoggedAction) -> ClickResult | None:
        """Carry out a click's action, or refuse it. None if another request changed the episode first."""
        history = EpisodeHistory(self._episodes, stored)
        latest = stored.action_count
        request_id = None
        # By request id, the steps that came from the same load of the page.
        from_same_page: dict[str, int] = {}
        if click.load:
            request_id = f"{click.load}:{_checksum(logged.action)}"
            from_same_page = self._episodes.store.steps_of_requests(stored, f"{click.load}:")
            if request_id in from_same_page:
                return self._repeated(stored, history, from_same_page[request_id])
        if stored.episode.over:
            return ClickResult(latest, "over")

        at = latest if click.at is None else min(click.at, latest)
        digest = click.digest
        last_step = max(from_same_page.values(), default=None)
        if last_step is not None and self._browsing.is_choice(*history.around(last_step)):
            # The click builds on that choice, though it came before the choice's page had loaded.
            at = last_step
            digest = None

        route = self._browsing.route(stored.episode.state, history.states[at])
        if route is None:
            return ClickResult(latest, "outdated")
        inferred = [LoggedAction(action, inferred=True) for action in route]
        episode = stored.episode.fork()
        take_actions(episode, inferred)
        if episode.over:
            return ClickResult(latest, "far")
        if refusal := self._refusal(episode.state, logged.action, digest):
            return ClickResult(at, refusal)
        advanced = await self._episodes.advance(stored, [*inferred, logged], request_id)
        return ClickResult(advanced.action_count) if advanced else None

    def _repeated(self, stored: StoredEpisode, history: EpisodeHistory, step: int) -> ClickResult:
        """The result of a click that was already carried out, as this step."""
        is_double_click = step == stored.action_count and time.time() - stored.touched < _DOUBLE_CLICK_SECONDS
        needs_notice = self._browsing.is_change(*history.around(step)) and not is_double_click
        return ClickResult(step, "repeated" if needs_notice else None)

    def _refusal(self, state: Any, action: str, digest: int | None) -> str | None:
        page = self._suite.page(state)
        after = self._suite.step(state, action)
        is_outdated = digest is not None and digest != page_digest(page)
        # A page without buttons is a tool's reply, which says itself what was wrong.
        if page.targets and not after.valid:
            return "outdated" if is_outdated else "invalid"
        return "outdated" if is_outdated and self._browsing.is_change(state, after) else None


def page_digest(page: Page) -> int:
    """A checksum of a page without its notice, by which a click shows whether that page is out of date."""
    return _checksum("".join(block.text for block in page.blocks if block.group.kind != "notice"))


def _checksum(text: str) -> int:
    return zlib.crc32(well_formed(text).encode())
