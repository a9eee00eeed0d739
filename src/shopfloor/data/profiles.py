"""From what a user names (a profile, a path, WebShop's files, a number of products) to an open pack."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from shopfloor.data.home import (
    SAMPLE,
    SUFFIX,
    cache_folder,
    default_profile,
    installed_packs,
    is_profile_name,
    pack_path,
)
from shopfloor.data.pack import Pack, open_pack
from shopfloor.errors import PackError, UsageError
from shopfloor.version import __version__

if TYPE_CHECKING:
    from shopfloor.data.sources.webshop import SourceFiles

# The builder is imported only when there is something to build: most workers start without it.

FETCHED_PROFILES = ("full", "small")


def find_pack(profile: str | os.PathLike[str] | None = None) -> Pack:
    """Open a profile by name or a pack by path. The default is `SHOPFLOOR_PROFILE`, and without that the sample."""
    if profile is not None and not isinstance(profile, str | os.PathLike):
        raise UsageError(f"A profile is a name or a path, not {profile!r}.")
    profile = profile or default_profile() or SAMPLE
    if profile == SAMPLE:
        return _sample()
    if isinstance(profile, str) and is_profile_name(profile):
        if pack_path(profile).exists():
            return open_pack(pack_path(profile))
        if not Path(profile).is_file():
            command = f"import {profile} --products FILE --attributes FILE"
            raise PackError(
                f"There is no pack named {profile!r}; the local ones are: {', '.join([SAMPLE, *installed_packs()])}. "
                f"Run `shopfloor data {f'fetch {profile}' if profile in FETCHED_PROFILES else command}`."
            )
    return open_pack(Path(profile).expanduser())


def list_packs() -> tuple[list[Pack], dict[str, str]]:
    """The sample and the installed packs, and by name what is wrong with those that do not open."""
    packs, faults = [_sample()], {}
    for name, path in installed_packs().items():
        try:
            packs.append(open_pack(path))
        except PackError as error:
            faults[name] = str(error)
    return packs, faults


def first_products(pack: Pack, num_products: int | None) -> Pack:
    """The pack that the first `num_products` records give, built once."""
    if num_products is None:
        return pack
    if isinstance(num_products, bool) or not hasattr(num_products, "__index__") or num_products < 1:
        raise UsageError(f"num_products must be a whole number from 1, or None for all, not {num_products!r}.")
    if num_products >= pack.info.records:
        return pack

    def write(path: Path) -> None:
        from shopfloor.data.importing import write_derived

        write_derived(path, pack, int(num_products))

    key = _key([pack.name, pack.info.digest, pack.info.tagger["sha256"]])
    return _built_once(cache_folder() / "packs" / f"{key}-first-{num_products}{SUFFIX}", write)


def pack_for_files(files: SourceFiles) -> Pack:
    """The pack of these files, known by their paths, sizes and times. The first to ask imports them."""
    stamps = files.stamps()

    def is_current(pack: Pack) -> bool:
        recorded = pack.info.sources
        return recorded.keys() == stamps.keys() and all(stamps[s].items() <= recorded[s].items() for s in stamps)

    for path in installed_packs().values():
        if (pack := open_if_sound(path)) and is_current(pack):
            return pack

    def write(path: Path) -> None:
        from shopfloor.data.importing import write_from_files

        write_from_files(path, files)

    return _built_once(pack_path(f"files-{_key([stamp['path'] for stamp in stamps.values()])}"), write, is_current)


def _sample() -> Pack:
    from shopfloor.data.sample import SAMPLE_VERSION

    def write(path: Path) -> None:
        from shopfloor.data.importing import write_sample

        write_sample(path)

    return _built_once(cache_folder() / "packs" / f"{SAMPLE}-{SAMPLE_VERSION}-{__version__}{SUFFIX}", write)


def _built_once(path: Path, write: Callable[[Path], None], is_current: Callable[[Pack], bool] = lambda _: True) -> Pack:
    if (pack := open_if_sound(path)) and is_current(pack):
        return pack
    from shopfloor.data.builder import building

    with building(path):
        # Another process may have built it while this one waited for the lock.
        if not ((pack := open_if_sound(path)) and is_current(pack)):
            write(path)
        return open_pack(path)


def open_if_sound(path: Path) -> Pack | None:
    try:
        return open_pack(path)
    except PackError:
        return None


def _key(parts: list[str]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
