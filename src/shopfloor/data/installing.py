"""From the name of an official data set to its files and its pack."""

from __future__ import annotations

import os
from pathlib import Path

from shopfloor.data.fetch import fetch_files, fetch_tagger
from shopfloor.data.home import downloads_folder, pack_path, taggers_folder
from shopfloor.data.importing import import_files
from shopfloor.data.official import FILES_BY_PROFILE
from shopfloor.data.pack import Pack
from shopfloor.data.profiles import open_if_sound
from shopfloor.data.sources.webshop import SourceFiles
from shopfloor.data.tagger import Tagger, find_tagger
from shopfloor.data.verifying import has_official_sources, is_intact
from shopfloor.errors import DataError, require_choice, require_extra
from shopfloor.progress import Progress, silent


def install(
    what: str,
    *,
    source: Path | None = None,
    tagger: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Pack | Path:
    """Fetch and import a profile, or fetch only the human instructions (`goals`) or the `tagger` and give the path."""
    require_choice("data set", what, [*FILES_BY_PROFILE, "tagger"])
    if what == "tagger":
        return fetch_tagger(taggers_folder(), source=source, progress=progress)
    if what == "goals":
        return fetch_files(what, downloads_folder(), source=source, progress=progress)[0]
    # What could stop the import is settled before gigabytes are downloaded.
    require_extra("spacy", "data")
    chosen = _tagger(tagger, source, progress)
    pack = open_if_sound(pack_path(what))
    if pack and pack.info.tagger["sha256"] == chosen.sha256 and has_official_sources(pack, what) and is_intact(pack):
        return pack
    files = SourceFiles(*fetch_files(what, downloads_folder(), source=source, progress=progress))
    return import_files(what, files, tagger=chosen.folder, workers=workers, progress=progress)


def _tagger(named: str | None, source: Path | None, progress: Progress) -> Tagger:
    try:
        return find_tagger(named)
    except DataError:
        if named or os.environ.get("SHOPFLOOR_TAGGER"):
            raise
    return find_tagger(fetch_tagger(taggers_folder(), source=source, progress=progress))
