"""How far an episode has come, and the best that it can still do. It is for trainers: no page shows it."""

from __future__ import annotations

import hashlib
from typing import Any

import msgspec
from msgspec import Struct, field

_KEY_BYTES = 16


class Progress(Struct, frozen=True):
    """What `Episode.progress` gives. A field that a suite cannot work out is None, or empty.

    It is computed from the hidden goal, so an agent that is being evaluated must not see it.
    """

    # Equal for two states of a task from which the same actions lead on to the same pages and rewards.
    state_key: str
    # By name and in their order, whether the state is at each stage of the task.
    milestones: dict[str, bool] = field(default_factory=dict)
    # The reward of buying at once, and its parts. It is 0, with no parts, where the page sells nothing.
    reward_now: float | None = None
    reward_parts: dict[str, Any] = field(default_factory=dict)
    # The most that the steps left allow, the fewest steps that earn it, and every next action that does so.
    best_reward: float | None = None
    steps_to_go: int | None = None
    best_actions: tuple[str, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields, as an object of plain JSON values."""
        fields = msgspec.structs.asdict(self)
        if self.best_actions is not None:
            fields["best_actions"] = list(self.best_actions)
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Progress:
        """The progress that `to_json` gave."""
        return msgspec.convert(fields, cls)


def key_of(*facts: object) -> str:
    """A short key for some strings, numbers and lists of them, which is the same in every process."""
    return hashlib.blake2b(ascii(facts).encode(), digest_size=_KEY_BYTES).hexdigest()
