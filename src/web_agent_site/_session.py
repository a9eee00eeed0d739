"""An env's episode, and `user_sessions`, in which callers read and write it as a dict."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from shopfloor.core.page import Page
from shopfloor.core.progress import Progress
from shopfloor.core.rules import Rules
from shopfloor.core.settings import is_whole_number
from shopfloor.errors import UsageError
from shopfloor.storefront.state import DONE, ITEM, RESULTS, START, State
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import WatchedDict, goal_dict, watch
from web_agent_site._goals import GoalDict, GoalDicts
from web_agent_site._products import PricesByAsin
from web_agent_site._progress import progress_towards
from web_agent_site._reward import score_purchase

SessionDict = dict[str, Any]
# The name under which the original counts a move to a page. On an item it depends on the page before.
_COUNTED_AS = {RESULTS: "search", DONE: "purchase"}
_COUNTED_ON_ITEM = {RESULTS: "asin", ITEM: "options"}


class ServerData:
    """What the sessions of one server share, with all that callers have written there."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.goals = GoalDicts(shop)
        self.drawn_prices = PricesByAsin(shop)
        self.prices: Mapping[str, float] = self.drawn_prices
        # By name, the sessions whose goal a caller chose. A reset with that name plays it.
        self.kept: dict[str, SessionDict] = {}

    @property
    def has_drawn_prices(self) -> bool:
        """Whether no caller has changed a price."""
        return self.prices is self.drawn_prices and not self.drawn_prices.edited

    def keep(self, name: str, record: SessionDict, unless_goal: GoalDict | None = None) -> None:
        """Keep a session for a later reset with its name, if a caller has chosen its goal."""
        if record.get("goal") is not unless_goal:
            self.kept[name] = record


class DropInSession:
    """An env's episode.

    It runs on the shop alone until a caller asks for its dict. From then on, each step reads and updates that.
    """

    def __init__(self, shared: ServerData, state: State) -> None:
        self.shop = shared.shop
        self.state = state
        self.record: SessionDict | None = None
        self._shared = shared
        self._edited_goals = shared.goals.edited
        self._actions: defaultdict[str, int] = defaultdict(int)
        self._purchase: State | None = None

    def advance(self, action: str, instruction: str | None) -> State:
        """The state after an action. Unlike the shop's own episodes, this one goes on after a purchase."""
        if self.record is not None or self.state.task in self._edited_goals:
            self._read_record()
        before = self.state
        state = self.shop.step(before._replace(done=False) if before.done else before, action)
        if state.valid:
            if instruction is not None and instruction != state.instruction:
                state = state._replace(instruction=instruction)
                if self.record is not None:
                    self.show_instruction(instruction)
            if state.done:
                state = self._purchase = self._settled(state)
            self._count(before.view, state.view)
        self.state = state
        if self.record is not None:
            dict.update(self.record, _position(state))
        return state

    def page(self) -> Page:
        """The current page, with whatever a caller has written since the last step."""
        if self.record is not None or self.state.task in self._edited_goals:
            self._read_record()
        return self.shop.page(self.state)

    @property
    def instruction(self) -> str:
        """The instruction that the pages show."""
        if self.record is not None or self.state.task in self._edited_goals:
            self._read_record()
        shown = self.state.instruction
        return self.shop.tasks[self.state.task].instruction if shown is None else shown

    def progress(self, mode: str, steps_left: int | None) -> Progress:
        """The progress towards the goal that a purchase would be scored by."""
        if not self._shared.has_drawn_prices:
            raise UsageError(
                "Progress follows only the shop's own prices. Leave server.product_prices as it is, or do without "
                "env.progress() and SHOPFLOOR_PROGRESS."
            )
        instruction = self.instruction
        state = self.state
        # An invalid action on the done page leaves the purchase standing.
        if state.view == DONE and self._purchase is not None:
            state = state._replace(done=True, reward=self._purchase.reward)
        if not self._has_its_tasks_goal():
            return progress_towards(self.shop, self.open()["goal"]).of(state._replace(task=0), mode, steps_left)
        # The key must not depend on whether a caller has read the session's dict.
        if instruction == self.shop.tasks[state.task].instruction:
            state = state._replace(instruction=None)
        return self.shop.progress(state, Rules(observation_mode=mode), steps_left)

    def open(self, goal: GoalDict | None = None) -> SessionDict:
        """The session's dict, made on first use. `goal` stands in for the task's own."""
        if self.record is None:
            self.adopt(WatchedDict(goal=self._shared.goals[self.state.task] if goal is None else goal))
            self._watch_record()
            if self.state.instruction is not None:
                self.show_instruction(self.state.instruction)
        assert self.record is not None
        return self.record

    def adopt(self, record: SessionDict, *, afresh: bool = False) -> None:
        """Go on in this dict. It gets the keys that it lacks, or with `afresh` all but its goal."""
        _instruction_in(record)
        values = {"done": False, **_position(self.state), "actions": self._actions, "reward": 0.0}
        if self.record is not None:
            values |= {key: self.record[key] for key in ("done", "reward", "verbose_info") if key in self.record}
        elif self._purchase is not None:
            parts = dict(self.shop.outcome(self._purchase).parts)
            values |= {"done": True, "reward": self._purchase.reward, "verbose_info": parts}
        if afresh:
            dict.pop(record, "verbose_info", None)
        dict.update(record, values if afresh else values | record)
        self.record = record
        self._actions = defaultdict(int, record["actions"])
        dict.update(record, actions=self._actions)

    def show_instruction(self, text: str) -> None:
        """Write the server's assigned text into the goal, as the original does. The shop's goal gets a copy first."""
        record = self.open()
        if record["goal"]["instruction_text"] == text:
            return
        if isinstance(record["goal"], WatchedDict):
            own = WatchedDict(copy.deepcopy(record["goal"]), instruction_text=text)
            dict.update(record, goal=watch(own, partial(self._shared.keep, self.state.session, record)))
            self._watch_record()
        else:
            record["goal"]["instruction_text"] = text

    def _has_its_tasks_goal(self) -> bool:
        if self.record is None:
            return True
        task = self.shop.tasks[self.state.task]
        return bool(self.record["goal"] == goal_dict(task, self.shop.pack.product(task.asin)))

    def _watch_record(self) -> None:
        if isinstance(self.record, WatchedDict):
            self.record.on_write = partial(self._shared.keep, self.state.session, self.record, self.record["goal"])

    def _read_record(self) -> None:
        record = self.open()
        state = self.state
        if (text := _instruction_in(record)) != state.instruction:
            state = state._replace(instruction=text)
        position = _position(state)
        is_in_place = position.items() <= record.items()
        self.state = state if is_in_place else self._moved(state, position | record)

    def _moved(self, state: State, record: SessionDict) -> State:
        """The state with the search, product and options that a caller wrote. The kind of page stays."""
        keywords, number, asin, options = (record[key] for key in ("keywords", "page", "asin", "options"))
        has_options = isinstance(options, Mapping) and all(
            isinstance(text, str) for pair in options.items() for text in pair
        )
        has_search = state.view == START or (isinstance(keywords, list) and is_whole_number(number) and number >= 1)
        has_product = asin in self.shop.pack or (asin is None and state.view in (START, RESULTS))
        if not (has_options and has_search and has_product):
            raise UsageError(
                f"On the {state.view} page, a session cannot have the keywords {keywords!r}, page {number!r}, asin "
                f"{asin!r} and options {options!r}. Move with step(), and branch with copy.deepcopy(env)."
            )
        return state._replace(
            query=" ".join(keywords or ()),
            page_number=number or 1,
            asin=asin,
            options=tuple(options.items()),
            visited=tuple(sorted(record["asins"])),
        )

    def _settled(self, purchase: State) -> State:
        """The purchase, scored by the goal and the price that the caller sees."""
        shared = self._shared
        asin = purchase.asin or ""
        if shared.has_drawn_prices and self._has_its_tasks_goal():
            if self.record is not None:
                parts = dict(self.shop.outcome(purchase).parts)
                dict.update(self.record, done=True, reward=purchase.reward, verbose_info=parts)
            return purchase
        if asin not in shared.prices:
            raise UsageError(f"server.product_prices has no price for {asin}. Give it one for each product.")
        record = self.open()
        reward, parts = score_purchase(self.shop, record["goal"], asin, shared.prices[asin], dict(purchase.options))
        dict.update(record, done=True, reward=reward, verbose_info=parts)
        return purchase._replace(reward=reward)

    def _count(self, before: str, view: str) -> None:
        if view == START:
            self._actions.clear()
        elif view != ITEM:
            self._actions[_COUNTED_AS.get(view) or view.capitalize()] += 1
        elif before in _COUNTED_ON_ITEM:
            self._actions[_COUNTED_ON_ITEM[before]] += 1


def _position(state: State) -> SessionDict:
    return {
        "keywords": None if state.view == START else state.query.split(" "),
        "page": None if state.view == START else state.page_number,
        "asin": state.asin,
        "asins": set(state.visited),
        "options": dict(state.options),
    }


def _instruction_in(record: SessionDict) -> str:
    goal = record.get("goal")
    text = goal.get("instruction_text") if isinstance(goal, dict) else None
    if not isinstance(text, str):
        raise UsageError(f"A goal is a dict with an instruction_text, like those in env.server.goals, not {goal!r}.")
    return text


class SessionName(str):
    """A name that knows its episode: two envs on one goal have equal names, and each must find its own."""

    session: DropInSession

    def __reduce__(self) -> tuple[Callable[[str], str], tuple[str]]:
        return str, (str(self),)


class UserSessions(MutableMapping[str, SessionDict]):
    """The sessions that an env plays, and those whose goal a caller chose. A plain string finds the latest."""

    def __init__(self, shared: ServerData) -> None:
        self._shared = shared
        self._latest: WeakValueDictionary[str, DropInSession] = WeakValueDictionary()

    def add(self, session: DropInSession) -> SessionName:
        """List a session that an env plays, and give the name that finds it."""
        name = SessionName(session.state.session)
        name.session = self._latest[session.state.session] = session
        return name

    def release(self, name: str) -> SessionDict:
        """The kept dict of that name, for a new episode. An episode that still plays in it goes on in a copy."""
        record = self._shared.kept[name]
        earlier = self._latest.get(name)
        if not isinstance(record, dict):
            raise _not_a_session(record)
        if earlier is not None and earlier.record is record:
            earlier.record = dict(record)
        return record

    def replace(self, records: dict[str, SessionDict]) -> None:
        """Forget all but these. What the caller puts into that dict later counts too."""
        for name, session in list(self._latest.items()):
            if name in records:
                session.adopt(records[name])
            else:
                self._latest.pop(name, None)
        self._shared.kept = records

    def __getitem__(self, name: str) -> SessionDict:
        session = self._playing(name)
        return self._shared.kept[name] if session is None else session.open()

    def __setitem__(self, name: str, record: SessionDict) -> None:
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

    def __reduce__(self) -> tuple[type[UserSessions], tuple[ServerData]]:
        # Each env that is unpickled adds its own session again.
        return UserSessions, (self._shared,)

    def _playing(self, name: str) -> DropInSession | None:
        return name.session if isinstance(name, SessionName) else self._latest.get(name)


def _not_a_session(given: object) -> UsageError:
    return UsageError(f'A session is a dict, such as {{"goal": goal, "done": False}}, not {given!r}.')
