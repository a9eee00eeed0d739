"""How well a listing, an option or an item answers an instruction.

No measure names a word, so each suits any product. Checkpoints store the names of the measures.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from shopfloor.training.feature_policy.instruction import ParsedInstruction, Stems, words_of
from shopfloor.training.feature_policy.pages import SeenItem, SeenListing, SeenResults

# Dollars. Further from the cap than this, a price is just far.
_PRICE_SCALE = 40.0
_WORD_GOES_ON = re.compile(r"[\w-]")


class WishCoverage(NamedTuple):
    """The shares of the wish that a text holds."""

    words: float
    pairs: float
    clauses: float
    heads: float


class ListingMatch(NamedTuple):
    """How a search result's rank, title and price answer an instruction."""

    rank_inverse: float
    rank_log: float
    words: float
    pairs: float
    clauses: float
    heads: float
    rare_words: float
    rare_words_behind_best: float
    title_asked_for: float
    value_words: float
    price_is_range: float
    lowest_over_cap: float
    highest_over_cap: float
    lowest_under_cap_by: float
    highest_under_cap_by: float


class OptionMatch(NamedTuple):
    """How one value of an option answers an instruction."""

    quoted: float
    quoted_after_group: float
    equals_labelled: float
    words_asked_for: float
    covers_labelled: float
    shared_words: float
    behind_best_in_group: float
    group_named: float
    group_size_log: float


class ItemMatch(NamedTuple):
    """How well a product's options, taken together, can give the values that an instruction names."""

    has_options: float
    labelled_found: float
    labelled_lacking: float
    labelled_nearest: float
    groups_lacking: float
    groups_unasked: float
    groups_quoted: float


def share(part: float, whole: float) -> float:
    """A part over its whole, or 0 if there is no whole."""
    return part / whole if whole else 0.0


def _held(wanted: Set[object], present: Set[object]) -> float:
    return share(len(wanted & present), len(wanted))


def cover(instruction: ParsedInstruction, text: Stems) -> WishCoverage:
    """How much of the instruction's wish a text holds."""
    whole = sum(clause.single <= text.single and clause.pairs <= text.pairs for clause in instruction.clauses)
    return WishCoverage(
        _held(instruction.wish.single, text.single),
        _held(instruction.wish.pairs, text.pairs),
        share(whole, len(instruction.clauses)),
        _held(instruction.heads, text.single),
    )


@lru_cache(maxsize=1024)
def match_listings(instruction: ParsedInstruction, page: SeenResults) -> tuple[ListingMatch, ...]:
    """The match of each listing on a page of results."""
    titles = [words_of(listing.title) for listing in page.listings]
    # The catalogue is out of sight, so a word's rarity is judged among the titles of this page.
    found = [title.single & instruction.wish.single for title in titles]
    counts = Counter(word for words in found for word in words)
    rare = [share(math.fsum(counts[word] ** -0.5 for word in words), len(instruction.wish.single)) for words in found]
    matches = []
    for rank, (listing, title, rarity) in enumerate(zip(page.listings, titles, rare, strict=True), page.first_rank):
        match = ListingMatch(
            1 / rank,
            math.log(rank) / 2,
            *cover(instruction, title),
            rarity,
            max(rare) - rarity,
            _held(title.single, instruction.wish.single),
            _held(instruction.value_words, title.single),
            *_against_cap(listing, instruction.cap),
        )
        matches.append(match)
    return tuple(matches)


def _against_cap(listing: SeenListing, cap: float | None) -> tuple[float, float, float, float, float]:
    is_range = len(listing.prices) > 1
    if cap is None or not listing.prices:
        return is_range, 0.0, 0.0, 0.0, 0.0
    lowest = min(listing.prices)
    highest = max(listing.prices)
    return is_range, lowest > cap, highest > cap, _room_under(cap, lowest), _room_under(cap, highest)


def _room_under(cap: float, price: float) -> float:
    return max(-1.0, min(2.0, (cap - price) / _PRICE_SCALE))


@lru_cache(maxsize=1024)
def match_options(instruction: ParsedInstruction, item: SeenItem) -> tuple[OptionMatch, ...]:
    """The match of each value that can be clicked on a product's page."""
    asked = words_of(instruction.body).single
    labelled = dict(instruction.labelled)
    sizes = Counter(group for _, group in item.options)
    best: dict[str, float] = {}
    drafts = []
    for value, group in item.options:
        words = words_of(value).single
        quoted = _is_quoted(value, instruction.body)
        shared = len(words & asked)
        match = OptionMatch(
            quoted=quoted,
            quoted_after_group=quoted and f"{group}: {value}" in instruction.body,
            equals_labelled=quoted and value in labelled.values(),
            words_asked_for=share(shared, len(words)),
            covers_labelled=_held(words_of(labelled.get(group, "")).single, words),
            shared_words=min(shared, 8) / 4,
            # Filled in below, once the whole group has been seen.
            behind_best_in_group=0.0,
            group_named=group in instruction.body,
            group_size_log=math.log(sizes[group]) / 4,
        )
        nearness = match.quoted + match.words_asked_for + match.shared_words
        best[group] = max(best.get(group, 0.0), nearness)
        drafts.append((match, nearness, group))
    return tuple(match._replace(behind_best_in_group=best[group] - nearness) for match, nearness, group in drafts)


def _is_quoted(phrase: str, text: str) -> bool:
    """Whether the phrase stands in the text whole: `large` is not in `x-large`."""
    at = text.find(phrase)
    while at >= 0:
        starts_word = at == 0 or not _WORD_GOES_ON.match(text, at - 1)
        ends_word = not _WORD_GOES_ON.match(text, at + len(phrase))
        if starts_word and ends_word:
            return True
        at = text.find(phrase, at + 1)
    return False


def match_item(instruction: ParsedInstruction, item: SeenItem, options: Sequence[OptionMatch]) -> ItemMatch:
    """The match of a product's page, given the match of each of its options."""
    groups = {group for _, group in item.options}
    wanted = dict(instruction.labelled)
    nearest = dict.fromkeys(wanted, 0.0)
    quoted = set()
    for (_, group), option in zip(item.options, options, strict=True):
        if group in nearest:
            nearest[group] = max(nearest[group], option.covers_labelled * option.words_asked_for)
        if option.quoted:
            quoted.add(group)
    lacking = len(set(wanted.values()).difference(value for value, _ in item.options))
    return ItemMatch(
        has_options=bool(groups),
        labelled_found=1 - share(lacking, len(wanted)),
        labelled_lacking=min(lacking, 2),
        labelled_nearest=min(nearest.values(), default=1.0),
        groups_lacking=share(len(wanted.keys() - groups), len(wanted)),
        groups_unasked=share(sum(group not in instruction.body for group in groups), len(groups)),
        groups_quoted=share(len(quoted), len(groups)),
    )
