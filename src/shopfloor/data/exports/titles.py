"""The titles of a product's variants: what they share, and what each adds. Feeds put colours and sizes in them."""

from __future__ import annotations

import re

from shopfloor.data.exports.texts import one_line

_NUMBER = r"\d+(?:[.,/]\d+)*"
_UNITS = "mg|g|kg|oz|lbs?|ml|cl|l|mm|cm|m|inch(?:es)?|ft|gb|tb|w|v|mah|pack|pcs|pieces"
# These stay whole, so that no unit or label is left behind in the shared title.
_WORDS = (
    # A number and its word, as a part of their own: `Quilt - 9 tog`.
    rf"(?:(?<=[-–|/,] )|(?<=\()){_NUMBER} [^\W\d]+",
    rf"{_NUMBER} ?(?:{_UNITS})\b",
    rf"(?:size|colou?r|pack of|set of):? (?:{_NUMBER}\b|\w+)",
    rf"{_NUMBER}\b",
    r"\w+",
)
_WORD = re.compile(f"({'|'.join(_WORDS)})", re.IGNORECASE)
_LOOSE_PUNCTUATION = re.compile(r"\(\W*\)|^[\s,/|–-]+|[\s,/|(–-]+$")


def shared_title(titles: list[str]) -> str:
    """The first title, with only the words that all the titles have."""
    title = one_line(titles[0])
    if len(set(titles)) == 1:
        return title
    shared = _shared_words(titles)
    start, *pieces = _WORD.split(title)
    kept = "".join(word + gap for word, gap in zip(pieces[::2], pieces[1::2], strict=True) if word in shared)
    return one_line(_LOOSE_PUNCTUATION.sub("", start + kept)) or title


def own_words(titles: list[str]) -> list[list[str]]:
    """The words of each title that not all the titles have."""
    shared = _shared_words(titles)
    return [[word for word in _WORD.findall(title) if word not in shared] for title in titles]


def _shared_words(titles: list[str]) -> set[str]:
    return set.intersection(*(set(_WORD.findall(title)) for title in titles))
