"""How long jobs report to whoever started them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
Item = TypeVar("Item")
# Called with a stage's name, the amount done and the total.
ProgressCallback = Callable[[str, int, int], None]


def say(text: str = "") -> None:
    """Print a line. Text from products and users is never read as terminal codes."""
    print(_CONTROL_CHARACTER.sub(" ", text))


def silent(stage: str, done: int, total: int) -> None:
    """The progress of a job that nobody watches."""


def tracked(items: Sequence[Item], stage: str, progress: ProgressCallback) -> Iterator[Item]:
    """The items, each reported once it has been dealt with."""
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, len(items))
