"""People's finished tasks. They outlast expiry, so that a result stays and a retry is known for one."""

from __future__ import annotations

import re
import secrets
import sqlite3
from typing import Any

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite
from shopfloor.server.limits import MAX_VERDICTS
from shopfloor.server.saved import PERSON, StoredEpisode

_PERSON_ID = re.compile("[0-9a-f]{12}")
_SESSION = re.compile(f"person-({_PERSON_ID.pattern})-[0-9a-f]{{24}}_fixed_[0-9]+")


def person_id(offered: str | None) -> str:
    """The random id by which a browser is known, or a new one."""
    return offered if offered and _PERSON_ID.fullmatch(offered) else secrets.token_hex(6)


def new_session(person: str, task: int) -> str:
    """The name itself says that the task is a person's, so this is still known after it has expired."""
    return f"person-{person}-{secrets.token_hex(12)}_fixed_{task}"


def person_of(session: str) -> str | None:
    found = _SESSION.fullmatch(session)
    return found[1] if found else None


class Verdicts:
    def __init__(self, connection: sqlite3.Connection, suite: Suite[Any]) -> None:
        self._execute = connection.execute
        self._suite = suite

    def keep(self, saved: StoredEpisode) -> None:
        """Part of the transaction that ends the episode."""
        episode = saved.episode
        # A task that was cut off shows no answer.
        answered = person_of(saved.id) if episode.terminated else None
        times = (saved.started, saved.touched)
        row = (
            saved.id,
            answered,
            episode.task,
            *times,
            episode.rules.max_steps,
            episode.steps,
            episode.state.to_json(),
        )
        newest = self._execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        self._execute("DELETE FROM verdicts WHERE rowid <= ?", (newest - MAX_VERDICTS,))

    def find(self, session: str) -> StoredEpisode | None:
        query = "SELECT started, finished, max_steps, steps, state FROM verdicts WHERE id = ?"
        if not (row := self._execute(query, (session,)).fetchone()):
            return None
        started, finished, max_steps, steps, state = row
        episode = Episode.restore(self._suite, self._suite.state_from_json(state), Rules(max_steps), steps)
        return StoredEpisode(0, PERSON, session, started, finished, episode)

    def is_retry(self, saved: StoredEpisode) -> bool:
        """Whether the same browser had finished this task before the episode's latest step."""
        query = "SELECT 1 FROM verdicts WHERE person = ? AND task = ? AND id != ? AND finished <= ?"
        values = (person_of(saved.id), saved.episode.task, saved.id, saved.touched)
        return saved.interface == PERSON and bool(self._execute(query, values).fetchone())
