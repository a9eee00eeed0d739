"""The CSV of WooCommerce's built-in exporter. A variation is a row that names its parent, by SKU or as `id:100`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from html import unescape

from shopfloor.data.exports.items import (
    DRAFT,
    EXTERNAL,
    GROUPED,
    HIDDEN,
    SOLD_OUT,
    ExportItem,
    Source,
    description_of,
    first,
    named,
    path_of,
    sale_price,
    split,
)
from shopfloor.data.exports.records import ExportTable, Record, truth, whole
from shopfloor.data.product import BRAND, TAGS

_ATTRIBUTE = re.compile(r"(attribute \d+) name")
_FIELDS = {
    "id": ("sku",),
    "number": ("id",),
    "kind": ("type",),
    "parent": ("parent",),
    "title": ("name",),
    "description": ("description",),
    "summary": ("short description",),
    "brand": ("brands",),
    "category": ("categories",),
    "tags": ("tags",),
    "published": ("published",),
    "visibility": ("visibility in catalog", "visibility in catalogue"),
    "price": ("regular price",),
    "sale_price": ("sale price",),
    "sale_starts": ("date sale price starts",),
    "sale_ends": ("date sale price ends",),
    "in_stock": ("in stock",),
    "stock": ("stock",),
    "backorders": ("backorders allowed",),
    "image": ("images",),
}


def _recognises(columns: Collection[str]) -> bool:
    marks = ("parent", "published", "visibility in catalog", "attribute 1 name")
    return "regular price" in columns and "type" in columns and any(name in columns for name in marks)


def _read(table: ExportTable) -> Iterator[ExportItem]:
    attributes = sorted(found[1] for column in table.columns if (found := _ATTRIBUTE.fullmatch(column)))
    # By each way to name a variable product: its id, and the stock that its variations may share.
    parents = {}
    for record in table.look_ahead():
        if "variable" in _kinds(record):
            id_and_stock = (_id(record), _stock(record, ""))
            parents[f"id:{record.id('number')}"] = id_and_stock
            parents[_id(record)] = id_and_stock
    for record in table:
        kinds = _kinds(record)
        if "variation" in kinds:
            parent, shared_stock = parents.get(record.id("parent"), ("", ""))
            item = _sold(record, parent, shared_stock)
            item.describes_product = False
            item.options = [(name, first(values)) for name, values, _ in _attributes(record, attributes)]
        else:
            item = _sold(record, _id(record), "")
            _describe(item, record, attributes, is_variable="variable" in kinds)
        item.skip = _reason(record, kinds)
        yield item


def _kinds(record: Record) -> list[str]:
    return split(record["kind"].lower())


def _id(record: Record) -> str:
    return record.id("id") or record.id("number")


def _reason(record: Record, kinds: list[str]) -> str:
    if "grouped" in kinds:
        return GROUPED
    if "external" in kinds:
        return EXTERNAL
    # 0 is private, -1 a draft and 2 pending review.
    if whole(record["published"]) in ("-1", "2") or not record.flag("published", default=True):
        return DRAFT
    return HIDDEN if record["visibility"].lower() == "hidden" and "variation" not in kinds else ""


def _sold(record: Record, product: str, shared_stock: str | float) -> ExportItem:
    return ExportItem(
        record.line,
        product,
        price=record.number("price"),
        sale_price=sale_price(record, record["sale_starts"], record["sale_ends"]),
        stock=_stock(record, shared_stock),
    )


def _stock(record: Record, shared: str | float) -> str | float:
    if record["in_stock"].lower() == "backorder":
        return ""
    if not record.flag("in_stock", default=True):
        return SOLD_OUT
    if record["backorders"].lower() == "notify" or record.flag("backorders", default=False):
        return ""
    return shared if record["stock"].lower() == "parent" else record.number("stock")


def _describe(item: ExportItem, record: Record, attributes: list[str], *, is_variable: bool) -> None:
    item.title = unescape(record["title"])
    item.image = first(split(record["image"]))
    # The exporter writes a line break as a backslash and an n.
    item.description = description_of(record).replace("\\n", " ")
    item.categories = [path_of(path) for path in _listed(record["category"])]
    item.facts = [*named(BRAND, _listed(record["brand"])), *named(TAGS, _listed(record["tags"]))]
    for name, values, is_visible in _attributes(record, attributes):
        if is_visible:
            item.facts += named(name, values)
        if is_variable:
            item.choices[name] = values
    item.is_variant = not is_variable


def _attributes(record: Record, attributes: list[str]) -> list[tuple[str, list[str], bool]]:
    """The name and the values of each attribute that the row has, and whether shoppers see it."""
    cells = record.cells
    found = []
    for attribute in attributes:
        if name := cells.get(f"{attribute} name"):
            values = _listed(cells.get(f"{attribute} value s", ""))
            is_visible = truth(cells.get(f"{attribute} visible", "")) is not False
            found.append((unescape(name), values, is_visible))
    return found


def _listed(text: str) -> list[str]:
    """The values in a cell. A comma that belongs to a value has a backslash before it."""
    return [unescape(value.replace("\\,", ",")) for value in split(text.removeprefix("'"), r"(?<!\\),")]


SOURCE = Source("WooCommerce's product CSV", _FIELDS, _recognises, _read)
