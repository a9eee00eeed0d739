"""Adding lines to a run's `episodes.jsonl`."""

from __future__ import annotations

import json
import os
from io import FileIO
from pathlib import Path

import msgspec

from shopfloor.evaluation.episode import Episode

_BLOCK_BYTES = 1 << 16


class EpisodeWriter:
    """Must be the file's only writer until it is closed. The first `append` makes the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self._ends_with_a_line = False

    def append(self, episode: Episode) -> None:
        """For one thread at a time. The line then outlasts a kill."""
        rest = json.dumps(msgspec.to_builtins(episode, enc_hook=repr), default=repr).encode() + b"\n"
        file = self._file = self._file or FileIO(self._path, "a+")
        if not self._ends_with_a_line:
            _mend_last_line(file)
        # A full disk may take only a part.
        self._ends_with_a_line = False
        while rest:
            rest = rest[file.write(rest) :]
        self._ends_with_a_line = True

    def sync(self) -> None:
        """For any thread. The lines so far then outlast a power cut."""
        if self._file:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file:
            self._file.close()


def _mend_last_line(file: FileIO) -> None:
    """Drop what a killed writer left of a line, or end the line if it is whole."""
    start, tail = file.seek(0, os.SEEK_END), b""
    while start and b"\n" not in tail:
        size = min(start, _BLOCK_BYTES if tail else 1)
        start = file.seek(start - size)
        tail = file.read(size) + tail
    if unended := tail.rpartition(b"\n")[2]:
        try:
            json.loads(unended)
        except ValueError:
            file.truncate(start + len(tail) - len(unended))
        else:
            file.write(b"\n")
