"""A run on disk: `run.json` says what it is, and `episodes.jsonl` grows by a line for each finished episode."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, Any

import msgspec
from filelock import FileLock, Timeout

from shopfloor.core.suite import SAMPLE_NOTICE, Suite
from shopfloor.data.pack import Pack
from shopfloor.data.verifying import official_profile
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.settings import RunSettings
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.files import replacing
from shopfloor.version import __version__

# Version 2 added the endings `refused` and `stopped`, the journal, and fields that have defaults.
RUN_VERSION = 2
HEADER_FILE, EPISODES_FILE = "run.json", "episodes.jsonl"
_RESULT_FILES = "webshop-*.json"
_FORMAT = "shopfloor-run"


@dataclass(frozen=True)
class PackFacts:
    name: str
    digest: str
    products: int
    is_sample: bool
    # `small` or `full` for WebShop's own data.
    official: str | None
    tagger: str
    # By slot, the SHA-256 of each file that it was imported from.
    sources: dict[str, str]

    @classmethod
    def of(cls, pack: Pack) -> PackFacts:
        info, sums = pack.info, {slot: source["sha256"] for slot, source in pack.info.sources.items()}
        return cls(pack.name, info.digest, len(pack), info.is_sample, official_profile(pack), info.tagger["name"], sums)


@dataclass(frozen=True)
class Plan:
    """The episodes that a run is to have."""

    # Runs of indices, each from its first to before its last: a train split may have millions.
    spans: list[tuple[int, int]]
    trials: int
    split: str | None
    # Where the run departs from its protocol, and where the protocol departs from the published set-up.
    overrides: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    # What a reader must know about the list of tasks.
    notices: list[str] = field(default_factory=list)

    @property
    def task_count(self) -> int:
        return sum(end - first for first, end in self.spans)

    def jobs(self) -> Iterator[tuple[int, int]]:
        """Each task's index with each trial's number."""
        return ((task, trial + 1) for span in self.spans for task in range(*span) for trial in range(self.trials))


def spans_of(indices: Sequence[int]) -> list[tuple[int, int]]:
    if isinstance(indices, range) and indices.step == 1:
        return [(indices.start, indices.stop)]
    spans: list[tuple[int, int]] = []
    for index in indices:
        spans.append((spans.pop()[0] if spans and spans[-1][1] == index else index, index + 1))
    return spans


@dataclass(frozen=True)
class Header:
    settings: RunSettings
    # None for a suite that has no catalogue.
    pack: PackFacts | None
    # A log has no plan.
    plan: Plan | None = None
    # The options that started the run, which `--resume` falls back on.
    options: dict[str, Any] = field(default_factory=dict)
    # Every address that has served the run.
    services: list[str] = field(default_factory=list)
    created: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    shopfloor_version: str = __version__
    # The suite's notices. Early runs did not record them.
    notices: list[str] | None = None

    @classmethod
    def of(cls, settings: RunSettings, suite: Suite[Any], **more: Any) -> Header:
        return cls(settings, PackFacts.of(suite.pack) if suite.pack else None, notices=suite.notices, **more)

    @property
    def suite_notices(self) -> list[str]:
        if self.notices is None:
            return [SAMPLE_NOTICE] if self.pack and self.pack.is_sample else []
        return self.notices


class RunFolder:
    """A run's folder. Several threads and processes may append at once, and a reader needs no lock."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.name in (HEADER_FILE, EPISODES_FILE) or self.path.match(_RESULT_FILES):
            self.path = self.path.parent

    @property
    def resume_command(self) -> str:
        return f"shopfloor run --resume {shlex.quote(str(self.path))}"

    def exists(self) -> bool:
        return (self.path / HEADER_FILE).exists()

    def read_header(self) -> Header:
        if not self.exists():
            raise UsageError(f"{self.path} is not a run: it has no {HEADER_FILE}. Name a folder that a run wrote.")
        path = self.path / HEADER_FILE
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != _FORMAT:
                raise ValueError(f"its format is {saved['format']!r}")
            if saved["version"] > RUN_VERSION:
                raise DataError(f"{path} has version {saved['version']}, newer than this shopfloor. Upgrade shopfloor.")
            return msgspec.convert(saved, Header)
        except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError) as error:
            raise DataError(f"{path} is damaged or is not shopfloor's ({error}). Restore it from a copy.") from error

    def write_header(self, header: Header) -> None:
        saved = msgspec.to_builtins(header)
        # An address may hold a password.
        del saved["settings"]["connection"]
        with replacing(self.path / HEADER_FILE) as file:
            file.write(json.dumps({"format": _FORMAT, "version": RUN_VERSION, **saved}, indent=2).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def append(self, episode: Trajectory) -> None:
        with self.writing(), closing(TrajectoryWriter(self.path / EPISODES_FILE)) as writer:
            writer.append(episode)

    def read_trajectories(self) -> Trajectories:
        return Trajectories.read(self.path / EPISODES_FILE)

    def creating(self, path: Path) -> AbstractContextManager[IO[bytes]]:
        """Open a file that is made from the run, such as a report. It may replace no run's own files."""
        if path.is_dir() or path.name in (HEADER_FILE, EPISODES_FILE) or path.match(_RESULT_FILES):
            raise UsageError(f"{path} is a folder, or is named like a run's own files. Give --output another name.")
        # A pipe or a device cannot be replaced.
        return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())

    def writing(self) -> FileLock:
        """Held for one short write."""
        return self._lock(".writing")

    @contextmanager
    def running(self) -> Iterator[TrajectoryWriter]:
        """Held by the one process that plays this run, and so alone writes its episodes."""
        try:
            with (
                self._lock(".running").acquire(timeout=0),
                closing(TrajectoryWriter(self.path / EPISODES_FILE)) as writer,
            ):
                yield writer
        except Timeout as error:
            raise UsageError(f"Another process is playing the run in {self.path}. Let it end, or stop it.") from error

    def _lock(self, name: str) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / name)
