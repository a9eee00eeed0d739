"""An open pack: products, requests, nouns and the index, read from one mapped file."""

from __future__ import annotations

import gc
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import IO, Any

import zstandard

from shopfloor.data import rows
from shopfloor.data.home import installed_packs
from shopfloor.data.product import Product, Request
from shopfloor.data.tagger import Tagger, find_same_tagger
from shopfloor.errors import PackError, UsageError
from shopfloor.search.index import Index, PostingLists
from shopfloor.storage.caches import Memo
from shopfloor.storage.container import FORMAT_VERSION, Container
from shopfloor.storage.files import replacing
from shopfloor.storage.tables import ByteTable, Dictionary, from_row, to_text

# Checking this much takes milliseconds. Larger packs are checked by `shopfloor data verify`.
_CHECKED_ON_OPENING_BYTES = 32_000_000
_CACHED_PRODUCTS = 1024
_CACHED_NOUNS = 4096


@dataclass(frozen=True)
class PackInfo:
    """What a pack's manifest says of it: its counts, and where it comes from."""

    name: str
    # Of the loaded products and goals: equal for packs that give the same shop, whatever files they came from.
    digest: str
    records: int
    products: int
    human_goals: int
    synthetic_goals: int
    tagged: int
    # The tagger's `name`, `sha256` and `folder`.
    tagger: dict[str, str]
    # By slot, each file's `sha256` (after gzip), `path`, `size` and `mtime_ns`. A derived pack has none.
    sources: dict[str, dict[str, Any]]
    # For a derived pack, the `digest` of its parent and its `num_products`.
    derived_from: dict[str, Any] | None
    # The built-in sample, or a part of it: its scores are not WebShop scores.
    is_sample: bool
    built_by: str
    # For a shop's own export, its `format` and its `currency`.
    export: dict[str, str] | None

    def to_json(self) -> dict[str, Any]:
        """The fields, as a JSON object."""
        return asdict(self)


def upgrade(manifest: Mapping[str, Any], version: int) -> dict[str, Any]:
    """A manifest of any version in today's form. Version 2 added exports, and the sections did not change."""
    if version == 1:
        return {**manifest, "export": None}
    return dict(manifest)


def version_for(manifest: Mapping[str, Any]) -> int:
    """The oldest version that can hold a new pack, so that older releases read every pack that they can."""
    return FORMAT_VERSION if manifest.get("export") else 1


class Pack:
    """An open pack, which is also the collection of its products.

    Products are numbered by position, in catalogue order.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        container = Container(path)
        self.container = container
        manifest = upgrade(container.manifest, container.version)
        self.info = PackInfo(**{field.name: manifest[field.name] for field in fields(PackInfo)})
        # A copy goes by its file's name. The names of the sample's and of derived packs' files are only cache keys.
        is_cached = self.info.is_sample or self.info.derived_from
        self.name = self.info.name if is_cached else path.stem
        if container.size <= _CHECKED_ON_OPENING_BYTES:
            for section in container.sections:
                container.check(section)
        self.index = Index(container)
        self.labels = PostingLists(container, "labels")
        self._ids = Dictionary(container, "ids")
        self._listings = ByteTable(container, "listings")
        self._details = ByteTable(container, "details")
        self._requests = {kind: ByteTable(container, kind) for kind in ("human", "synthetic")}
        self.noun_rows = ByteTable(container, "nouns")
        self._products = Memo(self._read_product, _CACHED_PRODUCTS)
        self._nouns = Memo(self._find_nouns, _CACHED_NOUNS)

    def __len__(self) -> int:
        return self.info.products

    def __iter__(self) -> Iterator[Product]:
        return map(self.product_at, range(len(self)))

    def __contains__(self, asin: object) -> bool:
        return isinstance(asin, str) and self._ids.find(asin) is not None

    def __reduce__(self) -> tuple[Callable[..., Pack], tuple[Path, str]]:
        return _reopen, (self.path, self.info.digest)

    def position(self, asin: str) -> int:
        """The position of the product with this id. An unknown id is a `UsageError`."""
        position = self._ids.find(asin)
        if position is None:
            raise UsageError(f"The pack {self.name} has no product {asin[:40]!r}. Use an id that a search gives.")
        return position

    def asin_at(self, position: int) -> str:
        """The id of the product at a position."""
        return to_text(self._ids[position])

    def product(self, asin: str) -> Product:
        """The product with this id."""
        return self._products[asin]

    def product_at(self, position: int) -> Product:
        """The product at a position."""
        return self._products[self.asin_at(position)]

    def listing_at(self, position: int) -> list[Any]:
        """A product's title and prices, without the cost of reading the rest."""
        try:
            listing: list[Any] = from_row(self._listings[position])
        except ValueError as error:
            raise self.container.damaged(f"product {position} cannot be read") from error
        return listing

    def request(self, kind: str, number: int) -> Request:
        """A request of the kind `human` or `synthetic`, by its number among those of that kind."""
        return rows.request_from_row(self._requests[kind][number])

    def nouns(self, product: Product) -> tuple[str, ...]:
        """The nouns of a product's title: stored, or else tagged now."""
        return self._nouns[product.asin]

    @cached_property
    def tagger(self) -> Tagger:
        """The tagger that the pack was built with, wherever it is on this machine."""
        return find_same_tagger(Tagger(**self.info.tagger))

    def _read_product(self, asin: str) -> Product:
        position = self.position(asin)
        try:
            details = rows.codecs.decompress(self._details[position])
        except zstandard.ZstdError as error:
            raise self.container.damaged(f"product {position} cannot be read") from error
        return rows.product_from_rows(asin, self.listing_at(position), details)

    def _find_nouns(self, asin: str) -> tuple[str, ...]:
        position = self.position(asin)
        if row := self.noun_rows[position]:
            return tuple(from_row(row))
        _announce_tagging(self.path)
        title, _ = self.listing_at(position)
        return tuple(self.tagger.nouns([title])[0])


def tag_command(path: Path) -> str:
    """The command that tags the rest of a pack's titles."""
    name = path.stem if path in installed_packs().values() else str(path)
    return f"shopfloor data tag {shlex.quote(name)}"


@cache
def _announce_tagging(path: Path) -> None:
    print(f"This process loads spaCy to tag titles. To avoid that, run: {tag_command(path)}", file=sys.stderr)


def open_pack(path: Path) -> Pack:
    """The pack now at `path`. Those who open the same file share one object, and so its caches."""
    try:
        status = path.stat()
    except OSError as error:
        raise PackError(f"There is no pack at {path}. `shopfloor data list` shows the local packs.") from error
    return _open_version(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns)


@contextmanager
def replacing_pack(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of a pack. The old one is unmapped first, as Windows requires.

    The caller must not hold the old pack when the block ends.
    """
    with replacing(path) as file:
        yield file
        if path.exists():
            forget_packs()


def forget_packs() -> None:
    """Unmap the packs that nothing but the cache of open packs holds."""
    _open_version.cache_clear()
    # A pack and its caches refer to each other.
    gc.collect()


@lru_cache(maxsize=8)
def _open_version(path: Path, *version: int) -> Pack:
    return Pack(path)


def _reopen(path: Path, digest: str) -> Pack:
    pack = open_pack(path)
    if pack.info.digest != digest:
        raise PackError(f"The pack at {path} is not the one that this shop was saved with. Put that pack back there.")
    return pack
