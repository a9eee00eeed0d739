"""Building a pack from a shop's own export."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from shopfloor.data.build import building, require_free_disk, write_pack
from shopfloor.data.checksums import checksum
from shopfloor.data.exports.formats import recognise
from shopfloor.data.exports.grouper import Grouper
from shopfloor.data.exports.items import ExportItem, shown_facts
from shopfloor.data.exports.prices import PriceReader, check_currency
from shopfloor.data.exports.records import ExportFile
from shopfloor.data.exports.summary import ImportSummary
from shopfloor.data.importer import origin
from shopfloor.data.product import Entry
from shopfloor.data.tagger import Tagger
from shopfloor.errors import DataError
from shopfloor.progress import ProgressCallback, silent
from shopfloor.storage.files import estimate_content_size
from shopfloor.storage.unicode import well_formed

_BATCH_PRODUCTS = 2000
# The spooled rows, the pack and its spools together.
_DISK_PER_BYTE = 3
_NO_TAGGER = Tagger("none", "", "")
_SIZE_BYTES = 4


@dataclass(frozen=True)
class Export:
    """A file, and what its user says of how to read it."""

    path: Path
    format: str | None = None
    # By field, the name of its column. An empty name leaves the field unread.
    columns: Mapping[str, str] = field(default_factory=dict)
    currency: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    separator: str | None = None
    # The further columns that agents may see.
    show: Sequence[str] = ()


def import_export(
    path: Path, export: Export, *, workers: int = 1, progress: ProgressCallback = silent
) -> ImportSummary:
    """Build the pack at `path`. One that is already there stays until the new one is complete."""
    if not export.path.is_file():
        raise DataError(f"There is no file at {export.path}. Check the path.")
    currency = None if export.currency is None else check_currency(export.currency)
    export_file = ExportFile(export.path, export.encoding, export.separator)
    source, table = recognise(export_file, export.columns, export.format, export.show)
    columns = {name: table.heading(column) for name, column in table.fields.items()}
    summary = ImportSummary(source.label, table.unit, table.place, columns)
    prices = PriceReader(table.place, export.decimal)

    def count_row(line: int, reason: str) -> None:
        summary.rows += 1
        if reason:
            summary.skip(line, reason)
        if summary.rows % _BATCH_PRODUCTS == 1:
            # How many rows there are is not known yet.
            progress("Reading rows", summary.rows, 0)

    table.on_row = count_row
    with building(path), tempfile.TemporaryFile(dir=path.parent) as file:
        require_free_disk(path, _DISK_PER_BYTE * estimate_content_size(export.path))
        spool = _Spool(file)
        for item in source.read(table):
            if item.skip and not item.describes_product:
                summary.skip(item.line, item.skip)
                continue
            if table.shown and item.describes_product:
                item.facts = [*item.facts, *shown_facts(table.current)]
            spool.add(item)
            if not item.skip:
                prices.note(item.line, item.price, item.currency)
                prices.note(item.line, item.sale_price)
        progress("Reading rows", summary.rows, summary.rows)
        summary.currency, notice = prices.currency(currency)
        summary.notices += filter(None, [notice, *table.notices])
        check = partial(source.check, table, summary)
        batches = _batches(export, spool, Grouper(prices, summary), summary, check, progress)
        write_pack(path, batches, None, lambda: _origin(path, export, summary), workers=workers, progress=progress)
    if prices.rounded:
        summary.notices.append(f"Prices with more than two decimals were rounded: {prices.rounded:,}.")
    if summary.renamed:
        old, new = next(iter(summary.renamed.items()))
        summary.notices.append(
            f"Ids that no click could name were changed: {len(summary.renamed):,}. {old!r} is {new!r}."
        )
    return summary


class _Spool:
    """Items on disk, by product. A product's rows may stand anywhere in a file, which may not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._end = 0
        self._starts: dict[str, list[int]] = {}
        # A cell of text may be a `Number`, such as the title 1984.
        self._encode = msgspec.msgpack.Encoder(enc_hook=str).encode
        self._decode = msgspec.msgpack.Decoder(ExportItem).decode

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, item: ExportItem) -> None:
        """Store an item under its product's id."""
        try:
            row = self._encode(item)
        except UnicodeEncodeError:
            row = self._encode(well_formed(msgspec.structs.astuple(item)))
        self._starts.setdefault(item.product, []).append(self._end)
        self._end += self._file.write(len(row).to_bytes(_SIZE_BYTES, "little") + row)

    def groups(self) -> Iterator[list[ExportItem]]:
        """Each product's items, in the order in which the products first occur."""
        for starts in self._starts.values():
            yield [self._read(start) for start in starts]
        self._starts.clear()

    def _read(self, start: int) -> ExportItem:
        self._file.seek(start)
        size = int.from_bytes(self._file.read(_SIZE_BYTES), "little")
        return self._decode(self._file.read(size))


class _GroupedBatch(NamedTuple):
    """Products that are ready, as a batch."""

    products: list[Entry]

    def entries(self) -> list[Entry]:
        """The products."""
        return self.products


def _batches(
    export: Export,
    spool: _Spool,
    grouper: Grouper,
    summary: ImportSummary,
    check: Callable[[], None],
    progress: ProgressCallback,
) -> Iterator[_GroupedBatch]:
    """The products in batches. `check` is called once all are grouped, and before the pack is complete."""
    entries: list[Entry] = []
    total = len(spool)
    for done, items in enumerate(spool.groups()):
        if product := grouper.product(items):
            if len(entries) == _BATCH_PRODUCTS:
                progress("Grouping products", done, total)
                yield _GroupedBatch(entries)
                entries = []
            summary.keep(product)
            entries.append(Entry(summary.products, product))
    check()
    if not entries:
        skipped = "; ".join(summary.skipped_lines()) or "none, for it has only a header"
        raise DataError(f"{export.path}, read as {summary.format}, holds no product to sell. Rows skipped: {skipped}.")
    progress("Grouping products", total, total)
    yield _GroupedBatch(entries)


def _origin(path: Path, export: Export, summary: ImportSummary) -> dict[str, Any]:
    source = {"sha256": checksum(export.path), "path": str(export.path.resolve()), "size": export.path.stat().st_size}
    return origin(path.stem, summary.products, _NO_TAGGER) | {
        "sources": {"export": source},
        "export": {"format": summary.format, "currency": summary.currency},
    }
