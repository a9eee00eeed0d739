"""The product CSV of Wix Stores. A product's row is followed by rows for its variants, which share its handle.

In the older catalogue a variant adds a surcharge to its product's price. In the newer one it has a price of its own,
and pictures have rows too.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from html import escape
from itertools import product as combinations
from typing import NamedTuple

from msgspec.structs import replace

from shopfloor.data.exports.items import HIDDEN, MAX_VARIANTS, ExportItem, Source, first, slug_as_text, split
from shopfloor.data.exports.records import Cells, ExportTable, Record
from shopfloor.data.product import BRAND
from shopfloor.errors import DataError

_NUMBERS = "123456"
_PICTURES = "https://static.wixstatic.com/media/"
# What stands before the name of a colour, as in `#ffffff:White`.
_SWATCH = re.compile(r"^(?:#[0-9a-f]{3,8}|rgba?\([^)]*\))\s*:", re.IGNORECASE)
_NAMES = {
    "id": ("handle id", "handle"),
    "kind": ("field type",),
    "title": ("name",),
    "description": ("description", "plain description"),
    "brand": ("brand",),
    "category": ("collection", "category slugs"),
    "visible": ("visible",),
    "price": ("price",),
    "surcharge": ("surcharge",),
    "discount_mode": ("discount mode",),
    "discount": ("discount value",),
    "stock": ("inventory",),
    "preorder": ("pre order enabled",),
    "image": ("product image url", "media"),
}
# Wix runs the words of a name together, as in `fieldType`.
_FIELDS = {field: (*(name.replace(" ", "") for name in names), *names) for field, names in _NAMES.items()}


class _Terms(NamedTuple):
    """What a product's row says for those of its variants that do not say otherwise."""

    price: str | float = ""
    discount: str | float = ""
    is_discount_percent: bool = False
    stock: str | float = ""


def _recognises(columns: Collection[str]) -> bool:
    return all(any(name in columns for name in _FIELDS[field]) for field in ("id", "kind"))


def _read(table: ExportTable) -> Iterator[ExportItem]:
    terms: dict[str, _Terms] = {}
    with_variants = set()
    pictures: dict[str, str] = {}
    for record in table.look_ahead():
        kind = _kind(record)
        if kind == "product":
            terms.setdefault(record.id("id"), _terms(record))
        elif kind == "variant":
            with_variants.add(record.id("id"))
        if record["image"]:
            pictures.setdefault(record.id("id"), first(split(record["image"], ";")))
    # By product, the values of each variant that has a row.
    listed: dict[str, set[tuple[str, ...]]] = {product: set() for product in with_variants}
    priced_heads = []
    for record in table:
        kind = _kind(record)
        product = record.id("id")
        if kind == "media":
            yield ExportItem(record.line, product, "only a picture", describes_product=False)
            continue
        cells = {column.replace(" ", ""): text for column, text in record.cells.items()}
        item = _sold(record, product, terms.get(product, _Terms()))
        if kind == "product":
            _describe(item, record, cells, pictures.get(product, ""))
            item.is_variant = product not in with_variants
            # Where all of the price is in surcharges, a variant without one is not meant to be free.
            has_price = record["price"].strip("0.,")
            if product in with_variants and "surcharge" in table.fields and has_price and not item.skip:
                priced_heads.append(replace(item, description=""))
        else:
            item.describes_product = False
            item.options = [(number, first(_choices(cells, number))) for number in _NUMBERS]
            listed[product].add(tuple(value.casefold() for _, value in item.options if value))
        yield item
    unlisted = [item for head in priced_heads for item in _unlisted_variants(table, head, listed[head.product])]
    if unlisted:
        table.notices.append(f"Variants that have no row are sold at their product's price: {len(unlisted):,}.")
    yield from unlisted


def _unlisted_variants(table: ExportTable, head: ExportItem, listed: set[tuple[str, ...]]) -> Iterator[ExportItem]:
    """The variants that have no row. The older catalogue leaves out those that differ in nothing from their product."""
    if math.prod(map(len, head.choices.values())) > MAX_VARIANTS:
        raise DataError(f"{table.place(head.line)}: the options make over {MAX_VARIANTS:,} variants. Remove some.")
    for values in combinations(*head.choices.values()):
        if values and tuple(value.casefold() for value in values) not in listed:
            options = list(zip(head.choices, values, strict=True))
            yield replace(head, describes_product=False, is_variant=True, options=options)


def _kind(record: Record) -> str:
    kind = record["kind"].lower()
    if kind not in ("product", "variant", "media"):
        record.refuse("kind", "should be Product, Variant or Media. Fix the cell.")
    return kind


def _terms(record: Record) -> _Terms:
    mode = record["discount_mode"].lower()
    has_discount = record["discount"].strip("0.,")
    if has_discount and mode not in ("percent", "amount"):
        record.refuse("discount_mode", "should be PERCENT or AMOUNT. Fix the cell.")
    discount = record.number("discount") if has_discount else ""
    if mode == "percent" and isinstance(discount, str):
        discount = discount.rstrip("% ")
    return _Terms(record.number("price"), discount, mode == "percent", record.number("stock"))


def _sold(record: Record, product: str, terms: _Terms) -> ExportItem:
    stock = record.number("stock") if record["stock"] else terms.stock
    return ExportItem(
        record.line,
        product,
        skip="" if record.flag("visible", default=True) else HIDDEN,
        price=record.number("price") if record["price"] else terms.price,
        surcharge=record.number("surcharge"),
        discount=terms.discount,
        is_discount_percent=terms.is_discount_percent,
        stock="" if record.flag("preorder", default=False) else stock,
    )


def _describe(item: ExportItem, record: Record, cells: Cells, picture: str) -> None:
    item.title = record["title"]
    item.description = record["description"]
    for number in _NUMBERS:
        if section := cells.get(f"additionalinfodescription{number}"):
            item.description += f"<p>{escape(cells.get(f'additionalinfotitle{number}', ''))}<p>{section}"
        if name := cells.get(f"productoptionname{number}"):
            item.group_names[number] = name
            item.choices[name] = _choices(cells, number)
    names = split(record["category"], ";")
    has_slugs = record.column("category").endswith("slugs")
    item.categories = [[slug_as_text(name) if has_slugs else name] for name in names]
    item.facts = [(BRAND, record["brand"])]
    # An export names a picture by its file alone.
    item.image = _PICTURES + picture if picture and "://" not in picture else picture


def _choices(cells: Cells, number: str) -> list[str]:
    text = cells.get(f"productoptiondescription{number}") or cells.get(f"productoptionchoices{number}", "")
    return [_SWATCH.sub("", choice).strip() for choice in split(text, ";")]


SOURCE = Source("Wix's product CSV", _FIELDS, _recognises, _read)
