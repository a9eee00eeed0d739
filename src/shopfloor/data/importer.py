"""Building packs: from WebShop's files, from the first records of another pack, and from the sample."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shopfloor.data.build import building, require_free_disk, write_pack
from shopfloor.data.home import SAMPLE, pack_path
from shopfloor.data.pack import Pack, open_pack
from shopfloor.data.product import Entry, Request
from shopfloor.data.tagger import Tagger
from shopfloor.data.title_nouns import choose_tagger, find_nouns, tag_titles
from shopfloor.data.webshop_files import BATCH_RECORDS, CatalogueReader, SourceFiles
from shopfloor.data.workers import default_workers
from shopfloor.errors import UsageError
from shopfloor.progress import ProgressCallback, silent
from shopfloor.storage.files import estimate_content_size
from shopfloor.storage.tables import from_row

# The pack and its spools together, for each byte of JSON.
DISK_PER_JSON_BYTE = 1.1
_SAMPLE_TAGGER = Tagger("the sample's word lists", "", "")


def new_pack_path(name: str) -> Path:
    """Where an import stores the pack `name`. The sample's name is refused."""
    if name == SAMPLE:
        raise UsageError(f"The name {SAMPLE!r} is taken by the built-in sample. Choose another.")
    return pack_path(name)


def import_files(
    name: str,
    files: SourceFiles,
    *,
    tagger: str | os.PathLike[str] | None = None,
    workers: int | None = 1,
    progress: ProgressCallback = silent,
) -> Pack:
    """Build the pack `name`, in place of any pack that has this name."""
    path = new_pack_path(name)
    with building(path):
        write_from_files(path, files, tagger=tagger, workers=workers or default_workers(), progress=progress)
        return open_pack(path)


def write_from_files(
    path: Path,
    files: SourceFiles,
    *,
    tagger: str | os.PathLike[str] | None = None,
    workers: int = 1,
    progress: ProgressCallback = silent,
) -> None:
    """Write the pack of WebShop's files at `path`, inside `building(path)`."""
    stamps = files.stamps()
    chosen = choose_tagger(tagger, estimate_content_size(files.products))
    json_bytes = sum(map(estimate_content_size, files.by_slot().values()))
    require_free_disk(path, int(DISK_PER_JSON_BYTE * json_bytes))
    reader = CatalogueReader(files, progress)

    def describe() -> dict[str, Any]:
        sources = {slot: {"sha256": reader.checksums[slot], **stamp} for slot, stamp in stamps.items()}
        return origin(path.stem, reader.records, chosen) | {"sources": sources}

    tag = partial(find_nouns, chosen, workers=workers, progress=progress)
    write_pack(path, reader.batches(), tag, describe, workers=workers, progress=progress)


def origin(name: str, records: int, tagger: Tagger) -> dict[str, Any]:
    """What a manifest says of where a pack comes from."""
    return {
        "name": name,
        "records": records,
        "tagger": tagger._asdict(),
        "sources": {},
        "derived_from": None,
        "is_sample": False,
    }


class _Slice(NamedTuple):
    """Products of a pack, as a batch."""

    pack: Pack
    positions: range

    def entries(self) -> Iterator[Entry]:
        """The products with their requests, read from the pack."""
        record_numbers = self.pack.container.numbers("record_numbers")
        for position in self.positions:
            synthetic = self._requests("synthetic", position)
            human = self._requests("human", position)
            product = self.pack.product_at(position)
            yield Entry(record_numbers[position], product, synthetic[0] if synthetic else None, tuple(human))

    def _requests(self, kind: str, position: int) -> list[Request]:
        products = self.pack.container.array(f"{kind}.products")
        first, end = products.searchsorted(np.array([position, position + 1], products.dtype))
        return [self.pack.request(kind, number) for number in range(first, end)]


def write_derived(path: Path, parent: Pack, num_products: int) -> None:
    """Build the pack that the first `num_products` records of the parent's product file give."""
    size = int(np.count_nonzero(parent.container.array("record_numbers") <= num_products))
    if not size:
        raise UsageError(f"The first {num_products} records hold no usable product. Raise num_products.")
    require_free_disk(path, 2 * parent.container.size * size // len(parent))
    batches = (_Slice(parent, range(size)[first : first + BATCH_RECORDS]) for first in range(0, size, BATCH_RECORDS))

    def tag(titles: Mapping[int, str]) -> list[Sequence[str]]:
        missing = {position: title for position, title in titles.items() if not parent.noun_rows[position]}
        tagged = dict(zip(missing, tag_titles(parent.tagger, missing), strict=True)) if missing else {}
        return [tagged[position] if position in tagged else from_row(parent.noun_rows[position]) for position in titles]

    described = origin(f"{parent.name}[:{num_products}]", num_products, Tagger(**parent.info.tagger)) | {
        "derived_from": {"digest": parent.info.digest, "num_products": num_products},
        "is_sample": parent.info.is_sample,
    }
    if parent.info.export:
        described["export"] = parent.info.export
    write_pack(path, batches, None if parent.info.export else tag, lambda: described)


def write_sample(path: Path) -> None:
    """Write the pack of the built-in sample at `path`, inside `building(path)`."""
    from shopfloor.data.sample import sample_catalogue

    sample = sample_catalogue()
    described = origin(SAMPLE, len(sample.products), _SAMPLE_TAGGER) | {"is_sample": True}
    with tempfile.TemporaryDirectory() as folder:
        files = SourceFiles(*(Path(folder, slot) for slot in SourceFiles._fields))
        for slot, file in files.by_slot().items():
            file.write_text(json.dumps(getattr(sample, slot)))
        batches = CatalogueReader(files, silent).batches()
        write_pack(path, batches, lambda titles: [sample.nouns[title] for title in titles.values()], lambda: described)
