"""An export's products, dealt into splits that share none. The classic suite and the cart use the same deal."""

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


class ExportSplit(NamedTuple):
    """The task indices of one split, and the products that those tasks may ask for."""

    tasks: range
    # Positions in the pack.
    products: NDArray[np.int32]


class ExportSplits(dict[str, ExportSplit]):
    """The test, eval and train splits. `count_tasks` is given a split's name and its number of products."""

    def __init__(self, pack: Pack, seed: int, count_tasks: Callable[[str, int], int]) -> None:
        self._pack_name = pack.name
        self.task_count = 0
        usable = pack.labels.holding(FOR_TASKS)
        left = usable[shuffled_range(len(usable), seed)]
        for name in ("test", "eval", "train"):
            size = len(left)
            if name in _SHARES:
                size = min(math.ceil(_SHARES[name] * len(usable)), MOST_TASKS[name] // tasks_per_product(pack), size)
            tasks = range(self.task_count, self.task_count + count_tasks(name, size))
            self[name] = ExportSplit(tasks, left[:size])
            left = left[size:]
            self.task_count = tasks.stop

    def indices(self, name: str) -> range:
        """The task indices of `test`, `eval`, `train` or `all`."""
        require_choice("split", name, SPLITS)
        self.require_tasks()
        if name == "all":
            return range(self.task_count)
        if not self[name].tasks:
            products = sum(len(split.products) for split in self.values())
            raise EmptySplitError(
                f"The {name} split is empty: splits share no product, and this pack has {products} in stock with a "
                "price. Use the test split, or import more products."
            )
        return self[name].tasks

    def holding(self, task: int) -> ExportSplit:
        """The split that a task is in."""
        return next(split for split in self.values() if task in split.tasks)

    def require_tasks(self) -> None:
        """Refuse an export that gives no task at all."""
        if not self.task_count:
            raise EmptySplitError(
                f"The pack {self._pack_name} has no tasks, since none of its products is in stock with a price. "
                "Check the export's prices and stock, and import it again."
            )


def tasks_per_product(pack: Pack) -> int:
    """How many classic tasks a product gives: one, or a few where the products would not fill the test split."""
    in_test = _SHARES["test"] * len(pack.labels.holding(FOR_TASKS))
    return min(math.ceil(MOST_TASKS["test"] / max(in_test, 1)), _MOST_TASKS_PER_PRODUCT)
