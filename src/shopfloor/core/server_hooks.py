"""What only the server needs of a suite. It is optional: a suite with no `server_hooks` method gets the defaults."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, runtime_checkable

from shopfloor.core.nodes import Block
from shopfloor.core.suite import Suite


class Notice(NamedTuple):
    """What the site tells a person about a step."""

    text: str
    is_warning: bool = False


class Browsing:
    """How the site follows a person, who goes Back, opens tabs and clicks before a page has loaded.

    With these defaults no earlier page can be opened again, and a click on an outdated page is refused.
    """

    def __init__(self, step: Callable[[Any, str], Any]) -> None:
        self._step = step

    def route(self, here: Any, there: Any) -> list[str] | None:
        """Actions that lead from one state to the page of another, or None if there are none."""
        for actions in self.candidates(here, there):
            states = list(accumulate(actions, self._step, initial=here))
            if all(state.valid for state in states[1:]) and self.is_same_page(states[-1], there):
                return actions
        return None

    def candidates(self, here: Any, there: Any) -> Iterable[list[str]]:
        """The routes worth trying, shortest first. None may change what the shop stores."""
        return [[]]

    def is_same_page(self, one: Any, other: Any) -> bool:
        """Whether two states show a person the same page."""
        return bool(one == other)

    def is_choice(self, before: Any, after: Any) -> bool:
        """Whether a step only filled in its page, as choosing an option does."""
        return False

    def is_change(self, before: Any, after: Any) -> bool:
        """Whether a step does more than move about. Such a click is refused if its page is outdated."""
        return True

    def notice(self, before: Any, after: Any) -> Notice | None:
        """What a person is told about a step, in place of the page's own `notice` block."""
        return None

    def query(self, state: Any) -> str | None:
        """The search that led to the page."""
        return None

    def refusal(self, state: Any) -> str | None:
        """Why the page does not accept a button that it shows."""
        return None

    def choice_buttons(self, state: Any) -> Mapping[str, bool]:
        """The texts of the buttons of which one is chosen, as among options, and for each whether it is."""
        return {}

    def hidden_buttons(self, state: Any) -> Collection[str]:
        """The texts of the buttons that lead nowhere, and that a person is not shown."""
        return ()

    def button_before(self, button: str) -> str | None:
        """The repeatable button that stands before this one on some pages. If it is absent, its place stays empty."""
        return None

    def is_repeatable(self, button: str) -> bool:
        """Whether people press the button with this text several times in a row, and mean each press."""
        return False

    def receipt(self, state: Any) -> Sequence[Block] | None:
        """What a person has bought at the end, to show without its buttons in place of the suite's last page."""
        return None


class StateTables(Protocol):
    """SQLite tables in which a server keeps a part of each state. `episode` is a key of its table `episodes`."""

    schema: str

    def rest_of(self, state: Any) -> Any:
        """The state without what the tables hold."""

    def read(self, connection: Any, episode: int, rest: Any) -> Any:
        """The whole state, from its rest and its rows."""

    def write(self, connection: Any, episode: int, before: Any | None, after: Any) -> None:
        """Change the episode's rows from those of one state to those of the next."""


class ServerHooks(NamedTuple):
    """A suite's side of the server."""

    # What decides the tasks and rewards, besides the pack, the seed and the behaviour version. A store is tied to it.
    identity: dict[str, Any]
    browsing: Browsing
    # Draws the task of a session that names none, among all. By default each is as likely as another.
    draw_task: Callable[[random.Random], int] | None = None
    # Without tables, the server keeps the whole state as JSON.
    tables: StateTables | None = None


@runtime_checkable
class HasServerHooks(Protocol):
    """A suite that does not leave the server to its defaults."""

    def server_hooks(self) -> ServerHooks:
        """Its hooks."""


def hooks_of(suite: Suite[Any]) -> ServerHooks:
    """The suite's own hooks, or else the defaults."""
    if isinstance(suite, HasServerHooks):
        return suite.server_hooks()
    settings = suite.spec.result_settings()
    names = [name for name in settings if name in ("suite", "behaviour_version", *suite.settings)]
    return ServerHooks({name: settings[name] for name in names if settings[name]}, Browsing(suite.step))
