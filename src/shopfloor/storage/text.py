"""Small text files that users write."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from shopfloor.errors import DataError
from shopfloor.storage.files import open_text
from shopfloor.storage.spreadsheets import as_csv, is_binary_table, read_rows

MAX_FILE_BYTES = 64_000_000


@dataclass(frozen=True)
class TextFile:
    """A file's text, kept so that a run can be judged again on any machine."""

    text: str
    # Only for messages.
    name: str = field(default="the task file", compare=False)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> TextFile:
        """The text of the file at `path`. A workbook or a Parquet file is kept as CSV."""
        file = Path(path).expanduser()
        text = as_csv(read_rows(file)) if is_binary_table(file) else read_text(file)
        return cls(text, os.fspath(path))

    @property
    def sha256(self) -> str:
        """The checksum of the text, which does not depend on the file's encoding."""
        return hashlib.sha256(self.text.encode()).hexdigest()


def read_text(path: Path) -> str:
    """The text of a file in Unicode or Windows-1252, with its line ends as line feeds."""
    with open_text(path) as file:
        text = file.read(MAX_FILE_BYTES + 1)
    if len(text) > MAX_FILE_BYTES:
        raise DataError(f"{path} is larger than {MAX_FILE_BYTES // 1_000_000} MB. Check that it is the right file.")
    if "\0" in text:
        raise DataError(f"{path} is not text. Save it as UTF-8.")
    return text
