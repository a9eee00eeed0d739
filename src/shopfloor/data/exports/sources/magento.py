"""The product CSV of Magento 2 (Adobe Commerce). A configurable product lists the SKUs of its variants."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from html import unescape

from msgspec.structs import replace

from shopfloor.data.exports.items import (
    DRAFT,
    GROUPED,
    HIDDEN,
    SOLD_OUT,
    ExportItem,
    Pairs,
    Source,
    description_of,
    split,
)
from shopfloor.data.exports.records import ExportTable, Record, plain_name, truth, whole
from shopfloor.data.exports.sales import Sales
from shopfloor.data.product import BRAND, FEATURES

# A comma starts a new pair only where a name and `=` follow.
_NEXT_PAIR = r",(?=\w+=)"
_NOT_OPTIONS = ("sku", "price", "default", "image")
# The additional attributes that agents see unasked. A shop keeps its suppliers and costs among the others.
_FOR_SHOPPERS = ("brand", "manufacturer", "color", "colour", "size", "material", "pattern", "style", "fit", "gender")
_FIELDS = {
    "id": ("sku",),
    "store_view": ("store view code",),
    "kind": ("product type",),
    "title": ("name",),
    "description": ("description",),
    "summary": ("short description",),
    "category": ("categories",),
    "attributes": ("additional attributes",),
    "published": ("product online",),
    "visibility": ("visibility",),
    "price": ("price",),
    "sale_price": ("special price",),
    "sale_starts": ("special price from date",),
    "sale_ends": ("special price to date",),
    "stock": ("qty",),
    "in_stock": ("is in stock",),
    "tracked": ("manage stock",),
    "tracked_by_default": ("use config manage stock",),
    "backorders": ("allow backorders",),
    "variants": ("configurable variations",),
    "image": ("base image",),
}


def _recognises(columns: Collection[str]) -> bool:
    marks = ("attribute set code", "product online", "configurable variations", "store view code")
    return "sku" in columns and any(name in columns for name in marks)


def _read(table: ExportTable) -> Iterator[ExportItem]:
    # By SKU, the text that lists it as a variant, after the SKU of each product that does.
    listings: dict[str, list[tuple[str, str]]] = {}
    for record in table.look_ahead():
        for variant in split(record["variants"], r"\|(?=sku=)"):
            sku = dict(_pairs(variant)).get("sku", "")
            listings.setdefault(sku, []).append((record.id("id"), variant))
    # A row for a store view translates the row without one. A file may also hold one store view alone.
    has_default_view = any(not record["store_view"] for record in table.look_ahead())
    sales = Sales(table)
    for record in table:
        if record["store_view"] and has_default_view:
            yield ExportItem(record.line, "", "for another store view", describes_product=False)
            continue
        item = _sold(record, sales)
        parents = listings.get(item.product, []) if not item.skip else []
        for parent, variant in parents:
            options = [(name, value) for name, value in _pairs(variant) if name not in _NOT_OPTIONS]
            yield replace(item, product=parent, describes_product=False, options=options)
        is_hidden = whole(record["visibility"]).lower() in ("not visible individually", "1")
        if not (is_hidden and parents):
            if is_hidden and not item.skip:
                item.skip = HIDDEN
            yield _described(item, record)
    if unseen := [repr(name) for name in attribute_names(table) if name not in (*_FOR_SHOPPERS, *table.shown)]:
        table.notices.append(f"Agents do not see these attributes: {', '.join(unseen)}. --show NAME adds one.")


def attribute_names(table: ExportTable) -> list[str]:
    """The plain name of each additional attribute in the file."""
    names = (plain_name(name) for record in table.look_ahead() for name, _ in _pairs(record["attributes"]))
    return list(dict.fromkeys(names))


def _sold(record: Record, sales: Sales) -> ExportItem:
    kind = record["kind"].lower()
    # An export writes 2 for a disabled product.
    is_enabled = whole(record["published"]) != "2" and record.flag("published", default=True)
    skip = ""
    if kind in ("grouped", "bundle"):
        skip = GROUPED
    elif not is_enabled:
        skip = DRAFT
    return ExportItem(
        record.line,
        record.id("id"),
        skip=skip,
        is_variant=kind != "configurable",
        price=record.number("price"),
        sale_price=sales.price(record),
        stock=_stock(record),
    )


def _stock(record: Record) -> str | float:
    """The row's stock.

    The shop's default is not in the file: under it a product may be out of stock, but its count is not trusted.
    """
    is_tracked = record.flag("tracked", default=False)
    if record["tracked"] and not is_tracked and not record.flag("tracked_by_default", default=False):
        return ""
    if not record.flag("in_stock", default=True):
        return SOLD_OUT
    return record.number("stock") if is_tracked and whole(record["backorders"]) in ("", "0") else ""


def _described(item: ExportItem, record: Record) -> ExportItem:
    item.title = unescape(record["title"])
    item.image = record["image"]
    item.description = description_of(record)
    # Each path starts at the shop's root, such as `Default Category`.
    paths = [split(path, r"(?<!\\)/") for path in split(record["category"], r"(?<!\\),(?! )")]
    item.categories = [[unescape(part.replace("\\", "")) for part in path[1:]] for path in paths]
    item.facts = []
    for name, text in _pairs(record["attributes"]):
        if plain_name(name) not in (*_FOR_SHOPPERS, *record.table.shown):
            continue
        if text.lower() == "yes":
            item.facts.append((FEATURES, name.replace("_", " ")))
        elif text.isdigit() or truth(text) is None:
            fact = BRAND if name == "manufacturer" else name
            item.facts += [(fact, value.strip('"')) for value in split(text, r"\|")]
    return item


def _pairs(text: str) -> Pairs:
    pairs = (pair.partition("=") for pair in split(text, _NEXT_PAIR))
    return [(name.lower(), unescape(value.strip('"'))) for name, _, value in pairs]


SOURCE = Source("Magento's product CSV", _FIELDS, _recognises, _read)
