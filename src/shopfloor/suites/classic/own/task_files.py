"""Users' own classic tasks, read from JSON or from a table and checked against the pack."""

from __future__ import annotations

import io
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shopfloor.data.exports.prices import PriceReader as WrittenPrices
from shopfloor.data.exports.records import plain_name, whole
from shopfloor.data.exports.texts import one_line
from shopfloor.data.pack import Pack
from shopfloor.data.prices import Prices
from shopfloor.data.product import Product
from shopfloor.errors import DataError, UsageError
from shopfloor.storage import documents
from shopfloor.storage.spreadsheets import delimited_rows
from shopfloor.storage.text import TextFile
from shopfloor.storefront.labels import listed_value
from shopfloor.suites.classic.own.goals import OwnGoal, OwnGoals, Want, meets, passing_choice, same_name

TASK_FILE_VERSION = 1
_COLUMNS = {
    "instruction": ("instruction", "instructions"),
    "products": ("products", "product", "acceptable products", "ids", "skus", "sku", "asins", "asin"),
    "options": ("options", "option"),
    "max_price": ("max price", "price limit", "budget"),
}
_NOTES = ("", "id", "task", "task id", "name", "note", "notes", "comment", "comments", "remarks", "unnamed 0")
_PAIR = re.compile(r"\s*[:=]\s*")
# A comma ends a pair only where another name follows, since a value may hold one.
_NEXT_OPTION = re.compile(r"[;\n]|,(?=[^,;:=]+[:=])")


class _Written(NamedTuple):
    where: str
    instruction: str
    products: list[str]
    options: dict[str, str]
    max_cents: int | None


def read_goals(file: TextFile, pack: Pack, seed: int) -> OwnGoals:
    written = list(_from_json(file) if file.text.lstrip().startswith(("{", "[")) else _from_table(file, pack))
    if not written:
        raise DataError(f"{file.name} holds no task. Add a row below its header.")
    prices, goals = Prices(pack, random.Random(seed)), []
    for index, task in enumerate(written):
        try:
            goals.append(_goal(index, task, pack, prices))
        except UsageError as error:
            raise DataError(f"In {file.name}, {task.where}: {error}") from error
    return OwnGoals(pack, seed, np.array([pack.position(goal.asin) for goal in goals], np.int32), goals.__getitem__)


def _from_json(file: TextFile) -> Iterator[_Written]:
    with documents.reading(file, "tasks", TASK_FILE_VERSION) as entries:
        for where, entry in entries:
            if isinstance(entry, dict) and "expect" in entry:
                raise UsageError(f"{where} is a cart task. Add --suite cart.")
            task = documents.fields(entry, where, ("instruction", "products"), ("options", "max_price"))
            listed = task["products"] if isinstance(task["products"], list) else [task["products"]]
            limit = task.get("max_price")
            if limit is not None and (type(limit) not in (int, float) or not 0 <= limit <= 10**12):
                documents.refuse(limit, f"{where}.max_price", "a number, such as 49.99")
            yield _Written(
                where,
                documents.text(task["instruction"], f"{where}.instruction"),
                [_id(each, place) for place, each in documents.items(listed, f"{where}.products")],
                documents.texts(task.get("options", {}), f"{where}.options"),
                None if limit is None else round(limit * 100),
            )


def _id(value: Any, where: str) -> str:
    return str(value) if type(value) is int else documents.text(value, where)


def _from_table(file: TextFile, pack: Pack) -> Iterator[_Written]:
    rows = iter([row for row in delimited_rows(io.StringIO(file.text), file.name) if any(row.cells)])
    header = next((row for row in rows if set(_COLUMNS["instruction"]) & set(map(plain_name, row.cells))), None)
    fields = [_field(name, file) for name in header.cells] if header else []
    if "products" not in fields:
        raise DataError(f"{file.name} is no table of tasks. Give it the header: {','.join(_COLUMNS)}.")
    prices = WrittenPrices(lambda line: f"{file.name}, line {line}", has_flags=False)
    records = []
    for line, cells in rows:
        if any(cells[len(fields) :]):
            raise DataError(f"{file.name}, line {line}: there are more cells than columns. Quote those with a comma.")
        records.append((line, dict.fromkeys(_COLUMNS, "") | dict(zip(fields, cells, strict=False))))
        prices.note(line, records[-1][1]["max_price"])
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
        yield _Written(f"line {line}", record["instruction"], list(filter(None, products)), options, limit)


def _field(column: str, file: TextFile) -> str:
    name = plain_name(column)
    field = next((field for field, names in _COLUMNS.items() if name in names), "")
    if not field and name not in _NOTES:
        raise DataError(f"{file.name} has the unknown column {column[:40]!r}. Use: {', '.join(_COLUMNS)}, notes.")
    return field


def _goal(index: int, task: _Written, pack: Pack, prices: Prices) -> OwnGoal:
    instruction = one_line(task.instruction)
    if not instruction or not task.products:
        raise UsageError("a task needs an instruction and at least one product. Add it.")
    products = [_product(pack, asin) for asin in task.products]
    wants = [_want(name.strip().lower(), value, products) for name, value in task.options.items()]
    goal = OwnGoal.of(index, instruction, [each.asin for each in products], "", wants, task.max_cents)
    for product in products:
        if passing_choice(goal, product, round(prices.at(pack.position(product.asin)) * 100)) is not None:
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
    groups = ", ".join(dict.fromkeys(group for product in products for group, _ in product.options))
    choices = (
        f"The values are: {', '.join(dict.fromkeys(offered))}" if offered else f"The groups are: {groups or 'none'}"
    )
    raise UsageError(f"none of its products has the option {name} = {value[:40]}. {choices}.")
