"""The title nouns of a new pack. Those of the official 1,000 titles ship as positions, so `small` needs no spaCy."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files

from shopfloor.data.official import FILES_BY_PROFILE, TAGGER_NAME, TAGGER_WEIGHTS_SHA256
from shopfloor.data.tagger import Tagger, find_tagger
from shopfloor.data.tagging import tag_titles
from shopfloor.errors import DataError
from shopfloor.progress import Progress, silent

# The pinned tagger, on a machine that lacks it.
_ABSENT_TAGGER = Tagger(TAGGER_NAME, TAGGER_WEIGHTS_SHA256, "")
# The official 1,000 products stay below this however they were saved.
_MAX_SMALL_BYTES = 10 * FILES_BY_PROFILE["small"][0].size


def choose_tagger(named: str | os.PathLike[str] | None, product_bytes: int) -> Tagger:
    """The tagger of an import. Only a catalogue that could be `small` may start without it."""
    try:
        return find_tagger(named)
    except DataError:
        if named or os.environ.get("SHOPFLOOR_TAGGER") or product_bytes > _MAX_SMALL_BYTES:
            raise
    return _ABSENT_TAGGER


def title_nouns(
    tagger: Tagger, titles: Mapping[int, str], *, workers: int = 1, progress: Progress = silent
) -> list[Sequence[str]]:
    if tagger.sha256 == TAGGER_WEIGHTS_SHA256 and (nouns := shipped_nouns(list(titles.values()))):
        return nouns
    return tag_titles(tagger if tagger.folder else find_tagger(), titles, workers=workers, progress=progress)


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
    return hashlib.sha256(json.dumps(titles).encode()).hexdigest()
