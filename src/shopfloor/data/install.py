"""From the name of an official data set to its files and its pack."""

from __future__ import annotations

import os
from pathlib import Path

from shopfloor.data.download import fetch_files, fetch_tagger
from shopfloor.data.home import downloads_folder, pack_path, taggers_folder
from shopfloor.data.importer import import_files
from shopfloor.data.locate import open_if_sound
from shopfloor.data.nouns import choose_tagger
from shopfloor.data.official import FILES_BY_PROFILE
from shopfloor.data.sources.webshop import SourceFiles
from shopfloor.data.tagger import Tagger, find_tagger
from shopfloor.data.verify import has_official_sources, is_intact
from shopfloor.errors import DataError, require_choice, require_extra
from shopfloor.progress import Progress, silent


def install(
    what: str,
    *,
    source: Path | None = None,
    tagger: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Path:
    """Fetch and import a profile, or fetch only the human instructions (`goals`) or the `tagger`. Gives its path."""
    require_choice("data set", what, [*FILES_BY_PROFILE, "tagger"])
    if what == "tagger":
        return fetch_tagger(taggers_folder(), source=source, progress=progress)
    if what == "goals":
        return fetch_files(what, downloads_folder(), source=source, progress=progress)[0]
    chosen = _tagger(what, tagger, source, progress)
    if _is_installed(what, chosen):
        return pack_path(what)
    files = SourceFiles(*fetch_files(what, downloads_folder(), source=source, progress=progress))
    return import_files(what, files, tagger=chosen.folder, workers=workers, progress=progress).path


def _is_installed(profile: str, tagger: Tagger) -> bool:
    pack = open_if_sound(pack_path(profile))
    if pack is None or pack.info.tagger["sha256"] != tagger.sha256:
        return False
    return has_official_sources(pack, profile) and is_intact(pack)


def _tagger(profile: str, named: str | None, source: Path | None, progress: Progress) -> Tagger:
    """What could stop the import is settled before gigabytes are downloaded."""
    if profile != "small":
        require_extra("spacy", "data")
    try:
        return choose_tagger(named, FILES_BY_PROFILE[profile][0].size)
    except DataError:
        if named or os.environ.get("SHOPFLOOR_TAGGER"):
            raise
    return find_tagger(fetch_tagger(taggers_folder(), source=source, progress=progress))
