"""What a goal checks though its instruction does not state it. An agent can meet that only by luck."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

_WORD = re.compile(r"[^\W_]+")
# `32gb` is `32 gb`, and `6x9` is `6 by 9`.
_PIECE = re.compile(r"[^\W\d_]{2,}|\d+(?:\.\d+)?")
# Close enough for `gray` and `grey`, and for a plural.
_LEAST_LIKENESS = 0.75


def unstated_report(instruction: str, options: Iterable[str], attributes: Iterable[str]) -> dict[str, Any]:
    """The wanted options and attributes that share no word with the instruction.

    `stated` is `yes` if there are none, `spelling` if each is near a word of the instruction, and else `no`.
    """
    text = instruction.casefold()
    missing = {
        "unstated_options": [each for each in options if not _shares_a_word(each.casefold(), text)],
        "unstated_attributes": [each for each in attributes if not _shares_a_word(each.casefold(), text)],
    }
    near = [_is_near(each.casefold(), text) for wanted in missing.values() for each in wanted]
    return {"stated": "yes" if not near else "spelling" if all(near) else "no", **missing}


def unstated_summary(rows: Sequence[dict[str, Any]]) -> dict[str, int]:
    """The counts of tasks, from rows that each have an `unstated_report`."""
    return {
        "unstated": sum(row["stated"] != "yes" for row in rows),
        "unstated_option": sum(bool(row["unstated_options"]) for row in rows),
        "unstated_attribute": sum(bool(row["unstated_attributes"]) for row in rows),
        "unstated_by_spelling": sum(row["stated"] == "spelling" for row in rows),
    }


def _shares_a_word(wanted: str, instruction: str) -> bool:
    words = _WORD.findall(wanted)
    return not set(words).isdisjoint(_WORD.findall(instruction)) if words else wanted in instruction


def _is_near(wanted: str, instruction: str) -> bool:
    stated, pieces = _PIECE.findall(instruction), _PIECE.findall(wanted)
    if not set(pieces).isdisjoint(stated):
        return True
    # `light weight` is near `lightweight`. Numbers are equal or different, and so are short words.
    words = [word for word in (*pieces, "".join(pieces)) if word.isalpha() and len(word) > 3]
    return any(
        get_close_matches(word, [each for each in stated if each[0] == word[0]], 1, _LEAST_LIKENESS) for word in words
    )
