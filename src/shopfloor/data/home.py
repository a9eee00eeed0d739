"""Where packs, downloads and caches live."""

from __future__ import annotations

import os
import re
from pathlib import Path

from shopfloor.errors import UsageError

SAMPLE = "sample"
SUFFIX = ".pack"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def home() -> Path:
    if chosen := os.environ.get("SHOPFLOOR_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("shopfloor", appauthor=False)


def default_profile() -> str | None:
    return os.environ.get("SHOPFLOOR_PROFILE") or None


def is_profile_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not text.endswith(SUFFIX)


def pack_path(name: str) -> Path:
    if not is_profile_name(name):
        raise UsageError(
            f"{name!r} cannot name a pack. Use up to 100 letters, digits, '.', '_' and '-', without {SUFFIX}."
        )
    return home() / "packs" / f"{name}{SUFFIX}"


def installed_packs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((home() / "packs").glob(f"*{SUFFIX}"))}


def downloads_folder() -> Path:
    return home() / "downloads"


def taggers_folder() -> Path:
    return home() / "taggers"


def cache_folder() -> Path:
    """Holds only what shopfloor can make again."""
    return home() / "cache"
