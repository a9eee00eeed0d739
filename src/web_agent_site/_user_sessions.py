"""The original's `user_sessions`, which here forgets the sessions that nobody needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from weakref import WeakValueDictionary

from shopfloor.errors import UsageError
from web_agent_site._session import Record, Session, Shared


class SessionName(str):
    """A name that knows its episode: two envs on one goal have equal names, and each must find its own."""

    session: Session

    def __reduce__(self) -> tuple[Callable[[str], str], tuple[str]]:
        return str, (str(self),)


class UserSessions(MutableMapping[str, Record]):
    """The sessions that an env plays, and those whose goal a caller chose. A plain string finds the latest."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._latest: WeakValueDictionary[str, Session] = WeakValueDictionary()

    def add(self, session: Session) -> SessionName:
        name = SessionName(session.state.session)
        name.session = self._latest[session.state.session] = session
        return name

    def release(self, name: str) -> Record:
        """The kept dict of that name, for a new episode. An episode that still plays in it goes on in a copy."""
        record, earlier = self._shared.kept[name], self._latest.get(name)
        if not isinstance(record, dict):
            raise _not_a_session(record)
        if earlier is not None and earlier.record is record:
            earlier.record = dict(record)
        return record

    def replace(self, records: dict[str, Record]) -> None:
        """Forget all but these. What the caller puts into that dict later counts too."""
        for name, session in list(self._latest.items()):
            if name in records:
                session.adopt(records[name])
            else:
                self._latest.pop(name, None)
        self._shared.kept = records

    def __getitem__(self, name: str) -> Record:
        session = self._playing(name)
        return self._shared.kept[name] if session is None else session.open()

    def __setitem__(self, name: str, record: Record) -> None:
        if not isinstance(name, str):
            raise UsageError(f"A session's name is a string, such as env.session, not {name!r}.")
        if not isinstance(record, dict):
            raise _not_a_session(record)
        if (session := self._playing(name)) is not None:
            session.adopt(record)
        self._shared.kept[str(name)] = record

    def __delitem__(self, name: str) -> None:
        self._latest.pop(name, None)
        self._shared.kept.pop(name, None)

    def __iter__(self) -> Iterator[str]:
        # From a snapshot, since other threads start sessions meanwhile.
        playing = [reference.key for reference in self._latest.valuerefs() if reference() is not None]
        return iter(dict.fromkeys([*self._shared.kept, *playing]))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def clear(self) -> None:
        self._latest.clear()
        self._shared.kept.clear()

    def __reduce__(self) -> tuple[type[UserSessions], tuple[Shared]]:
        # Each env that is unpickled adds its own session again.
        return UserSessions, (self._shared,)

    def _playing(self, name: str) -> Session | None:
        return name.session if isinstance(name, SessionName) else self._latest.get(name)


def _not_a_session(given: object) -> UsageError:
    return UsageError(f'A session is a dict, such as {{"goal": goal, "done": False}}, not {given!r}.')
