"""How products and requests are stored as rows."""

from __future__ import annotations

import threading
from typing import Any

import zstandard

from shopfloor.data.product import Product, Request
from shopfloor.storage.tables import from_row, to_row

# A title's row in the table of nouns while it is not tagged.
UNTAGGED = b""


class _Codecs(threading.local):
    """A zstd context serves one thread at a time."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codecs = _Codecs()


def listing_row(product: Product) -> bytes:
    """What a page of results shows, kept apart and uncompressed since ten are read for each page."""
    return to_row([product.title, product.prices])


def product_from_rows(asin: str, listing: list[Any], details: bytes) -> Product:
    title, prices = listing
    description, bullets, category, query, path, attributes, options, image, pictures, groups = from_row(details)
    return Product(
        asin,
        title,
        tuple(prices),
        description,
        tuple(bullets),
        category,
        query,
        path,
        tuple(attributes),
        tuple([(name, tuple(values)) for name, values in options]),
        image,
        tuple(map(tuple, pictures)),
        tuple(groups),
    )


def request_from_row(row: memoryview) -> Request:
    text, attributes, options = from_row(row)
    return Request(text, tuple(attributes), tuple(options))


def label(field: str, value: str) -> str:
    """The term under which products with this query, category or attribute are listed."""
    return f"{field}:{value}"
