"""Opening files to read, in any usual encoding and gzipped or not, and replacing files in one step."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from shopfloor.errors import DataError, UsageError

GZIP_MAGIC = b"\x1f\x8b"
# What reading damaged gzip data raises.
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
_USUAL_GZIP_RATIO = 4
_BLOCK_BYTES = 1 << 20


def is_gzipped(path: Path) -> bool:
    """Whether the file begins as gzip data does, whatever its name."""
    with path.open("rb") as file:
        return file.read(2) == GZIP_MAGIC


def estimate_content_size(path: Path) -> int:
    """The bytes of a file's content: exact for a plain file, and a guess for a gzipped one."""
    size = path.stat().st_size
    return size * _USUAL_GZIP_RATIO if is_gzipped(path) else size


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, after gzip. A pipe is read whole, since readers look ahead and then go back."""
    try:
        with path.open("rb") as opened:
            file: IO[bytes] = opened if opened.seekable() else io.BytesIO(opened.read())
            is_gzip = file.read(2) == GZIP_MAGIC
            file.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if is_gzip else file
    except GZIP_ERRORS as error:
        raise DataError(f"{path} is truncated or damaged ({error}). Download or copy it again.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """A file's text, with its line ends as line feeds."""
    with open_bytes(path) as file:
        encoding = encoding_of(file, encoding)
        try:
            yield io.TextIOWrapper(file, encoding)
        except UnicodeError as error:
            raise DataError(f"{path} is not text in {encoding} ({error}). Save it as UTF-8.") from error


def encoding_of(file: IO[bytes], named: str | None = None) -> str:
    """The named encoding; else the form of Unicode that the file has; else Windows-1252.

    Nothing is guessed from the letters: statistical detectors misread short texts such as `Crème` and `£`.
    """
    if named:
        try:
            "".encode(named)
        except LookupError:
            raise UsageError(f"Unknown encoding {named!r}. Use a name such as cp1250 or shift_jis.") from None
        return "utf-8-sig" if codecs.lookup(named).name == "utf-8" else named
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    if encoding == "utf-8":
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        first_beyond_ascii = next((block for block in blocks if not block.isascii()), b"")
        file.seek(0)
        has_utf8_letters = not first_beyond_ascii.decode("utf-8", "ignore").isascii()
        if first_beyond_ascii and not has_utf8_letters:
            return "cp1252"
    return encoding


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}.partial")
    try:
        with draft.open("w+b") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Delete what killed writers of `path` left behind. The caller must hold the lock of all its writers."""
    for draft in path.parent.glob("*.partial"):
        if draft.name.rsplit(".", 2)[0] == path.name:
            draft.unlink(missing_ok=True)
