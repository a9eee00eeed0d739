"""What the store holds: live episodes, each with the log under which it began, and finished tasks.

Every change goes through SQLite, so all workers and the next start see the same episodes.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple

import msgspec

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import hooks_of
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import LoggedAction
from shopfloor.evaluation.sessions import PERSON, SITE, logged_name, person_of
from shopfloor.server.config import MAX_VERDICTS, ServerConfig
from shopfloor.server.database import Database
from shopfloor.server.log_queue import EndedEpisode, LogQueue

_COLUMNS = "interface, id, started, touched, max_steps, mode, thoughts, state, steps, free_thoughts, log, is_shown"
_REMOVED_AT_ONCE = 500


class StoredEpisode(NamedTuple):
    """An episode as the store last saw it. Step a fork of it, and store that with `Store.advance`."""

    number: int
    # Each interface has ids of its own, so that none reaches another's episodes.
    interface: str
    id: str
    started: float
    touched: float
    episode: Episode[Any]
    # The id of the log under which it began, if any.
    log: str | None = None
    # An episode that no client has been shown has not begun.
    is_shown: bool = True

    @property
    def logged_session(self) -> str:
        """Its name in a log."""
        return logged_name(self.interface, self.id, self.number, self.started)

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
        self._log_queue = LogQueue(self._database, config.suite, config.log)
        self.log_id = config.log.id if config.log else None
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

    def step_of_request(self, stored: StoredEpisode, request_id: str) -> int | None:
        """The step that a request led to, if the episode has seen it."""
        query = "SELECT number FROM steps WHERE episode = ? AND number <= ? AND request_id = ?"
        row = self._execute(query, (stored.number, stored.action_count, request_id)).fetchone()
        return None if row is None else int(row[0])

    def first_finish(self, session: str, task: int) -> Any | None:
        """The state in which a session of the site first finished a task under this server's log, if it has.

        One that was closed, or that forfeited, finished with no purchase.
        """
        query = "SELECT state FROM first_finishes WHERE log = ? AND id = ? AND task = ?"
        row = self._execute(query, (self.log_id, session, task)).fetchone()
        return None if row is None else self._suite.state_from_json(row[0])

    def counts(self) -> tuple[int, int, int, int, int]:
        """The episodes that are live, and were ever started, finished and expired; and the steps."""
        return tuple(self._execute("SELECT live, started, finished, expired, steps FROM shop").fetchone())

    def add(
        self, new: StoredEpisode, actions: Sequence[LoggedAction], *, replace: bool
    ) -> Awaitable[StoredEpisode | None]:
        """Store a new episode with the actions that led to its state. None if the store is full or the id is taken."""
        rules = msgspec.structs.astuple(new.episode.rules)
        progress = self._progress(new.episode)
        row = (new.interface, new.id, new.started, new.touched, *rules, *progress, new.log, new.is_shown, new.touched)

        def change() -> StoredEpisode | None:
            old = self.find(new.interface, new.id)
            if old and replace:
                self._delete(old)
            elif old or self._is_full():
                return None
            insert = f"INSERT INTO episodes ({_COLUMNS}, noted) VALUES ({', '.join('?' * len(row))})"
            added = new._replace(number=self._execute(insert, row).lastrowid or 0)
            self._queue_beginning(added)
            self._record(added, None, actions, None)
            return added

        return self._database.write(change)

    def show(self, stored: StoredEpisode) -> Awaitable[None]:
        """Let an episode that was not yet shown begin, under this server's log."""

        def change() -> None:
            update = "UPDATE episodes SET is_shown = 1, log = ? WHERE number = ? AND NOT is_shown"
            if self._execute(update, (self.log_id, stored.number)).rowcount:
                self._queue_beginning(stored._replace(log=self.log_id))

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

    def remove(self, interface: str, id: str, number: int | None = None) -> Awaitable[None]:
        """Remove an episode, if there is one with this id. With a `number`, one that has taken its place stays."""

        def change() -> None:
            stored = self.find(interface, id)
            if stored and number in (None, stored.number):
                self._delete(stored)

        return self._database.write(change)

    def forfeit(self, log_id: str, id: str) -> Awaitable[None]:
        """End a site session's open episode as it stands, and let the session begin no other in the log."""

        def change() -> None:
            stored = self.find(SITE, id)
            if stored and not stored.episode.over:
                self._keep_finish(log_id, stored)
                self._delete(stored)

        return self._database.write(change)

    def expire(self, unused_since: float) -> Awaitable[int]:
        """Remove the idle among some old episodes, and say how many were looked at.

        They are few enough that requests do not wait long.
        """

        def change() -> int:
            query = f"SELECT number, {_COLUMNS} FROM episodes WHERE noted < ? LIMIT {_REMOVED_AT_ONCE}"
            rows = self._execute(query, (unused_since,)).fetchall()
            for stored in map(self._from_row, rows):
                if stored.touched < unused_since:
                    self._delete(stored)
                    self._execute("UPDATE shop SET expired = expired + 1")
                else:
                    self._execute("UPDATE episodes SET noted = touched WHERE number = ?", (stored.number,))
            return len(rows)

        return self._database.write(change)

    def require_no_other_open_log(self) -> None:
        """Refuse --progress if an episode of another log than this server's could go on here, unknown to that log."""
        query = f"SELECT number, {_COLUMNS} FROM episodes WHERE log IS NOT NULL AND log IS NOT ?"
        for stored in map(self._from_row, self._execute(query, (self.log_id,))):
            if not stored.episode.over:
                (folder,) = self._execute("SELECT folder FROM logs WHERE id = ?", (stored.log,)).fetchone()
                raise UsageError(
                    f"The store has open episodes of the log {folder}, whose clients --progress would tell the "
                    "answers. Give another --store, or end them with `shopfloor report --close-open`."
                )

    def close_open_episodes(self, log_id: str) -> None:
        """Remove a log's episodes that are not over, and write them to it. A server may be running meanwhile."""
        query = f"SELECT number, {_COLUMNS} FROM episodes WHERE log = ? AND number > ? ORDER BY number LIMIT ?"
        last = 0
        while True:
            with self._database.transaction("IMMEDIATE"):
                rows = self._execute(query, (log_id, last, _REMOVED_AT_ONCE)).fetchall()
                for stored in map(self._from_row, rows):
                    last = stored.number
                    if not stored.episode.over:
                        self._delete(stored, closed=True)
            self._log_queue.write(log_id)
            if not rows:
                return

    def write_log(self, *, every_log: bool = False) -> None:
        """Tell the logs of the episodes that this worker has begun and ended, or with `every_log` that any has."""
        self._log_queue.flush(every_log=every_log)

    def _is_full(self) -> bool:
        return bool(self._execute("SELECT live >= ? FROM shop", (self.max_episodes,)).fetchone()[0])

    def _from_row(self, row: tuple[Any, ...]) -> StoredEpisode:
        number, interface, id, started, touched, *rules, state_json, steps, free_thoughts, log, is_shown = row
        state = self._suite.state_from_json(state_json)
        if self._tables:
            state = self._tables.read(self._connection, number, state)
        episode = Episode.restore(self._suite, state, Rules(*rules), steps, free_thoughts)
        return StoredEpisode(number, interface, id, started, touched, episode, log, bool(is_shown))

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
            if stored.interface == SITE and stored.log and stored.episode.terminated:
                self._keep_finish(stored.log, stored)
            self._queue_end(stored)

    def _keep_finish(self, log_id: str, stored: StoredEpisode) -> None:
        finish = (log_id, stored.id, stored.episode.task, stored.episode.state.to_json())
        self._execute("INSERT OR IGNORE INTO first_finishes VALUES (?, ?, ?, ?)", finish)

    def _delete(self, stored: StoredEpisode, *, closed: bool = False) -> None:
        if closed and stored.interface == SITE and stored.log:
            self._keep_finish(stored.log, stored)
        if not stored.episode.over:
            self._queue_end(stored, closed=closed)
        self._execute("DELETE FROM episodes WHERE number = ?", (stored.number,))

    def _queue_beginning(self, stored: StoredEpisode) -> None:
        if stored.log:
            self._log_queue.add_beginning(stored.log, stored.logged_session, stored.episode.task, stored.episode.rules)

    def _queue_end(self, stored: StoredEpisode, *, closed: bool = False) -> None:
        if not stored.log:
            return
        ended = EndedEpisode(
            session=stored.logged_session,
            task=stored.episode.task,
            actions=self.actions(stored),
            seconds=stored.touched - stored.started,
            rules=stored.episode.rules,
            retry=self.finished_tasks.is_retry(stored),
            closed=closed,
        )
        self._log_queue.add_end(stored.log, ended)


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
