"""Squarespace's product CSV. A product's row is its first variant, and its other variants follow without a title."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from shopfloor.data.exports.items import HIDDEN, ExportItem, Pairs, Source, first, named, slug_as_text, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.product import TAGS

_OPTION_COLUMNS = [(f"option name {number}", f"option value {number}") for number in range(1, 7)]
_FIELDS = {
    "id": ("product id non editable",),
    "address": ("product url",),
    "title": ("title",),
    "description": ("description",),
    "category": ("categories",),
    "tags": ("tags",),
    "visible": ("visible",),
    "price": ("price",),
    "sale_price": ("sale price",),
    "on_sale": ("on sale",),
    "stock": ("stock",),
    "image": ("hosted image urls",),
}


def _recognises(columns: Collection[str]) -> bool:
    marks = ("product id non editable", "variant id non editable", "product type non editable", "hosted image urls")
    return any(name in columns for name in marks)


def _read(table: ExportTable) -> Iterator[ExportItem]:
    product = ""
    groups: set[str] = set()
    for record in table:
        options = _options(record)
        if record["title"]:
            # A file that was written for Squarespace's import has no ids yet.
            product = record.id("id") or record.id("address") or record["title"]
            groups = {name.casefold() for name, _ in options}
        elif not record["id"] and (not options or groups != {name.casefold() for name, _ in options}):
            record.refuse(
                "price",
                "is in a row that has no title, and does not have the options of the product above it. Export the "
                "file again, and do not sort it.",
            )
        item = ExportItem(
            record.line,
            record.id("id") or product,
            describes_product=bool(record["title"]),
            options=options,
            price=record.number("price"),
            # The price of a sale that is over stays in the file.
            sale_price=record.number("sale_price") if record.flag("on_sale", default=False) else "",
            stock=record.number("stock"),
        )
        if item.describes_product:
            _describe(item, record)
        yield item


def _options(record: Record) -> Pairs:
    cells = record.cells
    return [(cells[name], str(cells[value])) for name, value in _OPTION_COLUMNS if name in cells and value in cells]


def _describe(item: ExportItem, record: Record) -> None:
    item.skip = "" if record.flag("visible", default=True) else HIDDEN
    item.title = record["title"]
    item.description = record["description"]
    item.categories = [list(map(slug_as_text, split(path, "/"))) for path in split(record["category"])]
    item.facts = named(TAGS, split(record["tags"]))
    item.image = first(record["image"].split())


SOURCE = Source("Squarespace's product CSV", _FIELDS, _recognises, _read)
