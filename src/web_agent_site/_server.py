"""The original's `SimServer`: a shop, a choice of its goals, and the sessions of the envs that share it."""

from __future__ import annotations

import operator
import random
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.home import profile_from_environment
from shopfloor.errors import UsageError
from shopfloor.storage.tables import to_bytes
from shopfloor.storefront.state import State
from shopfloor.suites.classic.suite import load
from web_agent_site._goals import GoalDict
from web_agent_site._notices import Fixed, note_replaced
from web_agent_site._packs import PathName, choose_pack, note_in_use
from web_agent_site._search import SearchEngine
from web_agent_site._selection import GoalFilter, Selection
from web_agent_site._session import Record, Session, Shared
from web_agent_site._settings import choose_goals, choose_protocol, choose_reward, note_other_pack
from web_agent_site._user_sessions import UserSessions
from web_agent_site._views import ProductList, ProductsByAsin

BASE_URL = "http://127.0.0.1:3000"
_NAME_LENGTH = 10
# More than any index has, and fewer than `int` refuses.
_MAX_DIGITS = 40
# The original's methods that make pages, which a subclass may override. Nothing here calls them.
_HANDLERS = ("index", "search_results", "item_page", "item_sub_page", "done", "receive")
_PAGE_NAME = re.compile(r"/(search_results|item_page|item_sub_page|done)/")


class SimServer:
    _default_profile: ClassVar[str | None] = None

    all_products: Any = Fixed()
    product_item_dict: Any = Fixed()
    search_engine: Any = Fixed()
    show_attrs: Any = Fixed()
    base_url: Any = Fixed()

    def __init__(
        self,
        base_url: str = BASE_URL,
        file_path: PathName | None = None,
        filter_goals: GoalFilter | None = None,
        limit_goals: int | None = -1,
        num_products: int | None = None,
        human_goals: bool | int | None = None,
        show_attrs: bool = False,
        *,
        attr_path: PathName | None = None,
        seed: int | None = None,
        reward: str | None = None,
        protocol: str | None = None,
    ) -> None:
        reward, self._protocol = choose_reward(reward), choose_protocol(protocol)
        goals = choose_goals(human_goals, self._protocol)
        profile = (
            self._default_profile
            or profile_from_environment()
            or (self._protocol.profiles[0] if self._protocol else None)
        )
        self._seed = DEFAULT_SEED if seed is None else seed
        self._shop = shop = load(
            choose_pack(file_path, attr_path, profile, human_goals=goals == "human").path,
            goals=goals,
            # A protocol's goals are the same in every worker, whose own seed then decides only its draws.
            seed=DEFAULT_SEED if self._protocol else self._seed,
            num_products=num_products,
            show_attrs=show_attrs,
            reward=reward,
        )
        note_in_use(shop.pack)
        if self._protocol:
            note_other_pack(self._protocol, shop.pack)
        for name in _HANDLERS:
            if hasattr(self, name):
                note_replaced(f"SimServer.{name}")
        self._shared = Shared(shop)
        self._selection = Selection(self._shared.goals, self._protocol, filter_goals, limit_goals)
        self._sessions = UserSessions(self._shared)
        self._unnamed_sessions = 0
        self.base_url = base_url
        self.show_attrs = show_attrs
        self.all_products = ProductList(shop)
        self.product_item_dict = ProductsByAsin(shop)
        self.search_engine = SearchEngine(shop.pack)
        self.assigned_instruction_text: str | None = None

    @property
    def goals(self) -> Sequence[GoalDict]:
        return self._selection.goals

    @goals.setter
    def goals(self, goals: Sequence[GoalDict]) -> None:
        if not isinstance(goals, Sequence) or not all(isinstance(goal, dict) for goal in goals[:1]):
            raise UsageError(f"server.goals is a list of dicts, like the one that it replaces, not {goals!r:.80}.")
        self._selection.goals = goals

    @property
    def weights(self) -> Sequence[float]:
        return self._selection.weights()

    @weights.setter
    def weights(self, weights: Sequence[float]) -> None:
        self._selection.assign("weights", weights)

    @property
    def cum_weights(self) -> Sequence[float]:
        return self._selection.cumulative_weights()

    @cum_weights.setter
    def cum_weights(self, totals: Sequence[float]) -> None:
        self._selection.assign("cum_weights", totals)

    @property
    def product_prices(self) -> Mapping[str, float]:
        return self._shared.prices

    @product_prices.setter
    def product_prices(self, prices: Mapping[str, float]) -> None:
        self._shared.prices = prices

    @property
    def user_sessions(self) -> UserSessions:
        return self._sessions

    @user_sessions.setter
    def user_sessions(self, sessions: dict[str, Record] | UserSessions) -> None:
        if not isinstance(sessions, dict | UserSessions):
            raise UsageError(f"server.user_sessions is a dict of sessions by name, not {sessions!r}.")
        if sessions is not self._sessions:
            self._sessions.replace(sessions if isinstance(sessions, dict) else dict(sessions))

    def get_page_name(self, url: str | None) -> str | None:
        """The kind of page at an address, which is empty for the start page."""
        if url is None:
            return None
        found = _PAGE_NAME.search(url)
        return found[1] if found else ""

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        note_in_use(self._shop.pack)

    def _require_settings(self, reward: str | None, protocol: str | None) -> None:
        """An env that shares this server cannot have a reward or a protocol of its own."""
        own = {"reward": self._shop.reward, "protocol": self._protocol and self._protocol.name}
        for name, asked in (("reward", reward), ("protocol", protocol)):
            if asked not in (None, own[name]):
                raise UsageError(f"The server's {name} is {own[name]}, not {asked}. Set it where the server is made.")

    def _start(self, session: Any, prefix: str) -> Session:
        if session is None:
            self._unnamed_sessions += 1
            letters = self._generator(f"session {self._unnamed_sessions}")
            session = "".join(letters.choices(string.ascii_lowercase, k=_NAME_LENGTH))
        name, assigned = prefix + str(session), self.assigned_instruction_text
        if name in self._shared.kept:
            # With a caller's own goal, the state's task is only a placeholder.
            started = Session(self._shared, State(0, name))
            started.adopt(self._sessions.release(name), afresh=True)
        elif isinstance(entry := self._entry_for(session), int):
            return Session(self._shared, State(entry, name, instruction=assigned))
        else:
            started = Session(self._shared, State(0, name))
            started.open(entry)
        if assigned is not None:
            started.show_instruction(assigned)
        return started

    def _entry_for(self, session: Any) -> int | GoalDict:
        if hasattr(session, "__index__"):
            return self._selection.entry_at(operator.index(session))
        name = str(session)
        if name.isascii() and name.isdigit():
            return self._selection.entry_at(int(name.lstrip("0")[:_MAX_DIGITS] or 0))
        # The name decides the draw, so it keeps its goal without being remembered.
        return self._selection.draw(self._generator(f"goal {name}"))

    def _generator(self, purpose: str) -> random.Random:
        return random.Random(to_bytes(f"{self._seed} {purpose}"))
