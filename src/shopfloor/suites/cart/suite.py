"""The cart suite: `CartShop`, and `load_cart`, which opens one."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from msgspec import structs

from shopfloor.core.page import Page, PageView
from shopfloor.core.progress import Progress, whole_state_key
from shopfloor.core.results import REWARDS, Audit, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import ServerHooks
from shopfloor.core.suite import ShopSpec, Suite, Traits
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.pack import Pack
from shopfloor.errors import UsageError, require_choice
from shopfloor.storefront.search import label_search_notices, search_audit, search_report
from shopfloor.suites.cart.generator import TASKS_VERSION, ExportTasks, GeneratedTasks
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.judge import Verdict, judge
from shopfloor.suites.cart.milestones import milestones
from shopfloor.suites.cart.oracle import oracle_plan
from shopfloor.suites.cart.server_hooks import AccountTables, CartBrowsing
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.storefront import CartStorefront
from shopfloor.suites.cart.task_files import read_tasks
from shopfloor.suites.cart.tasks import CartTask, CartTasks


class CartShop(Suite[CartState]):
    """Cart tasks over one pack: generated from the seed, or given. Get one from `load_cart`.

    A subclass may override `page`, `step`, `describe` or `oracle`. The clicks that are accepted, the judge and the
    built-in oracle remain those of the plain `storefront`.
    """

    behaviour_version = 1
    settings = ("profile", "reward", "num_products", "show_attrs", "task_file")
    # No generated task takes the oracle more than 39 steps.
    max_steps = 50
    help = (
        "On a product's page, choose each option and a quantity, then click[add to cart]. click[cart] shows the cart, "
        "where you can change it or place an order for all of it, and click[orders] shows the orders, where you can "
        "cancel one. End with click[finish], or with click[cannot be done] if the request cannot be met."
    )
    traits = Traits(baselines=("mock", "oracle", "random"))
    state_type = CartState

    pack: Pack
    tasks: CartTasks

    def __init__(self, spec: ShopSpec) -> None:
        if spec.reward is not None and require_choice("reward", spec.reward, REWARDS) == "strict-graded":
            raise UsageError("A cart task passes or fails, so it has no graded reward. Leave that argument out.")
        self.pack = spec.open_pack()
        super().__init__(structs.replace(spec.with_pack(self.pack), reward="classic"))
        self.seed = spec.seed
        self.show_attrs = spec.show_attrs
        self.inventory = Inventory(self.pack, spec.seed)
        # Those of `with_tasks`, which the spec does not describe.
        self._given_tasks: list[CartTask] | None = None
        if spec.task_file:
            self._set_tasks(CartTasks.of(read_tasks(spec.task_file, self.inventory)))
        elif self.inventory.is_export:
            self._set_tasks(ExportTasks(self.inventory))
        else:
            self._set_tasks(GeneratedTasks(self.inventory))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        reopen, arguments = super().__reduce__()
        if self._given_tasks is None:
            return reopen, arguments
        return _open_with_tasks, (type(self), *arguments, self._given_tasks)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.pack.name}: {len(self.pack):,} products, {len(self.tasks):,} tasks>"

    def with_tasks(self, tasks: Iterable[CartTask]) -> CartShop:
        """This shop with other tasks, numbered from 0."""
        return _open_with_tasks(type(self), structs.replace(self.spec, task_file=None), tasks)

    def reset(self, task: int, *, session: str | None = None) -> CartState:
        return self.storefront.reset(task, session)

    def step(self, state: CartState, action: str) -> CartState:
        return self.storefront.step(state, action)

    def page(self, state: CartState) -> Page:
        return self.storefront.pages[state]

    def verdict(self, state: CartState) -> Verdict:
        """How a state's account and ending differ from what its task expects."""
        return self.storefront.verdict(state)

    def result(self, state: CartState) -> Result:
        return judge(self.tasks[state.task], state, self.inventory.currency)

    def progress(self, state: CartState, rules: Rules, steps_left: int | None) -> Progress:
        """The key and the milestones. A subclass with pages or steps of its own has the default key."""
        if type(self).page is CartShop.page and type(self).step is CartShop.step:
            key = self.storefront.state_key(state, rules.observation_mode)
        else:
            key = whole_state_key(state)
        return Progress(key, milestones(self.storefront, state))

    def review(self, state: CartState, actions: Sequence[str], views: Sequence[PageView]) -> Result:
        result = super().review(state, actions, views)
        return structs.replace(result, notices=[*result.notices, *label_search_notices(actions, views)])

    def oracle(self, task: int) -> list[str]:
        return oracle_plan(self.storefront, task)

    def audit(self, tasks: Iterable[int]) -> Audit:
        return search_audit([row | self._facts(self.tasks[row["task"]]) for row in super().audit(tasks).tasks])

    def describe(self, task: int) -> TaskInfo:
        return TaskInfo(f"webshop_{task:06}_cart", self.tasks[task].kind, self.tasks[task].level)

    def split(self, name: str) -> Sequence[int]:
        return self.tasks.split(name)

    def server_hooks(self) -> ServerHooks:
        """The identity of a store, the way people browse, and the tables that hold carts and orders."""
        identity = {"suite": self.name, "tasks": self._tasks_identity(), "show_attrs": self.show_attrs}
        return ServerHooks(identity, CartBrowsing(self.step, self.inventory), tables=AccountTables())

    def _set_tasks(self, tasks: CartTasks) -> None:
        self.tasks = tasks
        self.storefront = CartStorefront(self.inventory, tasks, self.show_attrs)

    def _tasks_identity(self) -> int | str:
        if isinstance(self.tasks, GeneratedTasks):
            return TASKS_VERSION
        return hashlib.sha256(repr(tuple(self.tasks)).encode()).hexdigest()[:12]

    def _filtered(self, tasks: Sequence[int], where: str) -> Sequence[int]:
        """Without generating the tasks, where their kinds and levels follow from their indices."""
        if type(self).describe is not CartShop.describe:
            return super()._filtered(tasks, where)
        return self.spec.task_filter.keep(tasks, lambda task: TaskInfo("", *self.tasks.kind_and_level(task)), where)

    def _facts(self, task: CartTask) -> dict[str, Any]:
        held = {line.asin for line in task.start.cart}
        wanted = chain(task.expected.cart or (), *task.expected.orders)
        targets = [want.asin for want in wanted if want.asin not in held]
        return {"kind": task.kind, "level": task.level} | search_report(self.pack, task.instruction, targets)


def _open_with_tasks(shop_class: type[CartShop], spec: ShopSpec, tasks: Iterable[CartTask]) -> CartShop:
    shop = shop_class(spec)
    shop._given_tasks = [replace(task, index=index) for index, task in enumerate(tasks)]
    shop._set_tasks(CartTasks.of(shop._given_tasks))
    return shop


def load_cart(
    profile: str | os.PathLike[str] | None = None,
    *,
    seed: int = DEFAULT_SEED,
    num_products: int | None = None,
    show_attrs: bool = False,
    task_file: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> CartShop:
    """Open the cart suite on a pack. `seed` freezes the prices, and the tasks unless they come from a `task_file`.

    Other keywords, such as `levels` and `kinds`, are the other settings of `ShopSpec`.
    """
    spec = ShopSpec.from_settings(
        **{"suite": "cart", **settings},
        profile=profile,
        seed=seed,
        num_products=num_products,
        show_attrs=bool(show_attrs),
        task_file=task_file,
    )
    shop = spec.open()
    if not isinstance(shop, CartShop):
        raise UsageError(f"load_cart opens the cart suite. Use ShopSpec(suite={spec.suite!r}).open() for that one.")
    return shop
