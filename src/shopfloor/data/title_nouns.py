"""The nouns of a pack's titles: those that ship for the official 1,000, and those that the tagger finds."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import IO

import numpy as np

from shopfloor.data.build import building, require_free_disk
from shopfloor.data.official import FILES_BY_PROFILE, TAGGER_NAME, TAGGER_WEIGHTS_SHA256
from shopfloor.data.pack import Pack, open_pack, replacing_pack
from shopfloor.data.tagger import Tagger, find_same_tagger, find_tagger, named_tagger
from shopfloor.data.workers import default_workers, ordered_map
from shopfloor.errors import DataError, UsageError
from shopfloor.progress import ProgressCallback, silent
from shopfloor.storage.container import ContainerWriter
from shopfloor.storage.files import replacing
from shopfloor.storage.tables import to_row, write_table

# Also the most work that an interrupted `tag_pack` loses for each worker.
TITLES_PER_PART = 1024
_STAGE = "Tagging titles"
# The pinned tagger, on a machine that lacks it.
_ABSENT_TAGGER = Tagger(TAGGER_NAME, TAGGER_WEIGHTS_SHA256, "")
# The official 1,000 products stay below this however they were saved.
_MAX_SMALL_BYTES = 10 * FILES_BY_PROFILE["small"][0].size


def choose_tagger(named: str | os.PathLike[str] | None, product_bytes: int) -> Tagger:
    """The tagger of an import. Only a catalogue that could be `small` may start without it."""
    try:
        return find_tagger(named)
    except DataError:
        if named_tagger(named) or product_bytes > _MAX_SMALL_BYTES:
            raise
    return _ABSENT_TAGGER


def find_nouns(
    tagger: Tagger, titles: Mapping[int, str], *, workers: int = 1, progress: ProgressCallback = silent
) -> list[Sequence[str]]:
    """The nouns of each title: the shipped ones where they apply, and else those that the tagger finds."""
    if tagger.sha256 == TAGGER_WEIGHTS_SHA256 and (nouns := shipped_nouns(list(titles.values()))):
        return nouns
    present = tagger if tagger.folder else find_tagger()
    return tag_titles(present, titles, workers=workers, progress=progress)


def shipped_nouns(titles: Sequence[str]) -> list[Sequence[str]] | None:
    """What the pinned tagger finds in these titles, if they are the official 1,000."""
    shipped = json.loads(files("shopfloor.data").joinpath("small_nouns.json").read_bytes())
    if titles_digest(titles) != shipped["titles_sha256"]:
        return None
    # Each title has the start and the end of each of its nouns, in turn.
    return [
        [title[start:end].lower() for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
        for title, bounds in zip(titles, shipped["bounds"], strict=True)
    ]


def titles_digest(titles: Sequence[str]) -> str:
    """The checksum by which the official 1,000 titles are recognised."""
    return hashlib.sha256(json.dumps(titles).encode()).hexdigest()


def tag_titles(
    tagger: Tagger, titles: Mapping[int, str], *, workers: int = 1, progress: ProgressCallback = silent
) -> list[Sequence[str]]:
    """The nouns that the tagger finds in each title, in the order of `titles`."""
    texts = list(titles.values())
    parts = (texts[first : first + TITLES_PER_PART] for first in range(0, len(texts), TITLES_PER_PART))
    nouns: list[Sequence[str]] = []
    progress(_STAGE, 0, len(texts))
    for part in ordered_map(tagger.nouns, parts, workers):
        nouns += part
        progress(_STAGE, len(nouns), len(texts))
    return nouns


def is_tagged(path: Path) -> bool:
    """Whether the pack stores the nouns of every title."""
    info = open_pack(path).info
    return info.tagged == info.products


def tag_pack(
    path: Path,
    *,
    tagger: str | os.PathLike[str] | None = None,
    workers: int | None = 1,
    progress: ProgressCallback = silent,
) -> Pack:
    """Store the nouns of every title in the pack. Finished parts are kept beside it, so a later call goes on."""
    if tagger:
        _require_own_tagger(open_pack(path), find_tagger(tagger))
    if is_tagged(path):
        return open_pack(path)
    with building(path):
        # Another process may have tagged it while this one waited for the lock.
        if not is_tagged(path):
            work = path.with_name(f"{path.name}.tagging")
            parts = _tag_in_parts(open_pack(path), work, tagger, workers or default_workers(), progress)
            nouns = (row for part in parts for row in _read_part(part))
            with replacing_pack(path) as file:
                _copy_with_nouns(open_pack(path), nouns, file)
            shutil.rmtree(work)
        return open_pack(path)


def _require_own_tagger(pack: Pack, named: Tagger) -> None:
    if named.sha256 != pack.info.tagger["sha256"]:
        raise UsageError(
            f"--tagger names {named.name} in {named.folder}, but the pack {pack.name} was built with other weights "
            f"({pack.info.tagger['name']}). Leave out --tagger, or import the files again with it."
        )


def _tag_in_parts(
    pack: Pack, work: Path, tagger: str | os.PathLike[str] | None, workers: int, progress: ProgressCallback
) -> list[Path]:
    chosen = find_same_tagger(Tagger(**pack.info.tagger), tagger)
    require_free_disk(pack.path, int(1.2 * pack.container.size))
    folder = work / f"{pack.info.digest[:16]}-{chosen.sha256[:16]}"
    parts = {
        folder / f"{first}+{TITLES_PER_PART}.jsonl": range(len(pack))[first : first + TITLES_PER_PART]
        for first in range(0, len(pack), TITLES_PER_PART)
    }
    lacking = {file: positions for file, positions in parts.items() if len(_read_part(file)) != len(positions)}
    titles = ([pack.listing_at(position)[0] for position in positions] for positions in lacking.values())
    done = len(pack) - sum(map(len, lacking.values()))
    progress(_STAGE, done, len(pack))
    for file, nouns in zip(lacking, ordered_map(chosen.nouns, titles, workers), strict=True):
        with replacing(file) as part:
            part.writelines(to_row(find_nouns) + b"\n" for find_nouns in nouns)
        done += len(nouns)
        progress(_STAGE, done, len(pack))
    return list(parts)


def _read_part(file: Path) -> list[bytes]:
    return file.read_bytes().split(b"\n")[:-1] if file.exists() else []


def _copy_with_nouns(pack: Pack, nouns: Iterator[bytes], file: IO[bytes]) -> None:
    container = pack.container
    writer = ContainerWriter(file)
    write_table(writer, "nouns", list(nouns))
    for name, section in container.sections.items():
        if not name.startswith("nouns."):
            # A copy gets a fresh checksum, which must not hide damage.
            container.check(name)
            writer.add_blocks(name, np.dtype(section["dtype"]), container.blocks(name))
    writer.finish(container.manifest | {"tagged": len(pack)}, container.version)
