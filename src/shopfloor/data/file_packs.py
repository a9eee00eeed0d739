"""Finding the pack of WebShop's files by their content, wherever they lie."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from shopfloor.data.checksums import cached_checksum
from shopfloor.data.home import SUFFIX, installed_packs, writable_home
from shopfloor.data.locate import built_once, open_if_sound, short_key
from shopfloor.data.official import FILES_BY_PROFILE, TAGGER_WEIGHTS_SHA256
from shopfloor.data.pack import Pack, forget_packs
from shopfloor.data.verify import official_profile
from shopfloor.data.webshop_files import SourceFiles


def pack_for_files(files: SourceFiles) -> Pack:
    """A pack that was built from the same bytes, or else a new import."""
    stamps = files.stamps()
    packs = _local_packs()
    # The products come last, so that gigabytes are read only if some pack could match.
    for slot, stamp in reversed(stamps.items()):
        packs = [pack for pack in packs if slot in pack.info.sources]
        if packs:
            checksum = _checksum(slot, stamp, packs)
            packs = [pack for pack in packs if pack.info.sources[slot]["sha256"] == checksum]
    return packs[0] if packs else _import_once(files)


def find_official_pack(profile: str, *, human_goals: bool) -> Pack | None:
    """A pack of the official `small` or `full` catalogue, whatever its name."""
    packs = (pack for pack in _local_packs() if official_profile(pack) == profile)
    return next((pack for pack in packs if pack.info.human_goals or not human_goals), None)


def file_checksum(path: Path) -> str:
    """The SHA-256 of a file's content, which is read once for as long as its path, size and time stay."""
    status = path.stat()
    return cached_checksum(path, short_key([str(path.resolve()), status.st_size, status.st_mtime_ns]))


def _import_once(files: SourceFiles) -> Pack:
    """Import the files. Of many workers, one does so while the rest wait."""
    stamps = files.stamps()
    family = f"files-{short_key([stamp['path'] for stamp in stamps.values()])}"

    def write(path: Path) -> None:
        from shopfloor.data.importer import write_from_files

        write_from_files(path, files)
        forget_packs()
        for outdated in set(path.parent.glob(f"{family}*{SUFFIX}")) - {path}:
            # Windows keeps a file that some process has mapped.
            with suppress(OSError):
                outdated.unlink()

    # Changed files get a new name, since an env in this process may still map their old pack.
    return built_once(writable_home() / "packs" / f"{family}-{short_key(stamps)}{SUFFIX}", write)


def _local_packs() -> list[Pack]:
    """The packs that open. Those with the pinned tagger come first, and among them the fetched ones."""
    paths = {*installed_packs().values(), *(writable_home() / "packs").glob(f"files-*{SUFFIX}")}
    packs = [pack for pack in map(open_if_sound, sorted(paths)) if pack]
    packs.sort(key=lambda pack: pack.name not in FILES_BY_PROFILE)
    packs.sort(key=lambda pack: pack.info.tagger["sha256"] != TAGGER_WEIGHTS_SHA256)
    return packs


def _checksum(slot: str, stamp: dict[str, Any], packs: list[Pack]) -> str:
    """A source file's sum. A pack that was built from this very file already knows it."""
    for pack in packs:
        source = pack.info.sources[slot]
        if stamp.items() <= source.items():
            return str(source["sha256"])
    return file_checksum(Path(stamp["path"]))
