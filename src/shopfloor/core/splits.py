"""Which of a suite's tasks are meant: splits, evaluation protocols, and the filter by level and kind."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

from shopfloor.core.results import TaskInfo
from shopfloor.core.settings import is_whole_number
from shopfloor.errors import EmptySplitError, TaskIndexError, UsageError, require_choice

_SPLIT_BOUNDS = {"test": (0, 500), "eval": (500, 1500), "train": (1500, None), "all": (0, None)}
SPLITS = tuple(_SPLIT_BOUNDS)
_NAMES_LISTED = 40


def split_indices(name: str, tasks: int) -> range:
    """WebShop's standard split, cut to the tasks present."""
    first, end = _SPLIT_BOUNDS[require_choice("split", name, SPLITS)]
    indices = range(tasks)[first:end]
    if not indices:
        raise EmptySplitError(
            f"The {name} split is empty: it starts at task {first}, and there are {tasks} tasks. "
            "Use the test split, or a shop with more tasks. A suite of your own can define `split`."
        )
    return indices


def is_consecutive_range(indices: Sequence[int]) -> TypeGuard[range]:
    """Whether the indices are a range without gaps. A list is not searched, since it may have millions."""
    return isinstance(indices, range) and indices.step == 1


def check_task_index(task: Any, tasks: int) -> int:
    """The task as a plain integer, if a suite with this many tasks has it."""
    if not is_whole_number(task) or not 0 <= task < tasks:
        raise TaskIndexError(f"There is no task {task!r}. Use a whole number from 0 to {tasks - 1}.")
    return operator.index(task)


@dataclass(frozen=True)
class EvaluationProtocol:
    """A published way of running a suite: a preset of its catalogue, goals, splits and step limit."""

    name: str
    # The official catalogues that it is defined on. The first is its default.
    profiles: tuple[str, ...]
    goals: str
    step_limit: int
    # Where shopfloor's run still differs from the published one.
    differences: tuple[str, ...]
    # An observation mode. `react` also brings that client's way of counting steps.
    view: str = "text"
    reward: str = "classic"
    # Whether its test tasks ask only for products that its training tasks do not.
    holds_out_products: bool = False
    # Whether its tasks can be played on another pack at all.
    fits_other_packs: bool = True
    # Where the test tasks are a list that the user brings, their number.
    listed_tasks: int | None = None
    # Given the suite's tasks and a split's name, its indices. Without it, the splits are the standard ones.
    own_splits: Callable[[Any, str], Sequence[int]] | None = None

    def indices(self, tasks: Sequence[Any], split: str = "test") -> Sequence[int]:
        """The task indices of `test`, `eval`, `train` or `all`, given the suite's `tasks`."""
        if require_choice("split", split, SPLITS) == "all" or self.own_splits is None:
            return split_indices(split, len(tasks))
        if indices := self.own_splits(tasks, split):
            return indices
        raise EmptySplitError(f"The {self.name} protocol has no {split} tasks on this pack. Use another split or pack.")


class TaskFilter(NamedTuple):
    """The levels and the kinds of task to keep, each comma-separated. None keeps all, and case does not matter."""

    levels: str | None = None
    kinds: str | None = None

    def __bool__(self) -> bool:
        return self.levels is not None or self.kinds is not None

    def __str__(self) -> str:
        return " and ".join(f"{name} {listed}" for name, listed in self._asdict().items() if listed is not None)

    def accepts(self, task: TaskInfo) -> bool:
        """Whether the task has one of the levels and one of the kinds."""
        return _lists(self.levels, _level_of(task)) and _lists(self.kinds, task.category)

    def keep(self, tasks: Sequence[int], describe: Callable[[int], TaskInfo], where: str) -> tuple[int, ...]:
        """The accepted tasks. A level or a kind that none of them has is refused. `where` names them in a message."""
        by_facts: dict[tuple[str, str], bool] = {}
        kept = []
        for task in tasks:
            info = describe(task)
            facts = _level_of(info), info.category
            if facts not in by_facts:
                by_facts[facts] = self.accepts(info)
            if by_facts[facts]:
                kept.append(task)
        self.require_known({level for level, _ in by_facts}, {kind for _, kind in by_facts}, where)
        if not kept:
            raise UsageError(f"No task of {where} has both such a level and such a kind. Choose more of either.")
        return tuple(kept)

    def require_known(self, levels: Collection[str], kinds: Collection[str], where: str) -> None:
        """Refuse a level or a kind that is not among those present."""
        _require_known("level", self.levels, levels, where)
        _require_known("kind", self.kinds, kinds, where)


def _level_of(task: TaskInfo) -> str:
    return "" if task.level is None else str(task.level)


def _as_list(text: str) -> str:
    """Names between commas, in which one name can be looked for even if it holds a comma itself."""
    names = [" ".join(name.split()) for name in text.casefold().split(",")]
    return f",{','.join(filter(None, names))},"


def _lists(listed: str | None, name: str) -> bool:
    return listed is None or _as_list(name) in _as_list(listed)


def _require_known(what: str, listed: str | None, present: Collection[str], where: str) -> None:
    if listed is None:
        return
    names = sorted(filter(None, present))
    if not names:
        raise UsageError(f"The tasks of {where} state no {what}. Leave out {what}s.")
    known = {part for name in names if _lists(listed, name) for part in _as_list(name).split(",")}
    unknown = [part for part in _as_list(listed).strip(",").split(",") if part not in known]
    if unknown:
        more = ", ..." if len(names) > _NAMES_LISTED else ""
        raise UsageError(
            f"Unknown {what} {unknown[0]!r} in {where}. Give {what}s as a comma-separated list of: "
            f"{', '.join(names[:_NAMES_LISTED])}{more}."
        )
