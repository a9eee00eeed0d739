"""A server's goals as the original's list of dicts. Only those that a caller holds or has edited take memory."""

from __future__ import annotations

import random
from array import array
from collections.abc import Callable, MutableSequence, Sequence
from functools import cached_property, partial
from itertools import accumulate, cycle, islice
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.settings import is_whole_number
from shopfloor.data.draws import draw_words, unit_floats
from shopfloor.errors import TaskIndexError, UsageError
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import WatchedDict, goal_dict, watch
from web_agent_site._products import ListView

GoalDict = dict[str, Any]
GoalFilter = Callable[[int, GoalDict], Any]
# Old code tests on this many positions, and trains on later ones.
_TEST_POSITIONS = 500


class GoalDicts:
    """The dict of each of a shop's tasks. All who ask for one get the same dict, and an edited one is kept."""

    def __init__(self, shop: Shop, edited: dict[int, GoalDict] | None = None) -> None:
        self.shop = shop
        self.edited = {} if edited is None else edited
        self._held: WeakValueDictionary[int, WatchedDict] = WeakValueDictionary()

    def __getitem__(self, task: int) -> GoalDict:
        if task in self.edited:
            return self.edited[task]
        if (held := self._held.get(task)) is not None:
            return held
        goal = self.shop.tasks[task]
        made = WatchedDict(goal_dict(goal, self.shop.pack.product(goal.asin)))
        return self._held.setdefault(task, watch(made, partial(self.edited.__setitem__, task, made)))

    def __reduce__(self) -> tuple[type[GoalDicts], tuple[Shop, dict[int, GoalDict]]]:
        return GoalDicts, (self.shop, self.edited)

    def weight(self, task: int) -> float:
        """A task's weight in a draw, which a caller may have edited."""
        return weight_of(self.edited[task]) if task in self.edited else self.shop.tasks[task].weight


class GoalList(ListView[GoalDict], MutableSequence[GoalDict]):
    """A list of goals. Each entry is the index of one of the shop's tasks, or a dict that a caller put there."""

    def __init__(self, dicts: GoalDicts, tasks: Sequence[int]) -> None:
        super().__init__(tasks)
        self.dicts = dicts

    def _item(self, entry: int | GoalDict) -> GoalDict:
        return self.dicts[entry] if isinstance(entry, int) else entry

    def __setitem__(self, index: Any, goal: Any) -> None:
        self._own_entries()[index] = goal

    def __delitem__(self, index: int | slice) -> None:
        del self._own_entries()[index]

    def insert(self, index: int, goal: GoalDict) -> None:
        self._own_entries().insert(index, goal)

    def sort(self, *, key: Callable[[GoalDict], Any], reverse: bool = False) -> None:
        """Sort the goals in place, as a list does."""
        self._own_entries().sort(key=lambda entry: key(self._item(entry)), reverse=reverse)

    def _own_entries(self) -> list[Any]:
        if not isinstance(self.entries, list):
            self.entries = list(self.entries)
        return self.entries


class WeightList(ListView[float]):
    """The `weights` or `cum_weights` of goals."""

    def __init__(self, entries: Sequence[Any], number_of: Callable[[Any], float] = float) -> None:
        super().__init__(entries)
        self._number_of = number_of

    def _item(self, entry: Any) -> float:
        return self._number_of(entry)

    def __setitem__(self, index: object, number: object) -> NoReturn:
        raise UsageError("These weights are those of the goals. Edit a goal's `weight`, or assign a whole list.")


def weight_of(goal: GoalDict) -> float:
    """The weight of a goal's dict, which is 1 where it names none."""
    weight: float = goal.get("weight", 1)
    return weight


class GoalSelection:
    """A server's goals: those that `filter_goals` and `limit_goals` leave of the shop's, or a caller's own."""

    def __init__(self, dicts: GoalDicts, keep: GoalFilter | None, limit: int | None) -> None:
        self._dicts = dicts
        self._shop = dicts.shop
        test: Sequence[int] = ()
        tasks: Sequence[int] = range(len(self._shop.tasks))
        # Code written for another protocol already knows the positions of its splits.
        protocol = self._shop.spec.evaluation_protocol
        if protocol and protocol.holds_out_products:
            test = self._shop.split("test")
            tasks = array("I", [*islice(cycle(test), _TEST_POSITIONS), *self._shop.split("train")])
        if keep is not None:
            tasks = _filtered(GoalList(dicts, tasks), keep)
        # A draw must not bring a held-out task into training, so those are drawn only where no others are left.
        has_only_test_tasks = bool(test) and set(test).issuperset(tasks)
        self._undrawn = set() if has_only_test_tasks else set(test)
        if limit is not None and limit != -1:
            tasks = self._limited(tasks, limit)
        self._tasks = tasks
        self.goals: Sequence[GoalDict] = GoalList(dicts, tasks)
        # Of `weights` and `cum_weights`, those that a caller assigned. The later one decides draws.
        self.assigned: dict[str, Sequence[float]] = {}

    def assign(self, name: str, numbers: Sequence[float]) -> None:
        """Keep a caller's `weights` or `cum_weights`, by which goals are drawn from now on."""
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
        """An entry, drawn by weight."""
        entries = self._entries()
        if entries is not self._tasks or self.assigned or self._has_edited_weights():
            totals = self._current_totals()
        elif isinstance(entries, range):
            return self._shop.tasks.draw(generator)
        else:
            totals = self._totals
        return generator.choices(entries, cum_weights=totals)[0]

    def weights(self) -> Sequence[float]:
        """Each goal's weight."""
        return self.assigned.get("weights", WeightList(self._entries(), partial(_entry_weight, self._dicts)))

    def cumulative_weights(self) -> Sequence[float]:
        """The running sums of the weights, from 0."""
        if "cum_weights" in self.assigned:
            return self.assigned["cum_weights"]
        return WeightList(array("d", accumulate(self.weights(), initial=0)))

    def _entries(self) -> Sequence[int | GoalDict]:
        goals = self.goals
        return goals.entries if isinstance(goals, GoalList) and goals.dicts is self._dicts else goals

    def _has_edited_weights(self) -> bool:
        edited = list(self._dicts.edited.items())
        return any(weight_of(goal) != self._shop.tasks[task].weight for task, goal in edited)

    @cached_property
    def _totals(self) -> Sequence[float]:
        return array("d", np.cumsum(self._chances(self._tasks), dtype=np.float64).tobytes())

    def _current_totals(self) -> Sequence[float]:
        """The running sums, worked out for each draw, since a caller's lists and dicts can change unseen."""
        if next(reversed(self.assigned), None) == "cum_weights":
            totals = self.assigned["cum_weights"][1:]
        elif self.assigned:
            totals = list(accumulate(self.weights()))
        else:
            totals = list(accumulate(map(self._chance, self._entries())))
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
