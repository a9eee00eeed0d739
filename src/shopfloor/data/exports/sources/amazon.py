"""The item metadata of Amazon Reviews 2023. Each record is a product at one price in dollars, with no variants."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from html import escape

from shopfloor.data.exports.items import ExportItem, Source, details_of, first, objects, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.money import DOLLARS
from shopfloor.data.product import BRAND
from shopfloor.storage.spreadsheets import cell_text

_FIELDS = {
    "id": ("parent asin",),
    "title": ("title",),
    "description": ("description",),
    "features": ("features",),
    "brand": ("store",),
    "category": ("categories",),
    "department": ("main category",),
    "details": ("details",),
    "price": ("price",),
    "images": ("images",),
}
# The crawl also holds `None`, a dash, and `from 12.99` for a product with several prices.
_NO_SINGLE_PRICE = re.compile(r"from\b", re.IGNORECASE)


def _recognises(columns: Collection[str]) -> bool:
    return "parent asin" in columns and ("main category" in columns or "features" in columns)


def _read(table: ExportTable) -> Iterator[ExportItem]:
    for record in table:
        details = details_of(record, "details")
        has_brand = any(name.lower() == BRAND for name, _ in details)
        yield ExportItem(
            record.line,
            record.id("id"),
            title=record["title"],
            description=escape(record["description"]),
            bullets=split(record["features"], "\n"),
            categories=[split(record["category"], "\n") or [record["department"]]],
            facts=details if has_brand else [(BRAND, record["brand"]), *details],
            image=_image(record),
            price="" if _NO_SINGLE_PRICE.match(record["price"]) else record.number("price"),
            currency=DOLLARS,
        )


def _image(record: Record) -> str:
    """The address of the first large picture.

    The JSON Lines files have a list of pictures, and the Parquet files one object of lists.
    """
    return first([url for image in objects(record, "images") for url in split(cell_text(image.get("large")), "\n")])


SOURCE = Source("Amazon Reviews 2023 metadata", _FIELDS, _recognises, _read)
