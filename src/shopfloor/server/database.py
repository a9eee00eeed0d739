"""The SQLite file: its version, and writes that share a commit."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from shopfloor.core.server_hooks import StateTables
from shopfloor.errors import DataError

STORE_VERSION = 3
# By version, what brings the version before it up to date.
_UPGRADES = {
    2: """
    ALTER TABLE episodes ADD COLUMN thoughts TEXT NOT NULL DEFAULT 'invalid';
    ALTER TABLE episodes ADD COLUMN free_thoughts INTEGER NOT NULL DEFAULT 0;
    """,
    3: """
    ALTER TABLE steps ADD COLUMN inferred INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN typed TEXT;
    CREATE TABLE verdicts (
        id        TEXT NOT NULL UNIQUE,
        person    TEXT,
        task      INTEGER NOT NULL,
        started   REAL NOT NULL,
        finished  REAL NOT NULL,
        max_steps INTEGER NOT NULL,
        steps     INTEGER NOT NULL,
        state     TEXT NOT NULL
    );
    CREATE INDEX verdicts_by_person ON verdicts (person, task);
    """,
}
_APPLICATION_ID = int.from_bytes(b"SHOP", "big")
_LOCK_WAIT_SECONDS = 30
_ANOTHER = "Name another file with --store."

Result = TypeVar("Result")


class Database:
    """One worker's connection. A commit has reached the operating system, so it outlives the process."""

    def __init__(self, path: Path, identity: str, tables: StateTables | None) -> None:
        self.path = path
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.connection = sqlite3.connect(path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                # SQLite does not wait for its own lock when it changes the journal's mode.
                with FileLock(f"{path}.lock"):
                    self._prepare(identity)
                    self.connection.executescript(tables.schema if tables else "")
            except BaseException:
                self.connection.close()
                raise
        except sqlite3.Error as error:
            raise DataError(f"The store {path} cannot be opened: {error}. {_ANOTHER}") from error

    def _prepare(self, identity: str) -> None:
        execute = self.connection.execute
        if not execute("SELECT 1 FROM sqlite_master").fetchone():
            self.connection.executescript(f"BEGIN; {Path(__file__).with_name('schema.sql').read_text('utf-8')}")
            execute("INSERT INTO shop (identity) VALUES (?)", (identity,))
            execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            execute("PRAGMA user_version = 1")
            execute("COMMIT")
        if execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise DataError(f"{self.path} is another program's database. {_ANOTHER}")
        if (version := execute("PRAGMA user_version").fetchone()[0]) > STORE_VERSION:
            raise DataError(f"The store {self.path} has version {version}, newer than this shopfloor. Upgrade it.")
        if (stored := execute("SELECT identity FROM shop").fetchone()[0]) != identity:
            raise DataError(f"The store {self.path} belongs to another shop: {stored}. {_ANOTHER}")
        for newer in range(version + 1, STORE_VERSION + 1):
            self.connection.executescript(f"BEGIN; {_UPGRADES[newer]} PRAGMA user_version = {newer}; COMMIT")
        for setting in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "temp_store = MEMORY"):
            execute(f"PRAGMA {setting}")

    @contextmanager
    def transaction(self, kind: str) -> Iterator[None]:
        """`IMMEDIATE` shuts out other writers. `DEFERRED` only makes several reads agree."""
        self.connection.execute(f"BEGIN {kind}")
        try:
            yield
            self.connection.execute("COMMIT")
        finally:
            if self.connection.in_transaction:
                self.connection.execute("ROLLBACK")

    def write(self, change: Callable[[], Result]) -> asyncio.Future[Result]:
        """Run `change` in a transaction, and give its result once that is committed.

        The requests that arrive together share one commit, which costs more than all their statements.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit_waiting)
        committed = loop.create_future()
        self._waiting.append((change, committed))
        return committed

    def _commit_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            with self.transaction("IMMEDIATE"):
                results = [change() for change, _ in waiting]
        except Exception as error:
            failure = DataError(f"Nothing was changed, since the store cannot be written: {error}. Try again.")
            for _, committed in waiting:
                if not committed.cancelled():
                    committed.set_exception(failure)
            return
        for (_, committed), result in zip(waiting, results, strict=True):
            if not committed.cancelled():
                committed.set_result(result)
