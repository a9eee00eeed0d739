"""The list of tasks that a user hands to a run, as plain text, JSON, JSON Lines or a table.

Every format is first read as columns, of which a plain list has one. Among several, a heading names the tasks' column.
"""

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

# pandas writes 17.0 for 17 once a column has had a gap.
_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0+)?")
# The original's site takes the number after a session name's last underscore.
_TASK_NAME = re.compile(r"(?:webshop|task)[_-]([0-9]{1,18})(?:_\w+)?|fixed(?:_\w+)?_([0-9]{1,18})", re.IGNORECASE)
_SUITES_OWN_NAME = re.compile(r"[a-z]+[_-]([0-9]{1,18})(?:_\w+)?", re.IGNORECASE)
# An id that a built-in suite gives. It says more than the index, so it must be the id of the task at that index.
_TASK_ID = re.compile(r"webshop_([0-9]{6,18})_\w+|(?:natural|errand)_([0-9]{6,18})")

_HEADING_SUFFIX = r"s?[ _-]?(?:ids?|idx|index|indices|number|num|no|name|#)?\.?"
_TASK_HEADING = re.compile(rf"(?:task|goal){_HEADING_SUFFIX}", re.IGNORECASE)
_SESSION_HEADING = re.compile(rf"session{_HEADING_SUFFIX}", re.IGNORECASE)
_ID_HEADING = re.compile(r"(?:\w+[ _-])?(?:ids?|idx|index|indices)", re.IGNORECASE)
_INSTRUCTION_HEADING = re.compile(r"(?:\w+[ _-])?instructions?(?:[ _-]\w+)?", re.IGNORECASE)

# A spreadsheet's error, such as #N/A or #REF!, is a bad value and no comment. A `#` on its own is a column's heading.
_HASH = r"#(?!N/A|[A-Z/0]+[!?]|[,;\t|])"
_COMMENT_LINE = re.compile(rf"^{_HASH}.*", re.MULTILINE)
_COMMENT = re.compile(rf"(?:^|(?<=[\s\d])){_HASH}.*", re.MULTILINE)
# The last two are no JSON, but stand before it, so the error should speak of JSON.
_JSON_STARTS = ("{", "[", "//", "```json")
_DELIMITER = re.compile(r"[,;\t|]")
_WORD = re.compile(r"""[^\s,;|\[\]"']+""")
_NOT_SPACE = re.compile(r"\S")

_ADVICE = "List whole numbers or task ids, such as [0, 5, 7] or one a line, or head their column `task`."

# Gives the index of the task that a text names, or None.
_TaskParser = Callable[[str], int | None]


class TaskList(NamedTuple):
    """The tasks of a file, with what a reader of the run must know about them."""

    indices: list[int]
    notices: list[str]


class _Cell(NamedTuple):
    text: str
    # Such as `line 3`.
    place: str


class _Column(NamedTuple):
    # Empty where the file gives none.
    heading: str
    cells: list[_Cell]


def read_task_list(path: Path, count: int, task_id: Callable[[int], str]) -> TaskList:
    """The tasks that a file lists, each once and in its order. The suite has `count` tasks, named by `task_id`."""

    def parse(text: str) -> int | None:
        if (task := _parse_task(text)) is not None:
            return task
        if named := _SUITES_OWN_NAME.fullmatch(text):
            task = int(named[1])
            if task < count and task_id(task) == text:
                return task
        return None

    columns = _read_columns(path, parse)
    if not columns:
        raise DataError(f"{path} lists no tasks. {_ADVICE}")
    if len(columns) > 1:
        columns = _task_columns(columns, parse)
    if not columns:
        raise _needs_heading(path)
    first, *others = columns
    indices = _indices(path, first, parse, count, task_id)
    for other in others:
        if _indices(path, other, parse, count, task_id) != indices:
            raise DataError(
                f"{path} is a table whose tasks could be in the column of {first.heading!r} or {other.heading!r}, "
                "and the two differ. Rename the one that does not hold the tasks."
            )
    once = list(dict.fromkeys(indices))
    if len(once) == len(indices):
        return TaskList(once, [])
    notice = f"{path.name} repeats tasks: its {len(indices):,} entries name {len(once):,}. Each is played once a trial."
    return TaskList(once, [notice])


def holds_own_tasks(path: Path, *, expected: bool) -> bool:
    """Whether a file defines tasks, and does not list a suite's. `expected` is what its flag suggests."""
    try:
        columns = _read_columns(path, _parse_task)
    except DataError:
        return expected or (not is_binary_table(path) and '"instruction"' in read_text(path))
    if expected:
        is_list = len(columns) == 1 and _has_task(columns[0], _parse_task)
        return not is_list
    has_instructions = any(_INSTRUCTION_HEADING.fullmatch(column.heading) for column in columns)
    lists_tasks = any(_has_task(column, _parse_task) for column in _task_columns(columns, _parse_task))
    return has_instructions and not lists_tasks


def _parse_task(text: str) -> int | None:
    found = _NUMBER.fullmatch(text) or _TASK_NAME.fullmatch(text) or _TASK_ID.fullmatch(text)
    return int(found[found.lastindex or 1]) if found else None


def _has_task(column: _Column, parse: _TaskParser) -> bool:
    return any(parse(cell.text) is not None for cell in column.cells)


def _task_columns(columns: Sequence[_Column], parse: _TaskParser) -> list[_Column]:
    """The columns whose heading says that they hold the tasks."""
    tasks = [column for column in columns if _TASK_HEADING.fullmatch(column.heading)]
    sessions = [column for column in columns if _SESSION_HEADING.fullmatch(column.heading)]
    # A number under `id` or `index` may be a row's or a product's, but a name such as `webshop_12` is a task's.
    ids = [
        column
        for column in columns
        if _ID_HEADING.fullmatch(column.heading) and not any(_NUMBER.fullmatch(cell.text) for cell in column.cells)
    ]
    for headed in (tasks, sessions, ids):
        # A column such as `goal` may hold each task's wording, beside the one with its index.
        if with_tasks := [column for column in headed if _has_task(column, parse)]:
            return with_tasks
    # The first value is then reported as no task.
    return tasks[:1]


def _indices(path: Path, column: _Column, parse: _TaskParser, count: int, task_id: Callable[[int], str]) -> list[int]:
    indices = []
    for text, place in column.cells:
        task = parse(text)
        if task is None:
            raise DataError(f"{path}, {place}: {text[:40]!r} is not a task. {_ADVICE}")
        if task >= count:
            raise TaskIndexError(
                f"{path}, {place}, lists task {task}, but the tasks go from 0 to {count - 1}. "
                "Check the file, --profile and --goals."
            )
        if _TASK_ID.fullmatch(text) and text != task_id(task):
            raise DataError(
                f"{path}, {place}, lists {text[:60]}, but task {task} is {task_id(task)} here. Use the --suite, "
                "--protocol, --profile, --goals and --seed of the run that gave this id, or list only the indices."
            )
        indices.append(task)
    return indices


def _needs_heading(path: Path) -> DataError:
    return DataError(
        f"{path} is a table of several columns, and no heading says which holds the tasks. Give that column the "
        "heading `task`. If every value is a task, put one on each line."
    )


# Plain lists and tables.


def _read_columns(path: Path, parse: _TaskParser) -> list[_Column]:
    if is_binary_table(path):
        return _table_columns(path, list(read_rows(path)), parse)
    text = read_text(path)
    plain = _COMMENT.sub("", text)
    if text.lstrip().startswith(_JSON_STARTS):
        return _json_columns(path, text, parse)
    if plain.lstrip().startswith(_JSON_STARTS):
        return _json_columns(path, plain, parse)
    lines = _split_into_words(plain)
    has_delimiter = bool(_DELIMITER.search(plain))
    if _is_plain_list(lines, has_delimiter):
        return _one_column(lines)
    if not has_delimiter:
        return _table_columns(path, lines, parse)
    rows = delimited_rows(io.StringIO(_COMMENT_LINE.sub("", text)), str(path))
    return _table_columns(path, list(rows), parse)


def _is_plain_list(lines: Sequence[Row], has_delimiter: bool) -> bool:
    if any(map(_is_header, lines)):
        return False
    widths = {len(line.cells) for line in lines}
    # Lines of unequal length, with only spaces between their values, are no table's rows.
    is_ragged = len(widths) > 1 and not has_delimiter
    return len(lines) == 1 or widths == {1} or is_ragged


def _split_into_words(text: str) -> list[Row]:
    """The lines that are not empty. One that is a heading of two words, such as `Task ID`, stays whole."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        words = _WORD.findall(line)
        joined = " ".join(words)
        if _TASK_HEADING.fullmatch(joined) or _SESSION_HEADING.fullmatch(joined):
            rows.append(Row(number, [joined]))
        elif words:
            rows.append(Row(number, words))
    return rows


def _one_column(rows: Sequence[Row]) -> list[_Column]:
    cells = [_Cell(text, f"line {row.line}") for row in rows for text in row.cells if text]
    return [_Column("", cells)] if cells else []


def _is_heading(text: str) -> bool:
    headings = (_TASK_HEADING, _SESSION_HEADING, _ID_HEADING, _INSTRUCTION_HEADING)
    return any(heading.fullmatch(text) for heading in headings)


def _is_header(row: Row) -> bool:
    return any(map(_is_heading, row.cells))


def _table_columns(path: Path, rows: Sequence[Row], parse: _TaskParser) -> list[_Column]:
    """The columns of some rows. A title may stand above the header."""
    rows = [row for row in rows if any(row.cells)]
    header = _header_position(rows, parse)
    if header is None:
        if len(rows) > 1 and any(len(list(filter(None, row.cells))) > 1 for row in rows):
            raise _needs_heading(path)
        return _one_column(rows)
    headings = rows[header].cells
    body = rows[header + 1 :]
    if not body:
        return []
    if _has_unheaded_index(headings, body):
        headings = ["", *headings]
    for row in rows[:header]:
        if all(parse(cell) is not None for cell in row.cells if cell):
            raise DataError(f"{path}, line {row.line}: a task stands above the heading. Put the heading first.")
    for row in body:
        if any(row.cells[len(headings) :]):
            raise DataError(
                f"{path}, line {row.line}: this row has more values than line {rows[header].line} has headings. "
                "Give each column a heading, and put quotes around a value that holds the separator."
            )
    columns = [
        _Column(heading, [_Cell(_cell_at(row, position), f"line {row.line}") for row in body])
        for position, heading in enumerate(headings)
    ]
    return [column for column in columns if column.heading or any(cell.text for cell in column.cells)]


def _header_position(rows: Sequence[Row], parse: _TaskParser) -> int | None:
    """The first row with a known heading. A title may have such a word too, so a header right under it wins."""
    position = next((position for position, row in enumerate(rows) if _is_header(row)), None)
    if position is None:
        return None
    for row in rows[position + 1 :]:
        if not _is_header(row) or any(parse(cell) is not None for cell in row.cells):
            break
        position += 1
    return position


def _has_unheaded_index(headings: Sequence[str], body: Sequence[Row]) -> bool:
    """Whether each row starts with its number, for which R and a printed data frame write no heading."""
    is_one_wider = len(body) > 1 and all(len(row.cells) == len(headings) + 1 for row in body)
    return is_one_wider and _counts_rows([row.cells[0] for row in body])


def _counts_rows(texts: Sequence[str]) -> bool:
    return any(texts == [str(number) for number in range(first, first + len(texts))] for first in (0, 1))


def _cell_at(row: Row, position: int) -> str:
    return row.cells[position] if position < len(row.cells) else ""


# JSON and JSON Lines.


def _json_columns(path: Path, text: str, parse: _TaskParser) -> list[_Column]:
    try:
        values = _json_values(text)
    except (ValueError, RecursionError) as error:
        is_flat_list = "{" not in text and text.count("[") == text.count("]") == 1
        if not is_flat_list:
            raise DataError(f"{path} is not valid JSON or JSON Lines ({error}). Fix it, or write it again.") from error
        # A list as Python prints it, or with comments.
        return _one_column(_split_into_words(_COMMENT.sub("", text)))
    if len(values) == 1:
        entries = _entries(path, values[0][0], parse)
        places = [f"entry {number}" for number in range(1, len(entries) + 1)]
    else:
        entries = [value for value, _ in values]
        places = [f"line {line}" for _, line in values]
    if entries and all(isinstance(entry, list) for entry in entries):
        rows = [Row(number, list(map(cell_text, entry))) for number, entry in enumerate(entries, 1)]
        return _table_columns(path, rows, parse)
    records = [_flattened(entry) if isinstance(entry, dict) else {"": entry} for entry in entries]
    keys = dict.fromkeys(key for record in records for key in record)
    return [
        _Column(key, [_Cell(cell_text(record.get(key)), place) for record, place in zip(records, places, strict=True)])
        for key in keys
    ]


def _json_values(text: str) -> list[tuple[Any, int]]:
    """Each JSON value in a text, with the line on which it starts."""
    decoder = json.JSONDecoder()
    values = []
    line = 1
    start = end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        value, end = decoder.raw_decode(text, start)
        values.append((value, line))
    return values


def _entries(path: Path, value: Any, parse: _TaskParser) -> list[Any]:
    """The entries of one JSON value: a list, an object that holds one, a single record, or a form of pandas."""
    if isinstance(value, list):
        return value
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [[str(name) for name in value["columns"]], *value["data"]]
    if _is_series(value) and not _counts_rows(list(value)):
        raise DataError(f"{path} maps numbers to values, and either could be the tasks. {_ADVICE}")
    if _is_series(value):
        return list(value.values())
    fields = {key: list(each.values()) if _is_series(each) else each for key, each in value.items()}
    lists = {key: each for key, each in fields.items() if _may_hold_tasks(each, parse)}
    others = value.keys() - lists.keys()
    names_a_task = any(_TASK_HEADING.fullmatch(key) or _TASK_NAME.fullmatch(str(value[key])) for key in others)
    if names_a_task or not lists:
        return [value]
    if len({len(each) for each in lists.values()}) > 1:
        raise DataError(f"{path} holds several lists: {', '.join(lists)}. Put the one to play in a file of its own.")
    if len(lists) == 1:
        return list(*lists.values())
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _may_hold_tasks(value: Any, parse: _TaskParser) -> bool:
    entries = value if isinstance(value, list) else []
    return any(isinstance(entry, dict | list) or parse(cell_text(entry)) is not None for entry in entries)


def _is_series(value: Any) -> bool:
    """Whether a value is a column as pandas writes it: an object whose keys are the numbers of its rows."""
    return isinstance(value, dict) and bool(value) and all(key.isdigit() for key in value)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """A record with the fields of the objects in it, such as verl's `extra_info`."""
    inner = {key: each for value in record.values() if isinstance(value, dict) for key, each in value.items()}
    return {key: value for key, value in (inner | record).items() if not isinstance(value, dict | list)}
