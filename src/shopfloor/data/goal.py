"""A classic task: one thing to buy."""

from __future__ import annotations

from dataclasses import dataclass

GOAL_KINDS = ("human", "synthetic")
NO_CAP = 1_000_000


@dataclass(frozen=True, slots=True)
class Goal:
    index: int
    instruction: str
    # The product that the instruction was written for. Agents must not see it, nor anything below.
    asin: str
    attributes: tuple[str, ...]
    options: tuple[str, ...]
    # The group of each wanted option. Human goals do not say.
    option_names: tuple[str, ...] | None
    price_cap: float
    weight: float

    @property
    def has_price_cap(self) -> bool:
        return self.price_cap != NO_CAP
