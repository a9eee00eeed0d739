"""Which pack the drop-in opens."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from shopfloor.data.home import default_profile, pack_path
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.data.profiles import FETCHED_PROFILES, find_pack
from shopfloor.data.tagger import find_tagger
from shopfloor.errors import DataError, PackError, UsageError

PathName = str | os.PathLike[str]

_SMALL_ATTRIBUTES, _FULL_ATTRIBUTES = "items_ins_v2_1000.json", "items_ins_v2.json"
# With the small attribute file, the full catalogue would load and quietly give other rewards.
_ATTRIBUTES_OF = {
    "items_shuffle_1000.json": (_SMALL_ATTRIBUTES, _FULL_ATTRIBUTES),
    "items_shuffle.json": (_FULL_ATTRIBUTES,),
}
_INSTRUCTIONS = "items_human_ins.json"

# `get_reward` is given no shop, so it looks in these for a title's nouns before it loads the tagger.
_in_use: WeakValueDictionary[Path, Pack] = WeakValueDictionary()


def note_in_use(pack: Pack) -> None:
    _in_use[pack.path] = pack


def default_pack() -> Pack:
    """Never the sample unasked: its scores would pass for WebShop's."""
    profile = default_profile() or next((name for name in FETCHED_PROFILES if pack_path(name).exists()), None)
    if profile is None:
        raise PackError(
            "There is no WebShop data on this machine. Run `shopfloor data fetch small` (or `full`), give "
            "file_path, or name a pack in SHOPFLOOR_PROFILE (`sample` is a made-up catalogue for trying things out)."
        )
    return find_pack(profile)


def pack_of_files(file_path: PathName, attr_path: PathName | None, *, human_goals: bool) -> Pack:
    """The pack of a product file and the files beside it."""
    from shopfloor.data.by_content import pack_for_files
    from shopfloor.data.sources.webshop import SourceFiles

    products = _plain_or_gzipped(_path("file_path", file_path))
    if products is None:
        raise DataError(
            f"There is no product file at {file_path}. Check file_path, or leave it out and run "
            "`shopfloor data fetch small` (or `full`)."
        )
    names = _ATTRIBUTES_OF.get(products.name.removesuffix(".gz"), (_FULL_ATTRIBUTES, _SMALL_ATTRIBUTES))
    places = [_path("attr_path", attr_path)] if attr_path else [products.with_name(name) for name in names]
    attributes = _plain_or_gzipped(*places)
    if attributes is None:
        raise DataError(f"There is no attribute file at {places[0]}. Put it there, or name it with attr_path.")
    instructions = _plain_or_gzipped(products.with_name(_INSTRUCTIONS), attributes.with_name(_INSTRUCTIONS))
    if human_goals and instructions is None:
        raise DataError(f"Human goals need {products.with_name(_INSTRUCTIONS)}. Put the file there.")
    return pack_for_files(SourceFiles(products, attributes, instructions))


def title_nouns(product: Product) -> Sequence[str]:
    packs = [pack for reference in _in_use.valuerefs() if (pack := reference()) is not None]
    if not packs:
        with suppress(PackError):
            packs = [default_pack()]
    for pack in packs:
        if product.asin in pack and pack.product(product.asin).title == product.title:
            return pack.nouns(product)
    tagger = next((pack.tagger for pack in packs if not pack.info.is_sample), None) or find_tagger()
    return tagger.nouns([product.title])[0]


def _path(name: str, given: PathName) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{name} is a path, not {given!r}.")
    return Path(given).expanduser()


def _plain_or_gzipped(*paths: Path) -> Path | None:
    return next((file for path in paths for file in (path, Path(f"{path}.gz")) if file.is_file()), None)
