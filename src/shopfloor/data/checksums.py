"""The SHA-256 of a file's content. A gzipped file is read unpacked."""

from __future__ import annotations

import gzip
import hashlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from shopfloor.data.home import cache_file
from shopfloor.errors import DataError
from shopfloor.progress import ProgressCallback, silent
from shopfloor.storage.files import GZIP_ERRORS, is_gzipped, replacing

_CHUNK_BYTES = 1 << 20


def find_mismatch(path: Path, sha256: str, size: int | None = None, progress: ProgressCallback = silent) -> str | None:
    """Say how a file's content differs from the expected, or None if it does not."""
    stored = path.stat().st_size
    if size is not None and stored != size and not is_gzipped(path):
        return f"it has {stored:,} bytes, not {size:,}"
    try:
        found = checksum(path, size, progress)
    except GZIP_ERRORS as error:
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
                    file.write(str(checksum(path)).encode())
            return note.read_text()
    except (OSError, *GZIP_ERRORS) as error:
        raise DataError(f"Cannot take the checksum of {path}: {error}. Check the file and SHOPFLOOR_HOME.") from error


def checksum(path: Path, limit: int | None = None, progress: ProgressCallback = silent) -> str | None:
    """The SHA-256 of a file's content, or None if the content has more bytes than `limit`."""
    digest = hashlib.sha256()
    length = 0
    stored = path.stat().st_size
    with path.open("rb") as file:
        content = gzip.GzipFile(fileobj=file) if is_gzipped(path) else file
        while chunk := content.read(_CHUNK_BYTES):
            length += len(chunk)
            if limit is not None and length > limit:
                return None
            digest.update(chunk)
            progress(f"Checking {path.name}", file.tell(), stored)
    return digest.hexdigest()
