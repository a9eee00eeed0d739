"""Telling an export's format by its columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from shopfloor.data.exports.items import Source
from shopfloor.data.exports.records import JSON, TABLE, XML, ExportFile, ExportTable, plain_name
from shopfloor.data.exports.sources import (
    amazon,
    magento,
    merchant,
    plain,
    shopify,
    shopify_json,
    squarespace,
    wix,
    woocommerce,
)
from shopfloor.errors import DataError, UsageError, require_choice
from shopfloor.storage.files import open_text
from shopfloor.storage.spreadsheets import OPENING_ROWS, Row, is_binary_table, separator_of

# In the order in which they are tried.
SOURCES = {
    "wix": wix.SOURCE,
    "squarespace": squarespace.SOURCE,
    "shopify-json": shopify_json.SOURCE,
    "shopify": shopify.SOURCE,
    "woocommerce": woocommerce.SOURCE,
    "magento": magento.SOURCE,
    "amazon": amazon.SOURCE,
    "merchant": merchant.SOURCE,
    "table": plain.SOURCE,
}
# Long enough for a metafield, whose name must be copied whole.
_LONGEST_COLUMN_NAME = 200
_SHOWN_COLUMNS = 40


def recognise(
    file: ExportFile, columns: Mapping[str, str], format: str | None, show: Sequence[str] = ()
) -> tuple[Source, ExportTable]:
    """The format of a file, and its records.

    `columns` gives the user's own column for any field, or nothing for one that is left unread. `show` gives the
    further columns that agents may see.
    """
    if format:
        require_choice("format", format, SOURCES)
    syntax = file.syntax()

    def under(header: Row) -> tuple[Source, ExportTable]:
        table = ExportTable(file, syntax, header, named=set(columns), shown=list(dict.fromkeys(map(plain_name, show))))
        source = _source_of(table, format)
        table.fields = _fields(source, table, columns)
        return source, table

    def is_header(cells: list[str]) -> bool:
        return not _lacking(*under(Row(0, cells)))

    if syntax != TABLE or is_binary_table(file.path):
        if file.separator is not None:
            raise UsageError(f"{file.path} is not CSV, so it has no separator. Leave out --separator.")
    elif file.separator is None:
        with open_text(file.path, file.encoding) as text:
            file = replace(file, separator=separator_of(text, is_header))
    else:
        file = replace(file, separator=_checked_separator(file.separator))
    rows = list(islice(file.rows(), OPENING_ROWS)) if syntax == TABLE else [_keys(file, syntax)]
    header = next((row for row in rows if is_header(row.cells)), None)
    # Where no row is a whole header, the error speaks of the likeliest.
    source, table = under(header or max(rows, key=lambda row: (len(under(row)[1].fields), sum(map(bool, row.cells)))))
    if source is plain.SOURCE and not format:
        woocommerce.refuse_other_language(table, rows)
    _check_named(source, table, columns, show)
    if lacking := _lacking(source, table):
        raise DataError(_lacking_message(source, table, lacking))
    return source, table


def _checked_separator(text: str) -> str:
    separator = "\t" if text.lower() in ("tab", "\\t") else text
    if len(separator) != 1 or separator.isalnum() or separator in ' "\r\n':
        raise UsageError(f"--separator takes one mark, such as ';', or the word tab, not {text!r}.")
    return separator


def _lacking_message(source: Source, table: ExportTable, lacking: list[str]) -> str:
    message = (
        f"{table.file.path} has no column that is clearly the {' or the '.join(lacking)}. Name yours with "
        f"{' '.join(f'--column {field}=NAME' for field in lacking)}. Its columns are: {_listed(table)}."
    )
    if table.file.separator and len(table.columns) == 1:
        return f"{message} If those are several, name the mark between them with --separator."
    others = [field for field in ("status", "stock", "group", "option1") if field not in table.fields]
    if source is plain.SOURCE and others:
        return f"{message} So that drafts, stock and variants are right, name any column for {', '.join(others)} too."
    return message


def _keys(file: ExportFile, syntax: str) -> Row:
    keys: dict[str, object] = {}
    for _, record in file.objects(syntax):
        if syntax == JSON and "asin" in record and "pricing" in record:
            raise UsageError(f"{file.path} is in WebShop's own format. Add its attribute file with --attributes.")
        keys.update(record)
    if not keys and syntax == XML:
        raise DataError(
            f"{file.path} has no <item> or <entry> element with a product's fields in it. Export a Google Merchant "
            "feed or a CSV file, and check that the file is the export, and not a web page."
        )
    if not keys:
        raise DataError(f"{file.path} holds no product. Export the products again.")
    return Row(0, list(keys))


def _source_of(table: ExportTable, format: str | None) -> Source:
    if format:
        return SOURCES[format]
    columns = set(table.columns)
    return next(source for source in SOURCES.values() if source.recognises(columns))


def _fields(source: Source, table: ExportTable, named: Mapping[str, str]) -> dict[str, str]:
    columns = table.columns
    chosen = {field: plain_name(column) for field, column in named.items() if column and plain_name(column) in columns}
    # Titles may serve as ids too.
    titles = source.fields["title"]
    taken = [column for field, column in chosen.items() if not (field in ("id", "group") and column in titles)]
    # A unit may follow a name, as in `Price (EUR)`.
    free = {plain.without_currency(column): column for column in reversed(columns) if column not in taken}
    found = {}
    for field, names in source.fields.items():
        present = [free[name] for name in names if name in free]
        if present and field not in named:
            found[field] = present[0]
    return found | chosen


def _lacking(source: Source, table: ExportTable) -> list[str]:
    return [field for field in ("title", "price") if field in source.fields and field not in table.fields]


def _check_named(source: Source, table: ExportTable, named: Mapping[str, str], show: Sequence[str]) -> None:
    for field in named:
        if field not in source.fields:
            raise UsageError(f"--column cannot set {field!r} for {source.label}. Use: {', '.join(source.fields)}.")
    if show and source is magento.SOURCE:
        attributes = magento.attribute_names(table)
        show = [name for name in show if plain_name(name) not in attributes]
    for column in (*filter(None, named.values()), *show):
        if not plain_name(column) or plain_name(column) not in table.columns:
            raise UsageError(f"{table.file.path} has no column {column!r}. Its columns are: {_listed(table)}.")


def _listed(table: ExportTable) -> str:
    return ", ".join(repr(name[:_LONGEST_COLUMN_NAME]) for name in table.header.cells[:_SHOWN_COLUMNS] if name)
