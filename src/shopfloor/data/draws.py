"""The random draws that freeze prices and caps: those of `random.Random`, taken in bulk."""

from __future__ import annotations

import random

import numpy as np
from numpy.typing import NDArray

DEFAULT_SEED = 233
NO_CAP = 1_000_000
_CAP_STEP = 10.0
_CAPS = np.arange(1, 100) * _CAP_STEP
_CANDIDATES = 4


def draw_words(generator: random.Random, count: int) -> NDArray[np.uint32]:
    """The generator's next 32-bit outputs."""
    return np.frombuffer(generator.randbytes(4 * count), "<u4")


def unit_floats(words: NDArray[np.uint32]) -> NDArray[np.float64]:
    """What `random()` makes of each pair of outputs."""
    floats: NDArray[np.float64] = ((words[0::2] >> 5) * 2.0**26 + (words[1::2] >> 6)) / 2.0**53
    return floats


def draw_caps(generator: random.Random, prices: NDArray[np.float64]) -> NDArray[np.uint8]:
    """For each price, in steps of ten dollars, the larger of `sample(candidates, 2)`; 0 where there is no cap."""
    below = np.searchsorted(_CAPS, prices, side="right").astype(np.uint8)
    offered = np.minimum(len(_CAPS) - below, _CANDIDATES).astype(np.uint8)
    # `sample`, unrolled: calling it would take seconds on the full catalogue.
    bits = generator.getrandbits
    picks = bytearray()
    for size in offered[offered >= 2].tobytes():
        last = size - 1
        while (first := bits(size.bit_length())) >= size:
            pass
        while (second := bits(last.bit_length())) >= last:
            pass
        picks.append(last if first == second else first if first > second else second)
    caps = np.zeros(len(prices), np.uint8)
    caps[offered >= 2] = below[offered >= 2] + 1 + np.frombuffer(picks, np.uint8)
    return caps


def cap_in_dollars(steps: int) -> float:
    return steps * _CAP_STEP if steps else NO_CAP
