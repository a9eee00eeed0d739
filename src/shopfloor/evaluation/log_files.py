"""What a log holds beside its ended episodes: its id, the episodes that are still open, and the extra purchases."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable
from io import FileIO
from pathlib import Path
from typing import TypeVar

import msgspec

from shopfloor.core.rules import Rules
from shopfloor.errors import DataError
from shopfloor.evaluation.episodes_file import fix_last_line
from shopfloor.storage.files import replacing
from shopfloor.storage.json_lines import decode_json, encode_json
from shopfloor.storage.redaction import line_without_known_secrets
from shopfloor.storage.versions import require_version

ID_FILE = "log.json"
PURCHASES_FILE = "extra-purchases.jsonl"
_VERSION = 1


class _LogIdentity(msgspec.Struct, frozen=True):
    id: str
    version: int = _VERSION


class OpenEpisode(msgspec.Struct, frozen=True):
    """An episode that has begun under a log, and is not yet among its trajectories."""

    session: str
    task: int
    rules: Rules
    # The server's store, which has its actions. Without one, they follow in the episode's file.
    store: str | None = None
    # The same file from the log's folder, so that it is found after the two are moved or copied together.
    relative_store: str | None = None
    version: int = _VERSION


class AnsweredCall(msgspec.Struct, frozen=True):
    """An action of an open episode that has no store."""

    action: str
    # Since the episode began.
    seconds: float
    version: int = _VERSION


class ExtraPurchase(msgspec.Struct, frozen=True):
    """A purchase whose reward a client was shown, and which is in no episode."""

    session: str
    task: int
    product: str
    options: dict[str, str]
    reward: float
    version: int = _VERSION


Line = TypeVar("Line", _LogIdentity, OpenEpisode, AnsweredCall, ExtraPurchase)


class LogFiles:
    """The files of a run folder that only a log has. A reader needs no lock, and no write reads the episodes."""

    def __init__(self, folder: Path) -> None:
        self._identity = folder / ID_FILE
        self._open = folder / "open"
        self._purchases = folder / PURCHASES_FILE

    def id(self) -> str | None:
        """What tells this log from another that had its path. It stays the same when the folder moves."""
        if not self._identity.exists():
            return None
        return _decode(self._identity, self._identity.read_bytes(), _LogIdentity).id

    def new_id(self) -> str:
        """Give the log an id. The caller holds the folder's lock."""
        identity = _LogIdentity(secrets.token_hex(16))
        with replacing(self._identity) as file:
            file.write(_encode(identity))
        return identity.id

    def open_files(self) -> set[Path]:
        """The file of each open episode. A killed writer may have left that of an episode which has ended."""
        return set(self._open.glob("*.jsonl"))

    def still_open(self, files: set[Path], ended: Iterable[str | None]) -> list[Path]:
        """Those of the files whose episodes are not among the ended sessions."""
        if not files:
            return []
        return sorted(files - {self._file_of(session) for session in ended if session})

    def begin(self, episode: OpenEpisode) -> None:
        """Write the file of an episode that has begun."""
        with replacing(self._file_of(episode.session)) as file:
            file.write(_encode(episode))

    def is_open(self, session: str) -> bool:
        """Whether an episode has its file."""
        return self._file_of(session).exists()

    def add_call(self, session: str, call: AnsweredCall) -> None:
        """Add an action to an open episode's file."""
        _append(self._file_of(session), call)

    def end(self, session: str) -> None:
        """Remove the file of an episode."""
        self._file_of(session).unlink(missing_ok=True)

    def read_open(self, file: Path) -> tuple[OpenEpisode, list[AnsweredCall]] | None:
        """The content of an open episode's file, or None if the episode has ended by now."""
        try:
            first, _, rest = file.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        return _decode(file, first, OpenEpisode), [_decode(file, line, AnsweredCall) for line in _whole_lines(rest)]

    def add_purchase(self, purchase: ExtraPurchase) -> None:
        """Add an extra purchase. The caller holds the folder's lock."""
        _append(self._purchases, purchase)

    def count_purchases(self) -> int:
        """The number of extra purchases. One that a session has repeated, as by a reload, counts once."""
        if not self._purchases.exists():
            return 0
        lines = set(_whole_lines(self._purchases.read_bytes()))
        return len([_decode(self._purchases, line, ExtraPurchase) for line in lines])

    def _file_of(self, session: str) -> Path:
        # A session's name is a client's text.
        digest = hashlib.sha256(encode_json(session)).hexdigest()
        return self._open / f"{digest[:32]}.jsonl"


def _encode(line: msgspec.Struct) -> bytes:
    return line_without_known_secrets(encode_json(line)) + b"\n"


def _decode(path: Path, line: bytes, kind: type[Line]) -> Line:
    try:
        value = decode_json(line, kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DataError(f"{path} is damaged ({error}). Restore it from a copy, or delete it.") from error
    require_version(path, value.version, _VERSION)
    return value


def _whole_lines(content: bytes) -> list[bytes]:
    """The lines of a file, without one that is still being written or whose writer was killed."""
    return content.split(b"\n")[:-1]


def _append(path: Path, line: msgspec.Struct) -> None:
    with FileIO(path, "a+") as file:
        fix_last_line(file)
    with path.open("ab") as whole:
        whole.write(_encode(line))
