"""`episodes.jsonl`: a trajectory on each line. It is only appended to, and is read as a stream."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import FileIO
from pathlib import Path
from typing import overload

import numpy as np
from msgspec import ValidationError, structs
from numpy.typing import NDArray

from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.json_lines import decode_json, encode_json
from shopfloor.storage.redaction import line_without_known_secrets

_BLOCK_BYTES = 1 << 16
_SECONDS_BETWEEN_SYNCS = 1.0
_NOT_A_TRAJECTORY = (ValueError, RecursionError, ValidationError)


class Trajectories(Sequence[Trajectory]):
    """Trajectories of a run. Each is read from the file when it is asked for, and only its summary is kept."""

    def __init__(self, path: Path, summaries: Iterable[Summary]) -> None:
        self._path = path.absolute()
        self.summaries = list(summaries)

    @classmethod
    def read(cls, path: Path) -> Trajectories:
        """The trajectories of a file, which may not exist yet."""
        return cls(path, ()).extended(_summaries_in(path) if path.exists() else ())

    def extended(self, later: Iterable[Summary]) -> Trajectories:
        """With the episodes of later lines, in order of task and trial. Of two lines for a trial, the later counts."""
        latest = {summary.key: summary for summary in self.summaries}
        latest.update((summary.key, summary) for summary in later)
        return self.of(latest[key] for key in sorted(latest))

    def of(self, summaries: Iterable[Summary]) -> Trajectories:
        """The trajectories of some of these summaries."""
        return Trajectories(self._path, summaries)

    def where(self, wanted: Callable[[Summary], object]) -> Trajectories:
        """The trajectories whose summaries are wanted."""
        return self.of(filter(wanted, self.summaries))

    def __len__(self) -> int:
        return len(self.summaries)

    @overload
    def __getitem__(self, index: int) -> Trajectory: ...
    @overload
    def __getitem__(self, index: slice) -> Trajectories: ...
    def __getitem__(self, index: int | slice) -> Trajectory | Trajectories:
        if isinstance(index, slice):
            return self.of(self.summaries[index])
        (trajectory,) = self.of([self.summaries[index]])
        return trajectory

    def __iter__(self) -> Iterator[Trajectory]:
        if not self.summaries:
            return
        with FileIO(self._path) as file:
            for summary in self.summaries:
                file.seek(summary.offset)
                try:
                    trajectory = decode_json(file.read(summary.size), Trajectory)
                except _NOT_A_TRAJECTORY as error:
                    raise DataError(f"{self._path} was changed after it was opened. Open the run again.") from error
                yield trajectory if trajectory.trial else structs.replace(trajectory, trial=summary.trial)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(ours == theirs for ours, theirs in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} trajectories in {self._path}>"

    # pandas takes a sequence that is no list or tuple for an array, and asks it for these four.
    ndim = 1
    dtype = None

    @property
    def shape(self) -> tuple[int]:
        """The number of trajectories, as an array gives it."""
        return (len(self),)

    def reshape(self, shape: tuple[int, ...]) -> NDArray[np.object_]:
        """All the trajectories, in an array of this shape."""
        return np.fromiter(self, object, len(self)).reshape(shape)


def _summaries_in(path: Path) -> Iterator[Summary]:
    """An episode that was logged without a trial's number gets its task's next one."""
    trials: Counter[tuple[str, int]] = Counter()
    end = 0
    with path.open("rb", buffering=_BLOCK_BYTES) as file:
        for number, line in enumerate(file, 1):
            start = end
            end = end + len(line)
            if line.isspace():
                continue
            try:
                summary = Summary.of(decode_json(line, Trajectory), start, len(line))
            except _NOT_A_TRAJECTORY as error:
                # A line without its end is still being written, or its writer was killed.
                if not line.endswith(b"\n"):
                    return
                raise DataError(
                    f"{path}, line {number}, is not an episode ({error}). Delete that line; "
                    "`shopfloor run --resume` then plays the episode again."
                ) from error
            task = (summary.suite, summary.task)
            if not summary.trial:
                summary = structs.replace(summary, trial=trials[task] + 1)
            trials[task] = max(trials[task], summary.trial)
            yield summary


class TrajectoryWriter:
    """Appends to `episodes.jsonl`, which the first line creates. It must be the only writer until it is closed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self._ends_with_a_line = False
        self._synced = time.monotonic()

    def append(self, episode: Trajectory) -> Summary:
        """The line then outlasts a kill, and after the next sync a power cut."""
        if not 0 <= episode.reward <= 1:
            raise UsageError(
                f"The suite {episode.suite} gives task {episode.task} a reward of {episode.reward}, but a run's "
                "metrics need rewards from 0 to 1. Scale the suite's rewards to that range."
            )
        line = rest = line_without_known_secrets(encode_json(episode)) + b"\n"
        file = self._file = self._file or FileIO(self._path, "a+")
        if not self._ends_with_a_line:
            fix_last_line(file)
        # A full disk may take only a part.
        self._ends_with_a_line = False
        while rest:
            rest = rest[file.write(rest) :]
        self._ends_with_a_line = True
        if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
            os.fsync(file.fileno())
            self._synced = time.monotonic()
        return Summary.of(episode, file.tell() - len(line), len(line))

    def close(self) -> None:
        """Put all lines on the disk, and close the file."""
        if self._file:
            os.fsync(self._file.fileno())
            self._file.close()


def fix_last_line(file: FileIO) -> None:
    """Drop what a killed writer left of a line, or end the line if it is whole."""
    start = file.seek(0, os.SEEK_END)
    tail = b""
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
