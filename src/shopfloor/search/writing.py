"""Storing merged postings: as the ranked index of product texts, and as plain lists of products by label."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shopfloor.search import bm25
from shopfloor.search.postings import Postings
from shopfloor.storage.container import ContainerWriter
from shopfloor.storage.tables import write_dictionary

# A term in this share of the documents is added faster as a whole row than posting by posting.
_DENSE_SHARE = 0.03
_MAX_DENSE_ROWS = 320
_POSTINGS_AT_ONCE = 1 << 22


def write_lists(writer: ContainerWriter, name: str, postings: Postings) -> None:
    write_dictionary(writer, f"{name}.terms", postings.terms)
    writer.add(f"{name}.starts", postings.starts)
    writer.add(f"{name}.documents", postings.documents)


def write_index(writer: ContainerWriter, postings: Postings, ids: list[str]) -> None:
    """Write what `Index` reads. `ids` are the documents' ids, by which ties are broken."""
    impacts = _Impacts(postings)
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)
    holding = np.diff(postings.starts)
    common = np.flatnonzero(holding >= _DENSE_SHARE * len(ids))
    dense = np.sort(common[np.argsort(-holding[common], kind="stable")[:_MAX_DENSE_ROWS]])

    write_lists(writer, "index", postings)
    writer.add("index.frequencies", postings.frequencies)
    writer.add("index.idf", impacts.idf)
    writer.add("index.inverse_norms", impacts.inverse_norms)
    writer.add("index.by_id", by_id)
    writer.add("index.id_ranks", np.argsort(by_id).astype(np.int32))
    writer.add_blocks("index.impacts", np.dtype(np.uint8), impacts.blocks())
    writer.add("index.dense_terms", dense.astype(np.int32))
    writer.add_blocks("index.dense_rows", np.dtype(np.uint8), (impacts.row(term).data for term in dense))
    writer.add("index.dense_peaks", np.array([impacts.of_terms(term, term + 1).max() for term in dense], np.uint8))


class _Impacts:
    """Each posting's score in a common unit, rounded up to a byte."""

    def __init__(self, postings: Postings) -> None:
        self._postings = postings
        documents = np.count_nonzero(postings.lengths)
        counts, count_of_term = np.unique(np.diff(postings.starts), return_inverse=True)
        self.idf = np.array([bm25.idf(int(documents), count) for count in counts.tolist()], np.float32)[count_of_term]
        self.inverse_norms = bm25.inverse_norms(postings.lengths)
        self._scale = bm25.impact_scale(self.idf)

    def of_terms(self, first: int, end: int) -> NDArray[np.uint8]:
        _, starts, documents, frequencies, _ = self._postings
        span = slice(starts[first], starts[end])
        weights = np.repeat(self.idf[first:end], np.diff(starts[first : end + 1]))
        scores = bm25.term_scores(weights, frequencies[span], self.inverse_norms[documents[span]])
        impacts: NDArray[np.uint8] = np.maximum(np.ceil(scores.astype(np.float64) * self._scale), 1).astype(np.uint8)
        return impacts

    def blocks(self) -> Iterator[memoryview]:
        starts = self._postings.starts
        cuts = np.searchsorted(starts, np.arange(0, starts[-1], _POSTINGS_AT_ONCE)).tolist()
        return (self.of_terms(first, end).data for first, end in pairwise([*cuts, len(starts) - 1]))

    def row(self, term: int) -> NDArray[Any]:
        _, starts, documents, _, lengths = self._postings
        row = np.zeros(len(lengths), np.uint8)
        row[documents[starts[term] : starts[term + 1]]] = self.of_terms(term, term + 1)
        return row
