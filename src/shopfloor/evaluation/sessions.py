"""The names of a server's sessions, which its store writes and the readers of its log take apart."""

from __future__ import annotations

import re
import secrets

# The site's two interfaces. A session that was started on the front page is a person's.
SITE = "site"
PERSON = "person"

_PERSON_ID = re.compile("[0-9a-f]{12}")
_PERSON_SESSION = re.compile(f"person-({_PERSON_ID.pattern})-[0-9a-f]{{24}}_fixed_[0-9]+")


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


def logged_name(interface: str, session: str, number: int, started: float) -> str:
    """A stored episode's name in a log. The time tells it from an episode of another store."""
    return f"{interface}:{session}:{number}-{started * 1000:.0f}"


def is_on_site(logged: str) -> bool:
    """Whether the episode of this name in a log was played on the site."""
    return logged.startswith((f"{SITE}:", f"{PERSON}:"))


def logged_person(logged: str) -> str | None:
    """The id of the person who played the episode of this name in a log, if a person did."""
    interface, _, rest = logged.partition(":")
    return person_of(rest.rpartition(":")[0]) if interface == PERSON else None
