"""How products and requests are stored as rows."""

from __future__ import annotations

import threading
from typing import Any

import zstandard

from shopfloor.data.product import Product, Request
from shopfloor.data.variants import Variant
from shopfloor.storage.tables import from_row, to_row

# A title's row in the table of nouns while it is not tagged.
UNTAGGED = b""
# The label of an export's products that tasks may ask for.
FOR_TASKS = "for tasks"


class _Codecs(threading.local):
    """The compressor and the decompressor of rows. A zstd context serves one thread at a time."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codecs = _Codecs()


def listing_row(product: Product) -> bytes:
    """What a page of results shows, kept apart and uncompressed since ten are read for each page."""
    return to_row([product.title, product.prices])


def product_from_rows(asin: str, listing: list[Any], details: bytes) -> Product:
    """The product that a decoded listing and a row of details describe. Only an export's row holds variants."""
    title, prices = listing
    text, bullets, category, query, path, attributes, options, image, pictures, groups, *sold = from_row(details)
    product = Product(
        asin,
        title,
        tuple(prices),
        text,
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
    if not sold:
        return product
    variant_rows, currency = sold
    variants = tuple([Variant(tuple(map(tuple, pairs)), cents, stock) for pairs, cents, stock in variant_rows])
    return product._replace(variants=variants, currency=currency)


def request_from_row(row: memoryview) -> Request:
    """The request that a row holds."""
    text, attributes, options = from_row(row)
    return Request(text, tuple(attributes), tuple(options))


def label(field: str, value: str) -> str:
    """The term under which products with this query, category or attribute are listed."""
    return f"{field}:{value}"
