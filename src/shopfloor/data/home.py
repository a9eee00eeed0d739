"""Where packs, downloads and caches live."""

from __future__ import annotations

import os
import re
from pathlib import Path

from shopfloor.errors import UsageError

SAMPLE = "sample"
SUFFIX = ".pack"
_WRITTEN_FOLDERS = ("cache", "packs", "server")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def home() -> Path:
    """The folder of packs, downloads and caches: `SHOPFLOOR_HOME`, or else the platform's data folder."""
    if chosen := os.environ.get("SHOPFLOOR_HOME"):
        return Path(chosen).expanduser().absolute()
    return _own_folder()


def writable_home() -> Path:
    """The home if this user may write there, and else the user's own folder. A cluster often shares a read-only one."""
    shared = home()
    nearest = next(folder for folder in (shared, *shared.parents) if os.path.lexists(folder))
    inner = [shared / name for name in _WRITTEN_FOLDERS if os.path.lexists(shared / name)]
    is_writable = all(os.access(folder, os.W_OK) for folder in (nearest, *inner))
    return shared if is_writable else _own_folder()


def _own_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("shopfloor", appauthor=False)


def profile_from_environment() -> str | None:
    """The pack that `SHOPFLOOR_PROFILE` names."""
    return os.environ.get("SHOPFLOOR_PROFILE") or None


def is_profile_name(text: str) -> bool:
    """Whether a text can be a pack's name. Any other is taken as a path."""
    return bool(_NAME.fullmatch(text)) and not text.endswith(SUFFIX)


def pack_path(name: str) -> Path:
    """Where the pack of this name is or belongs."""
    if not is_profile_name(name):
        raise UsageError(
            f"{name!r} cannot name a pack. Use up to 100 letters, digits, '.', '_' and '-', without {SUFFIX}."
        )
    return home() / "packs" / f"{name}{SUFFIX}"


def installed_packs() -> dict[str, Path]:
    """The path of each pack in the home, by its name."""
    return {path.stem: path for path in sorted((home() / "packs").glob(f"*{SUFFIX}"))}


def downloads_folder() -> Path:
    """The folder of the official files that were downloaded."""
    return home() / "downloads"


def taggers_folder() -> Path:
    """The folder of the taggers that were fetched."""
    return home() / "taggers"


def cache_folder() -> Path:
    """The writable folder for what shopfloor can make again."""
    return writable_home() / "cache"


def cache_file(*parts: str) -> Path:
    """Where a cached file is or belongs. One that a read-only home already holds is not made again."""
    shared = home().joinpath("cache", *parts)
    return shared if os.access(shared, os.R_OK) else cache_folder().joinpath(*parts)
