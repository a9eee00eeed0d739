"""An env's episode, which callers read as the original's entry of `user_sessions`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any
from weakref import WeakValueDictionary

from shopfloor.suites.classic.state import DONE, ITEM, RESULTS, START, State
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import goal_dict

_KEYS = ("goal", "done", "keywords", "page", "asin", "asins", "options", "actions", "reward")
# The name under which the original counts a move to a page. On an item it depends on the page before.
_COUNTED_AS = {RESULTS: "search", DONE: "purchase"}
_COUNTED_ON_ITEM = {RESULTS: "asin", ITEM: "options"}


class Session(Mapping[str, Any]):
    """Live: each value is worked out from the current state when it is read."""

    def __init__(self, shop: Shop, state: State) -> None:
        self.shop = shop
        self.state = state
        self._actions: defaultdict[str, int] = defaultdict(int)
        self._purchase: State | None = None
        # Kept once read, since callers add to these dicts.
        self._goal: dict[str, Any] | None = None
        self._parts: dict[str, Any] | None = None

    def advance(self, action: str, instruction: str | None) -> State:
        """Unlike the shop's own episodes, this one goes on after a purchase."""
        before = self.state
        state = self.shop.step(before._replace(done=False) if before.done else before, action)
        if state.valid:
            if instruction is not None and instruction != state.instruction:
                state, self._goal = state._replace(instruction=instruction), None
            if state.done:
                self._purchase, self._parts = state, None
            self._count(before.view, state.view)
        self.state = state
        return state

    @property
    def instruction(self) -> str:
        shown = self.state.instruction
        return self.shop.tasks[self.state.task].instruction if shown is None else shown

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __contains__(self, key: object) -> bool:
        return key in self._keys()

    def __getitem__(self, key: str) -> Any:
        if key == "goal":
            return self._goal_dict()
        if key == "verbose_info" and self._purchase is not None:
            if self._parts is None:
                self._parts = dict(self.shop.outcome(self._purchase).parts)
            return self._parts
        state = self.state
        return {
            "done": self._purchase is not None,
            "keywords": None if state.view == START else state.query.split(" "),
            "page": None if state.view == START else state.page_number,
            "asin": state.asin,
            "asins": set(state.visited),
            "options": dict(state.options),
            "actions": self._actions,
            "reward": 0.0 if self._purchase is None else self._purchase.reward,
        }[key]

    def __repr__(self) -> str:
        return repr(dict(self))

    def _keys(self) -> tuple[str, ...]:
        return _KEYS if self._purchase is None else (*_KEYS, "verbose_info")

    def _goal_dict(self) -> dict[str, Any]:
        if self._goal is None:
            goal = self.shop.tasks[self.state.task]
            self._goal = goal_dict(goal, self.shop.pack.product(goal.asin)) | {"instruction_text": self.instruction}
        return self._goal

    def _count(self, before: str, view: str) -> None:
        if view == START:
            self._actions.clear()
        elif view != ITEM:
            self._actions[_COUNTED_AS.get(view) or view.capitalize()] += 1
        elif before in _COUNTED_ON_ITEM:
            self._actions[_COUNTED_ON_ITEM[before]] += 1


class SessionName(str):
    """A name that knows its episode: two envs on one goal have equal names, and each must find its own."""

    session: Session

    def __reduce__(self) -> tuple[Callable[[str], str], tuple[str]]:
        return str, (str(self),)


class UserSessions(MutableMapping[str, Session]):
    """The sessions that an env or a caller still holds. A plain string finds the latest of that name."""

    def __init__(self) -> None:
        self._latest: WeakValueDictionary[str, Session] = WeakValueDictionary()

    def add(self, session: Session) -> SessionName:
        name = SessionName(session.state.session)
        name.session = self._latest[session.state.session] = session
        return name

    def __getitem__(self, name: str) -> Session:
        return name.session if isinstance(name, SessionName) else self._latest[name]

    def __setitem__(self, name: str, session: Session) -> None:
        self._latest[str(name)] = session

    def __delitem__(self, name: str) -> None:
        self._latest.pop(name, None)

    def __iter__(self) -> Iterator[str]:
        # From a snapshot, since other threads start sessions meanwhile.
        return iter([reference.key for reference in self._latest.valuerefs() if reference() is not None])

    def __len__(self) -> int:
        return len(self._latest)

    def __reduce__(self) -> tuple[type[UserSessions], tuple[()]]:
        # Each env that is unpickled adds its own session again.
        return UserSessions, ()
