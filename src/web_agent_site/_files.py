"""From the paths that old code gives to a pack. The files may have moved, or never have been downloaded."""

from __future__ import annotations

from pathlib import Path

from shopfloor.data.file_packs import file_checksum, find_official_pack, pack_for_files
from shopfloor.data.locate import FETCHED_PROFILES
from shopfloor.data.official import FILES_BY_PROFILE
from shopfloor.data.pack import Pack
from shopfloor.data.sources.webshop import SourceFiles
from shopfloor.errors import DataError
from web_agent_site._notices import notice

_SMALL_ATTRIBUTES, _FULL_ATTRIBUTES = "items_ins_v2_1000.json", "items_ins_v2.json"
# With the small attribute file, the full catalogue would load and quietly give other rewards.
_ATTRIBUTES_OF = {
    "items_shuffle_1000.json": (_SMALL_ATTRIBUTES, _FULL_ATTRIBUTES),
    "items_shuffle.json": (_FULL_ATTRIBUTES,),
}
_INSTRUCTIONS = "items_human_ins.json"
_MISSING = {
    "products": "There is no product file at {}. Check file_path",
    "attributes": "There is no attribute file at {}. Put it there, or name it with attr_path",
    "instructions": "Human goals need {}. Put the file there",
}


def pack_of_files(file_path: Path, attr_path: Path | None, human_path: Path | None, human_goals: bool) -> Pack:
    """The pack of a product file, and of the other two files: those named, or else those beside it."""
    names = _ATTRIBUTES_OF.get(_plain_name(file_path), (_FULL_ATTRIBUTES, _SMALL_ATTRIBUTES))
    products = _existing_or_first(file_path)
    attributes = _existing_or_first(*([attr_path] if attr_path else [file_path.parent / name for name in names]))
    instructions = _existing_or_first(
        *([human_path] if human_path else [path.parent / _INSTRUCTIONS for path in (products, attributes)])
    )
    files = SourceFiles(products, attributes, instructions if human_goals or instructions.is_file() else None)
    if all(path.is_file() for path in files.by_slot().values()):
        return pack_for_files(files)
    return _stand_in(SourceFiles(products, attributes, instructions if human_goals else None).by_slot())


def _stand_in(files: dict[str, Path]) -> Pack:
    """The installed pack of an official catalogue: the missing files have its names, and the others its content."""
    missing = {slot: path for slot, path in files.items() if not path.is_file()}
    first_slot, first_path = next(iter(missing.items()))
    remedy = ", or leave it out and run `shopfloor data fetch small` (or `full`)" if first_slot == "products" else ""
    for profile in FETCHED_PROFILES:
        official = dict(zip(SourceFiles._fields, FILES_BY_PROFILE[profile], strict=False))
        if any(_plain_name(path) != official[slot].name for slot, path in missing.items()):
            continue
        pack = find_official_pack(profile, human_goals="instructions" in files)
        if pack is None:
            if _plain_name(files["products"]) == official["products"].name:
                remedy = f", or run `shopfloor data fetch {profile}`"
            continue
        others = [
            path
            for slot, path in files.items()
            if slot not in missing
            and file_checksum(path) not in (official[slot].sha256, pack.info.sources.get(slot, {}).get("sha256"))
        ]
        if not others:
            notice(f"{first_path} does not exist, so the installed pack {pack.name} of that catalogue is used.")
            return pack
        remedy = f". The pack {pack.name} cannot stand in, since {others[0]} is not its own"
    raise DataError(f"{_MISSING[first_slot].format(first_path)}{remedy}.")


def _plain_name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _existing_or_first(*paths: Path) -> Path:
    return next((file for path in paths for file in (path, Path(f"{path}.gz")) if file.is_file()), paths[0])
