"""`learner.json`: the state of an agent that learns, after the last episode that was scored.

Only the latest state is kept. It is written before the episodes that led to it, and holds a copy of them. Replacing
this one file is thus the moment at which both count, and a resumed run adds what `episodes.jsonl` lacks.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from shopfloor.agents.errors import SetupError
from shopfloor.errors import DataError
from shopfloor.evaluation.run_folder import EPISODES_FILE, LEARNER_FILE
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.files import remove_drafts, replacing
from shopfloor.storage.json_lines import encode_json
from shopfloor.storage.redaction import line_without_known_secrets
from shopfloor.storage.versions import require_version

_VERSION = 1
_SCALARS = {str, int, float, bool, type(None)}
_USE_JSON = (
    "A resumed run must get the state back as it was, so use only plain dicts with text keys, lists, text, numbers, "
    "True, False and None. Save anything else in a file of your own, and give its name."
)


class _SavedLearner(msgspec.Struct):
    # How many episodes were scored when the state was taken.
    episodes: int
    last_episodes: list[Trajectory]
    state: dict[str, Any]


class LearnerFile:
    """A learner's saved state. Only the process that plays the run may use it."""

    def __init__(self, run: Path) -> None:
        self.path = run / LEARNER_FILE
        # What `restore` found.
        self.restored: dict[str, Any] | None = None
        self._episodes = 0
        self._staged: bytes | None = None

    def restore(self, scored: int) -> list[Trajectory]:
        """Read the state of a run with this many scored episodes, and give those that a kill kept from its file."""
        remove_drafts(self.path)
        if not self.path.exists():
            return []
        try:
            content = json.loads(self.path.read_bytes())
            require_version(self.path, content["version"], _VERSION)
            saved = msgspec.convert(content, _SavedLearner)
        except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError) as error:
            raise DataError(f"{self.path} is damaged ({error}). Restore it, or start a new run.") from error
        written = scored - (saved.episodes - len(saved.last_episodes))
        if not 0 <= written <= len(saved.last_episodes):
            raise DataError(
                f"{self.path} has the agent's state after {saved.episodes:,} episodes, but {EPISODES_FILE} has "
                f"{scored:,} that are scored. Restore both files from one copy, or start a new run."
            )
        self.restored = saved.state
        self._episodes = saved.episodes
        return saved.last_episodes[written:]

    def stage(self, state: object) -> None:
        """Take what `state_dict` gave, for the next `commit`. Raises unless the file would give it back."""
        if type(state) is not dict:
            raise SetupError(f"The agent's state_dict() gave a {type(state).__name__}, not a plain dict. {_USE_JSON}")
        try:
            fault = next(_not_json(state, "state_dict()"), None)
            encoded = b"" if fault else json.dumps(state, separators=(",", ":")).encode()
        except (ValueError, RecursionError) as error:
            fault = f"state_dict() holds itself, or is too deep or too large ({error})"
        if fault:
            raise SetupError(f"The agent's {fault}. {_USE_JSON}")
        if line_without_known_secrets(encoded) != encoded:
            raise SetupError("The agent's state_dict() holds a key, which a run never saves. Leave the key out.")
        self._staged = encoded

    def commit(self, episodes: Sequence[Trajectory]) -> None:
        """Save the staged state, if there is one. The caller then writes these scored episodes, which led to it."""
        if self._staged is None:
            return
        count = self._episodes + len(episodes)
        last = line_without_known_secrets(encode_json(episodes))
        # After a power cut, the earlier episodes must be there, and this state must be there before these episodes.
        if (earlier := self.path.with_name(EPISODES_FILE)).exists():
            _sync(earlier, os.O_RDWR)
        with replacing(self.path) as file:
            file.write(b'{"version":%d,"episodes":%d,"state":%b,' % (_VERSION, count, self._staged))
            file.write(b'"last_episodes":%b}\n' % last)
            file.flush()
            os.fsync(file.fileno())
        if os.name == "posix":
            _sync(self.path.parent, os.O_RDONLY)
        self._episodes = count

    def remove(self) -> None:
        """Delete the state of a run that played nothing."""
        remove_drafts(self.path)
        self.path.unlink(missing_ok=True)


def _not_json(value: Any, place: str) -> Iterator[str]:
    """Each part of a value that JSON would change or refuse, in words."""
    parts: Iterable[tuple[Any, Any]]
    if type(value) is dict:
        yield from (f"{place} has the key {key!r}, which is not text" for key in value if type(key) is not str)
        parts = value.items()
    elif type(value) is list:
        parts = enumerate(value)
    else:
        yield f"{place} is a {type(value).__name__}"
        return
    for key, part in parts:
        if type(part) not in _SCALARS:
            yield from _not_json(part, f"{place}[{key!r}]")


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
