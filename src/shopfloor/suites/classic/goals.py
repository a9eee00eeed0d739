"""A pack's prices and goals under one seed, computed on demand rather than held as objects."""

from __future__ import annotations

import operator
import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.draws import NO_CAP, cap_in_dollars, draw_caps, goal_order
from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.data.product import Request
from shopfloor.errors import TaskIndexError, UsageError
from shopfloor.storage.caches import Memo

GOAL_KINDS = ("human", "synthetic")
_CACHED_GOALS = 2048
_CACHED_FAMILIES = 512


@dataclass(frozen=True, slots=True)
class Goal:
    """A classic task: one thing to buy."""

    index: int
    instruction: str
    # The product that the instruction was written for. Agents must not see it, nor anything below.
    asin: str
    attributes: tuple[str, ...]
    options: tuple[str, ...]
    # The group of each wanted option. Human goals do not say.
    option_names: tuple[str, ...] | None
    price_cap: float
    weight: float

    @property
    def has_price_cap(self) -> bool:
        return self.price_cap != NO_CAP


class _Family(NamedTuple):
    """What the goals of one request share."""

    request: Request
    asin: str
    option_names: tuple[str, ...] | None
    option_values: list[tuple[str, ...]]
    first_place: int
    price_cap: float
    price_ending: str
    weight: float


class Goals(Sequence[Goal]):
    """The goals in their shuffled order.

    Before the shuffle they stand in catalogue order: a human request gives one goal, and a synthetic request one
    for each combination of its product's options.
    """

    def __init__(self, pack: Pack, kind: str, seed: int) -> None:
        self.kind = kind
        self._pack = pack
        self._seed = seed
        generator = random.Random(seed)
        self.prices = Prices(pack, generator)
        self._products = pack.container.array(f"{kind}.products")
        self._caps = draw_caps(generator, self.prices.at_each(self._products))
        self._starts: NDArray[Any]
        self._weights: NDArray[Any]
        if kind == "human":
            self._starts, self._weights = np.arange(len(self._products) + 1), np.ones(len(self._products), np.int8)
        else:
            self._starts = pack.container.array("synthetic.goal_starts")
            self._weights = pack.container.array("synthetic.weights")
        self._count = int(self._starts[-1])
        self._goals = Memo(self._make_goal, _CACHED_GOALS)
        self._families = Memo(self._make_family, _CACHED_FAMILIES)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Goal: ...
    @overload
    def __getitem__(self, index: slice) -> list[Goal]: ...
    def __getitem__(self, index: int | slice) -> Goal | list[Goal]:
        if type(index) is int and 0 <= index < self._count:
            return self._goals[index]
        if isinstance(index, slice):
            return [self._goals[each] for each in range(self._count)[index]]
        number = operator.index(index)
        return self._goals[self.check_index(number + self._count if -self._count <= number < 0 else number)]

    def check_index(self, index: Any) -> int:
        if isinstance(index, bool) or not hasattr(index, "__index__") or not 0 <= index < self._count:
            self._require_some()
            raise TaskIndexError(f"There is no task {index!r}. Use a whole number from 0 to {self._count - 1}.")
        return operator.index(index)

    @cached_property
    def order(self) -> NDArray[np.uint32]:
        """For each index, the goal's place before the shuffle."""
        return goal_order(self._count, self._seed)

    def product_positions(self) -> NDArray[np.int32]:
        """For each index, the position of the goal's product."""
        positions: NDArray[np.int32] = np.repeat(self._products, np.diff(self._starts))[self.order]
        return positions

    def weights(self) -> NDArray[Any]:
        """For each index, the goal's weight."""
        weights: NDArray[Any] = np.repeat(self._weights, np.diff(self._starts))[self.order]
        return weights

    def draw(self, generator: random.Random) -> int:
        """The index of a goal drawn by weight."""
        self._require_some()
        totals = self._cumulative_weights
        request = min(bisect_right(totals.data, generator.random() * totals[-1]), int(totals.searchsorted(totals[-1])))
        place = generator.randrange(int(self._starts[request]), int(self._starts[request + 1]))
        blocks = ((first, self.order[first : first + (1 << 18)] == place) for first in range(0, self._count, 1 << 18))
        return next(first + int(found.argmax()) for first, found in blocks if found.any())

    @cached_property
    def _cumulative_weights(self) -> NDArray[np.float64]:
        return np.cumsum(self._weights * np.diff(self._starts), dtype=np.float64)

    def _require_some(self) -> None:
        if not self._count:
            raise UsageError(
                f"The pack {self._pack.name} has no {self.kind} goals. Use the other kind of goals, more "
                "products, or a pack imported with its instruction and attribute files."
            )

    def _make_goal(self, index: int) -> Goal:
        place = self.order.item(index)
        number = bisect_right(self._starts.data, place) - 1
        (text, attributes, options), asin, names, groups, first_place, cap, ending, weight = self._families[number]
        if names:
            options = _combination(groups, place - first_place)
            text += " with " + ", and ".join(map("{}: {}".format, names, options))
        return Goal(index, text + ending, asin, attributes, options, names, cap, weight)

    def _make_family(self, number: int) -> _Family:
        asin = self._pack.asin_at(self._products.item(number))
        groups = sorted(self._pack.product(asin).options) if self.kind == "synthetic" else []
        cap = cap_in_dollars(self._caps.item(number))
        return _Family(
            self._pack.request(self.kind, number),
            asin,
            tuple([name for name, _ in groups]) if self.kind == "synthetic" else None,
            [values for _, values in groups],
            self._starts.item(number),
            cap,
            "" if cap == NO_CAP else f", and price lower than {cap:.2f} dollars",
            self._weights.item(number),
        )


def _combination(groups: list[tuple[str, ...]], number: int) -> tuple[str, ...]:
    """One value from each group, counting with the last group varying fastest."""
    chosen = []
    for values in reversed(groups):
        number, place = divmod(number, len(values))
        chosen.append(values[place])
    return tuple(reversed(chosen))
