"""Which pack the drop-in opens: that of the files that old code names, or else that of a profile."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from shopfloor.data.locate import FETCHED_PROFILES, configured_profile, find_pack
from shopfloor.data.official import FILES_BY_PROFILE
from shopfloor.data.pack import Pack
from shopfloor.errors import DataError, PackError, UsageError
from web_agent_site._notices import notice, written_paths

if TYPE_CHECKING:
    from shopfloor.data.webshop_files import SourceFiles

# Most workers name no files, so the code that reads them is imported on use.

PathName = str | os.PathLike[str]

_SMALL_ATTRIBUTES = "items_ins_v2_1000.json"
_FULL_ATTRIBUTES = "items_ins_v2.json"
_SMALL_SIZE = 1000
# Published subsets add one suffix to all their files, as in items_shuffle_10000.json.
_PRODUCT_FILE = re.compile(r"items_shuffle(?P<suffix>_(?P<size>[0-9]+)|_.+|)\.json")
_INSTRUCTIONS = "items_human_ins.json"
_MISSING = {
    "products": "There is no product file at {}. Check file_path",
    "attributes": "There is no attribute file at {}. Put it there, or name it with attr_path",
    "instructions": "Human goals need {}. Put the file there",
}

# `get_reward` and `init_search_engine` are given no shop, so they look in these.
_in_use: WeakValueDictionary[Path, Pack] = WeakValueDictionary()


def note_in_use(pack: Pack) -> None:
    """Remember that a shop is open on this pack, for as long as anything holds the pack."""
    _in_use.pop(pack.path, None)
    _in_use[pack.path] = pack


def packs_in_use() -> list[Pack]:
    """The packs of the open shops, the latest first."""
    return [pack for reference in reversed(_in_use.valuerefs()) if (pack := reference()) is not None]


def named_pack(file_path: PathName | None, attr_path: PathName | None, *, human_goals: bool) -> Pack | None:
    """The pack of the files that a caller names, as arguments or on `utils`. None if no product file is named."""
    if file_path := file_path or written_paths["DEFAULT_FILE_PATH"]:
        return _pack_of_files(
            _path("file_path", file_path),
            _optional_path("attr_path", attr_path or written_paths["DEFAULT_ATTR_PATH"]),
            _optional_path("HUMAN_ATTR_PATH", written_paths["HUMAN_ATTR_PATH"]),
            human_goals,
        )
    if attr_path:
        raise UsageError("attr_path names the attribute file of a product file. Give file_path too, or neither.")
    if any(written_paths.values()):
        notice("DEFAULT_ATTR_PATH and HUMAN_ATTR_PATH have no effect without a file_path: a pack has its own.")
    return None


def default_pack() -> Pack:
    """The pack that this machine is set up with. It is never the sample unasked, whose scores would pass for real."""
    profile = configured_profile()
    if profile is None:
        raise PackError(
            "There is no WebShop data on this machine. Run `shopfloor data fetch small` (or `full`), give "
            "file_path, or name a pack in SHOPFLOOR_PROFILE (`sample` is a made-up catalogue for trying things out)."
        )
    return find_pack(profile)


def _optional_path(name: str, given: PathName | None) -> Path | None:
    return _path(name, given) if given else None


def _path(name: str, given: PathName) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{name} is a path, not {given!r}.")
    return Path(given).expanduser()


def _pack_of_files(file_path: Path, attr_path: Path | None, human_path: Path | None, human_goals: bool) -> Pack:
    """The pack of a product file, and of the other two files: those named, or else those beside it."""
    from shopfloor.data.file_packs import pack_for_files
    from shopfloor.data.webshop_files import SourceFiles

    products = _existing_or_first(file_path)
    if attr_path:
        attributes = _existing_or_first(attr_path)
    else:
        attributes = _existing_or_first(*(file_path.parent / name for name in _attribute_names(file_path)))
    if human_path:
        instructions = _existing_or_first(human_path)
    else:
        names = _instruction_names(file_path)
        instructions = _existing_or_first(*(file.parent / name for name in names for file in (products, attributes)))
    files = SourceFiles(products, attributes, instructions if human_goals or instructions.is_file() else None)
    if all(path.is_file() for path in files.by_slot().values()):
        return pack_for_files(files)
    return _stand_in(SourceFiles(products, attributes, instructions if human_goals else None))


def _attribute_names(products: Path) -> list[str]:
    """The names that a product file's attribute file may have, the likeliest first."""
    name = _PRODUCT_FILE.fullmatch(_plain_name(products))
    if name is None:
        return [_FULL_ATTRIBUTES, _SMALL_ATTRIBUTES]
    names = [f"items_ins_v2{name['suffix']}.json", _FULL_ATTRIBUTES]
    # With the small attribute file, a larger catalogue would load and quietly give other rewards.
    is_larger = not name["suffix"] or int(name["size"] or 0) > _SMALL_SIZE
    return names if is_larger else [*names, _SMALL_ATTRIBUTES]


def _instruction_names(products: Path) -> list[str]:
    """The same for its file of human instructions. The official one serves every subset, and so comes first."""
    name = _PRODUCT_FILE.fullmatch(_plain_name(products))
    return [_INSTRUCTIONS, f"items_human_ins{name['suffix']}.json"] if name else [_INSTRUCTIONS]


def _stand_in(needed: SourceFiles) -> Pack:
    """The installed pack of an official catalogue: the missing files have its names, and the others its content."""
    from shopfloor.data.file_packs import file_checksum, find_official_pack

    files = needed.by_slot()
    missing = {slot: path for slot, path in files.items() if not path.is_file()}
    first_slot, first_path = next(iter(missing.items()))
    remedy = ", or leave it out and run `shopfloor data fetch small` (or `full`)" if first_slot == "products" else ""
    for profile in FETCHED_PROFILES:
        official = dict(zip(needed._fields, FILES_BY_PROFILE[profile], strict=False))
        if any(_plain_name(path) != official[slot].name for slot, path in missing.items()):
            continue
        pack = find_official_pack(profile, human_goals="instructions" in files)
        if pack is None:
            if _plain_name(files["products"]) == official["products"].name:
                remedy = f", or run `shopfloor data fetch {profile}`"
            continue
        others = []
        for slot, path in files.items():
            own_checksums = (official[slot].sha256, pack.info.sources.get(slot, {}).get("sha256"))
            if slot not in missing and file_checksum(path) not in own_checksums:
                others.append(path)
        if not others:
            notice(f"{first_path} does not exist, so the installed pack {pack.name} of that catalogue is used.")
            return pack
        remedy = f". The pack {pack.name} cannot stand in, since {others[0]} is not its own"
    raise DataError(f"{_MISSING[first_slot].format(first_path)}{remedy}.")


def _plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _existing_or_first(*paths: Path) -> Path:
    """The first of the paths that is a file, plain or gzipped; or else the first path."""
    for path in paths:
        for file in (path, Path(f"{path}.gz")):
            if file.is_file():
                return file
    return paths[0]
