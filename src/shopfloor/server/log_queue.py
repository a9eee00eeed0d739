"""Episodes on their way from the store to the log under which they began, so that each is logged exactly once."""

from __future__ import annotations

import json
import logging
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite
from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.log_files import LogFiles, OpenEpisode
from shopfloor.evaluation.logged_run import LoggedAction, RunLog
from shopfloor.server.database import Database

_logger = logging.getLogger("shopfloor.server")


class EndedEpisode(msgspec.Struct):
    """All that a log needs to record an episode."""

    session: str
    task: int
    actions: list[LoggedAction]
    seconds: float
    rules: Rules
    retry: bool
    closed: bool = False
    # Where the log's whole lines ended when the episode was queued.
    log_size: int = 0


class LogQueue:
    """The beginnings and ends that no log has yet. Each is queued within the transaction that makes it true.

    A log is named by its id. A server also writes to the logs of earlier servers, as their episodes end.
    """

    def __init__(self, database: Database, suite: Suite[Any], own_log: RunLog | None) -> None:
        self._database = database
        self._execute = database.connection.execute
        self._suite = suite
        self._own_log = own_log
        # The logs for which this worker has queued something.
        self._due: set[str] = set()
        self._refused: set[str] = set()
        if own_log:
            with database.transaction("IMMEDIATE"):
                self._register(own_log)

    def add_beginning(self, log_id: str, session: str, task: int, rules: Rules) -> None:
        """Queue the news that an episode has begun."""
        self._add(log_id, OpenEpisode(session, task, rules, store=str(self._database.path.absolute())))

    def add_end(self, log_id: str, ended: EndedEpisode) -> None:
        """Queue an episode that has ended."""
        log = self._find(log_id)
        ended.log_size = log.size() if log else 0
        self._add(log_id, ended)

    def flush(self, *, every_log: bool = False) -> None:
        """Write what this worker has queued, or what any has. After a fault that may pass, a later call tries again."""
        try:
            if every_log:
                self._due.update(log_id for (log_id,) in self._execute("SELECT DISTINCT log FROM unlogged"))
        except sqlite3.Error as error:
            _logger.warning("The store cannot be read for now: %s", error)
        for log_id in self._due - self._refused:
            try:
                self.write(log_id)
                self._due.remove(log_id)
            except UsageError as error:
                # To log only the episodes that the folder accepts would bend its Score.
                self._refused.add(log_id)
                _logger.error("Error: The log stops here, and episodes stay in the store. %s", error)
            except (OSError, ShopfloorError, sqlite3.Error) as error:
                _logger.warning("An episode stays in the store until the log can be written: %s", error)

    def write(self, log_id: str) -> None:
        """Write what is queued for a log. This has a transaction of its own, so it sees only what is committed.

        The store's lock keeps other workers out. What is queued for a log that has left its place waits.
        """
        log = self._find(log_id)
        if log is None:
            return
        query = "SELECT number, has_ended, episode FROM unlogged WHERE log = ? ORDER BY number"
        with self._database.transaction("IMMEDIATE"):
            for number, has_ended, text in self._execute(query, (log_id,)).fetchall():
                if has_ended:
                    _record(log, msgspec.convert(json.loads(text), EndedEpisode))
                else:
                    log.begin(msgspec.convert(json.loads(text), OpenEpisode))
                self._execute("DELETE FROM unlogged WHERE number = ?", (number,))

    def _register(self, log: RunLog) -> None:
        """Note where a log is now. One that was copied together with this store takes the store's episodes."""
        first_id = log.id
        if known := self._execute("SELECT folder, store FROM logs WHERE id = ?", (first_id,)).fetchone():
            log.part_from(Path(known[0]))
            if self._is_copy_of(known[1]):
                for table in ("episodes", "unlogged", "first_finishes"):
                    self._execute(f"UPDATE {table} SET log = ? WHERE log = ?", (log.id, first_id))
        folder = str(log.folder.path)
        store = str(self._database.path.absolute())
        self._execute("INSERT OR REPLACE INTO logs VALUES (?, ?, ?)", (log.id, folder, store))
        # What was queued before the log had an id names its folder.
        self._execute("UPDATE unlogged SET log = ? WHERE log = ?", (log.id, folder))

    def _is_copy_of(self, store: str) -> bool:
        """Whether another file is in a place where this store once was."""
        return Path(store).exists() and not self._database.path.samefile(store)

    def _add(self, log_id: str, episode: OpenEpisode | EndedEpisode) -> None:
        row = (log_id, isinstance(episode, EndedEpisode), json.dumps(msgspec.to_builtins(episode)))
        self._execute("INSERT INTO unlogged (log, has_ended, episode) VALUES (?, ?, ?)", row)
        self._due.add(log_id)

    def _find(self, log_id: str) -> RunLog | None:
        """A log, if it is still where a server last had it. A copy of the store leaves it to the original."""
        if self._own_log and self._own_log.id == log_id:
            return self._own_log
        row = self._execute("SELECT folder, store FROM logs WHERE id = ?", (log_id,)).fetchone()
        try:
            if row and LogFiles(Path(row[0])).id() == log_id and not self._is_copy_of(row[1]):
                return RunLog(row[0], self._suite, agent=None)
        except (OSError, ShopfloorError) as error:
            _logger.warning("An episode stays in the store until its log can be read: %s", error)
        return None


def _record(log: RunLog, ended: EndedEpisode) -> None:
    # A worker may have been killed after it wrote the line, and before the store learnt of that. An episode that is
    # no longer open may have been closed without the store, at any time.
    start = ended.log_size if log.files.is_open(ended.session) else 0
    if not log.holds(ended.session, start):
        log.record(
            ended.task,
            ended.actions,
            rules=ended.rules,
            session=ended.session,
            duration_ms=ended.seconds * 1000,
            retry=ended.retry,
            closed=ended.closed,
        )
    log.files.end(ended.session)
