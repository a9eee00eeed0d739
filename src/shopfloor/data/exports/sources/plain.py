"""Any table with a title and a price in each row. Its other columns of words become the product's facts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from shopfloor.data.exports.items import (
    DRAFT,
    HIDDEN,
    SOLD_OUT,
    ExportItem,
    Pairs,
    Source,
    details_of,
    first,
    named,
    path_of,
    sale_price,
    split,
)
from shopfloor.data.exports.prices import currency_of
from shopfloor.data.exports.records import ExportTable, Record, truth
from shopfloor.data.exports.texts import one_line
from shopfloor.data.product import BRAND, FEATURES, TAGS

_OPTIONS = ("color", "size", "option1", "option2", "option3")
_FIELDS = {
    "id": ("sku", "id", "product id", "item id", "asin", "product code", "item number", "article number", "code"),
    "group": ("parent sku", "parent id", "parent", "group id", "handle"),
    "title": ("title", "name", "product name", "product title", "item name", "product", "item"),
    "description": ("description", "product description", "long description", "body", "short description"),
    "brand": ("brand", "vendor", "manufacturer"),
    "type": ("product type", "type"),
    "category": ("category", "categories", "product category"),
    "tags": ("tags", "keywords"),
    "features": ("features", "bullets", "highlights"),
    "status": ("status", "published", "active", "enabled"),
    "price": ("price", "regular price", "unit price", "retail price", "selling price", "list price"),
    "sale_price": ("sale price", "special price", "discounted price", "discount price"),
    "currency": ("currency", "currency code"),
    "stock": ("stock", "qty", "quantity", "inventory", "stock quantity", "inventory quantity"),
    "in_stock": ("in stock", "availability", "available", "stock status"),
    "image": ("image", "image url", "images", "picture", "photo"),
    "color": ("color", "colour"),
    "size": ("size",),
    **dict.fromkeys(_OPTIONS[2:], ()),
}
_STATUSES = {"hidden": HIDDEN, **dict.fromkeys(["draft", "archived", "inactive", "disabled", "unpublished"], DRAFT)}
# Columns that are for the shop's staff, or for machines.
_PRIVATE = re.compile(
    r"\b(?:cost|margin|supplier|internal|notes?|remarks?|comments?|id|sku|url|link|date|created|updated|price|unnamed)\b"
)
_ADDRESS_OR_DATA = re.compile(r"://|^[\[{]|^\d+[-/.]\d+[-/.]\d+|^[\d.,]+e\+\d+$", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")
_LONGEST_FACT = 200
# A comma between digits is a decimal comma.
_LIST = r"[|;\n]|,(?!\d)|(?<!\d),"


def without_currency(column: str) -> str:
    """A column's plain name without a currency at its end: `price eur` and `price in €` are `price`."""
    name, _, unit = column.rpartition(" ")
    return name.removesuffix(" in") if "price" in name and currency_of(unit) else column


def _read(table: ExportTable) -> Iterator[ExportItem]:
    unread = set(table.columns) - {"", *table.fields.values()}
    others = sorted(name for name in unread if not _PRIVATE.search(name))
    shown: set[str] = set()
    price_column = table.fields["price"]
    currency = price_column.rpartition(" ")[2] if without_currency(price_column) != price_column else ""
    ids = _Ids()
    for record in table:
        values = {table.fields[name]: split(str(record[name]), _LIST) for name in _OPTIONS if record[name]}
        options = [(name, each[0]) for name, each in values.items() if len(each) == 1]
        features = split(record["features"], r"[|;\n]")
        if len(features) == 1 and "." not in features[0]:
            features = split(features[0], _LIST)
        facts = {name: found for name in others if (found := _facts(record, name))}
        shown.update(facts)
        yield ExportItem(
            record.line,
            ids.of(record, options),
            skip=_reason(record),
            title=record["title"],
            description=record["description"],
            bullets=features,
            categories=[[record["type"]], *map(path_of, split(record["category"], r"[|;\n]"))],
            facts=[(BRAND, record["brand"]), *named(TAGS, split(record["tags"], _LIST)), *chain(*facts.values())],
            image=first(split(record["image"], r"[|\s]|,(?=\s|http)")),
            # A cell with several values offers each at the row's price.
            choices={name: each for name, each in values.items() if len(each) > 1},
            sku=record["id"],
            options=options,
            price=record.number("price"),
            sale_price=sale_price(record),
            currency=record["currency"] or currency,
            stock=SOLD_OUT if _is_sold_out(record) else record.number("stock"),
        )
    if shown:
        table.notices.append(f"These other columns are shown to agents as features: {', '.join(sorted(shown))}.")


class _Ids:
    """Which product a row belongs to. Without a `group` column, rows of one title that differ in options are one."""

    def __init__(self) -> None:
        self._by_title: dict[tuple[str, str], str] = {}
        self._variants: set[tuple[str, str]] = set()

    def of(self, record: Record, options: Pairs) -> str:
        """The id of the product that a row with these options belongs to."""
        title = one_line(record["title"]).lower()
        own = record.id("id")
        if group := record.id("group"):
            return group
        if not own:
            return re.sub(r"\W+", "-", f"{record['brand'].lower()} {title}").strip("-")[:200] or title
        if not options or "group" in record.table.fields:
            return own
        product = self._by_title.setdefault((title, record["brand"]), own)
        variant = (product, repr(options))
        if variant in self._variants:
            return own
        self._variants.add(variant)
        return product


def _reason(record: Record) -> str:
    if truth(record["status"]) is False:
        return DRAFT
    return _STATUSES.get(record["status"].lower(), "")


def _is_sold_out(record: Record) -> bool:
    word = re.sub(r"[\W_]", "", record["in_stock"].lower())
    return truth(record["in_stock"]) is False or word in ("outofstock", "soldout", "unavailable")


def _facts(record: Record, column: str) -> Pairs:
    text = record.cells.get(column, "")
    if column in ("attributes", "details", "specs") and text.startswith("{"):
        return details_of(record, column)
    if not _LETTER.search(text) or len(text) > _LONGEST_FACT or _ADDRESS_OR_DATA.search(text):
        return []
    if truth(text) is not None:
        return [(FEATURES, column)] if truth(text) else []
    return named(column, split(text, _LIST))


SOURCE = Source("a plain table", _FIELDS, lambda columns: True, _read)
