"""Reading an action."""

from __future__ import annotations

from shopfloor.core.actions import split_action

__all__ = ["parse_action"]


def parse_action(action: str) -> tuple[str, str | None]:
    """The action's name and argument, or the whole text and None if it has no such form."""
    return split_action(action)
