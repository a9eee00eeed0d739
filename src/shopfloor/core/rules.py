"""How an episode is counted and shown, whichever interface plays it."""

from __future__ import annotations

from msgspec import Struct

from shopfloor.core.settings import require_count
from shopfloor.errors import require_choice

THOUGHTS = ("invalid", "counted", "free")


class Rules(Struct, frozen=True):
    """The same actions under the same rules give the same steps, truncation and reward in every interface."""

    # The episode is truncated after this many steps. None sets no limit.
    max_steps: int | None = None
    observation_mode: str = "text"
    # What `think[...]` does. `invalid`: the suite gets it like any other text. `counted`: it is answered with OK,
    # and counts as a step. `free`: the same, but up to `max_steps` think actions do not count as steps.
    thoughts: str = "invalid"

    def __post_init__(self) -> None:
        if self.max_steps is not None:
            require_count("max_steps", self.max_steps, least=0)
        require_choice("rule for thoughts", self.thoughts, THOUGHTS)
