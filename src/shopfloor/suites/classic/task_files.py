"""Users' own classic tasks, read from JSON or from a table and checked against the pack."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from shopfloor.data.exports.prices import PriceReader
from shopfloor.data.exports.records import plain_name, whole
from shopfloor.data.exports.texts import one_line
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.errors import DataError, UsageError
from shopfloor.storage.schemas import Amount, Options, Schema, convert, file_entries
from shopfloor.storage.spreadsheets import delimited_rows
from shopfloor.storage.text import TextFile
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.offers import listed_value
from shopfloor.suites.classic.own_goals import OwnGoal, OwnGoals, Want, meets, passing_choice, same_name

TASK_FILE_VERSION = 1
_COLUMNS = {
    "instruction": ("instruction", "instructions"),
    "products": ("products", "product", "acceptable products", "ids", "skus", "sku", "asins", "asin"),
    "options": ("options", "option"),
    "max_price": ("max price", "price limit", "budget"),
}
_NOTES = ("", "id", "task", "task id", "name", "note", "notes", "comment", "comments", "remarks", "unnamed 0")
# JSON behind a comment or a code fence is refused as JSON, and not as a table.
_JSON_TASKS = re.compile(r'"tasks"\s*:\s*\[')
_PAIR = re.compile(r"\s*[:=]\s*")
# A comma ends a pair only where another name follows, since a value may hold one.
_NEXT_OPTION = re.compile(r"[;\n]|,(?=[^,;:=]+[:=])")


class _GoalSchema(Schema):
    """A task in JSON. An id may be a whole number, but not a float, which has lost digits."""

    instruction: str
    products: Annotated[list[str | int], Meta(description="a list of product ids, each in quotes")] | str | int
    options: Options | None = None
    max_price: Amount | None = None


class _WrittenGoal(NamedTuple):
    """A task as a file of either form gives it, before it is checked against the pack."""

    where: str
    instruction: str
    products: list[str]
    options: dict[str, str]
    max_cents: int | None


def read_goals(file: TextFile, catalogue: Catalogue) -> OwnGoals:
    """The goals of a file. One that no purchase can meet is refused."""
    is_json = file.text.lstrip().startswith(("{", "[")) or _JSON_TASKS.search(file.text)
    written = list(_from_json(file) if is_json else _from_table(file, catalogue.pack))
    if not written:
        raise DataError(f"{file.name} holds no task. Add a row below its header.")
    goals = []
    for index, task in enumerate(written):
        try:
            goals.append(_goal(index, task, catalogue))
        except UsageError as error:
            raise DataError(f"In {file.name}, {task.where}: {error}") from error
    return OwnGoals(np.array([catalogue.pack.position(goal.asin) for goal in goals], np.int32), goals.__getitem__)


def _from_json(file: TextFile) -> Iterator[_WrittenGoal]:
    with file_entries(file, "tasks", TASK_FILE_VERSION) as entries:
        for where, entry in entries:
            if isinstance(entry, dict) and "expect" in entry:
                raise UsageError(f"{where} is a cart task. Add --suite cart.")
            task = convert(entry, _GoalSchema, where)
            ids = task.products if isinstance(task.products, list) else [task.products]
            limit = None if task.max_price is None else round(task.max_price * 100)
            yield _WrittenGoal(where, task.instruction, list(map(str, ids)), task.options or {}, limit)


def _from_table(file: TextFile, pack: Pack) -> Iterator[_WrittenGoal]:
    rows = iter([row for row in delimited_rows(io.StringIO(file.text), file.name) if any(row.cells)])
    header = next((row for row in rows if set(_COLUMNS["instruction"]) & set(map(plain_name, row.cells))), None)
    fields = [_field(name, file) for name in header.cells] if header else []
    if "products" not in fields:
        raise DataError(f"{file.name} is no table of tasks. Give it the header: {','.join(_COLUMNS)}.")
    prices = PriceReader(lambda line: f"{file.name}, line {line}", has_flags=False)
    records = []
    for line, cells in rows:
        if any(cells[len(fields) :]):
            raise DataError(f"{file.name}, line {line}: there are more cells than columns. Quote those with a comma.")
        record = dict.fromkeys(_COLUMNS, "") | dict(zip(fields, cells, strict=False))
        records.append((line, record))
        prices.note(line, record["max_price"])
    for line, record in records:
        limit = prices.cents(line, record["max_price"])
        if limit is None and record["max_price"]:
            raise DataError(f"{file.name}, line {line}: the limit {record['max_price'][:40]!r} is no number. Fix it.")
        listed = whole(record["products"])
        products = [listed] if listed in pack else [each.strip() for each in re.split(r"[,;|\n]", listed)]
        pairs = [
            _PAIR.split(each.strip(), maxsplit=1) for each in _NEXT_OPTION.split(record["options"]) if each.strip()
        ]
        if any(len(pair) != 2 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
            raise DataError(f"{file.name}, line {line}: write each option once, as in `color: blue; size: large`.")
        options = {pair[0]: pair[1] for pair in pairs}
        yield _WrittenGoal(f"line {line}", record["instruction"], list(filter(None, products)), options, limit)


def _field(column: str, file: TextFile) -> str:
    name = plain_name(column)
    field = next((field for field, names in _COLUMNS.items() if name in names), "")
    if not field and name not in _NOTES:
        raise DataError(f"{file.name} has the unknown column {column[:40]!r}. Use: {', '.join(_COLUMNS)}, notes.")
    return field


def _goal(index: int, task: _WrittenGoal, catalogue: Catalogue) -> OwnGoal:
    instruction = one_line(task.instruction)
    if not instruction or not task.products:
        raise UsageError("a task needs an instruction and at least one product. Add it.")
    products = [_product(catalogue.pack, asin) for asin in task.products]
    wants = [_want(name.strip().lower(), value, products) for name, value in task.options.items()]
    goal = OwnGoal.of(index, instruction, [each.asin for each in products], "", wants, task.max_cents)
    for product in products:
        if passing_choice(goal, product, catalogue.offer(product.asin)) is not None:
            return replace(goal, asin=product.asin)
    raise UsageError(
        f"no purchase meets this task: with these options, {products[0].asin} ({products[0].price_label}) is not "
        "offered, is sold out or is over the limit. Change the options or the limit, or add a product."
    )


def _product(pack: Pack, asin: str) -> Product:
    """Agents click ids in lower case, so users copy them so."""
    return pack.product(next((each for each in (asin, asin.upper(), asin.lower()) if each in pack), asin))


def _want(name: str, value: str, products: list[Product]) -> Want:
    offered = [
        each for product in products for group, values in product.options if same_name(group, name) for each in values
    ]
    want = Want(name, listed_value(value, offered) or value.strip().lower(), is_option=True)
    if want.value in offered or any(meets(want, product, {}) for product in products):
        return want
    if offered:
        choices = f"The values are: {', '.join(dict.fromkeys(offered))}"
    else:
        groups = ", ".join(dict.fromkeys(group for product in products for group, _ in product.options))
        choices = f"The groups are: {groups or 'none'}"
    raise UsageError(f"none of its products has the option {name} = {value[:40]}. {choices}.")
