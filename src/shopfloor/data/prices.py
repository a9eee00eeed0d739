"""What each product of a pack costs under one seed."""

from __future__ import annotations

import random
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.draws import draw_words, unit_floats
from shopfloor.data.pack import Pack


class Prices:
    """What each product costs: its one price, or a draw from its range."""

    def __init__(self, pack: Pack, generator: random.Random) -> None:
        self._low = pack.container.array("prices.low")
        self._ranged = pack.container.array("prices.ranged_products")
        low = self._low[self._ranged]
        high = pack.container.array("prices.high")
        self._drawn = low + (high - low) * unit_floats(draw_words(generator, 2 * len(high)))

    def at(self, position: int) -> float:
        """The price of the product at a position of the pack."""
        rank = bisect_left(self._ranged.data, position)
        is_ranged = rank < len(self._ranged) and self._ranged.item(rank) == position
        price: float = self._drawn.item(rank) if is_ranged else self._low.item(position)
        return price

    def at_each(self, positions: NDArray[np.int32]) -> NDArray[np.float64]:
        """The prices of the products at many positions."""
        prices: NDArray[np.float64] = self._low[positions]
        if len(self._ranged):
            ranks = np.minimum(self._ranged.searchsorted(positions), len(self._ranged) - 1)
            prices = np.where(self._ranged[ranks] == positions, self._drawn[ranks], prices)
        return prices
