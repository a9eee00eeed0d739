"""Live episodes in SQLite. Every change goes through it, so all workers and the next start see the same ones."""

from __future__ import annotations

import json
import time
from collections.abc import Awaitable, Sequence
from typing import Any

import msgspec

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import hooks_of
from shopfloor.core.suite import Suite
from shopfloor.evaluation.run_log import LoggedAction
from shopfloor.server.database import Database
from shopfloor.server.log_queue import LogQueue
from shopfloor.server.saved import PERSON, StoredEpisode
from shopfloor.server.verdicts import Verdicts

_COLUMNS = "interface, id, started, touched, max_steps, mode, thoughts, state, steps, free_thoughts"
_EXPIRED_AT_ONCE = 500


class Store:
    """The stored episodes. A write names the count of actions that it builds on, and fails if another came first."""

    def __init__(self, database: Database, suite: Suite[Any], max_episodes: int, log: LogQueue | None) -> None:
        self.database = database
        self.max_episodes = max_episodes
        self._connection = database.connection
        self._execute = database.connection.execute
        self._suite = suite
        self._tables = hooks_of(suite).tables
        self._log = log
        self.verdicts = Verdicts(database.connection, suite)

    def find(self, interface: str, id: str) -> StoredEpisode | None:
        if self._tables and not self._connection.in_transaction:
            with self.database.transaction("DEFERRED"):
                return self.find(interface, id)
        query = f"SELECT number, {_COLUMNS} FROM episodes WHERE interface = ? AND id = ?"
        row = self._execute(query, (interface, id)).fetchone()
        return None if row is None else self._from_row(row)

    def ids(self, interface: str) -> list[str]:
        return [id for (id,) in self._execute("SELECT id FROM episodes WHERE interface = ?", (interface,))]

    def actions(self, saved: StoredEpisode) -> list[LoggedAction]:
        query = "SELECT action, inferred, typed FROM steps WHERE episode = ? AND number <= ? ORDER BY number"
        return [
            LoggedAction(json.loads(action), bool(inferred), typed and json.loads(typed))
            for action, inferred, typed in self._execute(query, (saved.number, saved.action_count))
        ]

    def steps_of_requests(self, saved: StoredEpisode, prefix: str) -> dict[str, int]:
        """The step that each request led to, of those whose ids start with `prefix`."""
        query = "SELECT request_id, number FROM steps WHERE episode = ? AND number <= ? AND instr(request_id, ?) = 1"
        return dict(self._execute(query, (saved.number, saved.action_count, prefix)))

    def step_of_request(self, saved: StoredEpisode, request_id: str) -> int | None:
        query = "SELECT number FROM steps WHERE episode = ? AND number <= ? AND request_id = ?"
        row = self._execute(query, (saved.number, saved.action_count, request_id)).fetchone()
        return None if row is None else int(row[0])

    def counts(self) -> tuple[int, int, int, int, int]:
        """The episodes that are live, and were ever started, finished and expired; and the steps."""
        return tuple(self._execute("SELECT live, started, finished, expired, steps FROM shop").fetchone())

    def is_full(self) -> bool:
        return bool(self._execute("SELECT live >= ? FROM shop", (self.max_episodes,)).fetchone()[0])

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
            elif old or self.is_full():
                return None
            insert = f"INSERT INTO episodes ({_COLUMNS}, noted) VALUES ({', '.join('?' * len(row))})"
            added = new._replace(number=self._execute(insert, row).lastrowid or 0)
            self._record(added, None, actions, None)
            return added

        return self.database.write(change)

    def advance(
        self,
        saved: StoredEpisode,
        episode: Episode[Any],
        actions: Sequence[LoggedAction],
        request_id: str | None = None,
    ) -> Awaitable[StoredEpisode | None]:
        """Store the episode that the actions have led to. None if another request changed it first."""
        advanced = saved._replace(episode=episode, touched=time.time())
        values = (*self._progress(episode), advanced.touched, saved.number, saved.action_count)

        def change() -> StoredEpisode | None:
            update = (
                "UPDATE episodes SET state = ?, steps = ?, free_thoughts = ?, touched = ? "
                "WHERE number = ? AND steps + free_thoughts = ?"
            )
            if not self._execute(update, values).rowcount:
                return None
            self._record(advanced, saved.episode.state, actions, request_id)
            return advanced

        return self.database.write(change)

    def remove(self, interface: str, id: str) -> Awaitable[bool]:
        def change() -> bool:
            if saved := self.find(interface, id):
                self._delete(saved)
            return saved is not None

        return self.database.write(change)

    def expire(self, unused_since: float) -> Awaitable[int]:
        """Look at some old episodes, few enough that requests do not wait long, and count them. Remove the idle."""

        def change() -> int:
            query = f"SELECT number, {_COLUMNS} FROM episodes WHERE noted < ? LIMIT {_EXPIRED_AT_ONCE}"
            old = list(map(self._from_row, self._execute(query, (unused_since,)).fetchall()))
            for saved in old:
                if saved.touched < unused_since:
                    self._delete(saved)
                    self._execute("UPDATE shop SET expired = expired + 1")
                else:
                    self._execute("UPDATE episodes SET noted = touched WHERE number = ?", (saved.number,))
            return len(old)

        return self.database.write(change)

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
        self, saved: StoredEpisode, state_before: Any, actions: Sequence[LoggedAction], request_id: str | None
    ) -> None:
        """Write what the episode's latest actions have added."""
        for number, logged in enumerate(actions, saved.action_count - len(actions) + 1):
            # As JSON, since SQLite takes no lone surrogate.
            action, typed = json.dumps(logged.action), None if logged.typed is None else json.dumps(logged.typed)
            row = (saved.number, number, action, None if logged.inferred else request_id, logged.inferred, typed)
            self._execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", row)
        if self._tables:
            self._tables.write(self._connection, saved.number, state_before, saved.episode.state)
        if saved.episode.over:
            self._execute("UPDATE shop SET finished = finished + 1")
            if saved.interface == PERSON:
                self.verdicts.keep(saved)
            self._queue_for_log(saved)

    def _delete(self, saved: StoredEpisode) -> None:
        if saved.action_count and not saved.episode.over:
            self._queue_for_log(saved)
        self._execute("DELETE FROM episodes WHERE number = ?", (saved.number,))

    def _queue_for_log(self, saved: StoredEpisode) -> None:
        if self._log:
            self._log.add(saved, self.actions(saved), retry=self.verdicts.is_retry(saved))
