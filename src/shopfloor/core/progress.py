"""How far an episode has come, and the best that it can still do. It is for trainers: no page shows it."""

from __future__ import annotations

import hashlib
from numbers import Real
from typing import Any

import msgspec
from msgspec import Struct, field

from shopfloor.errors import UsageError

_KEY_BYTES = 16


class Progress(Struct, frozen=True):
    """What `Episode.progress` gives. A field that a suite cannot work out is None, or empty.

    It is computed from the hidden goal, so an agent that is being evaluated must not see it.
    """

    #: Equal for two states of a task from which the same actions lead on to the same pages and rewards.
    state_key: str
    #: By name and in their order, whether the state is at each stage of the task.
    milestones: dict[str, bool] = field(default_factory=dict)
    #: The reward of buying at once, and its parts. It is 0, with no parts, where the page sells nothing.
    reward_now: float | None = None
    reward_parts: dict[str, Any] = field(default_factory=dict)
    #: The most that the steps left allow, the fewest steps that earn it, and every next action that does so.
    best_reward: float | None = None
    steps_to_go: int | None = None
    best_actions: tuple[str, ...] | None = None

    def potential(self, decay: float = 0.9) -> float:
        """A potential for shaping: the best reward, times `decay` for each step before the purchase.

        It is 0 once the episode is over, as shaping needs if it is to leave the best policy unchanged.
        """
        if self.best_reward is None or self.steps_to_go is None:
            raise UsageError("This suite does not know its best reward, so it has no potential. Use the classic suite.")
        if not (isinstance(decay, Real) and 0 < decay <= 1):
            raise UsageError(f"The potential's decay is {decay!r}. Use a number above 0 and at most 1.")
        return self.best_reward * decay ** (self.steps_to_go - 1) if self.steps_to_go else 0.0

    def to_json(self) -> dict[str, Any]:
        """The fields, as an object of plain JSON values."""
        fields = msgspec.structs.asdict(self)
        if self.best_actions is not None:
            fields["best_actions"] = list(self.best_actions)
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Progress:
        """The progress that `to_json` gave."""
        try:
            return msgspec.convert(fields, cls)
        except msgspec.ValidationError as error:
            raise UsageError(f"This is not a progress ({error}). Give what `to_json` returned.") from error


def key_of(*facts: object) -> str:
    """A short key for some strings, numbers and lists of them, which is the same in every process."""
    return hashlib.blake2b(ascii(facts).encode(), digest_size=_KEY_BYTES).hexdigest()


def whole_state_key(state: Any) -> str:
    """The key of all that a state holds. It never merges states that differ, since any field may matter."""
    return key_of(_contents(state) if isinstance(state, Struct) else state.to_json())


def _contents(value: object) -> object:
    """A value with its sets in order. Their own order differs between processes."""
    if isinstance(value, Struct):
        return type(value).__name__, _contents(msgspec.structs.astuple(value))
    if isinstance(value, set | frozenset):
        return sorted(map(_contents, value), key=ascii)
    if isinstance(value, dict):
        return _contents(list(value.items()))
    if isinstance(value, list | tuple):
        return [_contents(each) for each in value]
    return value
