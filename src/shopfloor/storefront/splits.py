"""An export's products, dealt into splits that share none. Both suites use the same deal."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.splits import SPLITS
from shopfloor.data.draws import shuffled_range
from shopfloor.data.pack import Pack
from shopfloor.data.rows import FOR_TASKS
from shopfloor.errors import EmptySplitError, require_choice

# WebShop's numbers of test and eval tasks, which a large catalogue reaches.
MOST_TASKS = {"test": 500, "eval": 1000}
_SHARES = {"test": 0.4, "eval": 0.2}
_MOST_TASKS_PER_PRODUCT = 3


class Split(NamedTuple):
    tasks: range
    # Positions in the pack.
    products: NDArray[np.int32]


def tasks_per_product(pack: Pack) -> int:
    """One, or a few where the products would not fill the test split."""
    in_test = _SHARES["test"] * len(pack.labels.holding(FOR_TASKS))
    return min(math.ceil(MOST_TASKS["test"] / max(in_test, 1)), _MOST_TASKS_PER_PRODUCT)


class Splits(dict[str, Split]):
    """The test, eval and train splits. `count_tasks` is given a split's name and its number of products."""

    def __init__(self, pack: Pack, seed: int, count_tasks: Callable[[str, int], int]) -> None:
        usable = pack.labels.holding(FOR_TASKS)
        left, self.task_count = usable[shuffled_range(len(usable), seed)], 0
        for name in ("test", "eval", "train"):
            size = len(left)
            if name in _SHARES:
                size = min(math.ceil(_SHARES[name] * len(usable)), MOST_TASKS[name] // tasks_per_product(pack), size)
            self[name] = Split(range(self.task_count, self.task_count + count_tasks(name, size)), left[:size])
            left, self.task_count = left[size:], self[name].tasks.stop

    def indices(self, name: str) -> range:
        indices = self[name].tasks if require_choice("split", name, SPLITS) in self else range(self.task_count)
        if not indices:
            products = sum(len(split.products) for split in self.values())
            raise EmptySplitError(
                f"The {name} split is empty: splits share no product, and this pack has {products} in stock with a "
                "price. Use the test split, or import more products."
            )
        return indices

    def holding(self, task: int) -> Split:
        return next(split for split in self.values() if task in split.tasks)
