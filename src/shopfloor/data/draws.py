"""The random draws that a seed freezes: prices, price caps and the order of goals."""

from __future__ import annotations

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.home import cache_file
from shopfloor.storage.files import replacing

DEFAULT_SEED = 233
NO_CAP = 1_000_000
# A longer order of goals is mapped from the cache, so that workers share it.
MAX_GOALS_IN_MEMORY = 500_000
MAX_CACHE_BYTES = 2_000_000_000
_CAP_STEP = 10.0
_CAPS = np.arange(1, 100) * _CAP_STEP
_CANDIDATES = 4
# The last positions of a shuffle are left to the standard library.
_PLAIN_SIZE = 1 << 15
_SWAPS_AT_ONCE = 1 << 13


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
        if first == second:
            picks.append(last)
        else:
            picks.append(first if first > second else second)
    caps = np.zeros(len(prices), np.uint8)
    caps[offered >= 2] = below[offered >= 2] + 1 + np.frombuffer(picks, np.uint8)
    return caps


def cap_in_dollars(steps: int) -> float:
    """The price cap that a result of `draw_caps` stands for."""
    return steps * _CAP_STEP if steps else NO_CAP


def goal_order(goals: int, seed: int) -> NDArray[np.uint32]:
    """The goals' numbers in the order that WebShop's shuffle gives under this seed."""
    if goals <= MAX_GOALS_IN_MEMORY:
        return shuffled_range(goals, seed)
    path = cache_file("orders-v1", f"{goals}-{seed}.uint32")
    with suppress(OSError, ValueError):
        return _mapped(path, goals)
    order = shuffled_range(goals, seed)
    # Where the cache cannot be written, the order stays in memory.
    with suppress(OSError):
        with replacing(path) as file:
            file.write(order.data)
        order = _mapped(path, goals)
        _trim(path.parent)
    return order


def _mapped(path: Path, goals: int) -> NDArray[np.uint32]:
    return np.asarray(np.memmap(path, np.uint32, "r", shape=(goals,)))


def _trim(folder: Path) -> None:
    """Delete the oldest files past the bound. A worker that has mapped one keeps it."""
    kept = 0
    for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        kept += path.stat().st_size
        if kept > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)


def shuffled_range(size: int, seed: int) -> NDArray[np.uint32]:
    """What `random.Random(seed).shuffle` makes of `list(range(size))`, computed in bulk."""
    generator = random.Random(seed)
    order = np.arange(size, dtype=np.uint32)
    # The shuffle settles positions from the last to the first; `unsettled` of them are left.
    unsettled = size
    while unsettled > _PLAIN_SIZE:
        partners = _draw_partners(generator, unsettled)
        _swap(order, np.arange(unsettled - 1, unsettled - 1 - len(partners), -1), partners)
        unsettled -= len(partners)
    rest = order[:unsettled].tolist()
    generator.shuffle(rest)
    order[:unsettled] = rest
    return order


def _draw_partners(generator: random.Random, unsettled: int) -> NDArray[np.int64]:
    """The next draws below `unsettled`, `unsettled - 1` and so on, for as long as those take equally many bits."""
    bits = unsettled.bit_length()
    count = min(_SWAPS_AT_ONCE, unsettled - (1 << (bits - 1)) + 1)
    draws = (draw_words(generator, count) >> (32 - bits)).astype(np.int64)
    # A draw at or above its bound is rejected, and the bound depends on how many were accepted before it.
    accepted = draws < unsettled - count
    doubtful = np.flatnonzero(~accepted & (draws < unsettled))
    surely_before = np.cumsum(accepted)[doubtful].tolist()
    late = 0
    for place, before in zip(doubtful.tolist(), surely_before, strict=True):
        if draws[place] < unsettled - before - late:
            accepted[place] = True
            late += 1
    return draws[accepted]


def _swap(order: NDArray[np.uint32], positions: NDArray[np.int64], partners: NDArray[np.int64]) -> None:
    """Swaps that share no place with another are done at once, and the few others in their turn."""
    if not len(partners):
        return
    in_range = partners >= positions[-1]
    entangled = in_range.copy()
    entangled[positions[0] - partners[in_range]] = True
    ordered = np.sort(partners)
    for repeated in ordered[1:][ordered[1:] == ordered[:-1]].tolist():
        entangled |= partners == repeated
    here = positions[~entangled]
    there = partners[~entangled]
    order[here], order[there] = order[there], order[here]
    for position, partner in zip(positions[entangled].tolist(), partners[entangled].tolist(), strict=True):
        order[position], order[partner] = order[partner], order[position]
