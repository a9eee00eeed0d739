"""Shopify's product CSV, under its older and its newer headers. The rows of a product share its handle."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from shopfloor.data.exports.items import DRAFT, HIDDEN, ExportItem, Pairs, Source, named, path_of, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.product import BRAND, TAGS

# A product without options has this as its one variant.
NO_OPTION = "default title"
STATUS_REASONS = {"draft": DRAFT, "archived": DRAFT, "unlisted": HIDDEN}
_OPTIONS = ("option1", "option2", "option3")
# As in `Fabric (product.metafields.shopify.fabric)`. Other namespaces hold apps' private data.
_CATEGORY_METAFIELD = " product metafields shopify "
_FIELDS = {
    "id": ("handle", "url handle"),
    "title": ("title",),
    "description": ("body html", "description"),
    "brand": ("vendor",),
    "type": ("type", "custom product type"),
    "category": ("product category", "standardized product type"),
    "tags": ("tags",),
    "published": ("published", "published on online store"),
    "status": ("status",),
    "price": ("variant price", "price"),
    "tracker": ("variant inventory tracker", "inventory tracker"),
    "stock": ("variant inventory qty", "inventory quantity"),
    "backorders": ("variant inventory policy", "continue selling when out of stock"),
    "image": ("image src", "product image url"),
}


def _recognises(columns: Collection[str]) -> bool:
    marks = ("variant price", "body html", "option1 value", "url handle", "vendor")
    return any(name in columns for name in _FIELDS["id"]) and any(name in columns for name in marks)


def _read(table: ExportTable) -> Iterator[ExportItem]:
    metafields = [column for column in table.columns if _CATEGORY_METAFIELD in column and " discovery " not in column]
    metafields.sort()
    for record in table:
        values = [(name, record.cells.get(f"{name} value", "")) for name in _OPTIONS]
        options = [(name, value) for name, value in values if value and value.lower() != NO_OPTION]
        item = ExportItem(
            record.line,
            (record.id("id") or record["title"]).lower(),
            describes_product=bool(record["title"]),
            is_variant=bool(options or record["price"]),
            options=options,
            price=record.number("price"),
            stock=_stock(record),
        )
        if item.describes_product:
            _describe(item, record, metafields)
        elif not item.is_variant:
            item.skip = "only a further picture or metafield"
        yield item


def _describe(item: ExportItem, record: Record, metafields: list[str]) -> None:
    is_published = record.flag("published", default=True)
    item.skip = STATUS_REASONS.get(record["status"].lower(), "" if is_published else DRAFT)
    item.title = record["title"]
    item.description = record["description"]
    item.image = record["image"]
    item.categories = [[record["type"]], path_of(record["category"])]
    item.group_names = {name: text for name in _OPTIONS if (text := record.cells.get(f"{name} name"))}
    item.facts = [(BRAND, record["brand"]), *named(TAGS, split(record["tags"])), *_metafields(record, metafields)]


def _metafields(record: Record, columns: list[str]) -> Pairs:
    return [
        (column.partition(_CATEGORY_METAFIELD)[0], value)
        for column in columns
        for value in split(record.cells.get(column, ""), "[;\n]")
    ]


def _stock(record: Record) -> str | float:
    policy = record["backorders"].lower()
    if policy == "continue":
        return ""
    # The newer header holds a truth value in place of the policy.
    sells_on = policy != "deny" and record.flag("backorders", default=False)
    return record.number("stock") if record["tracker"] and not sells_on else ""


SOURCE = Source("Shopify's product CSV", _FIELDS, _recognises, _read)
