"""The frozen values that a conversation is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from shopfloor.core.suite import AnyState


class FrozenDict(dict[str, Any]):
    """A dict to JSON and to model clients. Branches of an episode share these, so none may change one."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A state is frozen. Change a copy: dict(message).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[FrozenDict], tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)


@dataclass(frozen=True)
class Action:
    """A model's reply."""

    text: str | None = None

    @classmethod
    def from_text(cls, text: str) -> Action:
        return cls(text)


@dataclass(frozen=True)
class Observation:
    # The first observation.
    prompt: str
    # For each turn since, an assistant's and a user's message, as `role` and `content`.
    messages: tuple[FrozenDict, ...] = ()


@dataclass(frozen=True)
class Hidden:
    instruction: str
    session_id: str
    task_index: int
    episode_step: int
    # What the shop was last given.
    last_action: str | None
    # What the current page offers to click.
    available_actions: tuple[str, ...]
    shop_state: AnyState
    free_thoughts: int = 0


@dataclass(frozen=True)
class Metadata:
    step: int
    is_terminal: bool


@dataclass(frozen=True)
class State:
    """All of an episode so far. Any env with the same settings can step it, any number of times."""

    observation: Observation
    hidden: Hidden
    metadata: Metadata


@dataclass(frozen=True)
class Rewards:
    total: float


@dataclass(frozen=True)
class StepResult:
    state: State
    action: Action
    next_state: State
    rewards: Rewards
    terminated: bool
    truncated: bool
    info: dict[str, Any]

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated
