"""The original's `SimServer`: a shop, a choice of its goals, and the sessions of the envs that share it."""

from __future__ import annotations

import operator
import random
import string
from typing import Any, ClassVar

from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.profiles import find_pack
from shopfloor.errors import UsageError
from shopfloor.storage.tables import to_bytes
from shopfloor.suites.classic.suite import load
from web_agent_site._packs import PathName, default_pack, note_in_use, pack_of_files
from web_agent_site._selection import GoalFilter, Selection
from web_agent_site._sessions import Session, UserSessions
from web_agent_site._views import GoalList, PricesByAsin, ProductList, ProductsByAsin, WeightList

BASE_URL = "http://127.0.0.1:3000"
_NAME_LENGTH = 10
# More than any index has, and fewer than `int` refuses.
_MAX_DIGITS = 40


class SimServer:
    _default_profile: ClassVar[str | None] = None

    def __init__(
        self,
        base_url: str = BASE_URL,
        file_path: PathName | None = None,
        filter_goals: GoalFilter | None = None,
        limit_goals: int | None = -1,
        num_products: int | None = None,
        human_goals: bool | int | None = False,
        show_attrs: bool = False,
        *,
        attr_path: PathName | None = None,
        seed: int | None = None,
    ) -> None:
        if file_path:
            pack = pack_of_files(file_path, attr_path, human_goals=bool(human_goals))
        elif attr_path:
            raise UsageError("attr_path names the attribute file of a product file. Give file_path too, or neither.")
        else:
            pack = find_pack(self._default_profile) if self._default_profile else default_pack()
        self._shop = shop = load(
            pack.path,
            goals="human" if human_goals else "synthetic",
            seed=DEFAULT_SEED if seed is None else seed,
            num_products=num_products,
            show_attrs=show_attrs,
        )
        note_in_use(shop.pack)
        self._selection = Selection(shop, filter_goals, limit_goals)
        self._unnamed_sessions = 0
        self.base_url = base_url
        self.all_products = ProductList(shop, range(len(shop.pack)))
        self.product_item_dict = ProductsByAsin(shop)
        self.product_prices = PricesByAsin(shop)
        self.user_sessions = UserSessions()
        self.assigned_instruction_text: str | None = None

    @property
    def goals(self) -> GoalList:
        return GoalList(self._shop, self._selection.tasks)

    @goals.setter
    def goals(self, _: object) -> None:
        raise UsageError("A server's goals cannot be replaced. Choose among them with filter_goals and limit_goals.")

    @property
    def weights(self) -> WeightList:
        return WeightList(self._shop, self._selection.tasks)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        note_in_use(self._shop.pack)

    def _start(self, session: Any, prefix: str) -> Session:
        if session is None:
            self._unnamed_sessions += 1
            letters = self._generator(f"session {self._unnamed_sessions}")
            session = "".join(letters.choices(string.ascii_lowercase, k=_NAME_LENGTH))
        name = str(session)
        if hasattr(session, "__index__"):
            task = self._selection.task_at(operator.index(session))
        elif name.isascii() and name.isdigit():
            task = self._selection.task_at(int(name.lstrip("0")[:_MAX_DIGITS] or 0))
        else:
            # The name decides the draw, so it keeps its goal without being remembered.
            task = self._selection.draw(self._generator(f"goal {name}"))
        state = self._shop.reset(task, session=prefix + name)
        if self.assigned_instruction_text is not None:
            state = state._replace(instruction=self.assigned_instruction_text)
        return Session(self._shop, state)

    def _generator(self, purpose: str) -> random.Random:
        return random.Random(to_bytes(f"{self._shop.seed} {purpose}"))
