"""Porter's stemmer, with the two departures from his paper that his own programs (and so Lucene) make."""

from __future__ import annotations

import re

_DOUBLE_SUFFIXES = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble", "alli": "al",
    "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize", "ation": "ate", "ator": "ate", "alism": "al",
    "iveness": "ive", "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble",
    "logi": "log",
}  # fmt: skip
_DERIVATIONS = {"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": ""}
# Where one ending ends another, the longer comes first.
_ENDINGS = (
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
)  # fmt: skip
_ANY_DOUBLE_SUFFIX = tuple(_DOUBLE_SUFFIXES)
_ANY_DERIVATION = tuple(_DERIVATIONS)
_LAST_LETTERS_OF_RULES = frozenset("sdgyleirnmctu")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def stem(word: str) -> str:
    """The stem of a lower-case word."""
    if word[-1:] not in _LAST_LETTERS_OF_RULES:
        return word
    if word.isascii():
        return _stem_units(word)
    # Java counts UTF-16 units, so a character beyond U+FFFF is two consonants.
    units = _stem_units(_ASTRAL.sub(_as_surrogates, word))
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _as_surrogates(character: re.Match[str]) -> str:
    high, low = divmod(ord(character.group()) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _stem_units(word: str) -> str:
    if len(word) <= 2:
        return word
    word = _drop_participle(_drop_plural(word))
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    if word.endswith(_ANY_DOUBLE_SUFFIX):
        word = _replace_suffix(word, _DOUBLE_SUFFIXES)
    if word.endswith(_ANY_DERIVATION):
        word = _replace_suffix(word, _DERIVATIONS)
    if word.endswith(_ENDINGS):
        word = _drop_ending(word)
    return _tidy(word)


def _shape(word: str) -> str:
    """A `v` for each vowel and a `c` for each consonant; `y` is a vowel after a consonant."""
    shape = ""
    for letter in word:
        is_vowel = letter in "aeiou" or (letter == "y" and shape.endswith("c"))
        shape += "v" if is_vowel else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _ends_in_short_syllable(word: str) -> bool:
    return _shape(word).endswith("cvc") and word[-1] not in "wxy"


def _drop_plural(word: str) -> str:
    if word.endswith(("sses", "ies")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and not word.endswith("ss") else word


def _drop_participle(word: str) -> str:
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) else word
    if not word.endswith(("ed", "ing")):
        return word
    base = word[:-2] if word.endswith("ed") else word[:-3]
    shape = _shape(base)
    if "v" not in shape:
        return word
    if base.endswith(("at", "bl", "iz")):
        return base + "e"
    if base[-1] == base[-2:-1] and shape.endswith("c"):
        return base if base[-1] in "lsz" else base[:-1]
    return base + "e" if shape.count("vc") == 1 and _ends_in_short_syllable(base) else base


def _replace_suffix(word: str, replacements: dict[str, str]) -> str:
    suffix = next(filter(word.endswith, replacements))
    base = word[: -len(suffix)]
    return base + replacements[suffix] if _measure(base) else word


def _drop_ending(word: str) -> str:
    ending = next(filter(word.endswith, _ENDINGS))
    base = word[: -len(ending)]
    if ending == "ion" and not base.endswith(("s", "t")):
        return word
    return base if _measure(base) > 1 else word


def _tidy(word: str) -> str:
    if word.endswith("e"):
        measure = _measure(word[:-1])
        if measure > 1 or (measure == 1 and not _ends_in_short_syllable(word[:-1])):
            word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word
