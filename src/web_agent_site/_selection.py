"""The goals that `filter_goals` and `limit_goals` leave, and drawing one of them by weight."""

from __future__ import annotations

import random
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from shopfloor.core.settings import is_whole_number
from shopfloor.data.draws import draw_words, unit_floats
from shopfloor.errors import TaskIndexError, UsageError
from shopfloor.suites.classic.suite import Shop
from web_agent_site._views import GoalList

GoalFilter = Callable[[int, dict[str, Any]], Any]


class Selection:
    """`tasks` holds the shop's index of each goal, as the caller numbers them."""

    def __init__(self, shop: Shop, keep: GoalFilter | None, limit: int | None) -> None:
        self._shop = shop
        self.tasks: Sequence[int] = range(len(shop.tasks))
        if keep is not None:
            self.tasks = _filtered(shop, keep)
        if limit is not None and limit != -1:
            self.tasks = _limited(shop, self.tasks, limit)

    def task_at(self, index: int) -> int:
        if isinstance(self.tasks, range):
            return self._shop.tasks.check_index(index)
        if not 0 <= index < len(self.tasks):
            raise TaskIndexError(f"There is no task {index}. Use a whole number from 0 to {len(self.tasks) - 1}.")
        return self.tasks[index]

    def draw(self, generator: random.Random) -> int:
        if isinstance(self.tasks, range):
            return self._shop.tasks.draw(generator)
        return generator.choices(self.tasks, cum_weights=self._cumulative_weights)[0]

    @cached_property
    def _cumulative_weights(self) -> Sequence[float]:
        return array("d", accumulate(self._shop.tasks.weights()[np.asarray(self.tasks)]))


def _filtered(shop: Shop, keep: GoalFilter) -> Sequence[int]:
    if not callable(keep):
        raise UsageError(f"filter_goals is a function of an index and a goal, or None, not {keep!r}.")
    goals = GoalList(shop, range(len(shop.tasks)))
    tasks = array("I", (index for index, goal in enumerate(goals) if keep(index, goal)))
    if not tasks:
        raise UsageError(f"filter_goals keeps none of the {len(goals)} goals. Loosen it, or use other goals.")
    return tasks


def _limited(shop: Shop, tasks: Sequence[int], limit: int) -> Sequence[int]:
    if not is_whole_number(limit) or limit < 1:
        raise UsageError(f"limit_goals is a whole number from 1, or -1 for all, not {limit!r}.")
    if limit >= len(tasks):
        return tasks
    numbers = np.arange(len(tasks)) if isinstance(tasks, range) else np.asarray(tasks)
    chances = unit_floats(draw_words(random.Random(shop.seed), 2 * len(tasks)))
    # Efraimidis and Spirakis: the order of these keys is that of draws by weight without repeats.
    with np.errstate(divide="ignore"):
        keys = -np.log(chances) / shop.tasks.weights()[numbers]
    first = np.argpartition(keys, limit)[:limit]
    return array("I", numbers[first[np.argsort(keys[first])]].tolist())
