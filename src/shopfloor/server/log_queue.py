"""Ended episodes on their way from the store to a run folder, so that each is logged exactly once."""

from __future__ import annotations

import json
import logging
import sqlite3

import msgspec

from shopfloor.core.rules import Rules
from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.run_log import LoggedAction, RunLog
from shopfloor.server.database import Database
from shopfloor.server.saved import StoredEpisode

_logger = logging.getLogger("shopfloor.server")


class _Entry(msgspec.Struct):
    """A row of `unlogged`. Version 1 of the store has bare actions, and no rules."""

    session: str
    # Where the log's whole lines ended when the episode was queued.
    log_size: int
    task: int
    actions: list[str | LoggedAction]
    seconds: float
    rules: Rules | None = None
    retry: bool = False


class LogQueue:
    def __init__(self, database: Database, log: RunLog) -> None:
        self._database = database
        self._execute = database.connection.execute
        self._log = log
        self._folder = str(log.folder.path)

    def add(self, saved: StoredEpisode, actions: list[LoggedAction], *, retry: bool) -> None:
        """Part of the transaction that ends the episode."""
        session, episode = f"{saved.interface}:{saved.id}:{saved.number}", saved.episode
        seconds = saved.touched - saved.started
        entry = _Entry(session, self._log.size(), episode.task, list(actions), seconds, episode.rules, retry)
        row = (saved.number, self._folder, json.dumps(msgspec.to_builtins(entry)))
        self._execute("INSERT INTO unlogged VALUES (?, ?, ?)", row)

    def flush(self) -> None:
        """Write the queued episodes. This has a transaction of its own, so it sees only what is committed.

        The store's lock keeps other workers out. After a failure, the next call brings the episodes again.
        """
        query = "SELECT number, episode FROM unlogged WHERE folder = ? ORDER BY number"
        try:
            if self._execute(query, (self._folder,)).fetchone():
                with self._database.transaction("IMMEDIATE"):
                    for number, text in self._execute(query, (self._folder,)).fetchall():
                        self._write(msgspec.convert(json.loads(text), _Entry))
                        self._execute("DELETE FROM unlogged WHERE number = ?", (number,))
        except (OSError, ShopfloorError, sqlite3.Error) as error:
            _logger.warning("An episode stays in the store until the log can be written: %s", error)

    def _write(self, entry: _Entry) -> None:
        # A worker may have been killed after it wrote the line, and before the store learnt of that.
        if not self._log.holds(entry.session, entry.log_size):
            self._log.record(
                entry.task,
                entry.actions,
                rules=entry.rules,
                session=entry.session,
                duration_ms=entry.seconds * 1000,
                retry=entry.retry,
            )
