"""Lucene 8's BM25 with Pyserini's parameters. The float widths and the order of operations decide rankings."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

K1 = np.float32(0.9)
B = np.float32(0.4)
_ONE = np.float32(1)
_EXACT_LENGTHS = 24
_LENGTH_BITS = 4
_MAX_IMPACT = 254


def stored_lengths(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The lengths that survive Lucene's one-byte encoding."""
    excess = np.maximum(lengths - _EXACT_LENGTHS, 0)
    dropped_bits = np.maximum(np.frexp(excess)[1] - _LENGTH_BITS, 0)
    stored: NDArray[np.int64] = lengths - excess + (excess >> dropped_bits << dropped_bits)
    return stored


def inverse_norms(lengths: NDArray[np.int64]) -> NDArray[np.float32]:
    """The reciprocal of each document's length norm. Empty documents do not count towards the average length."""
    terms = max(int(lengths.sum()), 1)
    documents = max(int(np.count_nonzero(lengths)), 1)
    average = np.float32(terms / documents)
    norms: NDArray[np.float32] = _ONE / (K1 * ((_ONE - B) + B * stored_lengths(lengths).astype(np.float32) / average))
    return norms


def idf(documents: int, holding_term: int) -> np.float32:
    """The inverse document frequency of a term that `holding_term` of the `documents` hold."""
    return np.float32(math.log(1 + (documents - holding_term + 0.5) / (holding_term + 0.5)))


def impact_scale(idfs: NDArray[np.float32]) -> float:
    """The factor that brings every term's score within a byte."""
    return _MAX_IMPACT / float(idfs.max(initial=1))


def term_scores(
    weight: np.float32 | NDArray[np.float32], frequencies: NDArray[np.uint16], inverse_norm: NDArray[np.float32]
) -> NDArray[np.float32]:
    """A term's score in each document. `weight` is its `idf` times its count in the query."""
    return np.asarray(weight - weight / (_ONE + frequencies.astype(np.float32) * inverse_norm))
