"""From lower-case text to index terms, as by Lucene 8's English analyzer and its standard tokenizer.

The tokenizer's patterns match a text's *classes*: a string with one ASCII symbol for each of its characters.
"""

from __future__ import annotations

import json
import re
import sys
from functools import cache
from pathlib import Path

from shopfloor.search.stemmer import stem

STOP_WORDS = frozenset({
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "if", "in", "into", "is", "it", "no", "not", "of",
    "on", "or", "such", "that", "the", "their", "then", "there", "these", "they", "this", "to", "was", "will", "with",
})  # fmt: skip
_POSSESSIVES = ("'s", "\u2019s", "\uff07s")


MAX_TOKEN_UNITS = 255
# A character takes at most two UTF-16 units.
_ALWAYS_FITS = MAX_TOKEN_UNITS // 2

_SYMBOL_OF_CLASS = {
    "letter": "a", "hebrew_letter": "h", "digit": "0", "katakana": "k", "ideograph": "i", "southeast_asian": "s",
    "connector": "_", "mid_letter": ":", "mid_digit": ",", "mid_both": ".",
    "extend": "x", "southeast_asian_extend": "S", "text_selector": "V",
    "emoji": "e", "emoji_modifier_base": "b", "emoji_modifier": "m", "regional_indicator": "r",
}  # fmt: skip
# Characters with rules of their own.
_CHARACTERS_OF_SYMBOL = {
    "'": "'",
    '"': '"',
    "#": "#*",
    "j": "\u200d",  # The joiner.
    "v": "\ufe0f",  # The emoji selector.
    "K": "\u20e3",  # The keycap.
    "t": "".join(map(chr, range(0xE0020, 0xE007F))),  # Tags.
    "T": "\U000e007f",  # The end of tags.
    "A": "\u2139\u24c2\U0001f170\U0001f171\U0001f17e\U0001f17f",  # Letters that are emoji too.
}

_EXTENDS = "xSjKtTvV"
_EMOJI_EXTENDS = "xSjKtT"
_CLINGING = f"[{_EXTENDS}]*"
_TRAILING = f"[{_EMOJI_EXTENDS}]*"
_CONNECTORS = f"_[_{_EXTENDS}]*"
_RUN = (
    f"(?:k[k{_EXTENDS}]*|(?:"
    f"h{_CLINGING}(?:'{_CLINGING}|\"{_CLINGING}h{_CLINGING})"
    f"|[aAh]{_CLINGING}(?:[:.']{_CLINGING}[aAh]{_CLINGING})*"
    f"|0{_CLINGING}(?:[,.']{_CLINGING}0{_CLINGING})*"
    ")+)"
)
_WORD = f"(?:{_CONNECTORS})?{_RUN}(?:{_CONNECTORS}{_RUN})*(?:{_CONNECTORS})?"
_PICTURE = f"(?:(?:j*b{_TRAILING})?m{_TRAILING}|j*[ebA]{_TRAILING}v?)"
# A joiner is itself an extend, so the picture before it may have taken it already.
_EMOJI = re.compile(f"{_PICTURE}(?:t+T|(?:(?:j|(?<=j)){_PICTURE})*)")
_OTHERS = f"i{_CLINGING}|[sS][s{_EXTENDS}]*|#{_TRAILING}v?K{_TRAILING}|(?:r{_CLINGING}){{2}}"
_TOKEN = re.compile(f"{_WORD}|{_EMOJI.pattern}|{_OTHERS}")
_POSSIBLE_START = re.compile("[aAh0kisS_ebmrj#]")
# A row of connectors or of joiners, and what must follow it for a token to start there.
_LEADS = (re.compile(f"({_CONNECTORS})([aAh0k]?)"), re.compile("(j+)([ebA]?)"))
# The same rules, on the characters of a short ASCII text. Most text needs no more.
_ASCII_TOKEN = re.compile(r"(?<!_)_*(?:(?:[a-zA-Z]+(?:[:.'][a-zA-Z]+)*|[0-9]+(?:[,;.'][0-9]+)*)_*)+")


def analyze(text: str) -> list[str]:
    """The index terms of a lower-case text: its tokens, stemmed, without possessive endings and stop words."""
    words = (token[:-2] if token.endswith(_POSSESSIVES) else token for token in tokenize(text))
    return [stem(word) for word in words if word not in STOP_WORDS]


def chunks_of(text: str) -> list[str]:
    """The pieces of a text between spaces. No token holds a space, so each can be analysed and cached alone."""
    return text.split(" ")


def tokenize(text: str) -> list[str]:
    """The tokens of a text, by Unicode 9 word breaking as Lucene 8's standard tokenizer applies it."""
    if len(text) <= MAX_TOKEN_UNITS and text.isascii():
        return _ASCII_TOKEN.findall(text)
    classes = text.translate(_symbols())
    starts = classes
    for lead in _LEADS:
        starts = lead.sub(_without_false_starts, starts)
    tokens = []
    position = 0
    for found in _POSSIBLE_START.finditer(starts):
        if (start := found.start()) < position:
            continue
        position = _token_end(classes, start, start + MAX_TOKEN_UNITS)
        if position - start > _ALWAYS_FITS:
            position = _token_end(classes, start, _window_end(text, start))
        if position > start:
            tokens.append(text[start:position])
    return tokens


def _without_false_starts(lead: re.Match[str]) -> str:
    """Blank the connectors or joiners that reach nothing, or else the row would be read again from each of them."""
    row, following = lead.groups()
    cut = max(len(row) + 1 - MAX_TOKEN_UNITS, 0) if following else len(row)
    return row[:cut].replace(row[0], " ") + row[cut:] + following


def _token_end(classes: str, start: int, limit: int) -> int:
    """Where the token at `start` ends. Of a letter that is an emoji too, the longer reading wins."""
    token = _TOKEN.match(classes, start, limit)
    if token is None:
        return start
    if classes[start] == "A" and (emoji := _EMOJI.match(classes, start, limit)):
        return max(token.end(), emoji.end())
    return token.end()


def _window_end(text: str, start: int) -> int:
    """Lucene's scanner sees only 255 UTF-16 units from a token's start, and takes the longest token in them."""
    units = 0
    for position in range(start, len(text)):
        units += 2 if text[position] > "\uffff" else 1
        if units > MAX_TOKEN_UNITS:
            return position
    return len(text)


@cache
def _symbols() -> bytes:
    """Each code point's symbol: a space if it is in no token."""
    symbols = bytearray(b" ") * (sys.maxunicode + 1)
    for name, spans in json.loads(Path(__file__).with_name("char_classes.json").read_bytes()).items():
        for low, high in spans:
            symbols[low : high + 1] = _SYMBOL_OF_CLASS[name].encode() * (high + 1 - low)
    for symbol, characters in _CHARACTERS_OF_SYMBOL.items():
        for character in characters:
            symbols[ord(character)] = ord(symbol)
    return bytes(symbols)
