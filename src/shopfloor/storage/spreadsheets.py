"""Users' tables as rows of text: CSV in any dialect, Excel workbooks and Parquet."""

from __future__ import annotations

import csv
import importlib.util
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from shopfloor.errors import DataError, require_extra
from shopfloor.storage.files import open_bytes, open_text

MAX_CELL_CHARACTERS = 4_000_000
# A title or notes may stand above a header, which is among this many rows.
OPENING_ROWS = 50
_OPENING_CHARACTERS = 200_000
# The less likely one is to be part of a column's name, the earlier it stands.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\1*$', re.IGNORECASE | re.MULTILINE)
_QUOTED_CELL = r'(?<![^\n\t;|, ])(?:"[^"]*")+'
_ROW = re.compile(rf"(?:{_QUOTED_CELL}|[^\n])+")
# A separator in here is part of a name, as in `Categories (x,y,z)`.
_ENCLOSED = re.compile(rf"{_QUOTED_CELL}|\([^()]*\)")
_NOT_IN_A_NAME = re.compile(r"[\d.:!?]")
_PARQUET_MAGIC = b"PAR1"
# The zip of .xlsx and .ods, and the container of .xls.
_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_BATCH_ROWS = 2000


class Number(str):
    """A cell that its file stores as a number, so a point in it is surely a decimal point."""

    __slots__ = ()


class Row(NamedTuple):
    """One row of a table, with its cells as text."""

    # Where the row starts, counted from 1.
    line: int
    cells: list[str]


def read_rows(path: Path, encoding: str | None = None, separator: str | None = None) -> Iterator[Row]:
    """Every row, empty ones and any title above the header included. Parquet's column names are its first row."""
    magic = _magic(path)
    if magic == _PARQUET_MAGIC:
        yield from _numbered(_parquet_values(path))
    elif magic in _WORKBOOK_MAGICS:
        yield from _numbered(_workbook_values(path))
    else:
        with open_text(path, encoding) as file:
            yield from delimited_rows(file, str(path), separator)


def is_binary_table(path: Path) -> bool:
    """Whether the file is a workbook or Parquet."""
    return _magic(path) in (_PARQUET_MAGIC, *_WORKBOOK_MAGICS)


def _has_only_names(cells: list[str]) -> bool:
    return not any(map(_NOT_IN_A_NAME.search, cells))


def separator_of(file: IO[str], is_header: Callable[[list[str]], bool] = _has_only_names) -> str:
    """The separator of CSV text: the one that a first line `sep=;` names, or else the header row's.

    The header is the first row that `is_header` accepts, or else the first with several cells.
    """
    opening = file.read(_OPENING_CHARACTERS).replace("\0", "")
    file.seek(0)
    if hint := _EXCEL_HINT.match(opening):
        return hint[1]
    first = ""
    for row in islice(_ROW.finditer(opening), OPENING_ROWS):
        if separator := _separator_in(row[0]):
            cells = next(_csv_parser().reader(io.StringIO(row[0]), delimiter=separator, skipinitialspace=True))
            if is_header(cells):
                return separator
            first = first or separator
    return first or ","


def _separator_in(row: str) -> str:
    """The separator that a row has most often, if it has any. A comma before a space counts only if it is alone."""
    bare = _ENCLOSED.sub("x", row)
    without_prose = bare.replace(", ", " ")
    commonest = max(_SEPARATORS, key=without_prose.count)
    if commonest in without_prose:
        return commonest
    return "," if "," in bare else ""


def delimited_rows(file: IO[str], name: str, separator: str | None = None) -> Iterator[Row]:
    """The rows of CSV text. `name` is for messages."""
    parser = _csv_parser()
    separator = separator or separator_of(file)
    # Python 3.10 refuses a NUL.
    lines = (line.replace("\0", "") for line in file)
    reader = parser.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            is_excel_hint = line == 1 and _EXCEL_HINT.fullmatch(separator.join(cells))
            yield Row(line, [] if is_excel_hint else [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except parser.Error as error:
        raise DataError(
            f"{name}, line {line}: this row is not valid CSV ({error}). Check its quotation marks, and that the file "
            "is complete."
        ) from error


def as_csv(rows: Iterable[Row]) -> str:
    """The rows as comma-separated text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row.cells for row in rows)
    return text.getvalue()


def cell_text(value: Any) -> str:
    """A typed value as a cell. A list has one line for each item, and an object is JSON."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return Number(value)
    if isinstance(value, float | Decimal):
        # A spreadsheet keeps 15 digits, so a float with more before its point keeps the exponent that shows the loss.
        return Number(f"{float(value):.15g}")
    if isinstance(value, list):
        return "\n".join(filter(None, map(cell_text, value)))
    return json.dumps(value, default=str) if isinstance(value, dict) else str(value)


@cache
def _csv_parser() -> Any:
    """A private instance of the module behind `csv`, whose limit on a cell's size holds for no other code."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(MAX_CELL_CHARACTERS)
    return parser


def _magic(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with open_bytes(path) as file:
        return file.read(4)


def _numbered(rows: Iterable[Iterable[Any]]) -> Iterator[Row]:
    return (Row(line, list(map(cell_text, values))) for line, values in enumerate(rows, 1))


def _workbook_values(path: Path) -> list[list[Any]]:
    calamine = require_extra("python_calamine", "tables")
    try:
        with open_bytes(path) as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except calamine.CalamineError as error:
        raise DataError(f"{path} cannot be read as a workbook ({error}). If it is a zip file, unpack it.") from error
    if len(filled) > 1:
        names = ", ".join(sheet.name for sheet in filled)
        raise DataError(f"{path} has several sheets: {names}. Hide the others, or save one as a file of its own.")
    values: list[list[Any]] = filled[0].to_python(skip_empty_area=False) if filled else []
    return values


def _parquet_values(path: Path) -> Iterator[Iterable[Any]]:
    arrow = require_extra("pyarrow", "tables")
    parquet = require_extra("pyarrow.parquet", "tables")
    try:
        with parquet.ParquetFile(path) as file:
            yield file.schema_arrow.names
            for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except (arrow.ArrowException, OSError) as error:
        raise DataError(f"{path} cannot be read as Parquet ({error}). Download or write it again.") from error
