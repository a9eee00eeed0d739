"""The original's test of whether two texts are alike: thefuzz 0.19's token-set ratio on difflib, above 85."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import lru_cache

_THRESHOLD = 85
_LATIN_1 = re.compile(r"[\x80-\xff]")
_NOT_WORD = re.compile(r"\W")


@lru_cache(maxsize=4096)
def _tokens(text: str) -> frozenset[str]:
    return frozenset(_NOT_WORD.sub(" ", _LATIN_1.sub("", text)).lower().split())


@lru_cache(maxsize=8192)
def similar(bought: str, wanted: str) -> bool:
    """Whether the texts' token-set ratio is above 85."""
    bought_tokens = _tokens(bought)
    wanted_tokens = _tokens(wanted)
    if not bought_tokens or not wanted_tokens:
        return False
    if bought_tokens <= wanted_tokens or wanted_tokens <= bought_tokens:
        return True
    shared = sorted(bought_tokens & wanted_tokens)
    common = " ".join(shared)
    with_bought = " ".join(shared + sorted(bought_tokens - wanted_tokens))
    with_wanted = " ".join(shared + sorted(wanted_tokens - bought_tokens))
    return _close(common, with_bought) or _close(common, with_wanted) or _close(with_bought, with_wanted)


def _close(first: str, second: str) -> bool:
    length = len(first) + len(second)
    # difflib is slow, and can match no more characters than the texts have in common.
    if not _passes(2.0 * min(len(first), len(second)) / length):
        return False
    letters = set(first)
    if not _passes(2.0 * sum(map(min, map(first.count, letters), map(second.count, letters))) / length):
        return False
    return _passes(SequenceMatcher(None, first, second).ratio())


def _passes(ratio: float) -> bool:
    return round(100 * ratio) > _THRESHOLD
