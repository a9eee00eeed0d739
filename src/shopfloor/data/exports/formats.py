"""Telling an export's format by its columns."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from shopfloor.data.exports.items import Source
from shopfloor.data.exports.records import JSON, TABLE, XML, ExportFile, ExportTable, plain_name
from shopfloor.data.exports.sources import amazon, magento, merchant, plain, shopify, shopify_json, woocommerce
from shopfloor.errors import DataError, UsageError, require_choice
from shopfloor.storage.spreadsheets import Row, read_rows

# In the order in which they are tried.
SOURCES = {
    "shopify-json": shopify_json.SOURCE,
    "shopify": shopify.SOURCE,
    "woocommerce": woocommerce.SOURCE,
    "magento": magento.SOURCE,
    "amazon": amazon.SOURCE,
    "merchant": merchant.SOURCE,
    "table": plain.SOURCE,
}
_ROWS_ABOVE_HEADER = 50
_SHOWN_COLUMNS = 40


def recognise(file: ExportFile, columns: Mapping[str, str], format: str | None) -> tuple[Source, ExportTable]:
    """The format of a file, and its records. `columns` gives the user's own column for any field."""
    syntax = file.syntax()
    if format:
        require_choice("format", format, SOURCES)
    elif syntax == XML:
        format = "merchant"
    if syntax == TABLE:
        headers = list(islice(read_rows(file.path, file.encoding), _ROWS_ABOVE_HEADER))
    else:
        headers = [_keys(file, syntax)]
    tables = [ExportTable(file, syntax, header) for header in headers]
    for table in tables:
        source = _source_of(table, format)
        table.fields = _fields(source, table, columns)
        if not _lacking(source, table):
            _check_named(source, table, columns)
            return source, table
    # No row is a whole header, so the error speaks of the likeliest.
    table = max(tables, key=lambda each: (len(each.fields), sum(map(bool, each.columns))))
    source = _source_of(table, format)
    _check_named(source, table, columns)
    lacking = _lacking(source, table)
    raise DataError(
        f"{file.path} has no column that is clearly the {' or the '.join(lacking)}. Name yours with "
        f"{' '.join(f'--column {field}=NAME' for field in lacking)}. Its columns are: {_listed(table)}."
    )


def _keys(file: ExportFile, syntax: str) -> Row:
    keys: dict[str, object] = {}
    for _, record in file.objects(syntax):
        if syntax == JSON and "asin" in record and "pricing" in record:
            raise UsageError(f"{file.path} is in WebShop's own format. Add its attribute file with --attributes.")
        keys.update(record)
    if not keys:
        raise DataError(f"{file.path} holds no product. Check that it is the export, and not a web page.")
    return Row(0, list(keys))


def _source_of(table: ExportTable, format: str | None) -> Source:
    if format:
        return SOURCES[format]
    columns = set(table.columns)
    return next(source for source in SOURCES.values() if source.recognises(columns))


def _fields(source: Source, table: ExportTable, named: Mapping[str, str]) -> dict[str, str]:
    columns = table.columns
    chosen = {field: plain_name(column) for field, column in named.items() if plain_name(column) in columns}
    # A unit may follow a name, as in `Price (EUR)`.
    free = {plain.without_currency(column): column for column in reversed(columns) if column not in chosen.values()}
    found = {}
    for field, names in source.fields.items():
        present = [free[name] for name in names if name in free]
        if present and field not in named:
            found[field] = present[0]
    return found | chosen


def _lacking(source: Source, table: ExportTable) -> list[str]:
    return [field for field in ("title", "price") if field in source.fields and field not in table.fields]


def _check_named(source: Source, table: ExportTable, named: Mapping[str, str]) -> None:
    for field, column in named.items():
        if field not in source.fields:
            raise UsageError(f"--column cannot set {field!r} for {source.label}. Use: {', '.join(source.fields)}.")
        if field not in table.fields:
            raise UsageError(f"{table.file.path} has no column {column!r}. Its columns are: {_listed(table)}.")


def _listed(table: ExportTable) -> str:
    return ", ".join(repr(name[:40]) for name in table.header.cells[:_SHOWN_COLUMNS] if name)
