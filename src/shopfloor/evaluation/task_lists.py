"""The list of tasks that a user hands to a run."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from shopfloor.errors import DataError, TaskIndexError
from shopfloor.evaluation.task_columns import TASK_HEADING, TASK_NAME, Column, Index, read_columns
from shopfloor.storage.spreadsheets import is_binary_table
from shopfloor.storage.text import read_text

# pandas writes 17.0 for 17 once a column has had a gap.
_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0+)?")
_SUITES_OWN_NAME = re.compile(r"[a-z]+[_-]([0-9]{1,18})(?:_\w+)?", re.IGNORECASE)
_ID_HEADING = re.compile(r"(?:\w+[ _-])?(?:ids?|idx|index|indices)", re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: [\d.]+|__index_level_\d+__")
_HOW = "List whole numbers or task ids, such as [0, 5, 7] or one a line."
# How clearly a column says that it holds tasks.
_SILENT, _HINTS, _SAYS = range(3)


class TaskList(NamedTuple):
    indices: list[int]
    notices: list[str]


def read_task_list(path: Path, count: int, task_id: Callable[[int], str]) -> TaskList:
    """The tasks that a file lists, each once and in its order. The suite has `count` tasks, named by `task_id`."""

    def index(text: str) -> int | None:
        if (task := _index(text)) is not None or not (named := _SUITES_OWN_NAME.fullmatch(text)):
            return task
        return int(named[1]) if int(named[1]) < count and task_id(int(named[1])) == text else None

    if not (columns := read_columns(path, index)):
        raise DataError(f"{path} lists no tasks. {_HOW}")
    indices = []
    for text, place in _task_column(path, columns, index, count).cells:
        if (task := index(text)) is None:
            raise DataError(f"{path}, {place}: {text[:40]!r} is not a task. {_HOW}")
        if task >= count:
            raise TaskIndexError(
                f"{path}, {place}, lists task {task}, but the tasks go from 0 to {count - 1}. "
                "Check the file, --profile and --goals."
            )
        indices.append(task)
    once = list(dict.fromkeys(indices))
    if len(once) == len(indices):
        return TaskList(once, [])
    notice = f"{path.name} repeats tasks: its {len(indices):,} entries name {len(once):,}. Each is played once a trial."
    return TaskList(once, [notice])


def holds_own_tasks(path: Path, *, expected: bool) -> bool:
    """Whether a file defines tasks, and does not list a suite's. `expected` is what its flag suggests."""
    try:
        columns = read_columns(path, _index)
    except DataError:
        return expected or (not is_binary_table(path) and '"instruction"' in read_text(path))
    if expected:
        return len(columns) != 1 or not _tasks_in(columns[0], _index)
    has_instructions = any("instruction" in (column.heading or "").lower() for column in columns)
    return has_instructions and not any(_claim(column) == _SAYS and _tasks_in(column, _index) for column in columns)


def _index(text: str) -> int | None:
    found = _NUMBER.fullmatch(text) or TASK_NAME.fullmatch(text)
    return int(found[found.lastindex or 1]) if found else None


def _tasks_in(column: Column, index: Index) -> list[int]:
    return [task for cell in column.cells if (task := index(cell.text)) is not None]


def _claim(column: Column) -> int:
    if TASK_HEADING.fullmatch(column.heading or "") or all(TASK_NAME.fullmatch(cell.text) for cell in column.cells):
        return _SAYS
    return _HINTS if _ID_HEADING.fullmatch(column.heading or "") and not column.counts_rows else _SILENT


def _task_column(path: Path, columns: list[Column], index: Index, count: int) -> Column:
    """The column whose values are all tasks. Headings break a tie."""
    if len(columns) == 1:
        return columns[0]
    columns = [each for each in _without_row_index(columns) if _tasks_in(each, index) and not _is_measure(each)]
    if not columns:
        raise DataError(f"{path} has no column of task numbers or ids, but for any unnamed index. Name it `task`.")
    # A column that is named as the task's stays in with a bad value, which is then reported and not passed over.
    named = [each for each in columns if _claim(each) == _SAYS]
    whole = [each for each in named or columns if len(_tasks_in(each, index)) == len(each.cells)]
    candidates = [each for each in whole if max(_tasks_in(each, index)) < count] or whole
    if not candidates:
        return max(named or columns, key=lambda column: len(_tasks_in(column, index)))
    strongest = max(map(_claim, candidates))
    best = [column for column in candidates if _claim(column) == strongest]
    if len({tuple(_tasks_in(column, index)) for column in best}) > 1:
        names = " or ".join(repr(column.heading or column.cells[0].text) for column in best[:5])
        raise DataError(
            f"{path} is a table whose tasks could be in the column of {names}. Give only the right column the "
            "heading `task`. If every number is a task, put one on each line."
        )
    return best[0]


def _without_row_index(columns: list[Column]) -> list[Column]:
    first = columns[0]
    if first.heading is None:
        return columns[1:] if len(first.cells) > 1 and first.counts_rows else columns
    return [column for column in columns if _claim(column) == _SAYS or not _UNNAMED.fullmatch(column.heading or "")]


def _is_measure(column: Column) -> bool:
    """Whether a column holds something like rewards, whose 1.0 is no task."""
    return _claim(column) == _SILENT and any("." in cell.text for cell in column.cells)
