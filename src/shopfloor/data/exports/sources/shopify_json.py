"""Shopify's `products.json`, from a storefront or from the Admin API. Its pages may stand one after another."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from shopfloor.data.exports.items import DRAFT, SOLD_OUT, ExportItem, Source, named, objects, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.exports.sources.shopify import NO_OPTION, STATUS_REASONS
from shopfloor.data.product import BRAND, TAGS
from shopfloor.storage.spreadsheets import Number, cell_text

_OPTIONS = ("option1", "option2", "option3")
_FIELDS = {
    "id": ("handle",),
    "title": ("title",),
    "description": ("body html",),
    "brand": ("vendor",),
    "type": ("product type",),
    "tags": ("tags",),
    "published": ("published at",),
    "status": ("status",),
    "options": ("options",),
    "variants": ("variants",),
    "images": ("images",),
}


def _recognises(columns: Collection[str]) -> bool:
    return "handle" in columns and "variants" in columns


def _read(table: ExportTable) -> Iterator[ExportItem]:
    for record in table:
        is_published = record["published"] or "published" not in table.fields
        names = [cell_text(option.get("name")) for option in objects(record, "options")]
        yield ExportItem(
            record.line,
            record.id("id"),
            skip=STATUS_REASONS.get(record["status"].lower(), "" if is_published else DRAFT),
            title=record["title"],
            description=record["description"],
            categories=[[record["type"]]],
            facts=[(BRAND, record["brand"]), *named(TAGS, split(record["tags"]))],
            image=next((cell_text(image.get("src")) for image in objects(record, "images")), ""),
            group_names=dict(zip(_OPTIONS, names, strict=False)),
            is_variant=False,
        )
        if is_published and record["status"].lower() not in STATUS_REASONS:
            yield from (_variant(record, variant) for variant in objects(record, "variants"))


def _variant(record: Record, variant: dict[str, Any]) -> ExportItem:
    values = [(name, str(cell_text(variant.get(name)))) for name in _OPTIONS]
    is_tracked = variant.get("inventory_management") and variant.get("inventory_policy") != "continue"
    stock = _number(variant.get("inventory_quantity")) if is_tracked else ""
    return ExportItem(
        record.line,
        record.id("id"),
        describes_product=False,
        options=[(name, value) for name, value in values if value.lower() != NO_OPTION],
        price=_number(variant.get("price")),
        stock=SOLD_OUT if variant.get("available") is False else stock,
    )


def _number(value: object) -> str | float:
    text = cell_text(value)
    return float(text) if isinstance(text, Number) else text


SOURCE = Source("Shopify's products.json", _FIELDS, _recognises, _read)
