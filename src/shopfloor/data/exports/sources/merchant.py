"""A Google Merchant feed, as RSS, Atom or text. Items that share an `item_group_id` are the variants of one product."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from shopfloor.data.exports.items import HIDDEN, ExportItem, Pairs, Source, path_of, split
from shopfloor.data.exports.records import ExportTable, Record
from shopfloor.data.exports.sales import Sales
from shopfloor.data.product import BRAND

# The attributes by which variants may differ.
_OPTIONS = ("color", "size", "material", "pattern", "gender", "age_group")
_QUOTED = re.compile(r'"([^"]+)"')
# What a text feed puts before the content of a structured title or description.
_AUTHORSHIP = re.compile(r"^(?:default|trained_algorithmic_media)?\s*:\s*", re.IGNORECASE)
_NAMES = {
    "id": ("id",),
    "group": ("item group id",),
    "title": ("title", "structured title"),
    "structured_title": ("structured title",),
    "description": ("description", "summary"),
    "structured_description": ("structured description",),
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
    "expires": ("expiration date",),
    "image": ("image link",),
    **{name: (name.replace("_", " "),) for name in _OPTIONS},
    "color": ("color", "colour"),
}
_FIELDS = {field: tuple(prefix + name for name in names for prefix in ("g ", "")) for field, names in _NAMES.items()}


def _recognises(columns: Collection[str]) -> bool:
    names = {column.removeprefix("g ") for column in columns}
    marks = {"item group id", "image link", "google product category", "structured title", "structured description"}
    is_marked = bool(marks & names) or {"link", "availability"} <= names
    return is_marked and "id" in names and not names.isdisjoint(_NAMES["title"])


def _read(table: ExportTable) -> Iterator[ExportItem]:
    sales = Sales(table, _sale_dates)
    listings = Sales(table, lambda record: ("", record["expires"]))
    for record in table:
        skip = HIDDEN if record["paused"].lower() == "all" else ""
        if not listings.is_on(record, "expires"):
            skip = "past its expiration date"
        condition = [("condition", record["condition"])] if record["condition"].lower() != "new" else []
        yield ExportItem(
            record.line,
            record.id("group") or record.id("id"),
            skip=skip,
            title=_text(record, "title"),
            description=_text(record, "description"),
            bullets=_QUOTED.findall(record["features"]) or split(record["features"], "\n"),
            categories=[*map(path_of, split(record["type"], "\n")), path_of(record["category"])],
            facts=[(BRAND, record["brand"]), *condition, *_details(record)],
            image=record["image"],
            sku=record["id"],
            options=[(name.replace("_", " "), str(record[name])) for name in _OPTIONS],
            price=record.number("price"),
            sale_price=sales.price(record),
            stock=record.number("stock"),
        )


def _text(record: Record, name: str) -> str:
    """The title or the description. As at Google, the structured one counts only where the plain one is absent."""
    structured = f"structured_{name}"
    if record[name] and record.column(name) != record.column(structured):
        return record[name]
    content = _AUTHORSHIP.sub("", record[structured])
    is_quoted = content != record[structured] and content.startswith('"') and content.endswith('"')
    return content[1:-1].replace('""', '"') if is_quoted else content


def _sale_dates(record: Record) -> tuple[str, str]:
    starts, _, ends = record["sale_dates"].partition("/")
    return starts.strip(), ends.strip()


def _details(record: Record) -> Pairs:
    """The facts in the field `details`. Each is `section:name:value`, where the section may be empty or absent."""
    details = [detail.split(":", 2) for detail in split(record["details"], r"\n|,(?=[^,:]*:[^,:]*:)")]
    return [(parts[-2], parts[-1].strip(' "')) for parts in details if len(parts) > 1]


SOURCE = Source("a Google Merchant feed", _FIELDS, _recognises, _read)
