"""Small text files that users write."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from shopfloor.errors import DataError

MAX_FILE_BYTES = 64_000_000


@dataclass(frozen=True)
class TextFile:
    """A file's text, kept so that a run can be judged again on any machine."""

    text: str
    # Only for messages.
    name: str = field(default="the task file", compare=False)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> TextFile:
        return cls(read_text(Path(path).expanduser()), os.fspath(path))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode(errors="surrogatepass")).hexdigest()


def read_text(path: Path) -> str:
    """The text of a file in any Unicode encoding, with its line ends as line feeds."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise DataError(f"{path} is larger than {MAX_FILE_BYTES // 1_000_000} MB. Check that it is the right file.")
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not text ({error}). Save it as UTF-8.") from error
