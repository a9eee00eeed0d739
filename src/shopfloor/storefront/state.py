"""An episode, as a small immutable value."""

from __future__ import annotations

import json
from typing import NamedTuple

from shopfloor.errors import UsageError
from shopfloor.storage.versions import require_version

STATE_VERSION = 1

START, RESULTS, ITEM, DONE = "start", "results", "item", "done"
SUB_PAGES = ("description", "features", "reviews", "attributes")
VIEWS = (START, RESULTS, ITEM, *SUB_PAGES, DONE)


class State(NamedTuple):
    """Where a shopper is in the catalogue. In the classic suite this is the whole episode."""

    task: int
    #: The episode's name in URLs.
    session: str
    view: str = START
    query: str = ""
    page_number: int = 1
    #: The product that is open or was bought.
    asin: str | None = None
    #: Each chosen group and its value, in the order in which the groups were first chosen.
    options: tuple[tuple[str, str], ...] = ()
    visited: tuple[str, ...] = ()
    #: Whether the last action was one that the page accepts.
    valid: bool = True
    done: bool = False
    reward: float = 0.0
    #: Shown in place of the task's own instruction. The reward does not change with it.
    instruction: str | None = None

    def to_json(self) -> str:
        """The state as JSON text, with its version."""
        return json.dumps({"version": STATE_VERSION, **self._asdict()})

    @classmethod
    def from_json(cls, text: str | bytes) -> State:
        """The state that `to_json` wrote."""
        try:
            saved = json.loads(text)
            require_version("This state", saved.pop("version"), STATE_VERSION, UsageError)
            state = cls(**saved)
            if state.view not in VIEWS:
                raise ValueError(f"unknown view {state.view!r}")
            return state._replace(options=tuple(dict(state.options).items()), visited=tuple(state.visited))
        except UsageError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UsageError(f"This is not a saved state ({error!r}). Give what `State.to_json` wrote.") from error
