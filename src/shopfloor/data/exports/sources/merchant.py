"""A Google Merchant feed, as RSS, Atom or text. Items that share an `item_group_id` are the variants of one product."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from shopfloor.data.exports.items import HIDDEN, ExportItem, Pairs, Source, path_of, sale_price, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.product import BRAND

# The attributes by which variants may differ.
_OPTIONS = ("color", "size", "material", "pattern", "gender", "age_group")
_QUOTED = re.compile(r'"([^"]+)"')
_NAMES = {
    "id": ("id",),
    "group": ("item group id",),
    "title": ("title",),
    "description": ("description", "summary"),
    "brand": ("brand",),
    "type": ("product type",),
    "category": ("google product category",),
    "features": ("product highlight",),
    "details": ("product detail",),
    "condition": ("condition",),
    "price": ("price",),
    "sale_price": ("sale price",),
    "sale_dates": ("sale price effective date",),
    "stock": ("availability",),
    "paused": ("pause",),
    "image": ("image link",),
    **{name: (name.replace("_", " "),) for name in _OPTIONS},
    "color": ("color", "colour"),
}
_FIELDS = {field: (*names, *(f"g {name}" for name in names)) for field, names in _NAMES.items()}


def _recognises(columns: Collection[str]) -> bool:
    names = {column.removeprefix("g ") for column in columns}
    marks = {"item group id", "image link", "google product category"}
    is_marked = bool(marks & names) or {"link", "availability"} <= names
    return is_marked and {"id", "title"} <= names


def _read(table: ExportTable) -> Iterator[ExportItem]:
    for record in table:
        starts, _, ends = record["sale_dates"].partition("/")
        condition = [("condition", record["condition"])] if record["condition"].lower() != "new" else []
        yield ExportItem(
            record.line,
            record.id("group") or record.id("id"),
            skip=HIDDEN if record["paused"].lower() == "all" else "",
            title=record["title"],
            description=record["description"],
            bullets=_QUOTED.findall(record["features"]) or split(record["features"], "\n"),
            categories=[*map(path_of, split(record["type"], "\n")), path_of(record["category"])],
            facts=[(BRAND, record["brand"]), *condition, *_details(record)],
            image=record["image"],
            sku=record["id"],
            options=[(name.replace("_", " "), str(record[name])) for name in _OPTIONS],
            price=record.number("price"),
            sale_price=sale_price(record, starts.strip(), ends.strip()),
            stock=record.number("stock"),
        )


def _details(record: Record) -> Pairs:
    """The facts in the field `details`. Each is `section:name:value`, where the section may be empty or absent."""
    details = [detail.split(":", 2) for detail in split(record["details"], r"\n|,(?=[^,:]*:[^,:]*:)")]
    return [(parts[-2], parts[-1].strip(' "')) for parts in details if len(parts) > 1]


SOURCE = Source("a Google Merchant feed", _FIELDS, _recognises, _read)
