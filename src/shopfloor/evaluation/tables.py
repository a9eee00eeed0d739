"""Tables as text, Markdown, HTML, LaTeX and CSV, in which users' text stays text."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from shopfloor.storage.unicode import well_formed

# What Markdown would read as markup. An underscore inside a word is harmless.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]|\b_|_\b")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
# In braces, a bracket or a star at the start of a row is no argument of the line break before it.
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class ResultTable(NamedTuple):
    """A table of results, with its cells already worded."""

    title: str
    columns: list[str]
    rows: list[list[str]]


def text_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A table as lines of plain text, with its columns aligned."""
    cells = [list(header), *([f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def markdown_lines(table: ResultTable) -> Iterator[str]:
    """A table as the lines of a Markdown table."""
    for row in (table.columns, ["---"] * len(table.columns), *table.rows):
        yield f"| {' | '.join(map(markdown_text, row))} |"


def markdown_text(text: str) -> str:
    """A text on one line, with whatever Markdown would read as markup escaped."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def html_table(table: ResultTable, remarks: Iterable[str] = ()) -> str:
    """A table for a notebook, with a paragraph under it for each remark."""
    head = _html_elements("th", table.columns)
    body = "".join(f"<tr>{_html_elements('td', row)}</tr>" for row in table.rows)
    caption = _html_elements("caption", [table.title])
    # Without these classes, a notebook reads what stands between two dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>{caption}<thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table>{_html_elements('p', remarks)}</div>"
    )


def _html_elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(well_formed(text))}</{tag}>" for text in texts)


def latex_text(text: str) -> str:
    """A text on one line, with whatever LaTeX would read as markup escaped."""
    escaped = "".join(_LATEX.get(character, character) for character in printable_line(text))
    # Two hyphens would be set as a dash.
    return re.sub("-(?=-)", "-{}", escaped)


def printable_line(text: str) -> str:
    """A text on one line, with a space in place of whatever cannot be printed."""
    return " ".join("".join(each if each.isprintable() else " " for each in well_formed(text)).split())


def csv_line(cells: Iterable[Any]) -> str:
    """One row of CSV. An apostrophe goes before text that a spreadsheet would run as a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(_csv_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


def _csv_text(text: str) -> str:
    # Python 3.10's CSV writer refuses a NUL.
    text = well_formed(text).replace("\0", "?")
    return f"'{text}" if _FORMULA.match(text) else text
