"""What a source makes of a row, and the helpers that sources share."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from shopfloor.data.exports.records import ExportTable, Record, truth
from shopfloor.data.exports.summary import ImportSummary
from shopfloor.data.product import FEATURES
from shopfloor.storage.spreadsheets import cell_text

# Reasons for leaving a row out, as the summary of an import words them.
DRAFT = "a draft or unpublished"
HIDDEN = "hidden"
GROUPED = "a grouped product"
EXTERNAL = "an external product"
NO_TITLE = "no title"
NO_PRODUCT = "a variant whose product is not in the file"
REPEAT = "repeats an earlier product or variant"
SOLD_OUT = 0.0
MAX_VARIANTS = 10_000

# A comma between digits is a decimal comma.
_LIST = r"[|;\n]|,(?!\d)|(?<!\d),"
_PHRASE = re.compile(r",[^,]* (?:and|&|with|und|et|y|e|en) [^,]*$", re.IGNORECASE)
_LONGEST_LIST = 200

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
    # What is added to the price, and what is then taken off it.
    surcharge: str | float = ""
    discount: str | float = ""
    is_discount_percent: bool = False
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
    # Raises a `DataError` if what was kept and left out shows that the file was misread.
    check: Callable[[ExportTable, ImportSummary], None] = lambda table, summary: None


def split(text: str, separators: str = r"[,\n]") -> list[str]:
    """The parts of a text between matches of the pattern `separators`, stripped and without empty ones."""
    return [part.strip() for part in re.split(separators, text) if part.strip()] if text else []


def listed(text: str) -> list[str]:
    """The values that a cell lists, by any common mark."""
    return split(text, _LIST)


@lru_cache(maxsize=4096)
def values_of(text: str) -> tuple[str, ...]:
    """The values in a cell that may hold one or several. A phrase such as `Black, White and Red` is one."""
    parts = split(text, r"[|;\n]")
    return tuple(value for part in parts for value in ([part] if _PHRASE.search(part) else listed(part)))


def first(values: list[str]) -> str:
    """The first value, or an empty text if there is none."""
    return values[0] if values else ""


def path_of(text: str) -> list[str]:
    """The categories of a path such as `Home > Kitchen`, from the widest to the narrowest."""
    return split(text, "[>›»]")


def slug_as_text(slug: str) -> str:
    """The words of a category that is given as a part of an address, such as `rain-coats`."""
    return slug if " " in slug else slug.replace("-", " ")


def named(name: str, values: Iterable[str]) -> Pairs:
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


def shown_facts(record: Record) -> Pairs:
    """The facts in the columns that the user shows to agents. A column of yes and no names a feature."""
    facts = []
    for column in record.table.shown:
        text = record.cells.get(column, "")
        if text.startswith(('{"', '[{"')):
            facts += details_of(record, column)
        elif text.isalpha() and truth(text) is not None:
            facts += [(FEATURES, column)] if truth(text) else []
        else:
            facts += named(column, values_of(text) if len(text) <= _LONGEST_LIST else [text])
    return facts
