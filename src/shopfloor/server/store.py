"""Live episodes in SQLite. Every change goes through it, so all workers and the next start see the same ones."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple

from msgspec import defstruct

from shopfloor.core.suite import Suite
from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.run_log import RunLog
from shopfloor.server.accounts import read_account, write_account
from shopfloor.server.bodies import encode
from shopfloor.server.database import Database
from shopfloor.suites.cart.account import Account
from shopfloor.suites.classic.state import STATE_VERSION, State

_COLUMNS = "number, interface, id, mode, max_steps, steps, state, started, touched"
_EXPIRED_AT_ONCE = 500
_NO_ACCOUNT = Account((), ())
_StoredState = defstruct("_StoredState", ["version", *State._fields], gc=False)
_logger = logging.getLogger("shopfloor.server")


class Saved(NamedTuple):
    """An episode as the store last saw it."""

    number: int
    # Each interface has ids of its own, so that none reaches another's episodes.
    interface: str
    id: str
    mode: str
    max_steps: int
    steps: int
    state: Any
    started: float
    touched: float

    @property
    def truncated(self) -> bool:
        return self.steps >= self.max_steps and not self.state.done

    @property
    def over(self) -> bool:
        return self.steps >= self.max_steps or bool(self.state.done)


class Store:
    """A write names the step count that it builds on, and gives None if another write came first."""

    def __init__(self, database: Database, suite: Suite[Any], max_episodes: int, log: RunLog | None) -> None:
        self.database = database
        self.max_episodes = max_episodes
        self._execute = database.connection.execute
        self._suite = suite
        self._log = log
        self.has_accounts = hasattr(suite.reset(0), "account")

    def find(self, interface: str, id: str) -> Saved | None:
        query = f"SELECT {_COLUMNS} FROM episodes WHERE interface = ? AND id = ?"
        if self.has_accounts and not self.database.connection.in_transaction:
            with self.database.transaction("DEFERRED"):
                return self.find(interface, id)
        row = self._execute(query, (interface, id)).fetchone()
        return None if row is None else self._from_row(row)

    def ids(self, interface: str) -> list[str]:
        return [id for (id,) in self._execute("SELECT id FROM episodes WHERE interface = ?", (interface,))]

    def actions(self, episode: Saved) -> list[str]:
        query = "SELECT action FROM steps WHERE episode = ? AND number <= ? ORDER BY number"
        return [json.loads(action) for (action,) in self._execute(query, (episode.number, episode.steps))]

    def step_of_request(self, episode: Saved, request_id: str) -> int | None:
        query = "SELECT number FROM steps WHERE episode = ? AND number <= ? AND request_id = ?"
        row = self._execute(query, (episode.number, episode.steps, request_id)).fetchone()
        return None if row is None else int(row[0])

    def counts(self) -> tuple[int, int, int, int, int]:
        """The episodes that are live, and were ever started, finished and expired; and the steps."""
        return tuple(self._execute("SELECT live, started, finished, expired, steps FROM shop").fetchone())

    def is_full(self) -> bool:
        return bool(self._execute("SELECT live >= ? FROM shop", (self.max_episodes,)).fetchone()[0])

    def add(self, episode: Saved, actions: Sequence[str], *, replace: bool) -> Awaitable[Saved | None]:
        """Store a new episode with the actions that led to its state. None if the store is full or the id is taken."""

        def change() -> Saved | None:
            old = self.find(episode.interface, episode.id)
            if old and replace:
                self._delete(old)
            elif old or self.is_full():
                return None
            row = (*episode[1:6], self._state_json(episode.state), episode.started, *[episode.touched] * 2)
            number = self._execute(f"INSERT INTO episodes VALUES (NULL{', ?' * len(row)})", row).lastrowid
            added = episode._replace(number=number or 0)
            self._record(added, _NO_ACCOUNT, actions, None)
            return added

        return self.database.write(change)

    def advance(
        self, episode: Saved, state: Any, actions: Sequence[str], request_id: str | None = None
    ) -> Awaitable[Saved | None]:
        steps, state_json, now = episode.steps + len(actions), self._state_json(state), time.time()
        advanced = Saved(*episode[:5], steps, state, episode.started, now)

        def change() -> Saved | None:
            update = "UPDATE episodes SET steps = ?, state = ?, touched = ? WHERE number = ? AND steps = ?"
            if not self._execute(update, (steps, state_json, now, episode.number, episode.steps)).rowcount:
                return None
            self._record(advanced, episode.state.account if self.has_accounts else _NO_ACCOUNT, actions, request_id)
            return advanced

        return self.database.write(change)

    def remove(self, interface: str, id: str) -> Awaitable[bool]:
        def change() -> bool:
            if episode := self.find(interface, id):
                self._delete(episode)
            return episode is not None

        return self.database.write(change)

    def expire(self, unused_since: float) -> Awaitable[int]:
        """Look at some old episodes, few enough that requests do not wait long, and count them. Remove the idle."""

        def change() -> int:
            query = f"SELECT {_COLUMNS} FROM episodes WHERE noted < ? LIMIT {_EXPIRED_AT_ONCE}"
            episodes = list(map(self._from_row, self._execute(query, (unused_since,)).fetchall()))
            for episode in episodes:
                if episode.touched < unused_since:
                    self._delete(episode)
                    self._execute("UPDATE shop SET expired = expired + 1")
                else:
                    self._execute("UPDATE episodes SET noted = touched WHERE number = ?", (episode.number,))
            return len(episodes)

        return self.database.write(change)

    def hand_over_unlogged(self, log: RunLog) -> Awaitable[None]:
        """Pass on the episodes that wait for the log. The store's lock keeps other workers out meanwhile."""

        def change() -> None:
            query = "SELECT number, episode FROM unlogged WHERE folder = ? ORDER BY number"
            for number, visit in self._execute(query, (str(log.folder.path),)).fetchall():
                try:
                    queued = json.loads(visit)
                    # A worker may have been killed after it wrote the line, and before the store learnt of that.
                    if not log.holds(queued["session"], queued["log_size"]):
                        log.record(
                            queued["task"],
                            queued["actions"],
                            session=queued["session"],
                            duration_ms=queued["seconds"] * 1000,
                        )
                except (OSError, ShopfloorError) as error:
                    # This must not undo the other requests' changes in the same commit.
                    _logger.warning("An episode stays in the store until the log can be written: %s", error)
                    return
                self._execute("DELETE FROM unlogged WHERE number = ?", (number,))

        return self.database.write(change)

    def _from_row(self, row: tuple[Any, ...]) -> Saved:
        state = self._suite.state_from_json(row[6])
        if self.has_accounts:
            state = state._replace(account=read_account(self.database.connection, row[0]))
        return Saved._make((*row[:6], state, *row[7:]))

    def _state_json(self, state: Any) -> str:
        if self.has_accounts:
            return str(state._replace(account=_NO_ACCOUNT).to_json())
        # What `to_json` gives, at a fraction of its cost.
        return encode(_StoredState(STATE_VERSION, *state)).decode()

    def _record(self, episode: Saved, account: Account, actions: Sequence[str], request_id: str | None) -> None:
        """Write what the episode's latest actions have added."""
        for number, action in enumerate(actions, episode.steps - len(actions) + 1):
            row = (episode.number, number, encode(action).decode(), request_id)
            self._execute("INSERT INTO steps VALUES (?, ?, ?, ?)", row)
        if self.has_accounts:
            write_account(self.database.connection, episode.number, account, episode.state.account)
        if episode.over:
            self._execute("UPDATE shop SET finished = finished + 1")
            self._queue_for_log(episode)

    def _delete(self, episode: Saved) -> None:
        if episode.steps and not episode.over:
            self._queue_for_log(episode)
        self._execute("DELETE FROM episodes WHERE number = ?", (episode.number,))

    def _queue_for_log(self, episode: Saved) -> None:
        if self._log:
            visit = {
                "session": f"{episode.interface}:{episode.id}:{episode.number}",
                "log_size": self._log.size(),
                "task": episode.state.task,
                "actions": self.actions(episode),
                "seconds": episode.touched - episode.started,
            }
            row = (episode.number, str(self._log.folder.path), json.dumps(visit))
            self._execute("INSERT INTO unlogged VALUES (?, ?, ?)", row)
