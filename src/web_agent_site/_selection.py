"""A server's goals: those that a protocol, `filter_goals` and `limit_goals` leave, or a caller's own."""

from __future__ import annotations

import random
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.settings import is_whole_number
from shopfloor.core.splits import EvaluationProtocol
from shopfloor.data.draws import draw_words, unit_floats
from shopfloor.errors import TaskIndexError, UsageError
from web_agent_site._goals import GoalDict, GoalDicts, GoalList, Numbers, weight_of

GoalFilter = Callable[[int, GoalDict], Any]
# Old code tests on this many positions, and trains on later ones.
_TEST_POSITIONS = 500


class Selection:
    def __init__(
        self, dicts: GoalDicts, protocol: EvaluationProtocol | None, keep: GoalFilter | None, limit: int | None
    ) -> None:
        self._dicts, self._shop = dicts, dicts.shop
        test: Sequence[int] = ()
        tasks: Sequence[int] = range(len(self._shop.tasks))
        if protocol and protocol.name == "holdout":
            test, train = (protocol.indices(self._shop.tasks, split) for split in ("test", "train"))
            tasks = array("I", [*islice(cycle(test), _TEST_POSITIONS), *train])
        if keep is not None:
            tasks = _filtered(GoalList(dicts, tasks), keep)
        # A draw must not bring a held-out task into training, so those are drawn only where no others are left.
        self._undrawn = set(test) if test and not set(test).issuperset(tasks) else set()
        if limit is not None and limit != -1:
            tasks = self._limited(tasks, limit)
        self._tasks = tasks
        self.goals: Sequence[GoalDict] = GoalList(dicts, tasks)
        # Of `weights` and `cum_weights`, those that a caller assigned. The later one decides draws.
        self.assigned: dict[str, Sequence[float]] = {}

    def assign(self, name: str, numbers: Sequence[float]) -> None:
        self.assigned.pop(name, None)
        self.assigned[name] = numbers

    def entry_at(self, index: int) -> int | GoalDict:
        """The index of one of the shop's tasks, or a caller's own goal."""
        entries = self._entries()
        if isinstance(entries, range) and entries is self._tasks:
            return self._shop.tasks.check_index(index)
        if not 0 <= index < len(entries):
            raise TaskIndexError(f"There is no task {index}. Use a whole number from 0 to {len(entries) - 1}.")
        return entries[index]

    def draw(self, generator: random.Random) -> int | GoalDict:
        entries = self._entries()
        if entries is not self._tasks or self.assigned or self._has_edited_weights():
            totals = self._current_totals()
        elif isinstance(entries, range):
            return self._shop.tasks.draw(generator)
        else:
            totals = self._totals
        return generator.choices(entries, cum_weights=totals)[0]

    def weights(self) -> Sequence[float]:
        return self.assigned.get("weights", Numbers(self._entries(), partial(_entry_weight, self._dicts)))

    def cumulative_weights(self) -> Sequence[float]:
        if "cum_weights" in self.assigned:
            return self.assigned["cum_weights"]
        return Numbers(array("d", accumulate(self.weights(), initial=0)))

    def _entries(self) -> Sequence[int | GoalDict]:
        goals = self.goals
        return goals.entries if isinstance(goals, GoalList) and goals.dicts is self._dicts else goals

    def _has_edited_weights(self) -> bool:
        edited = list(self._dicts.edited.items())
        return any(weight_of(goal) != self._shop.tasks[task].weight for task, goal in edited)

    @cached_property
    def _totals(self) -> Sequence[float]:
        return array("d", accumulate(self._chances(self._tasks)))

    def _current_totals(self) -> Sequence[float]:
        """Worked out for each draw, since a caller's lists and dicts can change unseen."""
        if next(reversed(self.assigned), None) == "cum_weights":
            totals = self.assigned["cum_weights"][1:]
        else:
            totals = list(accumulate(self.weights() if self.assigned else map(self._chance, self._entries())))
        if len(totals) != len(self.goals) or not len(totals) or not totals[-1] > 0:
            raise UsageError(
                f"No goal can be drawn from {len(self.goals)} goals with {len(totals)} weights, or with only zeros. "
                "Give server.goals a goal, server.weights a number for each, and server.cum_weights 0 and their sums."
            )
        return totals

    def _chance(self, entry: int | GoalDict) -> float:
        return 0 if isinstance(entry, int) and entry in self._undrawn else _entry_weight(self._dicts, entry)

    def _chances(self, tasks: Sequence[int]) -> NDArray[Any]:
        """The same for many unedited tasks at once."""
        weights = self._shop.tasks.weights()
        weights[list(self._undrawn)] = 0
        return weights if isinstance(tasks, range) else weights[np.asarray(tasks)]

    def _limited(self, tasks: Sequence[int], limit: int) -> Sequence[int]:
        if not is_whole_number(limit) or limit < 1:
            raise UsageError(f"limit_goals is a whole number from 1, or -1 for all, not {limit!r}.")
        if limit >= len(tasks):
            return tasks
        draws = unit_floats(draw_words(random.Random(self._shop.seed), 2 * len(tasks)))
        # Efraimidis and Spirakis: the order of these keys is that of draws by weight without repeats.
        with np.errstate(divide="ignore"):
            keys = -np.log(draws) / self._chances(tasks)
        first = np.argpartition(keys, limit)[:limit]
        return array("I", [tasks[place] for place in first[np.argsort(keys[first])].tolist()])


def _entry_weight(dicts: GoalDicts, entry: int | GoalDict) -> float:
    return dicts.weight(entry) if isinstance(entry, int) else weight_of(entry)


def _filtered(goals: GoalList, keep: GoalFilter) -> Sequence[int]:
    if not callable(keep):
        raise UsageError(f"filter_goals is a function of an index and a goal, or None, not {keep!r}.")
    tasks = array("I", (goals.entries[index] for index, goal in enumerate(goals) if keep(index, goal)))
    if not tasks:
        raise UsageError(f"filter_goals keeps none of the {len(goals)} goals. Loosen it, or use other goals.")
    return tasks
