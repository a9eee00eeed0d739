"""Ruling out, by cheap one-byte scores, the documents that cannot be among the best.

An *impact* is a term's score in a document, in a common unit and rounded up to a byte. A common term's impacts are a
*row* with a byte for every document, and the others' are listed with their postings.
"""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.search import bm25
from shopfloor.storage.container import Container

_BYTE = 255
# The sums are scanned as a grid of this height. Its columns form blocks, and each block's best document is a leader.
_HEIGHT = 16
_BLOCKS = 128
# As in MaxScore, the weakest rows are read only at the likely documents: up to this share of the greatest possible sum.
_DEFERRED_SHARE = 0.15
# If they could make up more than this share of the sum to beat, too many documents would be likely.
_MOST_DEFERRED_SHARE = 0.6
# With more terms than this they nearly always could, since no document holds most of the terms.
_MOST_TERMS_TO_DEFER = 100
_HAS_FAST_ADD_AT = tuple(map(int, np.__version__.split(".")[:2])) >= (1, 25)


class _Term(NamedTuple):
    """A term of a query, with its impacts."""

    # The most that it adds to a document's sum.
    peak: int
    repeats: int
    impacts: NDArray[np.uint8]
    # None for a row.
    documents: NDArray[np.int32] | None

    def repeated(self, impacts: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Some of its impacts, times its count in the query."""
        return impacts.astype(dtype, copy=False) if self.repeats == 1 else impacts.astype(dtype) * self.repeats


class _Sums(threading.local):
    """Each document's sum of impacts. A thread keeps its buffers, since new ones would be paged in for each query."""

    def __init__(self, documents: int) -> None:
        self._size = documents
        self._width = -(-documents // (_HEIGHT * _BLOCKS)) * _BLOCKS
        self._buffer = np.empty(_HEIGHT * self._width, np.uint32)
        self._row = np.empty(documents, np.uint8)
        self._block_starts = np.arange(0, self._width, self._width // _BLOCKS)

    def fill(self, terms: list[_Term]) -> None:
        """Set the sums to those of these terms."""
        dtype = np.min_scalar_type(sum([term.peak for term in terms]))
        self.values = self._buffer.view(dtype)[: len(self._buffer)]
        sums = self.values[: self._size]
        self.values[self._size :] = 0
        self._fill_with_rows(sums, [term for term in terms if term.documents is None])
        for term in terms:
            if term.documents is None:
                continue
            if _HAS_FAST_ADD_AT:
                np.add.at(sums, term.documents.astype(np.intp), term.repeated(term.impacts, dtype))
            else:
                sums[term.documents] += term.repeated(term.impacts, dtype)
        self._grid = self.values.reshape(_HEIGHT, self._width)
        self._column_peaks = self._grid.max(axis=0)

    def leaders(self) -> NDArray[np.intp]:
        """The best document of each block."""
        columns = self._column_peaks.reshape(_BLOCKS, -1).argmax(axis=1) + self._block_starts
        leaders: NDArray[np.intp] = self._grid.take(columns, axis=1).argmax(axis=0) * self._width + columns
        return leaders[leaders < self._size]

    def reaching(self, floor: int) -> NDArray[np.intp]:
        """The documents whose sum is at least `floor`."""
        columns = np.flatnonzero(self._column_peaks >= floor)
        heights, places = np.divmod(np.flatnonzero(self._grid.take(columns, axis=1) >= floor), len(columns))
        found: NDArray[np.intp] = heights * self._width + columns[places]
        return found

    def _fill_with_rows(self, sums: NDArray[Any], rows: list[_Term]) -> None:
        """Widening a row costs more than adding it, so rows are added as bytes for as long as they fit."""
        groups: list[list[NDArray[np.uint8]]] = []
        room = 0
        for term in rows:
            if term.peak <= _BYTE:
                if term.peak > room:
                    groups.append([])
                    room = _BYTE
                groups[-1] += [term.impacts] * term.repeats
                room -= term.peak
        if not groups:
            sums.fill(0)
        for number, (total, *others) in enumerate(groups):
            for row in others:
                total = np.add(total, row, out=sums if sums.itemsize == 1 else self._row)
            if number:
                sums += total
            elif total is not sums:
                sums[:] = total
        for term in rows:
            if term.peak > _BYTE:
                sums += term.repeated(term.impacts, sums.dtype)


class Pruner:
    """A finder of the few documents that are worth an exact score."""

    def __init__(self, container: Container, documents: int) -> None:
        self._idf = container.array("index.idf")
        self._starts = container.numbers("index.starts")
        self._documents = container.array("index.documents")
        self._impacts = container.array("index.impacts")
        self._rows = container.array("index.dense_rows").reshape(-1, documents)
        self._peaks = container.numbers("index.dense_peaks")
        self._row_of_term = {term: row for row, term in enumerate(container.numbers("index.dense_terms"))}
        self._sums = _Sums(documents)

    def candidates(self, counts: dict[int, int], wanted: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Every document that may be among the `wanted` best or tie with the last, and a bound on its score.

        An impact overstates its score by less than one unit. So a document whose sum lies further below the
        `wanted`-th best sum than the query has terms is beaten by that many others.
        """
        float_error = 1 + sum(counts.values()) // 1000
        slack = sum(counts.values()) + float_error
        terms = sorted(map(self._term, counts, counts.values()), key=lambda term: term.peak)
        deferred_share = _DEFERRED_SHARE if len(terms) <= _MOST_TERMS_TO_DEFER else 0
        deferred, to_beat = self._add_up(terms, deferred_share, wanted)
        unread = sum([term.peak for term in deferred])
        if unread > max(_MOST_DEFERRED_SHARE * (to_beat - slack), 0):
            deferred, to_beat = self._add_up(terms, 0, wanted)
            unread = 0
        found = self._sums.reaching(max(to_beat - slack - unread, 1))
        sums = self._whole_sums(found, deferred)
        kept = np.flatnonzero(sums >= nth_best(sums, wanted) - slack)
        return found[kept], ((sums[kept] + float_error) / self._scale).astype(np.float32)

    @cached_property
    def _scale(self) -> float:
        return bm25.impact_scale(self._idf)

    def _term(self, term: int, repeats: int) -> _Term:
        if (row := self._row_of_term.get(term)) is not None:
            return _Term(self._peaks[row] * repeats, repeats, self._rows[row], None)
        span = slice(self._starts[term], self._starts[term + 1])
        return _Term(int(self._impacts[span].max()) * repeats, repeats, self._impacts[span], self._documents[span])

    def _add_up(self, terms: list[_Term], deferred_share: float, wanted: int) -> tuple[list[_Term], int]:
        """Fill the sums. Gives the rows that were left out, and a whole sum that `wanted` documents reach."""
        room = deferred_share * sum([term.peak for term in terms])
        deferred = []
        added = []
        for term in terms:
            if term.documents is None and term.peak <= room:
                deferred.append(term)
                room -= term.peak
            else:
                added.append(term)
        self._sums.fill(added)
        return deferred, int(nth_best(self._whole_sums(self._sums.leaders(), deferred), wanted))

    def _whole_sums(self, documents: NDArray[np.intp], deferred: list[_Term]) -> NDArray[np.int32]:
        sums = self._sums.values.take(documents).astype(np.int32)
        for term in deferred:
            sums += term.repeated(term.impacts.take(documents), sums.dtype)
        return sums


def nth_best(values: NDArray[Any], n: int) -> float:
    """The `n`-th greatest value, or zero if there are fewer."""
    return np.partition(values, -n).item(-n) if len(values) >= n else 0
