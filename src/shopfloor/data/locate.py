"""From what a user names (a profile, a path, a number of products) to an open pack."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path

from shopfloor.data.home import (
    SAMPLE,
    SUFFIX,
    cache_file,
    installed_packs,
    is_profile_name,
    pack_path,
    profile_from_environment,
)
from shopfloor.data.pack import Pack, open_pack
from shopfloor.errors import PackError, ShopfloorWarning, UsageError
from shopfloor.version import __version__

# The builder is imported only when there is something to build: most workers start without it.

FETCHED_PROFILES = ("full", "small")


def configured_profile() -> str | None:
    """The pack that this machine is set up with: that of `SHOPFLOOR_PROFILE`, else `full`, else `small`."""
    installed = (name for name in FETCHED_PROFILES if pack_path(name).exists())
    return profile_from_environment() or next(installed, None)


def default_profile() -> str:
    """The pack of a user who names none: the configured one, or else the sample, with a notice."""
    if profile := configured_profile():
        return profile
    warnings.warn(
        "No pack is named or fetched, so this is the made-up sample, and its scores are not WebShop's. Run "
        "`shopfloor data fetch small`, or name the profile `sample`.",
        ShopfloorWarning,
        stacklevel=1,
    )
    return SAMPLE


def find_pack(profile: str | os.PathLike[str] | None = None) -> Pack:
    """Open a profile by name or a pack by path. Without either, open the `default_profile`."""
    if profile is not None and not isinstance(profile, str | os.PathLike):
        raise UsageError(f"A profile is a name or a path, not {profile!r}.")
    profile = profile or default_profile()
    if profile == SAMPLE:
        return _sample()
    if isinstance(profile, str) and is_profile_name(profile):
        if pack_path(profile).exists():
            return open_pack(pack_path(profile))
        if not Path(profile).is_file():
            raise _no_such_pack(profile)
    return open_pack(Path(profile).expanduser())


def _no_such_pack(name: str) -> PackError:
    local = ", ".join([SAMPLE, *installed_packs()])
    command = f"fetch {name}" if name in FETCHED_PROFILES else f"import {name} --products FILE"
    return PackError(f"There is no pack named {name!r}; the local ones are: {local}. Run `shopfloor data {command}`.")


def list_packs() -> tuple[list[Pack], dict[str, str]]:
    """The sample and the installed packs, and by name what is wrong with those that do not open."""
    packs = [_sample()]
    faults = {}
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
    is_whole = hasattr(num_products, "__index__") and not isinstance(num_products, bool)
    if not is_whole or num_products < 1:
        raise UsageError(f"num_products must be a whole number from 1, or None for all, not {num_products!r}.")
    if num_products >= pack.info.records:
        return pack

    def write(path: Path) -> None:
        from shopfloor.data.importer import write_derived

        write_derived(path, pack, int(num_products))

    key = short_key([pack.name, pack.info.digest, pack.info.tagger["sha256"]])
    return built_once(cache_file("packs", f"{key}-first-{num_products}{SUFFIX}"), write)


def _sample() -> Pack:
    from shopfloor.data.sample import SAMPLE_VERSION

    def write(path: Path) -> None:
        from shopfloor.data.importer import write_sample

        write_sample(path)

    return built_once(cache_file("packs", f"{SAMPLE}-{SAMPLE_VERSION}-{__version__}{SUFFIX}"), write)


def built_once(path: Path, write: Callable[[Path], None]) -> Pack:
    """The pack at `path`. The first process to ask writes it, while the others wait."""
    if pack := open_if_sound(path):
        return pack
    from shopfloor.data.build import building

    with building(path):
        # Another process may have built it while this one waited for the lock.
        if not open_if_sound(path):
            write(path)
        return open_pack(path)


def open_if_sound(path: Path) -> Pack | None:
    """The pack at `path`, or None if it is missing, damaged or too new."""
    try:
        return open_pack(path)
    except PackError:
        return None


def short_key(parts: object) -> str:
    """A short digest of a JSON value, for the name of a cached file."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
