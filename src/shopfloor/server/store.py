"""What the store holds: live episodes, people's finished tasks, and ended episodes on their way to a log.

Every change goes through SQLite, so all workers and the next start see the same episodes.
"""

from __future__ import annotations

import json
import logging
import re
import secrets
import sqlite3
import time
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple

import msgspec

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import hooks_of
from shopfloor.core.suite import Suite
from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.logged_run import LoggedAction, RunLog
from shopfloor.server.config import MAX_VERDICTS, ServerConfig
from shopfloor.server.database import Database

# The site's two interfaces. A session that was started on the front page is a person's.
SITE = "site"
PERSON = "person"

_COLUMNS = "interface, id, started, touched, max_steps, mode, thoughts, state, steps, free_thoughts"
_EXPIRED_AT_ONCE = 500
_PERSON_ID = re.compile("[0-9a-f]{12}")
_PERSON_SESSION = re.compile(f"person-({_PERSON_ID.pattern})-[0-9a-f]{{24}}_fixed_[0-9]+")
_logger = logging.getLogger("shopfloor.server")


class StoredEpisode(NamedTuple):
    """An episode as the store last saw it. Step a fork of it, and store that with `Store.advance`."""

    number: int
    # Each interface has ids of its own, so that none reaches another's episodes.
    interface: str
    id: str
    started: float
    touched: float
    episode: Episode[Any]

    @property
    def action_count(self) -> int:
        """How many actions it has taken, with the thoughts that did not count as steps."""
        return self.episode.steps + self.episode.free_thoughts


class Store:
    """The stored episodes. A write names the count of actions that it builds on, and fails if another came first."""

    def __init__(self, config: ServerConfig) -> None:
        self._suite = config.suite
        self._tables = hooks_of(config.suite).tables
        self._database = Database(config.store, config.suite)
        self._connection = self._database.connection
        self._execute = self._connection.execute
        self._log_queue = LogQueue(self._database, config.log) if config.log else None
        self.max_episodes = config.max_episodes
        self.finished_tasks = FinishedTasks(self._connection, config.suite)

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def find(self, interface: str, id: str) -> StoredEpisode | None:
        """The live episode with this id, if there is one."""
        if self._tables and not self._connection.in_transaction:
            with self._database.transaction("DEFERRED"):
                return self.find(interface, id)
        query = f"SELECT number, {_COLUMNS} FROM episodes WHERE interface = ? AND id = ?"
        row = self._execute(query, (interface, id)).fetchone()
        return None if row is None else self._from_row(row)

    def ids(self, interface: str) -> list[str]:
        """The ids of an interface's live episodes."""
        return [id for (id,) in self._execute("SELECT id FROM episodes WHERE interface = ?", (interface,))]

    def actions(self, stored: StoredEpisode) -> list[LoggedAction]:
        """The actions that led to the episode's state."""
        query = "SELECT action, inferred, typed FROM steps WHERE episode = ? AND number <= ? ORDER BY number"
        return [
            LoggedAction(json.loads(action), bool(inferred), None if typed is None else json.loads(typed))
            for action, inferred, typed in self._execute(query, (stored.number, stored.action_count))
        ]

    def steps_of_requests(self, stored: StoredEpisode, prefix: str) -> dict[str, int]:
        """The step that each request led to, of those whose ids start with `prefix`."""
        query = "SELECT request_id, number FROM steps WHERE episode = ? AND number <= ? AND instr(request_id, ?) = 1"
        return dict(self._execute(query, (stored.number, stored.action_count, prefix)))

    def step_of_request(self, stored: StoredEpisode, request_id: str) -> int | None:
        """The step that a request led to, if the episode has seen it."""
        query = "SELECT number FROM steps WHERE episode = ? AND number <= ? AND request_id = ?"
        row = self._execute(query, (stored.number, stored.action_count, request_id)).fetchone()
        return None if row is None else int(row[0])

    def counts(self) -> tuple[int, int, int, int, int]:
        """The episodes that are live, and were ever started, finished and expired; and the steps."""
        return tuple(self._execute("SELECT live, started, finished, expired, steps FROM shop").fetchone())

    def add(
        self, new: StoredEpisode, actions: Sequence[LoggedAction], *, replace: bool
    ) -> Awaitable[StoredEpisode | None]:
        """Store a new episode with the actions that led to its state. None if the store is full or the id is taken."""
        rules = msgspec.structs.astuple(new.episode.rules)
        row = (new.interface, new.id, new.started, new.touched, *rules, *self._progress(new.episode), new.touched)

        def change() -> StoredEpisode | None:
            old = self.find(new.interface, new.id)
            if old and replace:
                self._delete(old)
            elif old or self._is_full():
                return None
            insert = f"INSERT INTO episodes ({_COLUMNS}, noted) VALUES ({', '.join('?' * len(row))})"
            added = new._replace(number=self._execute(insert, row).lastrowid or 0)
            self._record(added, None, actions, None)
            return added

        return self._database.write(change)

    def advance(
        self,
        stored: StoredEpisode,
        episode: Episode[Any],
        actions: Sequence[LoggedAction],
        request_id: str | None = None,
    ) -> Awaitable[StoredEpisode | None]:
        """Store the episode that the actions have led to. None if another request changed it first."""
        advanced = stored._replace(episode=episode, touched=time.time())
        values = (*self._progress(episode), advanced.touched, stored.number, stored.action_count)

        def change() -> StoredEpisode | None:
            update = (
                "UPDATE episodes SET state = ?, steps = ?, free_thoughts = ?, touched = ? "
                "WHERE number = ? AND steps + free_thoughts = ?"
            )
            if not self._execute(update, values).rowcount:
                return None
            self._record(advanced, stored.episode.state, actions, request_id)
            return advanced

        return self._database.write(change)

    def remove(self, interface: str, id: str) -> Awaitable[None]:
        """Remove an episode, if there is one with this id."""

        def change() -> None:
            if stored := self.find(interface, id):
                self._delete(stored)

        return self._database.write(change)

    def expire(self, unused_since: float) -> Awaitable[int]:
        """Remove the idle among some old episodes, and say how many were looked at.

        They are few enough that requests do not wait long.
        """

        def change() -> int:
            query = f"SELECT number, {_COLUMNS} FROM episodes WHERE noted < ? LIMIT {_EXPIRED_AT_ONCE}"
            rows = self._execute(query, (unused_since,)).fetchall()
            for stored in map(self._from_row, rows):
                if stored.touched < unused_since:
                    self._delete(stored)
                    self._execute("UPDATE shop SET expired = expired + 1")
                else:
                    self._execute("UPDATE episodes SET noted = touched WHERE number = ?", (stored.number,))
            return len(rows)

        return self._database.write(change)

    def write_log(self) -> None:
        """Write the episodes that have ended to the log, if there is one."""
        if self._log_queue:
            self._log_queue.flush()

    def _is_full(self) -> bool:
        return bool(self._execute("SELECT live >= ? FROM shop", (self.max_episodes,)).fetchone()[0])

    def _from_row(self, row: tuple[Any, ...]) -> StoredEpisode:
        number, interface, id, started, touched, max_steps, mode, thoughts, state_json, steps, free_thoughts = row
        state = self._suite.state_from_json(state_json)
        if self._tables:
            state = self._tables.read(self._connection, number, state)
        episode = Episode.restore(self._suite, state, Rules(max_steps, mode, thoughts), steps, free_thoughts)
        return StoredEpisode(number, interface, id, started, touched, episode)

    def _progress(self, episode: Episode[Any]) -> tuple[str, int, int]:
        state = self._tables.rest_of(episode.state) if self._tables else episode.state
        return state.to_json(), episode.steps, episode.free_thoughts

    def _record(
        self, stored: StoredEpisode, state_before: Any, actions: Sequence[LoggedAction], request_id: str | None
    ) -> None:
        """Write what the episode's latest actions have added."""
        for number, logged in enumerate(actions, stored.action_count - len(actions) + 1):
            action = json.dumps(logged.action)
            typed = None if logged.typed is None else json.dumps(logged.typed)
            request = None if logged.inferred else request_id
            row = (stored.number, number, action, request, logged.inferred, typed)
            self._execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", row)
        if self._tables:
            self._tables.write(self._connection, stored.number, state_before, stored.episode.state)
        if stored.episode.over:
            self._execute("UPDATE shop SET finished = finished + 1")
            if stored.interface == PERSON:
                self.finished_tasks.keep(stored)
            self._queue_for_log(stored)

    def _delete(self, stored: StoredEpisode) -> None:
        if stored.action_count and not stored.episode.over:
            self._queue_for_log(stored)
        self._execute("DELETE FROM episodes WHERE number = ?", (stored.number,))

    def _queue_for_log(self, stored: StoredEpisode) -> None:
        if self._log_queue:
            self._log_queue.add(stored, self.actions(stored), retry=self.finished_tasks.is_retry(stored))


def person_id(offered: str | None) -> str:
    """The random id by which a browser is known, or a new one."""
    return offered if offered and _PERSON_ID.fullmatch(offered) else secrets.token_hex(6)


def new_person_session(person: str, task: int) -> str:
    """The name of a person's new session. It says whose task it is, so this is still known after it has expired."""
    return f"person-{person}-{secrets.token_hex(12)}_fixed_{task}"


def person_of(session: str) -> str | None:
    """The id of the person in a session's name, if it has one."""
    found = _PERSON_SESSION.fullmatch(session)
    return found[1] if found else None


class FinishedTasks:
    """People's finished tasks. They outlast expiry, so that a result stays and a retry is known for one."""

    def __init__(self, connection: sqlite3.Connection, suite: Suite[Any]) -> None:
        self._execute = connection.execute
        self._suite = suite

    def keep(self, stored: StoredEpisode) -> None:
        """Add an episode, within the transaction that ends it."""
        episode = stored.episode
        # A task that was cut off shows no answer, so playing it again is no retry.
        person = person_of(stored.id) if episode.terminated else None
        row = (
            stored.id,
            person,
            episode.task,
            stored.started,
            stored.touched,
            episode.rules.max_steps,
            episode.steps,
            episode.state.to_json(),
        )
        newest = self._execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        self._execute("DELETE FROM verdicts WHERE rowid <= ?", (newest - MAX_VERDICTS,))

    def find(self, session: str) -> StoredEpisode | None:
        """The session's episode as it ended, if it is kept."""
        query = "SELECT started, finished, max_steps, steps, state FROM verdicts WHERE id = ?"
        row = self._execute(query, (session,)).fetchone()
        if row is None:
            return None
        started, finished, max_steps, steps, state = row
        episode = Episode.restore(self._suite, self._suite.state_from_json(state), Rules(max_steps), steps)
        return StoredEpisode(0, PERSON, session, started, finished, episode)

    def is_retry(self, stored: StoredEpisode) -> bool:
        """Whether the same browser had finished this task before the episode's latest step."""
        if stored.interface != PERSON:
            return False
        query = "SELECT 1 FROM verdicts WHERE person = ? AND task = ? AND id != ? AND finished <= ?"
        values = (person_of(stored.id), stored.episode.task, stored.id, stored.touched)
        return bool(self._execute(query, values).fetchone())


class _QueuedEpisode(msgspec.Struct):
    """A row of `unlogged`."""

    session: str
    # Where the log's whole lines ended when the episode was queued.
    log_size: int
    task: int
    actions: list[LoggedAction]
    seconds: float
    rules: Rules
    retry: bool


class LogQueue:
    """Ended episodes on their way from the store to a run folder, so that each is logged exactly once."""

    def __init__(self, database: Database, log: RunLog) -> None:
        self._database = database
        self._execute = database.connection.execute
        self._log = log
        self._folder = str(log.folder.path)
        self._is_refused = False

    def add(self, stored: StoredEpisode, actions: list[LoggedAction], *, retry: bool) -> None:
        """Queue an episode, within the transaction that ends it."""
        queued = _QueuedEpisode(
            session=f"{stored.interface}:{stored.id}:{stored.number}",
            log_size=self._log.size(),
            task=stored.episode.task,
            actions=actions,
            seconds=stored.touched - stored.started,
            rules=stored.episode.rules,
            retry=retry,
        )
        row = (stored.number, self._folder, json.dumps(msgspec.to_builtins(queued)))
        self._execute("INSERT INTO unlogged VALUES (?, ?, ?)", row)

    def flush(self) -> None:
        """Write the queued episodes. This has a transaction of its own, so it sees only what is committed.

        The store's lock keeps other workers out. After a fault that may pass, the next call tries again.
        """
        if self._is_refused:
            return
        query = "SELECT number, episode FROM unlogged WHERE folder = ? ORDER BY number"
        try:
            if not self._execute(query, (self._folder,)).fetchone():
                return
            with self._database.transaction("IMMEDIATE"):
                for number, text in self._execute(query, (self._folder,)).fetchall():
                    self._write(msgspec.convert(json.loads(text), _QueuedEpisode))
                    self._execute("DELETE FROM unlogged WHERE number = ?", (number,))
        except UsageError as error:
            # To log only the episodes that the folder accepts would bend its Score.
            self._is_refused = True
            _logger.error("Error: The log %s stops here, and episodes stay in the store. %s", self._folder, error)
        except (OSError, ShopfloorError, sqlite3.Error) as error:
            _logger.warning("An episode stays in the store until the log can be written: %s", error)

    def _write(self, queued: _QueuedEpisode) -> None:
        # A worker may have been killed after it wrote the line, and before the store learnt of that.
        if self._log.holds(queued.session, queued.log_size):
            return
        self._log.record(
            queued.task,
            queued.actions,
            rules=queued.rules,
            session=queued.session,
            duration_ms=queued.seconds * 1000,
            retry=queued.retry,
        )
