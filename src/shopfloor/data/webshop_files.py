"""WebShop's three files, read into products and requests by the original's rules."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import msgspec

from shopfloor.data.product import Entry, Product, Request, without_slashes
from shopfloor.errors import DataError
from shopfloor.progress import ProgressCallback
from shopfloor.storage.json_stream import JsonStream, open_json

MAX_ID_LENGTH = 10
BATCH_RECORDS = 4000
_BATCH_CHARACTERS = 24_000_000
_SLOT_HINT = (
    "The product file is an array of products (items_shuffle.json), the attribute file maps ids to objects "
    "(items_ins_v2.json), and the instruction file maps ids to lists (items_human_ins.json)."
)
_DEFAULT_PRICE = 100.0
_DEFAULT_ATTRIBUTES = ("DUMMY_ATTR",)
_NOT_NUMERIC = re.compile(r"[^\d.]")
# The original has no reading of a price without a dollar sign. Here that may be one amount of dollars, or a range.
_AMOUNT = r"(?:USD *)?((?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?: *(?:USD|dollars?))?"
_BARE_PRICE = re.compile(rf"{_AMOUNT}(?: *(?:-|–|to) *{_AMOUNT})?", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class SourceFiles(NamedTuple):
    """The files of a catalogue in WebShop's format. Each field is a *slot*."""

    products: Path
    attributes: Path
    instructions: Path | None = None

    def by_slot(self) -> dict[str, Path]:
        """The files that are given, by their slot."""
        return {slot: path for slot, path in self._asdict().items() if path is not None}

    def stamps(self) -> dict[str, dict[str, Any]]:
        """Each file's path, size and time, by its slot. They tell, without reading it, that it is unchanged."""
        stamps = {}
        for slot, path in self.by_slot().items():
            if not path.is_file() or not os.access(path, os.R_OK):
                raise DataError(f"There is no readable file at {path}, given for the {slot}. Check the path.")
            status = path.stat()
            stamps[slot] = {"path": str(path.resolve()), "size": status.st_size, "mtime_ns": status.st_mtime_ns}
        return stamps


class RawRecord(NamedTuple):
    """A product's record and its entries in the other two files, as JSON text."""

    number: int
    asin: str
    product: str
    attributes: str
    instructions: str


class RawBatch(NamedTuple):
    """A batch of records that a worker has yet to parse."""

    files: SourceFiles
    records: list[RawRecord]

    def entries(self) -> Iterator[Entry]:
        """The products with their requests, parsed and checked."""
        products, attributes, instructions = map(str, self.files)
        for record in self.records:
            fields = Fields(_parse(record.product), f"{products}, record {record.number} ({record.asin})")
            attribute_entry = Fields(_parse(record.attributes), f"{attributes}, record {record.asin}")
            yield Entry(
                record.number,
                read_product(fields, attribute_entry),
                read_synthetic_request(attribute_entry),
                read_human_requests(_parse(record.instructions), f"{instructions}, record {record.asin}"),
            )


class CatalogueReader:
    """A reader of the three files, which joins their records by the product's id."""

    def __init__(self, files: SourceFiles, progress: ProgressCallback) -> None:
        self._files = files
        self._progress = progress
        self.records = 0
        self.checksums: dict[str, str] = {}

    def batches(self) -> Iterator[RawBatch]:
        """The usable records in file order. `records` and `checksums` are complete once this is exhausted."""
        attributes = self._read_by_id("attributes", self._files.attributes, dict)
        instructions = {}
        if self._files.instructions:
            instructions = self._read_by_id("instructions", self._files.instructions, list)
        seen: set[str] = set()
        batch: list[RawRecord] = []
        characters = 0
        with open_json(self._files.products) as stream:
            for asin, source in self._usable_records(stream):
                if asin in seen:
                    continue
                if len(batch) == BATCH_RECORDS or characters > _BATCH_CHARACTERS:
                    self._report("products", stream)
                    yield RawBatch(self._files, batch)
                    batch = []
                    characters = 0
                seen.add(asin)
                characters += len(source)
                batch.append(
                    RawRecord(self.records, asin, source, attributes.pop(asin, "{}"), instructions.pop(asin, "[]"))
                )
            self._finish("products", stream)
        if not batch:
            raise DataError(f"{self._files.products} holds no usable product. {_SLOT_HINT}")
        yield RawBatch(self._files, batch)

    def _usable_records(self, stream: JsonStream) -> Iterator[tuple[str, str]]:
        for self.records, (record, source) in enumerate(stream.items(), 1):
            if self.records == 1 and not _looks_like_product(record):
                raise DataError(f"{stream.path}, record 1: no field 'asin', so it is no product file. {_SLOT_HINT}")
            if asin := usable_id(Fields(record, f"{stream.path}, record {self.records}")):
                yield asin, source

    def _read_by_id(self, slot: str, path: Path, entry_type: type[Any]) -> dict[str, str]:
        entries = {}
        with open_json(path) as stream:
            if stream.peek() == "[":
                raise DataError(f"{path} holds an array, so it is not the file for --{slot}. {_SLOT_HINT}")
            for asin, entry, source in stream.members():
                if not isinstance(entry, entry_type):
                    raise DataError(f"{path}, record {asin[:40]}: not an entry of the file for --{slot}. {_SLOT_HINT}")
                entries[asin] = source
                if len(entries) % BATCH_RECORDS == 0:
                    self._report(slot, stream)
            self._finish(slot, stream)
        return entries

    def _finish(self, slot: str, stream: JsonStream) -> None:
        self.checksums[slot] = stream.sha256
        self._report(slot, stream)

    def _report(self, slot: str, stream: JsonStream) -> None:
        self._progress(f"Reading {slot}", stream.bytes_read, stream.path.stat().st_size)


def _parse(source: str) -> Any:
    try:
        return msgspec.json.decode(source)
    except (msgspec.DecodeError, UnicodeError):
        # The slower decoder also takes bare NaN and lone surrogates.
        return json.loads(source)


class Fields:
    """One record's fields, with errors that say where a bad one is."""

    def __init__(self, record: object, place: str) -> None:
        if not isinstance(record, dict):
            raise DataError(f"{place}: expected an object, found {_shown(record)}. Check that it is the right file.")
        self._record: dict[str, Any] = record
        self.place = place

    def refuse(self, name: str, fault: str) -> NoReturn:
        """Raise a `DataError` that names the place and the field. `fault` says what is wrong with it."""
        raise DataError(
            f"{self.place}: the field {name!r} {fault}. Fix the record, or check that it is the right file."
        )

    def get(self, name: str, *, required: bool = True) -> Any:
        """The field's value, with NaN read as null."""
        if required and name not in self._record:
            self.refuse(name, "is missing")
        value = self._record.get(name)
        return None if _is_nan(value) else value

    def text(self, name: str, *, required: bool = True) -> str:
        """A field as text. Null is an empty text, and a number is written out."""
        return self._as_text(name, self.get(name, required=required))

    def texts(self, name: str, *, required: bool = True) -> tuple[str, ...]:
        """A field as a tuple of texts. A single value is a tuple of one, and null is an empty one."""
        value = self.get(name, required=required)
        if value is None:
            return ()
        items = value if isinstance(value, list) else [value]
        return tuple([item if type(item) is str else self._as_text(name, item) for item in items])

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value
        if value is None or _is_nan(value):
            return ""
        if type(value) not in (int, float):
            self.refuse(name, f"should be text, but holds {_shown(value)}")
        return str(value)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "an object"
    return "a list" if isinstance(value, list) else repr(value)[:60]


def _looks_like_product(record: object) -> bool:
    return isinstance(record, dict) and ("asin" in record or "name" in record)


def usable_id(fields: Fields) -> str | None:
    """The record's id, unless it is one that the original skips."""
    asin = fields.text("asin")
    return None if asin in ("", "nan") or len(asin) > MAX_ID_LENGTH else asin


def read_product(fields: Fields, attribute_entry: Fields) -> Product:
    """The product of a record and its entry in the attribute file."""
    groups = fields.get("customization_options") or {}
    if not isinstance(groups, dict):
        fields.refuse("customization_options", f"should be an object of option groups, but holds {_shown(groups)}")
    options, option_images = _read_options(fields, groups)
    has_attributes = attribute_entry.get("attributes", required=False) is not None
    return Product(
        asin=fields.text("asin"),
        title=fields.text("name"),
        prices=_read_prices(fields),
        description=fields.text("full_description"),
        bullets=fields.texts("small_description", required=False),
        category=fields.text("category"),
        query=fields.text("query").lower().strip(),
        category_path=fields.text("product_category"),
        attributes=attribute_entry.texts("attributes") if has_attributes else _DEFAULT_ATTRIBUTES,
        options=tuple(options.items()),
        image=next(iter(fields.texts("images", required=False)), ""),
        option_images=tuple(option_images.items()),
        listed_groups=tuple(groups),
    )


def _read_options(fields: Fields, groups: dict[str, Any]) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    options = {}
    images = {}
    for name, choices in groups.items():
        if choices is None or _is_nan(choices):
            continue
        if not isinstance(choices, list):
            fields.refuse("customization_options", f"should hold a list under {name!r}, but holds {_shown(choices)}")
        place = f"{fields.place}, 'customization_options' {name!r}"
        values = []
        for choice in choices:
            # A catalogue has tens of millions of these, so only an unusual one is given the checks.
            if type(choice) is not dict or type(value := choice.get("value")) is not str:
                value = Fields(choice, place).text("value")
            values.append(without_slashes(value.strip()).lower())
            image = choice.get("image")
            if image and type(image) is not str:
                image = Fields(choice, place).text("image")
            if image:
                images[values[-1]] = image
        options[name.lower()] = tuple(values)
    return options, images


def _read_prices(fields: Fields) -> tuple[float, ...]:
    pricing = fields.text("pricing")
    if not pricing:
        return (_DEFAULT_PRICE,)
    amounts = pricing.split("$")[1:3]
    if not amounts and (bare := _BARE_PRICE.fullmatch(pricing.strip())):
        amounts = [amount for amount in bare.groups() if amount]
        if isinstance(fields.get("pricing"), str) and all(map(_THOUSANDS_OR_DECIMALS.fullmatch, amounts)):
            amounts = []
    try:
        prices = tuple([float(_NOT_NUMERIC.sub("", amount)) for amount in amounts])
    except ValueError:
        prices = ()
    if not prices or not all(map(math.isfinite, prices)):
        fields.refuse("pricing", f"has no clear number: it is {pricing[:60]!r}, and a price looks like '$12.50'")
    return prices


def read_synthetic_request(attribute_entry: Fields) -> Request | None:
    """The synthetic request in a product's attribute entry, or None if that asks for no attribute."""
    if attribute_entry.get("instruction", required=False) is None:
        return None
    attributes = attribute_entry.texts("instruction_attributes")
    return Request(attribute_entry.text("instruction"), attributes) if attributes else None


def read_human_requests(entries: list[Any], place: str) -> tuple[Request, ...]:
    """The requests in a product's entries of the instruction file, but for those with no attribute."""
    requests = []
    for number, entry in enumerate(entries, 1):
        fields = Fields(entry, f"{place}, instruction {number}")
        if attributes := fields.texts("instruction_attributes"):
            text = fields.text("instruction").strip(".")
            requests.append(Request(text, attributes, fields.texts("instruction_options")))
    return tuple(requests)
