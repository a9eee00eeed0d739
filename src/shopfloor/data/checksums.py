"""The SHA-256 of a file's content. A gzipped file is read unpacked."""

from __future__ import annotations

import gzip
import hashlib
import zlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from shopfloor.data.home import cache_file
from shopfloor.errors import DataError
from shopfloor.progress import Progress, silent
from shopfloor.storage.files import replacing

_CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


def find_mismatch(path: Path, sha256: str, size: int | None = None, progress: Progress = silent) -> str | None:
    """Say how a file's content differs from the expected, or None if it does not."""
    stored = path.stat().st_size
    if size is not None and stored != size and not _is_gzipped(path):
        return f"it has {stored:,} bytes, not {size:,}"
    try:
        found = _checksum(path, size, progress)
    except _GZIP_ERRORS as error:
        return f"its gzip data is damaged ({error})"
    if found is None:
        return f"it holds more than {size:,} bytes"
    return None if found == sha256 else f"its SHA-256 is {found}, not {sha256}"


def cached_checksum(path: Path, key: str) -> str:
    """A file's sum, kept under a key that changes with the file. Of many workers, one reads it while the rest wait."""
    note = cache_file("checksums-v1", key)
    with suppress(OSError):
        return note.read_text()
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(note.with_suffix(".lock")):
            if not note.exists():
                with replacing(note) as file:
                    file.write(str(_checksum(path)).encode())
            return note.read_text()
    except (OSError, *_GZIP_ERRORS) as error:
        raise DataError(f"Cannot take the checksum of {path}: {error}. Check the file and SHOPFLOOR_HOME.") from error


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP_MAGIC


def _checksum(path: Path, limit: int | None = None, progress: Progress = silent) -> str | None:
    """None if the content is longer than the limit."""
    digest, length, stored = hashlib.sha256(), 0, path.stat().st_size
    with path.open("rb") as file:
        content = gzip.GzipFile(fileobj=file) if _is_gzipped(path) else file
        while chunk := content.read(_CHUNK_BYTES):
            length += len(chunk)
            if limit is not None and length > limit:
                return None
            digest.update(chunk)
            progress(f"Checking {path.name}", file.tell(), stored)
    return digest.hexdigest()
