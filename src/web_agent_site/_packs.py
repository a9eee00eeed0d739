"""Which pack the drop-in opens."""

from __future__ import annotations

import os
from pathlib import Path
from weakref import WeakValueDictionary

from shopfloor.data.locate import configured_profile, find_pack
from shopfloor.data.pack import Pack
from shopfloor.errors import PackError, UsageError
from web_agent_site._notices import notice, written_paths

PathName = str | os.PathLike[str]

# `get_reward` and `init_search_engine` are given no shop, so they look in these.
_in_use: WeakValueDictionary[Path, Pack] = WeakValueDictionary()


def note_in_use(pack: Pack) -> None:
    _in_use.pop(pack.path, None)
    _in_use[pack.path] = pack


def packs_in_use() -> list[Pack]:
    """The latest first."""
    return [pack for reference in reversed(_in_use.valuerefs()) if (pack := reference()) is not None]


def choose_pack(
    file_path: PathName | None, attr_path: PathName | None, profile: str | None = None, *, human_goals: bool
) -> Pack:
    """The pack of the files that the caller names, or else of `profile`, or else the default."""
    if file_path := file_path or written_paths["DEFAULT_FILE_PATH"]:
        # Most workers name no files, and start without the code that reads them.
        from web_agent_site._files import pack_of_files

        return pack_of_files(
            _path("file_path", file_path),
            _optional_path("attr_path", attr_path or written_paths["DEFAULT_ATTR_PATH"]),
            _optional_path("HUMAN_ATTR_PATH", written_paths["HUMAN_ATTR_PATH"]),
            human_goals,
        )
    if attr_path:
        raise UsageError("attr_path names the attribute file of a product file. Give file_path too, or neither.")
    if any(written_paths.values()):
        notice("DEFAULT_ATTR_PATH and HUMAN_ATTR_PATH have no effect without a file_path: a pack has its own.")
    return find_pack(profile) if profile else default_pack()


def default_pack() -> Pack:
    """Never the sample unasked: its scores would pass for WebShop's."""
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
