"""Writing a pack from batches of entries."""

from __future__ import annotations

import hashlib
import math
import shutil
import tempfile
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec
import numpy as np
from filelock import FileLock

from shopfloor.data import rows
from shopfloor.data.pack import replacing_pack, version_for
from shopfloor.data.product import Entry, Product
from shopfloor.data.variants import suits_tasks
from shopfloor.data.workers import ordered_map
from shopfloor.errors import DataError, PackError
from shopfloor.progress import ProgressCallback, silent
from shopfloor.search.analyzer import analyze, chunks_of
from shopfloor.search.indexer import InvertedBatch, Inverter, PostingsMerger, write_index, write_lists
from shopfloor.storage.container import ContainerWriter
from shopfloor.storage.files import remove_drafts
from shopfloor.storage.tables import TableWriter, to_bytes, to_row, write_dictionary, write_table
from shopfloor.version import __version__

# A pack of up to this many products has all its titles tagged when it is built.
FULLY_TAGGED_PRODUCTS = 20_000
MAX_SYNTHETIC_GOALS = 500_000_000
# Hundreds of workers may wait for one import, and must leave it the cores.
_LOCK_POLL_SECONDS = 0.25

# Given titles by their products' positions, gives the nouns of each, in the same order.
TagTitles = Callable[[Mapping[int, str]], Iterable[Sequence[str]]]

_FIRST_DETAIL = Product._fields.index("description")
_FIRST_OF_EXPORTS = Product._fields.index("variants")
# Each worker keeps its own from batch to batch.
_text_inverter = Inverter(analyze)


class EntryBatch(Protocol):
    """A few thousand products, in a form that is cheap to send to a worker."""

    def entries(self) -> Iterable[Entry]:
        """The products with their requests, in catalogue order."""


@contextmanager
def building(path: Path) -> Iterator[None]:
    """Hold the right to write the pack at `path`; any other builder waits."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")).acquire(poll_interval=_LOCK_POLL_SECONDS):
            remove_drafts(path)
            yield
    except OSError as error:
        raise PackError(
            f"Cannot write {path}: {error.strerror or error}. Make room there, stop any program that has the pack "
            "open, or set SHOPFLOOR_HOME to another folder."
        ) from error


def require_free_disk(path: Path, needed: int) -> None:
    """Raise a `PackError` unless the disk of `path` has `needed` bytes free."""
    free = shutil.disk_usage(path.parent).free
    if free < needed:
        raise PackError(
            f"Building {path} needs about {needed / 1e6:,.0f} MB of free disk, and there are {free / 1e6:,.0f} MB. "
            "Make room there, or set SHOPFLOOR_HOME to a folder on a larger disk."
        )


def write_pack(
    path: Path,
    batches: Iterable[EntryBatch],
    tag: TagTitles | None,
    describe: Callable[[], Mapping[str, Any]],
    *,
    workers: int = 1,
    progress: ProgressCallback = silent,
) -> None:
    """Replace the pack at `path`, inside `building(path)`. `describe` gives its origin once the batches are read.

    Without `tag` no title has nouns: only the classic reward needs them.
    """
    with ExitStack() as stack:

        def spool() -> IO[bytes]:
            return stack.enter_context(tempfile.TemporaryFile(dir=path.parent))

        columns = _Columns(spool)
        texts = PostingsMerger(spool())
        labels = PostingsMerger(spool())
        for products, inverted_texts, inverted_labels in ordered_map(encode, batches, workers):
            columns.add(products)
            texts.add(inverted_texts)
            labels.add(inverted_labels)
        _text_inverter.forget()
        nouns = [rows.UNTAGGED if tag else to_row([])] * len(columns.ids)
        if tag:
            for position, title_nouns in zip(columns.titles_to_tag, tag(columns.titles_to_tag), strict=True):
                nouns[position] = to_row(title_nouns)

        with replacing_pack(path) as file:
            writer = ContainerWriter(file)
            progress("Writing the pack", 0, 3)
            write_table(writer, "nouns", nouns)
            counts = columns.write(writer) | {"tagged": len(nouns) - nouns.count(rows.UNTAGGED)}
            write_lists(writer, "labels", labels.merge())
            progress("Writing the pack", 1, 3)
            postings = texts.merge()
            progress("Writing the pack", 2, 3)
            write_index(writer, postings, columns.ids)
            manifest = {"built_by": __version__, **counts, **describe()}
            writer.finish(manifest, version_for(manifest))
            progress("Writing the pack", 3, 3)


@dataclass
class EncodedProducts:
    """A batch as columns, with one value for each product. Requests name their product by its place in the batch."""

    ids: list[str] = field(default_factory=list)
    record_numbers: list[int] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    prices: list[tuple[float, ...]] = field(default_factory=list)
    listings: list[bytes] = field(default_factory=list)
    details: list[bytes] = field(default_factory=list)
    digests: list[bytes] = field(default_factory=list)
    human: list[tuple[int, bytes]] = field(default_factory=list)
    # The product, the request's row, its attributes and its number of goals.
    synthetic: list[tuple[int, bytes, tuple[str, ...], int]] = field(default_factory=list)


def encode(batch: EntryBatch) -> tuple[EncodedProducts, InvertedBatch, InvertedBatch]:
    """The products, their texts inverted, and their labels inverted."""
    encoded = EncodedProducts()
    documents = []
    labels = []
    for place, (record_number, product, synthetic, human) in enumerate(batch.entries()):
        listing = rows.listing_row(product)
        details = detail_row(product)
        synthetic_row = to_row(synthetic) if synthetic else b""
        human_rows = list(map(to_row, human))
        encoded.ids.append(product.asin)
        encoded.record_numbers.append(record_number)
        encoded.titles.append(product.title)
        encoded.prices.append(product.prices)
        encoded.listings.append(listing)
        encoded.details.append(rows.codecs.compress(details))
        content = b"\n".join([to_bytes(product.asin), listing, details, synthetic_row, *human_rows])
        encoded.digests.append(hashlib.sha256(content).digest())
        encoded.human += [(place, row) for row in human_rows]
        if synthetic:
            goals = math.prod(len(values) for _, values in product.options)
            encoded.synthetic.append((place, synthetic_row, synthetic.attributes, goals))
        documents.append(product.document())
        labels.append(_labels_of(product))
    inverted_texts = _text_inverter.invert(map(chunks_of, documents))
    inverted_labels = Inverter(lambda label: [label]).invert(labels)
    return encoded, inverted_texts, inverted_labels


def detail_row(product: Product) -> bytes:
    """A product's row of details: all but its id, title and prices.

    These are the bytes that `to_row` gives, made several times faster. The two would differ on floats, and details hold
    none.
    """
    # A product of WebShop's ends before the fields of an export's, so that its pack keeps its digest.
    end = None if product.variants else _FIRST_OF_EXPORTS
    details = product[_FIRST_DETAIL:end]
    try:
        return msgspec.json.encode(details)
    except UnicodeEncodeError:
        return to_row(details)


def _labels_of(product: Product) -> list[str]:
    labels = [rows.label("query", product.query), rows.label("category", product.category)]
    labels += [rows.label("attribute", attribute) for attribute in product.attributes]
    if product.variants and suits_tasks(product.options, product.variants):
        labels.append(rows.FOR_TASKS)
    return labels


class _Columns:
    """Everything about products and requests that a pack stores, gathered batch by batch."""

    def __init__(self, spool: Callable[[], IO[bytes]]) -> None:
        self.ids: list[str] = []
        self.titles_to_tag: dict[int, str] = {}
        self._digest = hashlib.sha256()
        self._tables = {name: TableWriter(spool()) for name in ("listings", "details", "human", "synthetic")}
        self._record_numbers = array("I")
        self._low_prices = array("d")
        self._ranged_products = array("i")
        self._high_prices = array("d")
        self._human_products = array("i")
        self._synthetic_products = array("i")
        self._goal_starts = array("q", [0])
        # Many requests list the same attributes, so each distinct list is kept once.
        self._attribute_lists: dict[tuple[str, ...], int] = {}
        self._attribute_list_of_request = array("i")

    def add(self, batch: EncodedProducts) -> None:
        """Take the next batch."""
        first = len(self.ids)
        self.ids += batch.ids
        self._digest.update(b"".join(batch.digests))
        self._record_numbers.extend(batch.record_numbers)
        self._tables["listings"].extend(batch.listings)
        self._tables["details"].extend(batch.details)
        for position, prices in enumerate(batch.prices, first):
            self._low_prices.append(prices[0])
            if len(prices) > 1:
                self._ranged_products.append(position)
                self._high_prices.append(prices[1])
        self._tables["human"].extend([row for _, row in batch.human])
        self._human_products.extend(first + place for place, _ in batch.human)
        self._add_synthetic_requests(batch, first)
        self._choose_titles_to_tag(batch, first)

    def _add_synthetic_requests(self, batch: EncodedProducts, first: int) -> None:
        self._tables["synthetic"].extend([row for _, row, _, _ in batch.synthetic])
        lists = self._attribute_lists
        for place, _, attributes, goals in batch.synthetic:
            if self._goal_starts[-1] + goals > MAX_SYNTHETIC_GOALS:
                raise DataError(
                    f"Product record {batch.record_numbers[place]} ({batch.ids[place]}): the field "
                    f"'customization_options' takes the catalogue past its limit of {MAX_SYNTHETIC_GOALS:,} "
                    "synthetic goals, one for each combination of options. Remove that product's instruction."
                )
            self._synthetic_products.append(first + place)
            self._goal_starts.append(self._goal_starts[-1] + goals)
            self._attribute_list_of_request.append(lists.setdefault(attributes, len(lists)))

    def _choose_titles_to_tag(self, batch: EncodedProducts, first: int) -> None:
        if len(self.ids) <= FULLY_TAGGED_PRODUCTS:
            self.titles_to_tag.update(enumerate(batch.titles, first))
            return
        self.titles_to_tag.update((first + place, batch.titles[place]) for place, _ in batch.human)
        if first <= FULLY_TAGGED_PRODUCTS:
            self.titles_to_tag = {position: self.titles_to_tag[position] for position in self._human_products}

    def write(self, writer: ContainerWriter) -> dict[str, Any]:
        """Write the sections, and give the digest and the counts for the manifest."""
        write_dictionary(writer, "ids", self.ids)
        for name, table in self._tables.items():
            table.write(writer, name)
        arrays: dict[str, array[Any]] = {
            "record_numbers": self._record_numbers,
            "prices.low": self._low_prices,
            "prices.ranged_products": self._ranged_products,
            "prices.high": self._high_prices,
            "human.products": self._human_products,
            "synthetic.products": self._synthetic_products,
            "synthetic.goal_starts": self._goal_starts,
            "synthetic.weights": self._weights(),
        }
        for name, column in arrays.items():
            writer.add(name, np.asarray(column))
        return {
            "digest": self._digest.hexdigest(),
            "products": len(self.ids),
            "human_goals": len(self._human_products),
            "synthetic_goals": self._goal_starts[-1],
        }

    def _weights(self) -> array[float]:
        goals_of_list = np.bincount(np.asarray(self._attribute_list_of_request), np.diff(self._goal_starts))
        listed: Counter[str] = Counter()
        for attributes, goals in zip(self._attribute_lists, goals_of_list.tolist(), strict=True):
            for attribute in attributes:
                listed[attribute] += int(goals)
        # From left to right, as `sum` added floats before Python 3.12. A request with no goals has no counts.
        weights = [
            reduce(add, [1 / max(listed[attribute], 1) for attribute in attributes]) / len(attributes)
            for attributes in self._attribute_lists
        ]
        return array("d", map(weights.__getitem__, self._attribute_list_of_request))
