"""The answered turns of a run's unfinished episodes. They are on disk, so that no turn is ever asked for twice."""

from __future__ import annotations

import json
from contextlib import suppress
from io import BufferedWriter
from pathlib import Path
from typing import Any

import msgspec

from shopfloor.errors import DataError
from shopfloor.evaluation.trajectory import Step
from shopfloor.storage.json_lines import decode_json, encode_json
from shopfloor.storage.redaction import line_without_known_secrets
from shopfloor.storage.versions import require_version

_FOLDER = "unfinished"
_VERSION = 1


class AnsweredTurn(msgspec.Struct, frozen=True):
    """A step, with what its episode needs to go on from there."""

    task: int
    trial: int
    step: Step
    # On the episode's clock.
    seconds: float = 0.0
    # The agent's memory after this turn. None if it has state that cannot be saved.
    memory: dict[str, Any] | None = None
    version: int = _VERSION


class Journal:
    """A file for each unfinished episode, with a line for each turn. It goes when the episode is scored."""

    def __init__(self, run: Path) -> None:
        self._folder = run / _FOLDER
        names = (path.stem.partition("-") for path in self._folder.glob("*-*.jsonl"))
        # Each a task and a trial.
        self.episodes = {(int(task), int(trial)) for task, _, trial in names if (task + trial).isdecimal()}
        self._has_folder = False
        # Only the latest episode's file stays open, since more episodes may be under way than files may be open.
        self._open: dict[tuple[int, int], BufferedWriter] = {}

    def append(self, turn: AnsweredTurn) -> None:
        """Add a turn to its episode's file."""
        key = (turn.task, turn.trial)
        file = self._open.get(key) or self._open_file(key)
        file.write(line_without_known_secrets(encode_json(turn)) + b"\n")
        file.flush()

    def read(self, task: int, trial: int) -> list[AnsweredTurn]:
        """The turns so far. What a killed writer left of a line is removed."""
        if (task, trial) not in self.episodes:
            return []
        with self._path(task, trial).open("r+b") as file:
            *lines, unended = file.read().split(b"\n")
            file.truncate(file.tell() - len(unended))
        try:
            turns = [decode_json(line, AnsweredTurn) for line in lines]
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise DataError(f"{file.name} is damaged ({error}). Delete it, and its episode starts again.") from error
        for turn in turns:
            require_version(file.name, turn.version, _VERSION)
        return turns

    def remove(self, task: int, trial: int) -> None:
        """Delete an episode's file."""
        if (task, trial) in self.episodes:
            self.episodes.remove((task, trial))
            self._close_file()
            self._path(task, trial).unlink(missing_ok=True)

    def clear(self) -> None:
        """Delete the files of all episodes."""
        for episode in list(self.episodes):
            self.remove(*episode)

    def close(self) -> None:
        """A finished run keeps no empty folder."""
        self._close_file()
        with suppress(OSError):
            self._folder.rmdir()

    def _open_file(self, key: tuple[int, int]) -> BufferedWriter:
        self._close_file()
        if not self._has_folder:
            self._folder.mkdir(exist_ok=True)
            self._has_folder = True
        self.episodes.add(key)
        file = self._open[key] = self._path(*key).open("ab")
        return file

    def _close_file(self) -> None:
        if self._open:
            _, file = self._open.popitem()
            # Each line was flushed, so this can only repeat the error that `append` raised.
            with suppress(OSError):
                file.close()

    def _path(self, task: int, trial: int) -> Path:
        return self._folder / f"{task}-{trial}.jsonl"


def saved_memory(memory: dict[str, Any]) -> dict[str, Any] | None:
    """A copy of an agent's memory, or None unless JSON gives it back as it is."""
    if not memory:
        return {}
    try:
        copy: dict[str, Any] = json.loads(json.dumps(memory))
    except (TypeError, ValueError, RuntimeError):
        return None
    return copy if repr(copy) == repr(memory) else None
