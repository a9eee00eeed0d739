"""The cart suite."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from msgspec import structs

from shopfloor.core.page import PageView
from shopfloor.core.results import REWARDS, Audit, Failure, Result, TaskInfo
from shopfloor.core.server_hooks import ServerHooks
from shopfloor.core.suite import ShopSpec, Suite, Traits
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.pack import Pack
from shopfloor.errors import UsageError, require_choice
from shopfloor.storefront.audit import search_audit, search_report
from shopfloor.storefront.search import label_search_notices
from shopfloor.suites.cart.browsing import CartBrowsing
from shopfloor.suites.cart.explanation import explain
from shopfloor.suites.cart.generator import TASKS_VERSION, GeneratedTasks
from shopfloor.suites.cart.inventory import Inventory
from shopfloor.suites.cart.oracle import oracle_plan
from shopfloor.suites.cart.own_tasks import OwnCartTasks
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.storefront import CartStorefront
from shopfloor.suites.cart.tables import AccountTables
from shopfloor.suites.cart.task import CartTask
from shopfloor.suites.cart.task_files import read_tasks


class CartShop(CartStorefront, Suite[CartState]):
    """Cart tasks over one pack: generated from the seed, or given. Get one from `load_cart`."""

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
    tasks: Sequence[CartTask]

    def __init__(self, spec: ShopSpec, *, tasks: Sequence[CartTask] | None = None) -> None:
        """`tasks` take the place of those of the spec."""
        if spec.reward is not None and require_choice("reward", spec.reward, REWARDS) == "strict-graded":
            raise UsageError("A cart task passes or fails, so it has no graded reward. Leave that argument out.")
        pack = spec.open_pack()
        self._given_tasks = tasks
        if tasks is None and spec.task_file:
            tasks = read_tasks(spec.task_file, Inventory(pack, spec.seed))
        CartStorefront.__init__(self, pack, spec.seed, spec.show_attrs, tasks)
        Suite.__init__(self, structs.replace(spec.with_pack(pack), reward="classic"))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        if self._given_tasks is None:
            return super().__reduce__()
        return partial(type(self), tasks=self._given_tasks), super().__reduce__()[1]

    def __repr__(self) -> str:
        return f"<CartShop {self.pack.name}: {len(self.pack):,} products, {len(self.tasks):,} tasks>"

    def server_hooks(self) -> ServerHooks:
        is_generated = isinstance(self.tasks, GeneratedTasks)
        tasks = TASKS_VERSION if is_generated else hashlib.sha256(repr(self.tasks).encode()).hexdigest()[:12]
        identity = {"suite": self.name, "tasks": tasks, "show_attrs": self.show_attrs}
        return ServerHooks(identity, CartBrowsing(self), tables=AccountTables())

    def with_tasks(self, tasks: Iterable[CartTask]) -> CartShop:
        """This shop with other tasks, numbered from 0."""
        renumbered = [replace(task, index=index) for index, task in enumerate(tasks)]
        return type(self)(structs.replace(self.spec, task_file=None), tasks=renumbered)

    def split(self, name: str) -> Sequence[int]:
        return self.tasks.splits.indices(name) if isinstance(self.tasks, OwnCartTasks) else super().split(name)

    def describe(self, task: int) -> TaskInfo:
        return TaskInfo(f"webshop_{task:06}_cart", self.tasks[task].kind, self.tasks[task].level)

    def result(self, state: CartState) -> Result:
        task, verdict = self.tasks[state.task], self.verdict(state)
        failures = [Failure(failure.kind, str(failure)) for failure in verdict.failures]
        if not state.done:
            return Result(0.0, False, failures)
        texts = [failure.text for failure in failures]
        parts = {"kind": task.kind, "level": task.level, "ending": state.ending, "failures": texts}
        explanation, table = explain(task, state, self.inventory.currency)
        return Result(float(verdict.passed), verdict.passed, failures, parts, explanation, table=table)

    def review(self, state: CartState, actions: Sequence[str], views: Sequence[PageView]) -> Result:
        result = super().review(state, actions, views)
        return structs.replace(result, notices=[*result.notices, *label_search_notices(actions, views)])

    def oracle(self, task: int) -> list[str]:
        return oracle_plan(self, task)

    def audit(self, tasks: Iterable[int]) -> Audit:
        return search_audit([row | self._facts(self.tasks[row["task"]]) for row in super().audit(tasks).tasks])

    def _facts(self, task: CartTask) -> dict[str, Any]:
        held = {line.asin for line in task.start.cart}
        wanted = chain(task.expected.cart or (), *task.expected.orders)
        targets = [want.asin for want in wanted if want.asin not in held]
        return {"kind": task.kind, "level": task.level} | search_report(self.pack, task.instruction, targets)


def load_cart(
    profile: str | os.PathLike[str] | None = None,
    *,
    seed: int = DEFAULT_SEED,
    num_products: int | None = None,
    show_attrs: bool = False,
    task_file: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> CartShop:
    """Open the cart suite on a pack. `seed` freezes the prices, and the tasks unless they come from a `task_file`."""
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
