"""Tables as Markdown and as CSV, in which users' text stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# What Markdown would read as markup. An underscore inside a word is harmless.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]|\b_|_\b")
# Readers built on Arrow refuse a lone surrogate, and Python 3.10's CSV writer a NUL.
_UNWRITABLE = re.compile("[\ud800-\udfff\0]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def markdown_lines(table: Table) -> Iterator[str]:
    for row in (table.columns, ["---"] * len(table.columns), *table.rows):
        yield f"| {' | '.join(map(markdown_text, row))} |"


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def csv_line(cells: Iterable[Any]) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    line = io.StringIO()
    safe = (writable(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line).writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in safe)
    return line.getvalue()


def writable(text: str) -> str:
    return _UNWRITABLE.sub("\ufffd", text)
