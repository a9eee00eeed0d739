"""The classic suite's tasks, which WebShop calls goals. Each is computed on demand, since there may be millions."""

from __future__ import annotations

import operator
import random
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.splits import check_task_index, split_indices
from shopfloor.data.draws import NO_CAP, cap_in_dollars, draw_caps, goal_order
from shopfloor.data.product import Request
from shopfloor.errors import UsageError
from shopfloor.storage.caches import Memo
from shopfloor.storefront.catalogue import Catalogue

GOAL_KINDS = ("human", "synthetic", "natural")
_CACHED_GOALS = 2048
_CACHED_FAMILIES = 512
# The order is searched this many goals at a time, so that a draw needs little memory and can stop early.
_SEARCHED_AT_ONCE = 1 << 18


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
        """Whether the instruction gives a limit."""
        return self.price_cap != NO_CAP


class Goals(Sequence[Goal]):
    """A shop's goals, by task index.

    Before they are put in `order` they stand in families. Each family has the position of its product in `products`,
    the place of its first goal in `starts`, and the weight of each of its goals in `weights`.
    """

    # Whether they are other than WebShop's own. Such goals state all that is checked, and have no classic reward.
    are_own: ClassVar[bool] = False

    def __init__(self, products: NDArray[np.int32], starts: NDArray[Any], weights: NDArray[Any]) -> None:
        self._products = products
        self._starts = starts
        self._weights = weights
        self._count = int(starts[-1])
        self._goals = Memo(self._make_goal, _CACHED_GOALS)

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
        if -self._count <= number < 0:
            number += self._count
        return self._goals[self.check_index(number)]

    def check_index(self, index: Any) -> int:
        """The index as a plain integer, if there is such a goal."""
        if type(index) is int and 0 <= index < self._count:
            return index
        self._require_some()
        return check_task_index(index, self._count)

    def split(self, name: str) -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`."""
        return split_indices(name, self._count)

    @cached_property
    def order(self) -> NDArray[np.uint32]:
        """For each index, the goal's place among the families."""
        return self._make_order()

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
        last_with_weight = int(totals.searchsorted(totals[-1]))
        family = min(bisect_right(totals.data, generator.random() * totals[-1]), last_with_weight)
        place = generator.randrange(int(self._starts[family]), int(self._starts[family + 1]))
        firsts = range(0, self._count, _SEARCHED_AT_ONCE)
        blocks = ((first, self.order[first : first + _SEARCHED_AT_ONCE] == place) for first in firsts)
        return next(first + int(found.argmax()) for first, found in blocks if found.any())

    @cached_property
    def _cumulative_weights(self) -> NDArray[np.float64]:
        return np.cumsum(self._weights * np.diff(self._starts), dtype=np.float64)

    def _make_order(self) -> NDArray[np.uint32]:
        return np.arange(self._count, dtype=np.uint32)

    def _require_some(self) -> None:
        """Say why there are no goals, where that can be so."""

    @abstractmethod
    def _make_goal(self, index: int) -> Goal: ...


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


class WebShopGoals(Goals):
    """A pack's human or synthetic goals, in the original's shuffled order.

    A human request gives one goal, and a synthetic request one for each combination of its product's options.
    `draws` is the generator that has drawn the catalogue's prices: as in the original, the caps come next.
    """

    def __init__(self, catalogue: Catalogue, kind: str, draws: random.Random) -> None:
        self._kind = kind
        self._pack = catalogue.pack
        self._seed = catalogue.seed
        array = self._pack.container.array
        products = array(f"{kind}.products")
        if kind == "human":
            super().__init__(products, np.arange(len(products) + 1), np.ones(len(products), np.int8))
        else:
            super().__init__(products, array("synthetic.goal_starts"), array("synthetic.weights"))
        self._caps = draw_caps(draws, catalogue.prices.at_each(products))
        self._families = Memo(self._make_family, _CACHED_FAMILIES)

    def _make_order(self) -> NDArray[np.uint32]:
        return goal_order(self._count, self._seed)

    def _require_some(self) -> None:
        if not self._count:
            raise UsageError(
                f"The pack {self._pack.name} has no {self._kind} goals. Use the other kind of goals, more "
                "products, or a pack imported with its instruction and attribute files."
            )

    def _make_goal(self, index: int) -> Goal:
        place = self.order.item(index)
        family = self._families[bisect_right(self._starts.data, place) - 1]
        text, attributes, options = family.request
        names = family.option_names
        if names:
            options = _combination(family.option_values, place - family.first_place)
            text += " with " + ", and ".join(map("{}: {}".format, names, options))
        text += family.price_ending
        return Goal(index, text, family.asin, attributes, options, names, family.price_cap, family.weight)

    def _make_family(self, number: int) -> _Family:
        asin = self._pack.asin_at(self._products.item(number))
        groups = sorted(self._pack.product(asin).options) if self._kind == "synthetic" else []
        cap = cap_in_dollars(self._caps.item(number))
        return _Family(
            self._pack.request(self._kind, number),
            asin,
            tuple([name for name, _ in groups]) if self._kind == "synthetic" else None,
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
