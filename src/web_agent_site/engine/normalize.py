"""The reward's reading of colours."""

from __future__ import annotations

from shopfloor.suites.classic.reward import as_colour
from web_agent_site._notices import watch_module

__all__ = ["normalize_color"]


def normalize_color(color_string: str) -> str:
    """The first of the reward's colour words that occurs in the text, or else the text."""
    return as_colour(color_string)


watch_module(__name__)
