"""Any table with a title and a price in each row.

Nothing says what such a table means, so only the columns with known names are read, and whatever is in doubt stops the
import.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NoReturn

from shopfloor.data.exports.items import (
    DRAFT,
    HIDDEN,
    NO_PRODUCT,
    NO_TITLE,
    REPEAT,
    SOLD_OUT,
    ExportItem,
    Pairs,
    Source,
    first,
    listed,
    named,
    path_of,
    split,
    values_of,
)
from shopfloor.data.exports.prices import currency_of
from shopfloor.data.exports.records import ExportTable, Record, truth, whole
from shopfloor.data.exports.sales import Sales, is_date
from shopfloor.data.exports.summary import ImportSummary
from shopfloor.data.exports.texts import one_line
from shopfloor.data.product import BRAND, TAGS
from shopfloor.errors import DataError

_FREE_OPTIONS = ("option1", "option2", "option3")
_OPTIONS = ("color", "size", *_FREE_OPTIONS)
_FIELDS = {
    "id": ("sku", "id", "product id", "item id", "asin", "product code", "item number", "article number", "code"),
    "group": ("parent sku", "parent id", "parent", "group id", "handle"),
    "title": ("title", "name", "product name", "product title", "item name", "product", "item"),
    "description": ("description", "product description", "long description", "body", "short description"),
    "brand": ("brand", "manufacturer"),
    "type": ("product type", "type"),
    "category": ("category", "categories", "product category"),
    "tags": ("tags", "keywords"),
    "features": ("features", "bullets", "highlights"),
    "status": ("status", "published", "active", "enabled"),
    # A second column like `status`, and one in which yes hides the row.
    "visibility": (),
    "hidden": (),
    "price": ("price", "regular price", "unit price", "retail price", "selling price", "list price"),
    "sale_price": ("sale price", "special price", "discounted price", "discount price"),
    "on_sale": ("on sale",),
    "sale_starts": ("sale starts", "sale start", "sale start date", "special price from date"),
    "sale_ends": ("sale ends", "sale end", "sale end date", "special price to date"),
    "currency": ("currency", "currency code"),
    "stock": ("stock", "qty", "quantity", "inventory", "stock quantity", "inventory quantity"),
    "tracked": ("track inventory", "track stock", "manage stock"),
    "in_stock": ("in stock", "availability", "available", "stock status"),
    "image": ("image", "image url", "images", "picture", "photo"),
    "color": ("color", "colour"),
    "size": ("size",),
    **dict.fromkeys(_FREE_OPTIONS, ()),
}
# How programs write a missing value. The case counts, since NAN is a brand.
_MISSING = frozenset(["null", "NULL", "None", "NaN", "nan", "N/A", "n/a", "#N/A", "\\N", "undefined"])
_ANSWERS = {
    **dict.fromkeys(["x", "✓", "✔", "on", "ja", "oui", "sí", "si", "sì", "sim"], True),
    **dict.fromkeys(["off", "nein", "non", "nee", "não"], False),
}
# These hide a row in a column of any name.
_SURE_STATUSES = {
    "hidden": HIDDEN,
    **dict.fromkeys(["draft", "archived", "inactive", "disabled", "unpublished"], DRAFT),
}
# By status, why it leaves a row out, if it does.
_STATUSES = {
    **_SURE_STATUSES,
    **dict.fromkeys(["none", "nowhere", "invisible", "not visible", "unlisted", "unavailable"], HIDDEN),
    **dict.fromkeys(
        ["private", "pending", "proposed", "rejected", "offline", "discontinued", "deleted", "trash"], DRAFT
    ),
    **dict.fromkeys(["active", "enabled", "published", "publish", "public", "live", "online", "visible"], ""),
    "-1": DRAFT,
    **dict.fromkeys(["both", "everywhere", "catalog", "search", "catalog, search"], ""),
    **dict.fromkeys(["available", "in stock", "out of stock", "sold out"], ""),
}
# The names of columns in which no hides a row, and of those in which yes does.
_SHOWING_NAME = re.compile(
    r"status|statut|\b(?:e?stat[eo]|estado|live|listed|for sale)\b|publi[sécq]h?(?!er|at)|pubblicato|veröffentlicht|"
    r"(?:\b|is)a[ck]?t+i(?:v[eoa]?|e?f)\b|enabled|online|visib|visível|sichtbar|zichtbaar|\bdisplay(?:ed)?$"
)
_HIDING_NAME = re.compile(r"hidden|\bhide|draft|archived|disabled|inactive|deleted|discontinued|unpublished|\bprivate$")
# Such a name may be that of a count or a text, so it matters only for a column of yes and no.
_SELLING_NAME = re.compile(r"show|sold|sell(?!er)|sale?able|\bon sale$|purchas|buy|\border|availab|web|shop|store")
_SALE_NAME = re.compile(r"sale|special|promo|discount|offer|valid|until|\b(?:start|end)")
_TRACKING_NAME = re.compile(r"track(?!s|ing n)|manage(?!r)")
# What stock is counted by, as in `by product`.
_COUNTED_BY = re.compile(r"(?:by )?(?:product|variant|option|sku)", re.IGNORECASE)
# As in `Tax status` and `Track stock enabled`.
_OTHER_SUBJECT = re.compile(r"tax|\bvat\b|track|review|comment|shipping|ingredient|price|title|descri")
# As in `Meta description`.
_LESSER_DESCRIPTION = re.compile(r"meta|seo|short|image|option")
_TOTAL = re.compile(r"(?:grand |sub ?)?(?:totals?|totaal|totale|sum|summe|gesamt):?", re.IGNORECASE)
# As in `Cost price` and `Compare at price`.
_NOT_CHARGED = re.compile(
    r"cost|purchase|buy|supplier|wholesale|compare|\b(?:was|old|original|previous|per|msrp|rrp)\b"
)
_SOLD_OUT = re.compile(r"outofstock|soldout|unavailable|notavailable|notinstock|nostock|discontinued")
_IN_STOCK = re.compile(r"instock|available|order|limited|lowstock")
_VALUES = re.compile(r" values?$")
_DIGIT = re.compile(r"\d")
_NOT_A_LETTER = re.compile(r"[\W_]")


def without_currency(column: str) -> str:
    """A column's plain name without a currency at its end: `price eur` and `price in €` are `price`."""
    name, _, unit = column.rpartition(" ")
    return name.removesuffix(" in") if "price" in name and currency_of(unit) else column


def _read(table: ExportTable) -> Iterator[ExportItem]:
    read = {"", *table.fields.values(), *_option_columns(table).values()}
    if "sale_price" not in table.fields and "on_sale" not in table.named:
        # With no reduced price, `On sale` may say whether the row is sold at all.
        read.discard(table.fields.get("on_sale", "?"))
    unread = [name for name in dict.fromkeys(table.columns) if name not in read]
    switches = _Switches(table, unread)
    doubts = _Doubts(table, unread, switches)
    products = _Products(table, switches)
    sales = Sales(table)
    price_column = table.fields["price"]
    currency = price_column.rpartition(" ")[2] if without_currency(price_column) != price_column else ""
    for record in table:
        _drop_missing(record)
        if products.repeats(record):
            yield ExportItem(record.line, "", REPEAT, describes_product=False)
            continue
        item = products.item(record)
        if not item.skip:
            item.price = record.number("price")
            item.sale_price = sales.price(record) if record["sale_price"] and switches.is_on(record, "on_sale") else ""
            item.currency = record["currency"] or currency
            if _is_sold_out(record):
                item.stock = SOLD_OUT
            elif record["stock"] and switches.is_on(record, "tracked"):
                item.stock = record.number("stock")
            doubts.check(record, item)
            _describe(item, record)
        yield item
    if unseen := [repr(table.heading(name)) for name in unread if name not in table.shown]:
        table.notices.append(
            f"Agents do not see these columns: {', '.join(unseen)}. --column FIELD=NAME reads one as a field, such as "
            "brand or stock, and --show COLUMN adds one to the features."
        )


def _option_columns(table: ExportTable) -> dict[str, str | None]:
    """Each option's column, and the one that may name its group: `Option 1 Name` for `Option 1 Value`."""
    columns = [table.fields[name] for name in _OPTIONS if name in table.fields]
    return {name: _VALUES.sub(" name", name) if _VALUES.search(name) else None for name in columns}


def _drop_missing(record: Record) -> None:
    if _MISSING.isdisjoint(record.cells.values()):
        return
    # `None` is a choice of engraving, and a kind of visibility.
    may_be_none = {record.column(name) for name in (*_FREE_OPTIONS, "status", "visibility")}
    for column, text in list(record.cells.items()):
        is_a_word = text == "None" and (column in may_be_none or "visib" in column)
        if text in _MISSING and not is_a_word:
            del record.cells[column]


def _describe(item: ExportItem, record: Record) -> None:
    features = split(record["features"], r"[|;\n]")
    if len(features) == 1 and "." not in features[0]:
        features = listed(features[0])
    item.description = record["description"]
    item.bullets = features
    item.categories = [[record["type"]], *map(path_of, split(record["category"], r"[|;\n]"))]
    item.facts = [(BRAND, record["brand"]), *named(TAGS, listed(record["tags"]))]
    item.image = first(split(record["image"], r"[|\s]|,(?=\s|http)"))


class _Products:
    """Which product each row belongs to. Without a `group` column, rows of one title that differ in options are one."""

    def __init__(self, table: ExportTable, switches: _Switches) -> None:
        self._switches = switches
        self._options = _option_columns(table)
        self._parents = self._parents_in(table) if "group" in table.fields else set()
        self._rows: set[int] = set()
        self._by_title: dict[tuple[str, str], str] = {}
        self._variants: set[tuple[str, str]] = set()
        # By product, why its first row is left out, if it is.
        self._reasons: dict[str, str] = {}

    def repeats(self, record: Record) -> bool:
        """Whether an earlier row has the same cells. A column without a name, such as an index, does not count."""
        record.cells.pop("", None)
        row = hash(frozenset(record.cells.items()))
        is_repeat = row in self._rows
        self._rows.add(row)
        return is_repeat

    def item(self, record: Record) -> ExportItem:
        """A row's item, with its product, its options, and why it is left out, if it is."""
        values = self._values(record)
        options = [(name, each[0]) for name, each in values.items() if len(each) == 1]
        title = one_line(record["title"])
        product = self._id(record, title.lower(), options)
        has_parent = product in self._parents
        is_parent = has_parent and record.id("id") == product and not values
        describes_product = is_parent if has_parent else bool(title)
        is_head = is_parent or (describes_product and product not in self._reasons)
        reason = self._switches.reason(record, is_head=is_head)
        # Many tables give a product's status in its first row alone.
        first_reason = self._reasons.setdefault(product, reason)
        if not (record["status"] or record["visibility"] or record["hidden"]):
            reason = first_reason
        if not (title or reason or _DIGIT.search(record["price"])):
            reason = NO_TITLE
        return ExportItem(
            record.line,
            product,
            skip=reason,
            describes_product=describes_product,
            title=record["title"],
            # A cell with several values offers each at the row's price.
            choices={name: list(each) for name, each in values.items() if len(each) > 1},
            is_variant=not is_parent,
            sku=record["id"],
            options=options,
        )

    def _values(self, record: Record) -> dict[str, tuple[str, ...]]:
        """By the name of each option that the row has, its values."""
        cells = record.cells
        return {
            str(cells.get(naming, column) if naming else column): values_of(str(cells[column]))
            for column, naming in self._options.items()
            if column in cells
        }

    def _parents_in(self, table: ExportTable) -> set[str]:
        """The ids of the rows that only describe a product, whose options and prices are in rows that name them."""
        without_options = set()
        groups = set()
        for record in table.look_ahead():
            _drop_missing(record)
            if self._values(record):
                groups.add(record.id("group") if record["price"] else "")
            elif record["title"] and record.id("group") in ("", record.id("id")):
                without_options.add(record.id("id"))
        return (without_options & groups) - {""}

    def _id(self, record: Record, title: str, options: Pairs) -> str:
        own = record.id("id")
        if group := record.id("group"):
            return group
        if not title:
            return own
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


@lru_cache(maxsize=256)
def _answer(text: str) -> bool | None:
    """What a cell says as yes or no, or None if it says neither. A tick is yes."""
    return _ANSWERS.get(text.lower(), truth(text))


@lru_cache(maxsize=256)
def _status(text: str, yes_hides: bool = False) -> str | None:
    """Why a status leaves a row out: nothing if it does not, and None if the status is not known."""
    answer = _answer(text)
    if answer is None:
        return _STATUSES.get(whole(text).lower())
    if yes_hides:
        return HIDDEN if answer else ""
    return "" if answer else DRAFT


class _Switches:
    """The columns that may turn a row, its sale or its count on and off. Their other cells explain an empty one."""

    def __init__(self, table: ExportTable, unread: list[str]) -> None:
        names = (_SHOWING_NAME, _SELLING_NAME, _SALE_NAME)
        columns = [column for column in unread if any(name.search(column) for name in names)]
        columns += [
            table.fields[name] for name in ("status", "visibility", "on_sale", "tracked") if name in table.fields
        ]
        self._answers: dict[str, set[bool | None]] = {column: set() for column in columns}
        # The columns in which some row is said to be on sale.
        self._selling: set[str] = set()
        for record in table.look_ahead() if columns else ():
            _drop_missing(record)
            for column in record.cells.keys() & columns:
                self._answers[column].add(_answer(record.cells[column]))
                if _status(record.cells[column]) == "":
                    self._selling.add(column)

    def says_no(self, record: Record, column: str) -> bool:
        """Whether a column of yes and no lacks a yes in this row."""
        answers = self._answers[column]
        return bool(answers) and None not in answers and not _answer(record.cells.get(column, ""))

    def is_gap(self, record: Record, column: str) -> bool:
        """Whether a cell is empty, though its column says of other rows that they are on sale."""
        return column in self._selling and column not in record.cells

    def is_on(self, record: Record, name: str) -> bool:
        """Whether the field `on_sale` or `tracked` holds for a row. It does where the table says nothing of it."""
        text = record[name]
        if not text:
            return not self._answers.get(record.table.fields.get(name, "?"))
        reason = "" if _COUNTED_BY.fullmatch(text) else _status(text)
        if reason is None:
            record.refuse(name, f"is neither yes nor no. Fix the cell, or add --column {name}= to take all as yes.")
        return not reason

    def reason(self, record: Record, *, is_head: bool) -> str:
        """Why a row is left out, if it is. Only the row that heads a product must have a status."""
        unclear = ""
        for name in ("status", "visibility", "hidden"):
            reason = _status(record[name], name == "hidden") if record[name] else ""
            column = record.table.fields.get(name, "?")
            if is_head and self.is_gap(record, column):
                is_unticked = self._answers[column] == {True}
                reason = DRAFT if is_unticked else None
            if reason:
                return reason
            if reason is None:
                unclear = name
        if unclear:
            record.refuse(
                unclear,
                "does not say whether the row is on sale. Write `active` or `draft`. If the column means something "
                f"else, add --column {unclear}= or delete it: such rows will then be sold.",
            )
        return ""


def _is_sold_out(record: Record) -> bool:
    if record["status"].lower() in ("out of stock", "sold out"):
        return True
    text = whole(record["in_stock"])
    if not text:
        return False
    word = _NOT_A_LETTER.sub("", text.lower())
    if truth(text) is False or _SOLD_OUT.search(word):
        return True
    if not (truth(text) or text.isdigit() or _IN_STOCK.search(word)):
        record.refuse(
            "in_stock",
            "is unclear. Write `in stock` or `out of stock`. If the column means something else, add "
            "--column in_stock= and such rows will be sold.",
        )
    return False


class _Doubts:
    """The columns that are not read, and yet may change whether, at what price or with what text a row is sold."""

    def __init__(self, table: ExportTable, unread: list[str], switches: _Switches) -> None:
        self._switches = switches
        self._table = table
        price = table.fields["price"]
        if table.columns.count(price) > 1:
            raise DataError(
                f"{table.file.path} has two columns {table.heading(price)!r}. Rename the one that is not charged."
            )
        dismissed = {name for field in table.named if field not in table.fields for name in _FIELDS[field]}
        unread = [name for name in unread if name not in dismissed]
        self._prices = [name for name in unread if "price" in name and not _NOT_CHARGED.search(name)]
        if "price" in table.named:
            self._prices = []
        self._descriptions = [name for name in unread if "descri" in name and not _LESSER_DESCRIPTION.search(name)]
        if "description" in table.named:
            self._descriptions = []
        self._sales = [name for name in unread if _SALE_NAME.search(name)]
        self._tracking = [name for name in unread if _TRACKING_NAME.search(name)]
        self._others = [name for name in unread if not _OTHER_SUBJECT.search(name)]
        self._hiding = {name for name in self._others if _HIDING_NAME.search(name)}
        self._showing = {name for name in self._others if _SHOWING_NAME.search(name)} - self._hiding
        self._selling = {name for name in self._others if _SELLING_NAME.search(name)} - self._hiding
        if "sale_price" in table.fields:
            self._selling -= set(self._sales)

    def check(self, record: Record, item: ExportItem) -> None:
        """Refuse a row that is about to go on sale as `item`, if anything puts that in doubt."""
        cells = record.cells
        if not record["id"] and _TOTAL.fullmatch(record["title"]):
            record.refuse(
                "title", "looks like a sum of other rows. Delete the row, or give it an id if it is a product."
            )
        for column in self._sales if item.sale_price else ():
            if is_date(cells.get(column, "")):
                self._ask(record, column, "may be a date of the sale", "sale_starts", "sale_ends")
            elif self._switches.says_no(record, column):
                self._ask(record, column, "may say that the sale is off", "on_sale")
        for column in self._tracking if whole(record["stock"]) == "0" else ():
            self._ask(record, column, "may say that the stock of 0 does not count", "tracked")
        for column in self._prices:
            text = cells.get(column, "")
            if text != record["price"] and _DIGIT.search(text) and not is_date(text):
                self._refuse_price(record, column)
        for column in self._others:
            if self._may_hide(record, column):
                self._refuse_hidden(record, column)
        for column in self._descriptions if record["description"] else ():
            if cells.get(column) not in (None, record["description"]) and column not in self._table.shown:
                self._refuse_description(record, column)

    def _may_hide(self, record: Record, column: str) -> bool:
        text = record.cells.get(column, "")
        if column in self._selling and self._switches.says_no(record, column):
            return True
        if not text:
            return column in self._showing and self._switches.is_gap(record, column)
        if column not in self._hiding and column not in self._showing:
            return text.lower() in _SURE_STATUSES
        reason = _status(text, column in self._hiding)
        # A column that the user shows, such as `Display`, may hold any text.
        return bool(reason) or (reason is None and column not in self._table.shown)

    def _ask(self, record: Record, column: str, doubt: str, *fields: str) -> None:
        """Refuse a column that may be one of these fields, unless each has its column or is left unread."""
        table = self._table
        if free := [name for name in fields if name not in table.fields and name not in table.named]:
            flags = " or ".join(table.column_flag(name, column) for name in free)
            dismissals = " ".join(f"--column {name}=" for name in free)
            record.refuse(column, f"{doubt}. To read it, add {flags}. If it means something else, add {dismissals}")

    def _refuse_description(self, record: Record, other: str) -> NoReturn:
        table = self._table
        flags = [table.column_flag("description", column) for column in (table.fields["description"], other)]
        raise DataError(
            f"{table.place(record.line)}: two columns could be the description. Name the one that shoppers see: "
            f"{' or '.join(flags)}. With --column description= neither is read."
        )

    def _refuse_price(self, record: Record, other: str) -> NoReturn:
        table = self._table
        price = table.fields["price"]
        raise DataError(
            f"{table.place(record.line)}: two columns could be the price. {table.heading(price)!r} has "
            f"{record['price'][:20]!r}, and {table.heading(other)!r} has {record.cells[other][:20]!r}. Name the one "
            f"that shoppers pay: {table.column_flag('price', price)} or {table.column_flag('price', other)}. "
            "--column sale_price=NAME names a reduced price."
        )

    def _refuse_hidden(self, record: Record, column: str) -> NoReturn:
        table = self._table

        def remedy(*fields: str) -> str:
            free = [name for name in fields if name not in table.fields]
            return f"add {table.column_flag(free[0], column)}" if free else "delete them"

        advice = f"To leave out such rows, {remedy('status', 'visibility')}."
        if column in self._hiding:
            advice = f"To leave out such rows, {remedy('hidden')}."
        elif self._switches.is_gap(record, column) or _answer(record.cells.get(column, "")) is not None:
            # The name may turn the meaning round, as `Sold out` and `Not for sale` do.
            advice += f" If it is the rows with yes that are not on sale, {remedy('hidden')} instead."
        record.refuse(
            column,
            f"may say that the row is not on sale. {advice} If the column means something else, delete it: such rows "
            "will then be sold.",
        )


def _check(table: ExportTable, summary: ImportSummary) -> None:
    if untitled := summary.skipped.get(NO_PRODUCT):
        raise DataError(
            f"{table.place(untitled.first)}: the row has a price and no title (rows like it: {untitled.rows:,}). If it "
            "is a variant, name the column that it shares with its product, with --column group=NAME. Otherwise give "
            "it a title, name another column with --column title=NAME, or delete the row."
        )
    if summary.alike:
        _refuse_alike(table, *summary.alike)
    if summary.products and not summary.suits_tasks:
        _refuse_without_tasks(table, summary)


def _refuse_alike(table: ExportTable, line: int, other_line: int) -> NoReturn:
    one, other = (record.cells for record in table.look_ahead() if record.line in (line, other_line))
    differing = [name for name in dict.fromkeys(table.columns) if name and one.get(name) != other.get(name)]
    option = next((name for name in _FREE_OPTIONS if name not in table.fields), _FREE_OPTIONS[-1])
    own_id = "group" if "group" in table.fields else "id"
    raise DataError(
        f"{table.file.path}, {table.unit}s {line} and {other_line}: these rows are one product, and no option tells "
        f"them apart. They differ in {', '.join(repr(table.heading(name)) for name in differing)}. If they are "
        f"variants, name the column of their option with --column {option}=NAME. If they are two products, name a "
        f"column of ids or titles with --column {own_id}=NAME. Otherwise delete one."
    )


def _refuse_without_tasks(table: ExportTable, summary: ImportSummary) -> NoReturn:
    """Refuse a table in which everything is free or sold out, since a wrong column is the likely cause."""
    read = [f"{name} from {summary.columns[name]!r}" for name in ("price", "stock", "in_stock") if name in table.fields]
    raise DataError(
        f"{table.file.path} gives no task: of its {summary.variants:,} variants, {summary.sold_out:,} are sold out and "
        f"any others are free. It takes {', '.join(read)}. Fix those cells, or name other columns with "
        "--column price=NAME or --column stock=NAME."
    )


SOURCE = Source("a plain table", _FIELDS, lambda columns: True, _read, _check)
