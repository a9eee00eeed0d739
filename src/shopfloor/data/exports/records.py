"""An export as records of text, whether the file is a table, JSON or an XML feed."""

from __future__ import annotations

import re
import shlex
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

from shopfloor.data.exports.feeds import feed_items
from shopfloor.errors import DataError, UsageError
from shopfloor.storage.files import encoding_of, open_bytes, open_text
from shopfloor.storage.json_stream import open_json
from shopfloor.storage.spreadsheets import Number, Row, cell_text, is_binary_table, read_rows

# The syntaxes of files.
TABLE = "table"
JSON = "JSON"
XML = "XML"
# Spreadsheets write their truth values in the user's language.
_YES = {"1", "true", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"}
_NO = {"0", "false", "no", "n", "falsch", "faux", "falso", "onwaar"}
_JSON_START = re.compile(r'\{|\[\s*[]{\["]')
_NOT_A_WORD = re.compile(r"[^\w$€£¥₹]+|_")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?e\+\d+", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")

Cells = dict[str, str]


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without its case and punctuation: `Body (HTML)` is `body html`."""
    return " ".join(_NOT_A_WORD.sub(" ", unicodedata.normalize("NFC", name).casefold()).split())


def whole(text: str) -> str:
    """A cell without what exporters add to a number: a protecting apostrophe, or the `.0` of a float."""
    text = text.removeprefix("'")
    found = _WHOLE_NUMBER.fullmatch(text)
    return found[1] if found else text


def truth(text: str) -> bool | None:
    """What a cell says as a truth value, or None if it is not one."""
    word = whole(text).casefold()
    if word in _YES:
        return True
    return False if word in _NO else None


@dataclass(frozen=True)
class ExportFile:
    """The file of an export, with its encoding and its separator where they are known."""

    path: Path
    encoding: str | None = None
    separator: str | None = None

    def syntax(self) -> str:
        """Whether the file is a `TABLE`, `JSON` or `XML`, by its first bytes."""
        if is_binary_table(self.path):
            if self.encoding:
                raise UsageError(f"{self.path} is a workbook or Parquet, which is not text. Leave out --encoding.")
            return TABLE
        with open_text(self.path, self.encoding) as file:
            start = file.read(4096).lstrip()
        if not start:
            raise DataError(f"{self.path} is empty. Export the products again.")
        if start[0] == "<":
            return XML
        return JSON if _JSON_START.match(start) else TABLE

    def rows(self) -> Iterator[Row]:
        """The rows of a table."""
        return read_rows(self.path, self.encoding, self.separator)

    def objects(self, syntax: str) -> Iterator[tuple[int, Mapping[str, object]]]:
        """The records of JSON or XML, each with its number or its line."""
        if syntax == XML:
            yield from feed_items(self.path, self.encoding)
            return
        with open_bytes(self.path) as file:
            encoding = encoding_of(file, self.encoding)
        with open_json(self.path, encoding) as stream:
            for number, record in enumerate(stream.listed("products"), 1):
                if not isinstance(record, dict):
                    raise DataError(f"{self.path}, record {number}: it is not an object. Give one for each product.")
                yield number, record


@dataclass
class ExportTable:
    """The records of an export, which may be read more than once."""

    file: ExportFile
    # `TABLE`, `JSON` or `XML`.
    syntax: str
    # The header's line and cells. For JSON and XML: 0, and every key that occurs.
    header: Row
    # By the name that a source gives it, the plain name of each column that the source reads.
    fields: dict[str, str] = field(default_factory=dict)
    # The fields whose column the user has named, or that the user leaves unread.
    named: Collection[str] = ()
    # The plain names of the further columns that the user shows to agents.
    shown: Sequence[str] = ()
    # The record that was read last.
    current: Record = field(init=False)
    # Told the line of each row as it is read and, if the row holds no record, why not.
    on_row: Callable[[int, str], None] = lambda line, reason: None
    # What the source has to tell the user, once it has read the records.
    notices: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The plain name of each column."""
        return [plain_name(name) for name in self.header.cells]

    @property
    def unit(self) -> str:
        """What a record's number counts: `record` or `line`."""
        return "record" if self.syntax == JSON else "line"

    def heading(self, column: str) -> str:
        """The name that the file gives to the column with this plain name."""
        written = next((name for name in self.header.cells if plain_name(name) == column), column)
        return " ".join(written.split())

    def column_flag(self, field: str, column: str) -> str:
        """The flag that reads a column as a field, ready for a shell."""
        return f"--column {field}={shlex.quote(self.heading(column))}"

    def place(self, line: int) -> str:
        """A record's place in the file, as a message words it."""
        return f"{self.file.path}, {self.unit} {line}"

    def __iter__(self) -> Iterator[Record]:
        for line, cells, reason in self._rows():
            self.on_row(line, reason)
            if not reason:
                self.current = Record(self, line, cells)
                yield self.current

    def look_ahead(self) -> Iterator[Record]:
        """The same records, for a source that must know of later rows. These are not counted."""
        return (Record(self, line, cells) for line, cells, reason in self._rows() if not reason)

    def _rows(self) -> Iterator[tuple[int, Cells, str]]:
        if self.syntax != TABLE:
            for line, record in self.file.objects(self.syntax):
                cells = {plain_name(key): text for key, value in record.items() if (text := cell_text(value))}
                yield line, cells, "" if cells else "empty"
            return
        columns = self.columns
        for line, row in self.file.rows():
            # A first line such as `sep=;` has no cells, and is no row.
            if line == self.header.line or (line == 1 and not row):
                continue
            if not any(row):
                yield line, {}, "empty"
            elif line < self.header.line:
                yield line, {}, "above the header"
            elif row == self.header.cells:
                yield line, {}, "the header again"
            else:
                yield line, self._named(line, columns, row), ""

    def _named(self, line: int, columns: Sequence[str], row: Sequence[str]) -> Cells:
        if any(row[len(columns) :]):
            raise DataError(
                f"{self.place(line)}: the row has {len(row)} cells, and the header {len(columns)}. Put quotation "
                "marks around each cell that holds the separator, such as a price with a decimal comma. If the "
                "separator is another, name it with --separator."
            )
        cells: Cells = {}
        for name, text in zip(columns, row, strict=False):
            if text:
                cells[name] = f"{cells[name]}\n{text}" if name in cells else text
        return cells


class Record:
    """One row. `record[field]` is the text of the column that the source reads as that field, or nothing."""

    __slots__ = ("cells", "line", "table")

    def __init__(self, table: ExportTable, line: int, cells: Cells) -> None:
        self.table = table
        self.line = line
        self.cells = cells

    def __getitem__(self, name: str) -> str:
        return self.cells.get(self.table.fields.get(name, "?"), "")

    def column(self, name: str) -> str:
        """The plain name of a field's column, or of a column that is no field."""
        return self.table.fields.get(name, name)

    def refuse(self, name: str, fault: str) -> NoReturn:
        """Raise a `DataError` that names the place, the column and the text of a field. `fault` ends it."""
        column = self.column(name)
        text = self.cells.get(column, "")[:60]
        raise DataError(f"{self.table.place(self.line)}: {text!r} in the column {self.table.heading(column)!r} {fault}")

    def id(self, name: str) -> str:
        """A field as an id. One that a spreadsheet has rounded is refused."""
        if not self[name]:
            return ""
        text = whole(self[name])
        if _ROUNDED_ID.fullmatch(text):
            self.refuse(
                name,
                "is an id that a spreadsheet has rounded. Export the file again and do not save it from a "
                f"spreadsheet, or name another column with --column {name}=NAME.",
            )
        return " ".join(unicodedata.normalize("NFC", text).split())

    def flag(self, name: str, *, default: bool) -> bool:
        """A field as a truth value, or `default` if it is empty."""
        if not self[name]:
            return default
        value = truth(self[name])
        if value is None:
            self.refuse(name, "is neither true nor false. Fix the cell.")
        return value

    def number(self, name: str) -> str | float:
        """A number that the file stores as one, or else its text, which is read once the whole column is known."""
        text = self[name]
        return float(text) if isinstance(text, Number) else text.removeprefix("'")
