"""Tables as Markdown and as CSV, in which users' text stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from shopfloor.storage.unicode import well_formed

# What Markdown would read as markup. An underscore inside a word is harmless.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]|\b_|_\b")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


class ResultTable(NamedTuple):
    """A table of results, with its cells already worded."""

    title: str
    columns: list[str]
    rows: list[list[str]]


def markdown_lines(table: ResultTable) -> Iterator[str]:
    """A table as the lines of a Markdown table."""
    for row in (table.columns, ["---"] * len(table.columns), *table.rows):
        yield f"| {' | '.join(map(markdown_text, row))} |"


def markdown_text(text: str) -> str:
    """A text on one line, with whatever Markdown would read as markup escaped."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def csv_line(cells: Iterable[Any]) -> str:
    """One row of CSV. An apostrophe goes before text that a spreadsheet would run as a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(_csv_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


def _csv_text(text: str) -> str:
    # Python 3.10's CSV writer refuses a NUL.
    text = well_formed(text).replace("\0", "?")
    return f"'{text}" if _FORMULA.match(text) else text
