"""Checks a file against a published SHA-256."""

from __future__ import annotations

import gzip
import hashlib
import zlib
from pathlib import Path

from shopfloor.progress import Progress, silent

_CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


def find_mismatch(path: Path, sha256: str, size: int | None = None, progress: Progress = silent) -> str | None:
    """Say how a file's content differs from the expected, or None if it does not. A gzipped file is read unpacked."""
    digest = hashlib.sha256()
    length = 0
    stored = path.stat().st_size
    with path.open("rb") as file:
        is_gzipped = file.peek(2).startswith(_GZIP_MAGIC)
        if not is_gzipped and size is not None and stored != size:
            return f"it has {stored:,} bytes, not {size:,}"
        content = gzip.GzipFile(fileobj=file) if is_gzipped else file
        try:
            while chunk := content.read(_CHUNK_BYTES):
                length += len(chunk)
                if size is not None and length > size:
                    return f"it holds more than {size:,} bytes"
                digest.update(chunk)
                progress(f"Checking {path.name.removesuffix('.part')}", file.tell(), stored)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            return f"its gzip data is damaged ({error})"
    return None if digest.hexdigest() == sha256 else f"its SHA-256 is {digest.hexdigest()}, not {sha256}"
