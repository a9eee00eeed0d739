"""What a source makes of a row, and the helpers that sources share."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from msgspec import Struct

from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.storage.spreadsheets import cell_text

# Reasons for leaving a row out, as the summary of an import words them.
DRAFT = "a draft or unpublished"
HIDDEN = "hidden"
GROUPED = "a grouped product"
EXTERNAL = "an external product"
SOLD_OUT = 0.0

_DATE = re.compile(r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})")

Pairs = list[tuple[str, str]]


class ExportItem(Struct, array_like=True):
    """What one row says of a product, of one of its variants, or of both."""

    line: int
    # The product's id, which all its rows share.
    product: str
    # Why the row is left out. The reason of a row that describes the product holds for its variants too.
    skip: str = ""

    describes_product: bool = True
    title: str = ""
    # HTML.
    description: str = ""
    bullets: list[str] = []
    # Each a path, from the widest category to the narrowest.
    categories: list[list[str]] = []
    facts: Pairs = []
    image: str = ""
    # Option groups with all their values. A variant that names no value in one of these takes any.
    choices: dict[str, list[str]] = {}
    # The names of the groups that the variants only number.
    group_names: dict[str, str] = {}

    is_variant: bool = True
    # The variant's own id, where it may differ from another in nothing but its title.
    sku: str = ""
    options: Pairs = []
    price: str | float = ""
    sale_price: str | float = ""
    currency: str = ""
    # Empty where stock is not tracked.
    stock: str | float = ""


class Source(NamedTuple):
    """A format of export."""

    label: str
    # Each field, which `--column` may name, and the plain names of the columns that hold it, the best first.
    fields: Mapping[str, tuple[str, ...]]
    # Whether these plain column names are the format's.
    recognises: Callable[[Collection[str]], bool]
    read: Callable[[ExportTable], Iterator[ExportItem]]


def split(text: str, separators: str = r"[,\n]") -> list[str]:
    """The parts of a text between matches of the pattern `separators`, stripped and without empty ones."""
    return [part.strip() for part in re.split(separators, text) if part.strip()] if text else []


def first(values: list[str]) -> str:
    """The first value, or an empty text if there is none."""
    return values[0] if values else ""


def path_of(text: str) -> list[str]:
    """The categories of a path such as `Home > Kitchen`, from the widest to the narrowest."""
    return split(text, "[>›»]")


def named(name: str, values: list[str]) -> Pairs:
    """A fact of this name for each value."""
    return [(name, value) for value in values]


def description_of(record: Record) -> str:
    """The fields `summary` and `description` as one piece of HTML."""
    return "<p>".join(record[name] for name in ("summary", "description") if record[name])


def objects(record: Record, name: str) -> list[dict[str, Any]]:
    """The JSON objects in a cell: one a line, or an array of them."""
    with suppress(ValueError, RecursionError):
        values = [json.loads(line) for line in split(record.cells.get(record.column(name), ""), "\n")]
        found = []
        for value in values:
            found += value if isinstance(value, list) else [value]
        if all(isinstance(each, dict) for each in found):
            return found
    return record.refuse(name, "should hold JSON objects. Export the file again.")


def details_of(record: Record, name: str) -> Pairs:
    """The facts in a cell that holds an object of names and values."""
    facts = []
    for details in objects(record, name):
        for key, value in details.items():
            if not isinstance(value, dict):
                facts += named(key, split(cell_text(value), "\n"))
    return facts


def sale_price(record: Record, starts: str = "", ends: str = "") -> str | float:
    """The field `sale_price`, unless its dates say that the sale is not on today."""
    if not record["sale_price"]:
        return ""
    today = date.today()
    begun = {day <= today for day in _readings(starts)} if starts else {True}
    going = {day >= today for day in _readings(ends)} if ends else {True}
    answers = {one and other for one in begun for other in going}
    if len(answers) != 1:
        record.refuse("sale_price", f"has unclear dates ({starts[:30]!r} to {ends[:30]!r}). Write them as 2025-12-31.")
    return record.number("sale_price") if answers.pop() else ""


def _readings(text: str) -> list[date]:
    """The days that a date may mean, with either the day or the month first."""
    found = _DATE.match(text)
    if not found:
        return []
    one, two, three = map(int, found.groups())
    year = three + 2000 if three < 100 else three
    starts_with_year = len(found[1]) == 4
    orders = [(one, two, three)] if starts_with_year else [(year, one, two), (year, two, one)]
    days = []
    for parts in orders:
        with suppress(ValueError):
            days.append(date(*parts))
    return days
