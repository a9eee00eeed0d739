"""The store's SQLite file: the shop that it belongs to, its name, its version, and writes that share a commit."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from shopfloor.core.plugins import absolute_name, plugin_digests, short_name
from shopfloor.core.server_hooks import hooks_of
from shopfloor.core.suite import SUITES, Suite
from shopfloor.data.home import home, writable_home
from shopfloor.errors import DataError
from shopfloor.evaluation.run_config import describe_changes
from shopfloor.storage.versions import require_version

STORE_VERSION = 4
_APPLICATION_ID = int.from_bytes(b"SHOP", "big")
_LOCK_WAIT_SECONDS = 30
_ANOTHER_FILE = "Name another file with --store."

Written = TypeVar("Written")


def identity_of(suite: Suite[Any]) -> dict[str, Any]:
    """What decides a shop's tasks and rewards. A store opens only for its own shop: elsewhere its states are wrong."""
    return _shop_facts(suite) | {"behaviour_version": suite.behaviour_version} | _own_code(suite)


def default_store(suite: Suite[Any]) -> Path:
    """The file of a shop's store, where no other is named. An edit or a new behaviour version has a new one."""
    facts = _shop_facts(suite)
    if suite.behaviour_version != 1:
        facts["behaviour_version"] = suite.behaviour_version
    own_code = _own_code(suite)
    if own_code:
        # Two folders may have the same code, and other data beside it.
        own_code["suite"] = absolute_name(suite.spec.suite)
    shop = suite.pack.name if suite.pack else type(suite).__name__
    name = _store_name(shop, facts | own_code)
    # A store of 0.1.0 went by the path as it was typed.
    for existing in (home() / "server" / name, home() / "server" / _store_name(shop, facts)):
        if os.access(existing, os.W_OK):
            return existing
    return writable_home() / "server" / name


def _store_name(shop: str, facts: dict[str, Any]) -> str:
    return f"{shop}-{hashlib.sha256(_as_text(facts).encode()).hexdigest()[:12]}.sqlite"


def _shop_facts(suite: Suite[Any]) -> dict[str, Any]:
    pack = suite.pack.info.digest if suite.pack else None
    return {"pack": pack, "seed": suite.spec.seed, **hooks_of(suite).identity}


def _own_code(suite: Suite[Any]) -> dict[str, Any]:
    """A user's suite is known by its content, as in a run, so its file may move."""
    if suite.spec.suite in SUITES:
        return {}
    return {"suite": short_name(suite.spec.suite), "code": plugin_digests(suite.spec.suite)}


def _as_text(identity: object) -> str:
    return json.dumps(identity, sort_keys=True)


def upgrade(connection: sqlite3.Connection, version: int, suite: Suite[Any]) -> None:
    """Bring a store of an earlier version up to date, within the caller's transaction."""
    execute = connection.execute
    if version < 2:
        execute("ALTER TABLE episodes ADD COLUMN thoughts TEXT NOT NULL DEFAULT 'invalid'")
        execute("ALTER TABLE episodes ADD COLUMN free_thoughts INTEGER NOT NULL DEFAULT 0")
    if version < 3:
        execute("ALTER TABLE steps ADD COLUMN inferred INTEGER NOT NULL DEFAULT 0")
        execute("ALTER TABLE steps ADD COLUMN typed TEXT")
        execute(
            "CREATE TABLE verdicts (id TEXT NOT NULL UNIQUE, person TEXT, task INTEGER NOT NULL, "
            "started REAL NOT NULL, finished REAL NOT NULL, max_steps INTEGER NOT NULL, steps INTEGER NOT NULL, "
            "state TEXT NOT NULL)"
        )
        execute("CREATE INDEX verdicts_by_person ON verdicts (person, task)")
    if version < 4:
        # The suites that did not state their behaviour version were all at their first.
        (stored,) = execute("SELECT identity FROM shop").fetchone()
        identity = {"behaviour_version": 1} | json.loads(stored)
        # A suite's code was not recorded, so the file that the store names is taken as it stands.
        if absolute_name(identity.get("suite", "")) == absolute_name(_shop_facts(suite).get("suite", "")):
            identity |= _own_code(suite)
        execute("UPDATE shop SET identity = ?", (_as_text(identity),))
        # Version 1 queued bare actions and no rules, and versions 2 and 3 left such rows as they were.
        for number, text in execute("SELECT number, episode FROM unlogged").fetchall():
            queued = {"rules": {}, "retry": False} | json.loads(text)
            queued["actions"] = [{"action": each} if isinstance(each, str) else each for each in queued["actions"]]
            execute("UPDATE unlogged SET episode = ? WHERE number = ?", (json.dumps(queued), number))
        # It was not kept whether a live episode began under a log, so it enters none.
        execute("ALTER TABLE episodes ADD COLUMN log TEXT")
        execute("ALTER TABLE episodes ADD COLUMN is_shown INTEGER NOT NULL DEFAULT 1")
        execute("ALTER TABLE unlogged RENAME COLUMN folder TO log")
        execute("ALTER TABLE unlogged ADD COLUMN has_ended INTEGER NOT NULL DEFAULT 1")
        execute("CREATE INDEX unlogged_by_log ON unlogged (log)")
        execute("CREATE TABLE logs (id TEXT NOT NULL UNIQUE, folder TEXT NOT NULL, store TEXT NOT NULL)")
        execute(
            "CREATE TABLE first_finishes (log TEXT NOT NULL, id TEXT NOT NULL, task INTEGER NOT NULL, "
            "state TEXT NOT NULL, UNIQUE (log, id, task))"
        )
        execute("PRAGMA user_version = 4")


class Database:
    """One worker's connection to the store. A commit has reached the operating system, so it outlives the process."""

    def __init__(self, path: Path, suite: Suite[Any]) -> None:
        self.path = path
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.connection = sqlite3.connect(path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                # SQLite does not wait for its own lock when it changes the journal's mode.
                with FileLock(f"{path}.lock"):
                    self._prepare(suite)
            except BaseException:
                self.connection.close()
                raise
        except sqlite3.Error as error:
            raise DataError(f"The store {path} cannot be opened: {error}. {_ANOTHER_FILE}") from error

    @contextmanager
    def transaction(self, kind: str) -> Iterator[None]:
        """A transaction. `IMMEDIATE` shuts out other writers, and `DEFERRED` only makes several reads agree."""
        self.connection.execute(f"BEGIN {kind}")
        try:
            yield
            self.connection.execute("COMMIT")
        finally:
            if self.connection.in_transaction:
                self.connection.execute("ROLLBACK")

    def write(self, change: Callable[[], Written]) -> asyncio.Future[Written]:
        """Run `change` in a transaction, and give its result once that is committed.

        The requests that arrive together share one commit, which costs more than all their statements.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit_waiting)
        committed = loop.create_future()
        self._waiting.append((change, committed))
        return committed

    def _prepare(self, suite: Suite[Any]) -> None:
        execute = self.connection.execute
        identity = identity_of(suite)
        if not execute("SELECT 1 FROM sqlite_master").fetchone():
            self._create(identity)
        if execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise DataError(f"{self.path} is another program's database. {_ANOTHER_FILE}")
        (version,) = execute("PRAGMA user_version").fetchone()
        require_version(f"The store {self.path}", version, STORE_VERSION)
        # In one transaction, so that a store which is refused stays as it was.
        with self.transaction("IMMEDIATE"):
            upgrade(self.connection, version, suite)
            self._require_identity(identity)
        for setting in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "temp_store = MEMORY"):
            execute(f"PRAGMA {setting}")
        if tables := hooks_of(suite).tables:
            self.connection.executescript(tables.schema)

    def _create(self, identity: dict[str, Any]) -> None:
        execute = self.connection.execute
        schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
        self.connection.executescript(f"BEGIN; {schema}")
        execute("INSERT INTO shop (identity) VALUES (?)", (_as_text(identity),))
        execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        execute(f"PRAGMA user_version = {STORE_VERSION}")
        execute("COMMIT")

    def _require_identity(self, identity: dict[str, Any]) -> None:
        (stored,) = self.connection.execute("SELECT identity FROM shop").fetchone()
        found = json.loads(stored)
        wanted = json.loads(_as_text(identity))
        if found == wanted:
            return
        made_under = found["behaviour_version"]
        if found == wanted | {"behaviour_version": made_under}:
            raise DataError(
                f"The store {self.path} was made under behaviour version {made_under} of its suite, which now has "
                f"version {wanted['behaviour_version']}. Its episodes would continue by other rules. {_ANOTHER_FILE}"
            )
        if found == wanted | {"code": found.get("code")}:
            raise DataError(
                f"The store {self.path} was made with other code of {wanted['suite']}, so its episodes would continue "
                "by other rules. Restore that code, delete the store, or name another file with --store."
            )
        names = dict.fromkeys(found | wanted)
        changes = describe_changes(names | found, names | wanted)
        raise DataError(
            f"The store {self.path} belongs to another shop. It and this one differ in: {'; '.join(changes)}. To "
            "continue its episodes, serve that shop. Otherwise, name another file with --store."
        )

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
