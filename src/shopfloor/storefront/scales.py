"""Option values that can be told apart for certain: plain colours, letter sizes, and numbers in one form.

Other values cannot: `gray` is `grey`, `unisex 2xl` is `xx-large`, and the colour `c` may be brown.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

_HUES = {
    "black": "black charcoal",
    "white": "white ivory cream beige silver",
    "grey": "grey gray silver charcoal",
    "blue": "blue navy teal turquoise",
    "green": "green olive mint teal turquoise khaki",
    "red": "red wine burgundy maroon rose coral",
    "pink": "pink rose coral",
    "purple": "purple violet lavender wine burgundy",
    "yellow": "yellow gold mustard cream",
    "orange": "orange coral gold",
    "brown": "brown coffee walnut tan khaki beige maroon",
}
_COLOURS = {
    word: frozenset(hue for hue, words in _HUES.items() if word in words.split())
    for word in " ".join(_HUES.values()).split()
}
_SHADES = frozenset({"light", "dark", "deep", "hot", "royal", "sky", "army"})
_LETTER_SIZE = re.compile(r"(?:(?:x|xx|[3-9]x)-)?(?:small|large)|medium")
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")
_WORD = re.compile(r"[^\W_]+")
_COLOUR, _SIZE = "colour", "letter size"
_SIZE_WORDS = {"extra": "x", "small": "s", "medium": "m", "large": "l", "-": "", " ": ""}
_SIZE_LETTERS = re.compile(r"(?:(?P<count>[1-9])x|(?P<extras>x*))(?P<end>[sl])")
BED_SIZES = ("twin", "twin xl", "full", "queen", "king")


class Size(NamedTuple):
    """A size's place on its scale. Only sizes of one scale can be compared."""

    scale: str
    rank: float


@lru_cache(maxsize=4096)
def read_size(value: str) -> Size | None:
    """The size that a lower-case value means, however it is spelt: `2xl` is `xx-large`. None if it has no order."""
    if value in BED_SIZES:
        return Size("bed", BED_SIZES.index(value))
    letters = value
    for word, letter in _SIZE_WORDS.items():
        letters = letters.replace(word, letter)
    if letters == "m":
        return Size(_SIZE, 0)
    if found := _SIZE_LETTERS.fullmatch(letters):
        steps = 1 + int(found["count"] or len(found["extras"]))
        return Size(_SIZE, steps if found["end"] == "l" else -steps)
    numbers = _numbers(value)
    return Size(_NUMBER.sub("0", value).replace(" ", ""), numbers[0]) if len(numbers) == 1 else None


def share_scale(values: Sequence[str]) -> bool:
    """Whether these are several values of one scale."""
    scale = _scale(values[0]) if len(values) > 1 else None
    return scale is not None and all(_scale(value) == scale for value in values)


def is_surely_absent(asked: str, listed: Sequence[str], said: Iterable[str]) -> bool:
    """Whether `asked` fits among the `listed` values, yet means none of them, nor a colour that is `said` elsewhere."""
    if asked in listed or not share_scale([asked, *listed]):
        return False
    if _scale(asked) == _COLOUR:
        return hues(asked).isdisjoint(hues(" ".join([*listed, *said])))
    if _scale(asked) == _SIZE:
        return True
    wanted = _numbers(asked)
    offered = [_numbers(value) for value in listed]
    # A number far from the listed ones may be in another unit, as the shoe size 41 is beside 8.
    return wanted not in offered and min(map(max, offered)) / 2 <= max(wanted) <= max(map(max, offered)) * 2


def _scale(value: str) -> str | None:
    words = set(_WORD.findall(value)) - _SHADES
    if words and words <= _COLOURS.keys():
        return _COLOUR
    if _LETTER_SIZE.fullmatch(value):
        return _SIZE
    return _NUMBER.sub("0", value) if _NUMBER.search(value) else None


def hues(text: str) -> set[str]:
    """The basic colours that the words of a text may mean."""
    return {hue for word in _WORD.findall(text.lower()) for hue in _COLOURS.get(word, ())}


def shades_of(word: str) -> list[str]:
    """The words that count as a basic colour, such as `navy` for `blue`. Any other word has only itself."""
    return _HUES.get(word, word).split()


def _numbers(value: str) -> list[float]:
    return sorted(map(float, _NUMBER.findall(value)))
