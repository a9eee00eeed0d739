"""What a person's click does to the stored episode. It may come from an earlier page, another tab, or twice."""

from __future__ import annotations

import time
import zlib
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field

from shopfloor.core.actions import read_action, search_for
from shopfloor.core.page import Page
from shopfloor.evaluation.logged_run import LoggedAction
from shopfloor.evaluation.sessions import PERSON
from shopfloor.server.episodes import Episodes, take_actions
from shopfloor.server.schemas import ActionText, NonNegative
from shopfloor.server.store import StoredEpisode
from shopfloor.storage.unicode import well_formed

CARRIED_OUT = "done"
# Why a click was not carried out. An address carries the key.
REFUSALS = {
    "over": "Your last click was not carried out: this task was already over.",
    "expired": "Your last click was not carried out.",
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
    # For each group of choices, the click on the one that the page showed as chosen.
    choices: list[ActionText] = field(default_factory=list)
    # The repeatable buttons that were already pressed on the same page. A press cancels the request before it.
    earlier: list[ActionText] = field(default_factory=list)


class ClickResult(NamedTuple):
    """The page that a click leads to, as a number of steps, and `CARRIED_OUT` or else a key of `REFUSALS`."""

    at: int
    outcome: str = CARRIED_OUT


class _ShownPage(NamedTuple):
    """What a person saw as they clicked. Without a digest, the page counts as up to date."""

    at: int
    state: Any
    digest: int | None
    # The clicks on the choices that it showed.
    choices: Sequence[str] = ()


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

    async def take(self, session: str, click: ClickForm, logged: LoggedAction) -> ClickResult:
        """Carry out each press of a click that is not yet carried out, up to the first that is refused."""
        first, *later = [*map(LoggedAction, click.earlier), logged]
        result = await self._take_press(session, click, first, 1, None)
        for press, action in enumerate(later, 2):
            if result.outcome not in (CARRIED_OUT, "repeated"):
                break
            result = await self._take_press(session, click, action, press, result)
        return result

    async def _take_press(
        self, session: str, click: ClickForm, logged: LoggedAction, press: int, previous: ClickResult | None
    ) -> ClickResult:
        request = "\n".join([*click.choices, logged.action])
        request_id = f"{click.load}:{_checksum(request)}:{press}" if click.load else None
        while stored := self._episodes.store.find(PERSON, session):
            history = EpisodeHistory(self._episodes, stored)
            if request_id and (step := self._episodes.store.step_of_request(stored, request_id)):
                return self._repeated(stored, history, step)
            if stored.episode.over:
                return ClickResult(stored.action_count, "over")
            shown = self._shown_after(history, previous.at) if previous else self._shown(history, click)
            if previous and self._is_hidden(shown.state, logged.action):
                return previous
            if result := await self._advance(stored, shown, logged, request_id):
                return result
        return ClickResult(0, "over")

    def _is_hidden(self, state: Any, action: str) -> bool:
        """Whether a person's page leaves this click's button out, as the last page of results does with Next."""
        _, name = read_action(action)
        return any(button.lower() == name for button in self._browsing.hidden_buttons(state))

    def _shown(self, history: EpisodeHistory, click: ClickForm) -> _ShownPage:
        """The page that a form came from, with the choices that were made on it before the next had loaded."""
        latest = len(history.actions)
        at = latest if click.at is None else min(click.at, latest)
        state = history.states[at]
        for choice in click.choices:
            chosen = self._suite.step(state, choice)
            if chosen.valid and self._browsing.is_choice(state, chosen):
                state = chosen
        is_as_loaded = self._browsing.is_same_page(state, history.states[at])
        return _ShownPage(at, state, click.digest if is_as_loaded else None, click.choices)

    def _shown_after(self, history: EpisodeHistory, step: int) -> _ShownPage:
        """The page that a step led to, from which the next press goes on."""
        state = history.states[step]
        return _ShownPage(step, state, page_digest(self._suite.page(state)))

    async def _advance(
        self, stored: StoredEpisode, shown: _ShownPage, logged: LoggedAction, request_id: str | None
    ) -> ClickResult | None:
        """Return to the page and take the action, or refuse it. None if another request changed the episode first."""
        latest = stored.action_count
        route = self._browsing.route(stored.episode.state, shown.state)
        if route is None:
            return ClickResult(latest, "outdated")
        if logged.action in shown.choices and logged.action in route:
            # A choice shows as it is clicked. That step is the person's own, and is taken once.
            route.remove(logged.action)
        inferred = [LoggedAction(action, inferred=True) for action in route]
        episode = stored.episode.fork()
        take_actions(episode, inferred)
        if episode.over:
            return ClickResult(latest, "far")
        if refusal := self._refusal(episode.state, logged.action, shown.digest):
            return ClickResult(shown.at, refusal)
        advanced = await self._episodes.advance(stored, [*inferred, logged], request_id)
        return ClickResult(advanced.action_count) if advanced else None

    def _repeated(self, stored: StoredEpisode, history: EpisodeHistory, step: int) -> ClickResult:
        """The result of a click that was already carried out, as this step."""
        is_double_click = step == stored.action_count and time.time() - stored.touched < _DOUBLE_CLICK_SECONDS
        needs_notice = self._browsing.is_change(*history.around(step)) and not is_double_click
        return ClickResult(step, "repeated" if needs_notice else CARRIED_OUT)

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
