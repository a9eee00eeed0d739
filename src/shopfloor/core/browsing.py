"""What the site needs of a suite to follow a person, who goes Back, opens tabs and clicks before a page has loaded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from itertools import accumulate
from typing import Any, NamedTuple


class Notice(NamedTuple):
    text: str
    is_warning: bool = False


class Browsing:
    """With these defaults no earlier page can be opened again, and a click on an outdated page is refused."""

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
        return bool(one == other)

    def is_choice(self, before: Any, after: Any) -> bool:
        """Whether a step only filled in its page, as choosing an option does. The page's next click builds on it."""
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

    def chosen_buttons(self, state: Any) -> Collection[str]:
        """The texts of the buttons to show as chosen."""
        return ()
