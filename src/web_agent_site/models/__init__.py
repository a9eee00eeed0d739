"""The original's example policies."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any

__all__ = ["HumanPolicy", "RandomPolicy"]


class HumanPolicy:
    """A policy that asks for each action at the terminal."""

    def forward(self, observation: str, available_actions: Mapping[str, Any]) -> str:
        """The action that the person types."""
        return input("> ")


class RandomPolicy:
    """A policy that searches for shoes where there is a search bar, and elsewhere clicks at random."""

    def __init__(self, seed: int | None = None) -> None:
        self._generator = random.Random(seed)

    def forward(self, observation: str, available_actions: Mapping[str, Any]) -> str:
        """An action that the page offers."""
        if available_actions["has_search_bar"] or not available_actions["clickables"]:
            return "search[shoes]"
        return f"click[{self._generator.choice(available_actions['clickables'])}]"
