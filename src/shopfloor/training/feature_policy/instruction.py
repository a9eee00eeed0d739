"""What can be read from an instruction alone: its words, its price cap and the queries that it suggests."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from shopfloor.search.analyzer import analyze, chunks_of
from shopfloor.storage.caches import Memo

QUERY_KINDS = ("verbatim", "body", "wish", "values", "wish_twice", "values_twice", "values_thrice", "first_value")

_CAP = re.compile(r",? (?:and )?price lower than (\d{1,9}(?:\.\d+)?) dollars")
# As in ` with color: red, and size: 7`. A name holds no `with`, so it starts at the last one before the colon.
_LABEL = re.compile(r"(?: with|, and) ((?:(?! with )[^,:]){1,40}): ")
_CLAUSE_END = re.compile(r"[,.] | (?:with|for|that|which|and) ")
_FILLER = frozenset(analyze("find me i i'm am looking want need would like please buy get some my can you should"))
_TERMS = Memo(analyze, 1 << 16)


class Stems(NamedTuple):
    """A text's stems, and its pairs of neighbouring stems."""

    single: frozenset[str]
    pairs: frozenset[tuple[str, str]]

    def joined(self, other: Stems) -> Stems:
        """The stems and pairs of both texts."""
        return Stems(self.single | other.single, self.pairs | other.pairs)


class ParsedInstruction(NamedTuple):
    """An instruction, cut into the parts that the features compare with a page."""

    # In lower case and without the price clause.
    body: str
    cap: float | None
    # The part before any `name: value`: all of it, clause by clause, and the last word of each clause.
    wish: Stems
    clauses: tuple[Stems, ...]
    heads: frozenset[str]
    # Each `name: value`. People seldom write these, and then every word counts as part of the wish.
    labelled: tuple[tuple[str, str], ...]
    value_words: frozenset[str]
    # One for each of the `QUERY_KINDS`. BM25 weighs a word by how often the query says it.
    queries: tuple[str, ...]


def stems(text: str) -> list[str]:
    """The stems of a text's words, in order and without filler words."""
    return [term for chunk in chunks_of(text.lower()) for term in _TERMS[chunk] if term not in _FILLER]


@lru_cache(maxsize=8192)
def words_of(text: str) -> Stems:
    """The stems and pairs of a text."""
    terms = stems(text)
    return Stems(frozenset(terms), frozenset(pairwise(terms)))


@lru_cache(maxsize=1024)
def parse_instruction(instruction: str) -> ParsedInstruction:
    """The parts of an instruction."""
    text = " ".join(instruction.lower().split())
    cap = _CAP.search(text)
    body = _CAP.sub("", text)
    wish, *rest = _LABEL.split(body)
    names = rest[::2]
    values = rest[1::2]
    clauses = [clause for clause in _CLAUSE_END.split(wish) if stems(clause)]
    listed = " ".join(values)
    queries = (
        text,
        body,
        wish,
        listed or wish,
        f"{wish} {wish} {listed}",
        f"{wish} {listed} {listed}",
        " ".join([wish, *names * 2, *values * 3]),
        " ".join([wish, *values[:1] * 2]),
    )
    return ParsedInstruction(
        body=body,
        cap=float(cap[1]) if cap else None,
        wish=words_of(wish),
        clauses=tuple(map(words_of, clauses)),
        heads=frozenset(stems(clause)[-1] for clause in clauses),
        labelled=tuple(zip(names, values, strict=True)),
        value_words=words_of(listed).single,
        queries=tuple(map(_as_query, queries)),
    )


def _as_query(text: str) -> str:
    """A text as a safe query. A bracket would cut it short, `<` may start a special listing, and it needs a word."""
    return " ".join(re.sub(r"[][<]", " ", text).split()) or "product"
