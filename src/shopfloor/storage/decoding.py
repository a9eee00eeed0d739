"""Users' files as text: Unicode in any form or Windows-1252, plain or gzipped."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from shopfloor.errors import DataError, UsageError

_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, after gzip. A pipe is read whole, since readers look ahead and then go back."""
    try:
        with path.open("rb") as opened:
            file: IO[bytes] = opened if opened.seekable() else io.BytesIO(opened.read())
            is_gzip = file.read(2) == _GZIP_MAGIC
            file.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if is_gzip else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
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
        telling = next((block for block in blocks if not block.isascii()), b"")
        file.seek(0)
        if telling and telling.decode("utf-8", "ignore").isascii():
            return "cp1252"
    return encoding
