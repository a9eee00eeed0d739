"""How an episode is counted and shown, whichever interface plays it."""

from __future__ import annotations

from msgspec import Struct

from shopfloor.core.settings import require_count
from shopfloor.errors import require_choice

THOUGHTS = ("invalid", "counted", "free")


class Rules(Struct, frozen=True):
    """The rules of an episode. The same actions under the same rules have the same result in every interface.

    Args:
        max_steps: The step limit, after which the episode is truncated. None sets no limit.
        observation_mode: The view: `text`, `text_rich`, `html` or `url`, and in the classic suite also `react`.
        thoughts: What `think[...]` does. With `invalid`, the suite receives it like any other text. With `counted`, it
            is answered with OK and counts as a step. With `free`, it is answered in the same way, but up to `max_steps`
            thoughts do not count as steps.
    """

    max_steps: int | None = None
    observation_mode: str = "text"
    thoughts: str = "invalid"

    def __post_init__(self) -> None:
        if self.max_steps is not None:
            require_count("max_steps", self.max_steps, least=0)
        require_choice("rule for thoughts", self.thoughts, THOUGHTS)
