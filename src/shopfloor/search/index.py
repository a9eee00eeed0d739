"""Ranking documents for a query, over mapped arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from shopfloor.search import bm25
from shopfloor.search.analyzer import analyze, chunks_of
from shopfloor.search.pruning import Pruner, nth_best
from shopfloor.storage.caches import Memo
from shopfloor.storage.container import Container
from shopfloor.storage.tables import Dictionary

MAX_HITS = 50
# Up to this many documents, adding up cached scores is faster than ruling documents out first.
_SMALL_CATALOGUE = 20_000
_CACHED_POSTINGS = 4_000_000
_CACHED_CHUNKS = 8192
_LONGEST_CACHED_CHUNK = 400
_FIRST_PAGE = 10
_SPARE_SCORED = 14
# Of the documents and terms that a ranking holds until its later pages are read.
_MOST_KEPT = 300
_LOOK_UPS_AT_ONCE = 100_000
_KEY = np.dtype("<i8")
_SCORE = np.dtype("<f4")
_RANK = np.dtype("<i4")
_LEAST_HIT = 1 << 32


class PostingLists:
    """The documents that hold each term, in ascending order."""

    def __init__(self, container: Container, name: str) -> None:
        self.terms = Dictionary(container, f"{name}.terms")
        self.starts = container.numbers(f"{name}.starts")
        self.documents = container.array(f"{name}.documents")

    def span(self, term: int) -> slice:
        """Where a term's postings lie in `documents`."""
        return slice(self.starts[term], self.starts[term + 1])

    def holding(self, word: str) -> NDArray[np.int32]:
        """The documents that hold a word. There are none for an unknown word."""
        term = self.terms.find(word)
        return self.documents[slice(0) if term is None else self.span(term)]


class _Ranking(Sequence[int]):
    """A full list of hits, of which only the first page is put in order until more is read."""

    __slots__ = ("_find_best", "_ordered")

    def __init__(self, find_best: Callable[[int], list[int]]) -> None:
        self._find_best = find_best
        self._ordered: list[int] = []

    def __len__(self) -> int:
        return MAX_HITS

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> list[int]: ...
    def __getitem__(self, index: int | slice) -> int | list[int]:
        places = range(MAX_HITS)[index]
        if isinstance(places, int):
            return self._up_to(places)[places]
        ordered = self._up_to(max(places, default=0))
        return [ordered[place] for place in places]

    def _up_to(self, place: int) -> list[int]:
        ordered = self._ordered
        if place >= len(ordered):
            ordered = self._find_best(_FIRST_PAGE if place < _FIRST_PAGE else MAX_HITS)
            self._ordered = ordered
        return ordered


class Index:
    """The search index of a pack. It ranks by BM25, as Lucene does, and breaks ties by the documents' ids."""

    def __init__(self, container: Container) -> None:
        self._lists = PostingLists(container, "index")
        self._frequencies = container.array("index.frequencies")
        self._idf = container.array("index.idf")
        self._inverse_norms = container.array("index.inverse_norms")
        self._by_id = container.array("index.by_id")
        self._id_ranks = container.array("index.id_ranks")
        self._size = len(self._by_id)
        self._pruner = Pruner(container, self._size)
        self._chunk_terms = Memo(self._find_terms, _CACHED_CHUNKS)
        self._scored = Memo(self._score_term, _CACHED_POSTINGS // self._size + 1)

    def search(self, query: str) -> list[int]:
        """The best documents for a lower-case query, best first."""
        return list(self.rank(query))

    def rank(self, query: str) -> Sequence[int]:
        """What `search` gives, for a reader who may stop after the first page."""
        counts = self.count_terms(query)
        if not counts:
            return []
        if self._size <= _SMALL_CATALOGUE:
            return self.rank_exhaustive(counts)
        return self.rank_pruned(counts)

    def count_terms(self, query: str) -> dict[int, int]:
        """How often each term of the index occurs in a query, by the term's number."""
        chunks = chunks_of(query)
        cacheable = len(query) <= _LONGEST_CACHED_CHUNK or max(map(len, chunks)) <= _LONGEST_CACHED_CHUNK
        terms_of = self._chunk_terms.__getitem__ if cacheable else self._find_terms
        counts: dict[int, int] = {}
        for terms in map(terms_of, chunks):
            for term in terms:
                counts[term] = counts[term] + 1 if term in counts else 1
        return counts

    def rank_exhaustive(self, counts: dict[int, int]) -> list[int]:
        """The best documents for these terms, from the scores of all that hold one."""
        documents, scores = zip(*map(self._scored.__getitem__, counts.items()), strict=True)
        totals = np.bincount(np.frombuffer(b"".join(documents), np.intp), np.frombuffer(b"".join(scores)), self._size)
        return self._best(totals, self._all_keys.copy())

    def rank_pruned(self, counts: dict[int, int]) -> Sequence[int]:
        """The same ranking as `rank_exhaustive`, from the exact scores of only those that may be in it."""
        candidates, bounds = self._pruner.candidates(counts, MAX_HITS)
        order = np.argsort(-bounds)
        find_best = partial(self._best_of, counts, candidates[order].astype(np.int32), bounds[order])
        if MAX_HITS <= len(candidates) <= _MOST_KEPT - len(counts):
            return _Ranking(find_best)
        return find_best(MAX_HITS)

    def _best_of(
        self, counts: dict[int, int], documents: NDArray[np.int32], bounds: NDArray[np.float32], wanted: int
    ) -> list[int]:
        # The likeliest are scored first, and their scores rule out most of the others.
        totals = self.score(counts, documents[: wanted + _SPARE_SCORED])
        while len(totals) < (likely := np.count_nonzero(bounds >= nth_best(totals, wanted))):
            end = min(likely, len(totals) + _LOOK_UPS_AT_ONCE // len(counts))
            totals = np.concatenate([totals, self.score(counts, documents[len(totals) : end])])
        scored = documents[: len(totals)]
        return self._best(totals, _unscored_keys(self._id_ranks[scored]))[:wanted]

    @cached_property
    def _all_keys(self) -> NDArray[np.int64]:
        return _unscored_keys(self._id_ranks)

    def _find_terms(self, chunk: str) -> tuple[int, ...]:
        return tuple([term for term in map(self._lists.terms.find, analyze(chunk)) if term is not None])

    def _score_term(self, term_and_count: tuple[int, int]) -> tuple[bytes, bytes]:
        """A term's documents and their scores, as bytes, which are joined several times faster than arrays."""
        term, count = term_and_count
        span = self._lists.span(term)
        documents = self._lists.documents[span].astype(np.intp)
        weight = self._idf[term] * np.float32(count)
        scores = bm25.term_scores(weight, self._frequencies[span], self._inverse_norms[documents])
        return documents.tobytes(), scores.astype(np.float64).tobytes()

    def score(self, counts: dict[int, int], documents: NDArray[np.int32]) -> NDArray[np.float64]:
        """The exact score of each of these documents."""
        postings = self._lists.documents
        starts = self._lists.starts
        # For each term and document, where the posting would be. Ascending documents are found sooner.
        order = documents.argsort()
        ascending = documents[order]
        slots = np.empty((len(counts), len(documents)), np.intp)
        slots[:, order] = [postings[starts[term] : starts[term + 1] - 1].searchsorted(ascending) for term in counts]
        slots += [[starts[term]] for term in counts]
        frequencies = self._frequencies.take(slots) * (postings.take(slots) == documents)
        weights = self._idf.take(list(counts)) * np.array(list(counts.values()), np.float32)
        scores = bm25.term_scores(weights[:, None], frequencies, self._inverse_norms.take(documents))
        totals: NDArray[np.float64] = scores.sum(axis=0, dtype=np.float64)
        return totals

    def _best(self, totals: NDArray[Any], keys: NDArray[np.int64]) -> list[int]:
        # Positive floats order as their bits do. So with the score in a key's high half and the id's inverted rank in
        # its low half, the best documents have the greatest keys.
        keys.view(_SCORE)[1::2] = totals
        if len(keys) > MAX_HITS:
            keys.partition(-MAX_HITS)
            keys = keys[-MAX_HITS:]
        keys.sort()
        if keys.item(0) < _LEAST_HIT:
            keys = keys[keys >= _LEAST_HIT]
        best: list[int] = self._by_id.take(np.invert(keys.view(_RANK)[-2::-2])).tolist()
        return best


def _unscored_keys(id_ranks: NDArray[np.int32]) -> NDArray[np.int64]:
    return np.invert(id_ranks).astype(_KEY)
