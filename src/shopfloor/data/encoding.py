"""The part of a build that runs in parallel: from a batch of entries to rows and postings."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from shopfloor.data import rows
from shopfloor.data.product import Entry, Product
from shopfloor.data.variants import suits_tasks
from shopfloor.search.analyzer import analyze, chunks_of
from shopfloor.search.postings import InvertedBatch, Inverter
from shopfloor.storage.tables import to_bytes, to_row

text_inverter = Inverter(analyze)
_FIRST_DETAIL, _FIRST_OF_EXPORTS = map(Product._fields.index, ("description", "variants"))


class Batch(Protocol):
    def entries(self) -> Iterable[Entry]: ...


@dataclass
class EncodedProducts:
    """Columns with one value for each product. Requests name their product by its place in the batch."""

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


def detail_row(product: Product) -> bytes:
    """The bytes that `to_row` gives, several times faster. The two would differ on floats, and these hold none."""
    # A product of WebShop's ends before the fields of an export's, so that its pack keeps its digest.
    details = product[_FIRST_DETAIL : None if product.variants else _FIRST_OF_EXPORTS]
    try:
        return msgspec.json.encode(details)
    except UnicodeEncodeError:
        return to_row(details)


def encode(batch: Batch) -> tuple[EncodedProducts, InvertedBatch, InvertedBatch]:
    """The products, their texts inverted, and their labels inverted."""
    encoded = EncodedProducts()
    documents, labels = [], []
    for place, (record_number, product, synthetic, human) in enumerate(batch.entries()):
        listing, details = rows.listing_row(product), detail_row(product)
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
        labels.append(
            [rows.label("query", product.query), rows.label("category", product.category)]
            + [rows.label("attribute", attribute) for attribute in product.attributes]
            + ([rows.FOR_TASKS] if product.variants and suits_tasks(product.options, product.variants) else [])
        )
    return encoded, text_inverter.invert(map(chunks_of, documents)), Inverter(lambda label: [label]).invert(labels)
