"""Cart tasks for an export. Each draws on the products of its own split, and stays within their stock."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator

from shopfloor.data.pack import Pack
from shopfloor.storefront.splits import MOST_TASKS, Splits
from shopfloor.suites.cart.generator import CLOSING, ROUND, GeneratedTasks, Writer
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.sampler import Sampler, TooFewProductsError, can_be_impossible
from shopfloor.suites.cart.task import CartTask

_MOST_TRAIN_TASKS = 9000
_PRODUCTS_PER_ROUND = 4
_DRAWS_PER_LEVEL = 4


def _count_tasks(split: str, products: int) -> int:
    return min(len(ROUND) * math.ceil(products / _PRODUCTS_PER_ROUND), MOST_TASKS.get(split, _MOST_TRAIN_TASKS))


class OwnCartTasks(GeneratedTasks):
    """Where a split has too few products or too little stock for a task's level, the task takes a lower one."""

    def __init__(self, pack: Pack, inventory: Inventory, seed: int) -> None:
        self.splits = Splits(pack, seed, _count_tasks)
        super().__init__(inventory, seed, self.splits.task_count)
        self._inventory = inventory

    def _make_task(self, index: int) -> CartTask:
        rng = random.Random(f"task {self._seed} {index}")
        for kind, level in self._attempts(index):
            try:
                writer = self._writer(index, level, rng)
                request, start, expected = writer.plots[kind]()
            except TooFewProductsError:
                continue
            if not self._inventory.shortage(start) and self._inventory.can_supply(start, expected):
                return CartTask(index, f"{request} {CLOSING}", kind, level, start, expected)
        request, start, expected = self._writer(index, 1, rng).single()
        return CartTask(index, f"{request} {CLOSING}", "quantity", 1, start, expected)

    def _attempts(self, index: int) -> Iterator[tuple[str, int]]:
        kind, level = self._kind_and_level(index)
        return ((kind, lower) for lower in range(level, 0, -1) for _ in range(_DRAWS_PER_LEVEL))

    def _writer(self, index: int, level: int, rng: random.Random) -> Writer:
        sampler = Sampler(self._inventory, rng, self.splits.holding(index).products.data)
        # Always to prefer such a lead would give a small shop the same one in every task.
        return Writer(sampler, rng, level, [can_be_impossible] if rng.random() < 0.5 else [])
