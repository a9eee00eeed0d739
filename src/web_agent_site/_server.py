"""The original's `SimServer`: a shop, a choice of its goals, and the sessions of the envs that share it."""

from __future__ import annotations

import operator
import os
import random
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shopfloor.core.suite import ShopSpec
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.errors import UsageError
from shopfloor.storage.tables import to_bytes
from shopfloor.storefront.state import State
from web_agent_site._goals import GoalDict, GoalFilter, GoalSelection
from web_agent_site._notices import ReportedAttribute, note_hidden_shops, note_replaced, notice
from web_agent_site._packs import PathName, note_in_use
from web_agent_site._products import ProductList, ProductsByAsin, SearchEngine
from web_agent_site._session import DropInSession, ServerData, SessionDict, UserSessions
from web_agent_site._settings import open_shop

BASE_URL = "http://127.0.0.1:3000"
_NAME_LENGTH = 10
_ENTROPY_BYTES = 16
# More than any index has, and fewer than `int` refuses.
_MAX_DIGITS = 40
# The original's methods that make pages, which a subclass may override. Nothing here calls them.
_HANDLERS = ("index", "search_results", "item_page", "item_sub_page", "done", "receive")
_PAGE_NAME = re.compile(r"/(search_results|item_page|item_sub_page|done)/")


class SimServer:
    """A shop, a choice of its goals, and the sessions of the envs that share it.

    `seed` freezes the prices, the order of goals, and the goals that unnamed resets draw. Without it, the first two
    are those of the default seed, and every unnamed reset draws anew.
    """

    _default_profile: ClassVar[str | None] = None

    all_products: Any = ReportedAttribute()
    product_item_dict: Any = ReportedAttribute()
    search_engine: Any = ReportedAttribute()
    show_attrs: Any = ReportedAttribute()
    base_url: Any = ReportedAttribute()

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
        # A fork may add its folder to the path after something else has imported this package.
        note_hidden_shops("web_agent_site")
        self._seed = None if seed is None else ShopSpec.from_settings(seed=seed).seed
        self._shop = shop = open_shop(
            file_path,
            attr_path,
            self._default_profile,
            human_goals=human_goals,
            seed=seed,
            reward=reward,
            protocol_name=protocol,
            num_products=num_products,
            show_attrs=show_attrs,
        )
        note_in_use(shop.pack)
        for name in _HANDLERS:
            if hasattr(self, name):
                note_replaced(f"SimServer.{name}")
        self._shared = ServerData(shop)
        self._selection = GoalSelection(self._shared.goals, filter_goals, limit_goals)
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
        """The goals, which `reset` counts from 0. They may be edited, or replaced by a list of dicts."""
        return self._selection.goals

    @goals.setter
    def goals(self, goals: Sequence[GoalDict]) -> None:
        if not isinstance(goals, Sequence) or not all(isinstance(goal, dict) for goal in goals[:1]):
            raise UsageError(f"server.goals is a list of dicts, like the one that it replaces, not {goals!r:.80}.")
        self._selection.goals = goals

    @property
    def weights(self) -> Sequence[float]:
        """Each goal's weight in a draw."""
        return self._selection.weights()

    @weights.setter
    def weights(self, weights: Sequence[float]) -> None:
        self._selection.assign("weights", weights)

    @property
    def cum_weights(self) -> Sequence[float]:
        """The running sums of the weights, from 0."""
        return self._selection.cumulative_weights()

    @cum_weights.setter
    def cum_weights(self, totals: Sequence[float]) -> None:
        self._selection.assign("cum_weights", totals)

    @property
    def product_prices(self) -> Mapping[str, float]:
        """The prices that rewards use, by product id."""
        return self._shared.prices

    @product_prices.setter
    def product_prices(self, prices: Mapping[str, float]) -> None:
        self._shared.prices = prices

    @property
    def user_sessions(self) -> UserSessions:
        """Each session's dict, by its name."""
        return self._sessions

    @user_sessions.setter
    def user_sessions(self, sessions: dict[str, SessionDict] | UserSessions) -> None:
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

    def _require_settings(self, reward: str | None, protocol: str | None, seed: int | None) -> None:
        """An env that shares this server cannot have a reward, a protocol or a seed of its own."""
        own = {"reward": self._shop.reward, "protocol": self._shop.spec.protocol}
        for name, asked in (("reward", reward), ("protocol", protocol)):
            if asked not in (None, own[name]):
                raise UsageError(f"The server's {name} is {own[name]}, not {asked}. Set it where the server is made.")
        # Only a notice, since forks give each env the keywords of a worker, with or without a server.
        if seed not in (None, self._seed):
            notice("An env that is given a server has no seed of its own. Set seed where the server is made.")

    def _start(self, session: Any, prefix: str) -> DropInSession:
        if session is None:
            session = self._new_name()
        name = prefix + str(session)
        assigned = self.assigned_instruction_text
        if name in self._shared.kept:
            # With a caller's own goal, the state's task is only a placeholder.
            started = DropInSession(self._shared, State(0, name))
            started.adopt(self._sessions.release(name), afresh=True)
        elif isinstance(entry := self._entry_for(session), int):
            return DropInSession(self._shared, State(entry, name, instruction=assigned))
        else:
            started = DropInSession(self._shared, State(0, name))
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

    def _new_name(self) -> str:
        if self._seed is None:
            # From the system each time: a generator that was kept would be copied by a fork or a pickle.
            generator = random.Random(os.urandom(_ENTROPY_BYTES))
        else:
            self._unnamed_sessions += 1
            generator = self._generator(f"session {self._unnamed_sessions}")
        return "".join(generator.choices(string.ascii_lowercase, k=_NAME_LENGTH))

    def _generator(self, purpose: str) -> random.Random:
        seed = DEFAULT_SEED if self._seed is None else self._seed
        return random.Random(to_bytes(f"{seed} {purpose}"))
