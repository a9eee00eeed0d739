"""Goals as the original's list of dicts. Only those that a caller holds or has edited take memory."""

from __future__ import annotations

from collections.abc import Callable, MutableSequence, Sequence
from functools import partial
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from shopfloor.errors import UsageError
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import goal_dict
from web_agent_site._views import ListView
from web_agent_site._watched import WatchedDict, watch

GoalDict = dict[str, Any]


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
        return weight_of(self.edited[task]) if task in self.edited else self.shop.tasks[task].weight


class GoalList(ListView[GoalDict], MutableSequence[GoalDict]):
    """Each entry is the index of one of the shop's tasks, or a dict that a caller put there."""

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
        self._own_entries().sort(key=lambda entry: key(self._item(entry)), reverse=reverse)

    def _own_entries(self) -> list[Any]:
        if not isinstance(self.entries, list):
            self.entries = list(self.entries)
        return self.entries


class Numbers(ListView[float]):
    """The `weights` or `cum_weights` of goals."""

    def __init__(self, entries: Sequence[Any], number_of: Callable[[Any], float] = float) -> None:
        super().__init__(entries)
        self._number_of = number_of

    def _item(self, entry: Any) -> float:
        return self._number_of(entry)

    def __setitem__(self, index: object, number: object) -> NoReturn:
        raise UsageError("These weights are those of the goals. Edit a goal's `weight`, or assign a whole list.")


def weight_of(goal: GoalDict) -> float:
    weight: float = goal.get("weight", 1)
    return weight
