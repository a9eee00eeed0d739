"""Unicode 9 word breaking, as Lucene 8's standard tokenizer applies it."""

from __future__ import annotations

import json
import os
import re
import threading
from functools import cache
from pathlib import Path

MAX_TOKEN_UNITS = 255

# The general pattern, reduced to ASCII. Most text needs no more, and the general one is slow to compile.
_ASCII_TOKEN = re.compile(r"_*(?:(?:[a-zA-Z]+(?:[:.'][a-zA-Z]+)*|[0-9]+(?:[,;.'][0-9]+)*)_*)+")
# The class tables list these as letters, but they are emoji too. The longer reading wins.
_EMOJI_LETTERS = "\u2139\u24c2\U0001f170\U0001f171\U0001f17e\U0001f17f"
_EMOJI_LETTER = re.compile(f"[{_EMOJI_LETTERS}]")
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


def tokenize(text: str) -> list[str]:
    readings = [_ASCII_TOKEN if text.isascii() else _general_token(emoji_first=False)]
    if _EMOJI_LETTER.search(text):
        readings.append(_general_token(emoji_first=True))
    elif 2 * len(text) <= MAX_TOKEN_UNITS:
        return readings[0].findall(text)
    tokens = []
    position = 0
    while position < len(text):
        token = max((_token_at(pattern, text, position) for pattern in readings), key=len)
        if token:
            tokens.append(token)
        position += len(token) or 1
    return tokens


def _token_at(pattern: re.Pattern[str], text: str, start: int) -> str:
    """Lucene's scanner sees only 255 UTF-16 units from a token's start, and takes the longest token in them."""
    found = pattern.match(text, start, start + MAX_TOKEN_UNITS)
    if found and not found.group().isascii():
        found = pattern.match(text, start, _window_end(text, start))
    return found.group() if found else ""


def _window_end(text: str, start: int) -> int:
    units = 0
    for position in range(start, len(text)):
        units += 2 if text[position] > "\uffff" else 1
        if units > MAX_TOKEN_UNITS:
            return position
    return len(text)


def _general_token(*, emoji_first: bool) -> re.Pattern[str]:
    # Or else each of many threads would spend a tenth of a second on its own copy.
    with _compiling:
        return _compile_general_token(emoji_first=emoji_first)


@cache
def _compile_general_token(*, emoji_first: bool) -> re.Pattern[str]:
    classes: dict[str, list[list[int]]] = json.loads(Path(__file__).with_name("char_classes.json").read_bytes())

    def any_of(*names: str, but: int = -1) -> str:
        spans = [span for name in names for span in classes[name]]
        spans = [
            part
            for low, high in spans
            for part in ([[low, but - 1], [but + 1, high]] if low <= but <= high else [[low, high]])
        ]
        return "[" + "".join(f"{re.escape(chr(a))}-{re.escape(chr(b))}" for a, b in spans if a <= b) + "]"

    clinging = any_of("extend", "southeast_asian_extend", "text_selector") + "*"

    def one(*names: str) -> str:
        return f"(?:{any_of(*names)}{clinging})"

    hebrew, digit, connector = one("hebrew_letter"), one("digit"), one("connector")
    letter = one("letter", "hebrew_letter")
    alphanumeric = (
        f"{hebrew}(?:'{clinging}|\"{clinging}{hebrew})"
        f"|{letter}(?:{one('mid_letter', 'mid_both')}{letter})*"
        f"|{digit}(?:{one('mid_digit', 'mid_both')}{digit})*"
    )
    run = f"(?:{one('katakana')}+|(?:{alphanumeric})+)"
    word = f"{connector}*{run}(?:{connector}+{run})*{connector}*"

    joiner, selector = "\u200d", "\ufe0f"
    trailing = any_of("extend", "southeast_asian_extend", but=ord(selector)) + "*"
    modified = f"(?:{joiner}*{any_of('emoji_modifier_base')}{trailing})?{any_of('emoji_modifier')}{trailing}"
    pictograph = f"(?:{any_of('emoji', 'emoji_modifier_base')}|[{_EMOJI_LETTERS}])"
    picture = f"(?:{modified}|{joiner}*{pictograph}{trailing}{selector}?)"
    tags = "[\U000e0020-\U000e007e]+\U000e007f"
    # A joiner is itself an extend, so the picture before it may have taken it already.
    emoji = f"{picture}(?:{tags}|(?:(?:{joiner}|(?<={joiner})){picture})*)"
    keycap = f"[#*]{trailing}(?:{selector}\u20e3|\u20e3){trailing}"

    others = [
        one("ideograph"),
        one("southeast_asian", "southeast_asian_extend") + "+",
        keycap,
        one("regional_indicator") + "{2}",
    ]
    return re.compile(emoji if emoji_first else "|".join([word, emoji, *others]))
