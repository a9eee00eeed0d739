"""The list of tasks that a user hands to a run, as plain text, JSON, JSON Lines or a table."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shopfloor.errors import DataError, TaskIndexError
from shopfloor.storage.spreadsheets import Row, cell_text, delimited_rows, is_binary_table, read_rows
from shopfloor.storage.text import read_text

TASK_HEADING = re.compile(r"(?:task|goal|session)s?[ _-]?(?:ids?|idx|index|indices|number|num|no|name|#)?\.?", re.I)
# The original's site takes the number after a session name's last underscore.
TASK_NAME = re.compile(r"(?:webshop|task)[_-]([0-9]{1,18})(?:_\w+)?|fixed(?:_\w+)?_([0-9]{1,18})", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|(?<=[\s\d]))#.*", re.MULTILINE)
# In a table, a `#` on its own is a column's heading.
_COMMENT_LINE = re.compile(r"^#(?![,;\t|]).*", re.MULTILINE)
_WORD = re.compile(r"""[^\s,;\[\]"']+""")
_NOT_SPACE = re.compile(r"\S")
_EMPTY_FIRST_CELL = re.compile(r"""\s*["']{0,2}[,;]|\t""")

# The task that a text names, or None.
Index = Callable[[str], int | None]


class Cell(NamedTuple):
    text: str
    # Such as `line 3`.
    place: str


class Column(NamedTuple):
    # None in a file with no header.
    heading: str | None
    cells: list[Cell]

    @property
    def counts_rows(self) -> bool:
        texts = [cell.text for cell in self.cells]
        return any(texts == [str(number) for number in range(first, first + len(texts))] for first in (0, 1))


def read_columns(path: Path, index: Index) -> list[Column]:
    """A file's columns, of which a plain list has one. `index` tells a task from a heading."""
    if is_binary_table(path):
        return _table(list(read_rows(path)), index)
    text = read_text(path)
    plain = _COMMENT.sub("", text)
    if plain.lstrip().startswith(("{", "[")):
        return _json_columns(path, text if text.lstrip().startswith(("{", "[")) else plain, index)
    words = _words(plain)
    if all(index(word) is not None for row in words for word in row.cells) and not _EMPTY_FIRST_CELL.match(plain):
        # Lines of equal length may be a table's rows. Words that only spaces separate are one list.
        is_even = len(words) > 1 and len({len(row.cells) for row in words}) == 1
        columns = _table(words, index) if is_even else []
        is_table = columns and (columns[0].counts_rows or re.search(r"[,;\t] ?\S", plain))
        return columns if is_table else _one_list(words)
    if not re.search(r"[,;\t|]", plain):
        return _table(words, index)
    return _table(list(delimited_rows(io.StringIO(_COMMENT_LINE.sub("", text)), str(path))), index)


def _words(text: str) -> list[Row]:
    return [Row(line, words) for line, each in enumerate(text.split("\n"), 1) if (words := _WORD.findall(each))]


def _one_list(rows: Sequence[Row]) -> list[Column]:
    cells = [Cell(text, f"line {row.line}") for row in rows for text in row.cells if text]
    return [Column(None, cells)] if cells else []


def _table(rows: list[Row], index: Index) -> list[Column]:
    """The columns of rows that may have a header, with a title above it."""
    rows = [row for row in rows if any(row.cells)]
    header = _header(rows, index)
    headings, body = (None, rows) if header is None else (rows[header].cells, rows[header + 1 :])
    if not body:
        return []
    width = max(len(row.cells) for row in body)
    if headings is None and len(body) == 1 and all(index(cell) is not None for cell in body[0].cells if cell):
        return _one_list(body)
    if headings is not None and len(headings) < width and any(any(row.cells[len(headings) :]) for row in body):
        # R, and a printed data frame, write no heading for the index. Otherwise the heading is that of one list.
        is_indexed = len(body) > 1 and all(len(row.cells) == len(headings) + 1 for row in body)
        if not is_indexed and len(headings) == 1:
            return _one_list(body)
        headings = [""] * is_indexed + headings
    columns = [
        Column(
            None if headings is None else "".join(headings[number : number + 1]),
            [Cell("".join(row.cells[number : number + 1]), f"line {row.line}") for row in body],
        )
        for number in range(width)
    ]
    return [column for column in columns if any(cell.text for cell in column.cells)]


def _header(rows: Sequence[Row], index: Index) -> int | None:
    """The place of the last row before the tasks begin."""
    starts = [number for number, row in enumerate(rows) if any(index(cell) is not None for cell in row.cells)]
    first = starts[0] if starts else 1
    for number, row in enumerate(rows[:20]):
        is_words = all(index(cell) is None for cell in row.cells)
        if is_words and number < first + 3 and any(map(TASK_HEADING.fullmatch, row.cells)) and number + 1 in starts:
            return number
    # pandas calls a column with no name 0, and leaves the heading of the index empty.
    if first == 0 and len(rows) > 1 and rows[0].cells[:2] == ["", "0"] and rows[1].cells[0]:
        return 0
    # A mistyped first task is no heading.
    is_heading = 0 < first <= len(rows) and any(re.fullmatch(r"[^\W\d]{2}.*|\D+", c) for c in rows[first - 1].cells)
    return first - 1 if is_heading else None


def _json_columns(path: Path, text: str, index: Index) -> list[Column]:
    values, end, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        if "{" in text or text.count("[") != text.count("]"):
            raise DataError(f"{path} is not valid JSON or JSON Lines ({error}). Fix it, or write it again.") from error
        # A list as Python prints it, or with comments.
        return _one_list(_words(_COMMENT.sub("", text)))
    entries = _entries(path, values[0], index) if len(values) == 1 else values
    if entries and all(isinstance(entry, list) for entry in entries):
        return _table([Row(line, list(map(cell_text, entry))) for line, entry in enumerate(entries, 1)], index)
    records: list[dict[Any, Any]] = [_flat(entry) if isinstance(entry, dict) else {None: entry} for entry in entries]
    return [
        Column(key, [Cell(cell_text(record.get(key)), f"entry {n}") for n, record in enumerate(records, 1)])
        for key in dict.fromkeys(key for record in records for key in record)
    ]


def _entries(path: Path, value: Any, index: Index) -> list[Any]:
    """The entries of one JSON value: a list, an object that holds one, a single record, or a form of pandas."""
    if isinstance(value, list):
        return value
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [[str(name) for name in value["columns"]], *value["data"]]
    if all(key.isdigit() for key in value):
        return list(value.values())
    lists = {key: list(each.values()) if _is_series(each) else each for key, each in value.items()}
    lists = {key: each for key, each in lists.items() if _may_hold_tasks(each, index)}
    if not lists or any(
        TASK_HEADING.fullmatch(key) or TASK_NAME.fullmatch(str(value[key])) for key in value.keys() - lists
    ):
        return [value]
    if len({len(each) for each in lists.values()}) > 1:
        raise DataError(f"{path} holds several lists: {', '.join(lists)}. Put the one to play in a file of its own.")
    if len(lists) == 1:
        return list(*lists.values())
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _may_hold_tasks(value: Any, index: Index) -> bool:
    entries = value if isinstance(value, list) else []
    return any(isinstance(entry, dict | list) or index(cell_text(entry)) is not None for entry in entries)


def _is_series(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(key.isdigit() for key in value)


def _flat(record: dict[str, Any]) -> dict[str | None, Any]:
    """A record with the fields of the objects in it, such as verl's `extra_info`."""
    inner = {key: each for value in record.values() if isinstance(value, dict) for key, each in value.items()}
    return {key: value for key, value in (inner | record).items() if not isinstance(value, dict | list)}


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
