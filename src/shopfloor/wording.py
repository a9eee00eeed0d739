"""Numbers and lists as a sentence gives them."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 task` or `2,000 tasks`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(words: Sequence[str]) -> str:
    """Words as in a sentence, such as `A, B and C`."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
