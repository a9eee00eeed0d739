"""Building an index: inverting documents in batches, merging the batches, and writing the sections of a pack."""

from __future__ import annotations

import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, pairwise
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.search import bm25
from shopfloor.storage.caches import Memo
from shopfloor.storage.container import ContainerWriter
from shopfloor.storage.tables import write_dictionary

MAX_BATCH_DOCUMENTS = 1 << 16
MAX_FREQUENCY = (1 << 16) - 1
_REMEMBERED = 600_000
# A term in this share of the documents is added faster as a whole row than posting by posting.
_DENSE_SHARE = 0.03
_MAX_DENSE_ROWS = 320
_POSTINGS_AT_ONCE = 1 << 22


class InvertedBatch(NamedTuple):
    """Postings sorted by term and then by document, which is numbered within the batch."""

    terms: list[str]
    documents_per_term: NDArray[np.int64]
    documents: NDArray[np.uint16]
    frequencies: NDArray[np.uint16]
    lengths: NDArray[np.int64]


class Postings(NamedTuple):
    """The postings of a whole catalogue. Term `t` is in `documents[starts[t]:starts[t + 1]]`, ascending."""

    terms: list[str]
    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    frequencies: NDArray[np.uint16]
    lengths: NDArray[np.int64]


class Inverter:
    """A maker of postings from documents in pieces. It remembers each piece's terms, as numbers, across batches."""

    def __init__(self, terms_of: Callable[[str], list[str]]) -> None:
        self._terms_of = terms_of
        self._lock = threading.Lock()
        self._numbers: defaultdict[str, int] = defaultdict(lambda: len(self._numbers))
        self._pieces = Memo(self._number_terms, _REMEMBERED)

    def forget(self) -> None:
        """Free the memory of the remembered pieces."""
        with self._lock:
            self._numbers.clear()
            self._pieces.clear()

    def invert(self, documents: Iterable[list[str]]) -> InvertedBatch:
        """The postings of one batch of documents, each a list of pieces of text."""
        if len(self._numbers) > _REMEMBERED:
            self.forget()
        with self._lock:
            numbered = [b"".join(map(self._pieces.__getitem__, pieces)) for pieces in documents]
            words = list(self._numbers)
        numbers = np.frombuffer(b"".join(numbered), np.intc)
        lengths = np.fromiter(map(len, numbered), np.int64, len(numbered)) // numbers.itemsize
        # Terms are put in alphabetical order, so that a batch does not depend on which came before it.
        present = sorted(np.flatnonzero(np.bincount(numbers)).tolist(), key=words.__getitem__)
        renumbered = np.zeros(len(words), np.int64)
        renumbered[present] = np.arange(len(present))
        pairs = renumbered[numbers] * MAX_BATCH_DOCUMENTS + np.repeat(np.arange(len(lengths)), lengths)
        distinct, frequencies = np.unique(pairs, return_counts=True)
        return InvertedBatch(
            [words[number] for number in present],
            np.bincount(distinct // MAX_BATCH_DOCUMENTS, minlength=len(present)),
            (distinct % MAX_BATCH_DOCUMENTS).astype(np.uint16),
            np.minimum(frequencies, MAX_FREQUENCY).astype(np.uint16),
            lengths,
        )

    def _number_terms(self, piece: str) -> bytes:
        return array("i", [self._numbers[term] for term in self._terms_of(piece)]).tobytes()


class PostingsMerger:
    """A merger of batches, which come in document order. It keeps their arrays in `spool` until all are in."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._lengths: list[NDArray[np.int64]] = []

    def add(self, batch: InvertedBatch) -> None:
        """Take the next batch."""
        terms = np.fromiter(map(self._numbers.__getitem__, batch.terms), np.int32, len(batch.terms))
        for column in (terms, batch.documents_per_term.astype(np.int32), batch.documents, batch.frequencies):
            np.save(self._spool, column)
        self._lengths.append(batch.lengths)

    def _spooled(self) -> Iterable[list[NDArray[np.int32]]]:
        self._spool.seek(0)
        return ([np.load(self._spool) for _ in range(4)] for _ in self._lengths)

    def merge(self) -> Postings:
        """The postings of all the batches. This closes the spool, so it can be called once."""
        starts = np.zeros(len(self._numbers) + 1, np.int64)
        for terms, sizes, _, _ in self._spooled():
            starts[terms + 1] += sizes
        np.cumsum(starts, out=starts)
        documents = np.empty(starts[-1], np.int32)
        frequencies = np.empty(starts[-1], np.uint16)
        free = starts.copy()
        first_document = 0
        for columns, lengths in zip(self._spooled(), self._lengths, strict=True):
            terms, sizes, local_documents, local_frequencies = columns
            slots = np.repeat(free[terms] - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(local_documents))
            documents[slots] = local_documents.astype(np.int32) + first_document
            frequencies[slots] = local_frequencies
            free[terms] += sizes
            first_document += len(lengths)
        self._spool.close()
        words = list(self._numbers)
        self._numbers.clear()
        return Postings(words, starts, documents, frequencies, np.concatenate(self._lengths))


def write_lists(writer: ContainerWriter, name: str, postings: Postings) -> None:
    """Write what `PostingLists` reads: the documents of each term, without scores."""
    write_dictionary(writer, f"{name}.terms", postings.terms)
    writer.add(f"{name}.starts", postings.starts)
    writer.add(f"{name}.documents", postings.documents)


def write_index(writer: ContainerWriter, postings: Postings, ids: list[str]) -> None:
    """Write what `Index` reads. `ids` are the documents' ids, by which ties are broken."""
    impacts = _Impacts(postings)
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)
    holding = np.diff(postings.starts)
    common = np.flatnonzero(holding >= _DENSE_SHARE * len(ids))
    commonest_first = common[np.argsort(-holding[common], kind="stable")]
    dense = np.sort(commonest_first[:_MAX_DENSE_ROWS])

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
        idf_of_count = np.array([bm25.idf(int(documents), count) for count in counts.tolist()], np.float32)
        self.idf = idf_of_count[count_of_term]
        self.inverse_norms = bm25.inverse_norms(postings.lengths)
        self._scale = bm25.impact_scale(self.idf)

    def of_terms(self, first: int, end: int) -> NDArray[np.uint8]:
        """The impacts of the postings of the terms from `first` up to `end`."""
        _, starts, documents, frequencies, _ = self._postings
        span = slice(starts[first], starts[end])
        weights = np.repeat(self.idf[first:end], np.diff(starts[first : end + 1]))
        scores = bm25.term_scores(weights, frequencies[span], self.inverse_norms[documents[span]])
        impacts: NDArray[np.uint8] = np.maximum(np.ceil(scores.astype(np.float64) * self._scale), 1).astype(np.uint8)
        return impacts

    def blocks(self) -> Iterator[memoryview]:
        """The impacts of all postings, a few million at a time."""
        starts = self._postings.starts
        cuts = np.searchsorted(starts, np.arange(0, starts[-1], _POSTINGS_AT_ONCE)).tolist()
        return (self.of_terms(first, end).data for first, end in pairwise([*cuts, len(starts) - 1]))

    def row(self, term: int) -> NDArray[Any]:
        """A term's impact in every document, with 0 where it is absent."""
        _, starts, documents, _, lengths = self._postings
        row = np.zeros(len(lengths), np.uint8)
        row[documents[starts[term] : starts[term + 1]]] = self.of_terms(term, term + 1)
        return row
