"""Texts that repeat much of one another, such as an episode's prompts. Each is stored as what is new in it."""

from __future__ import annotations

import re
from collections.abc import Iterable

# A new piece of text, or the start and the end of a run of pieces of the earlier texts.
Excerpt = str | tuple[int, int]

# Pieces end where a growing text tends to: with a line, as JSON writes it, a sentence, a list's item or a message.
_PIECE = re.compile(r".{16,}?(?:\\n|[.,;|\]}] )|.+", re.DOTALL)


class TextSeries:
    """The texts so far. Writing and reading must go through the same texts in the same order."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        # Where each piece first stands in the newest text that has it.
        self._places: dict[str, int] = {}

    def write(self, text: str) -> list[Excerpt]:
        """Add a text, and give its stored form."""
        earlier = self._pieces
        pieces = _PIECE.findall(text)
        excerpts: list[Excerpt] = []
        for piece in pieces:
            last = excerpts[-1] if excerpts else None
            if isinstance(last, tuple) and earlier[last[1] : last[1] + 1] == [piece]:
                excerpts[-1] = (last[0], last[1] + 1)
            elif (place := self._places.get(piece)) is not None:
                excerpts.append((place, place + 1))
            else:
                excerpts.append(piece)
        self._add(pieces)
        return excerpts

    def read(self, excerpts: Iterable[Excerpt]) -> str:
        """Add a text in its stored form, and give it whole."""
        pieces = []
        for each in excerpts:
            pieces += [each] if isinstance(each, str) else self._pieces[each[0] : each[1]]
        self._add(pieces)
        return "".join(pieces)

    def _add(self, pieces: list[str]) -> None:
        self._places.update(reversed([(piece, place) for place, piece in enumerate(pieces, len(self._pieces))]))
        self._pieces += pieces
