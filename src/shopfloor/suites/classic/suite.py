"""The classic suite."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import structs

from shopfloor.core.page import OBSERVATION_MODES, PageView
from shopfloor.core.react import SHOWN_PRODUCTS
from shopfloor.core.results import REWARDS, Audit, Outcome, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import ServerHooks
from shopfloor.core.suite import ShopSpec, Suite, Traits
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.locate import find_pack
from shopfloor.data.pack import Pack
from shopfloor.errors import UsageError, require_choice
from shopfloor.search.index import MAX_HITS
from shopfloor.storefront.audit import search_audit, search_report
from shopfloor.storefront.routes import ClassicBrowsing
from shopfloor.storefront.search import label_search_notices
from shopfloor.storefront.state import State
from shopfloor.suites.classic.audit import audit_tasks
from shopfloor.suites.classic.goals import GOAL_KINDS, Goals
from shopfloor.suites.classic.judge import first_mistake, judge, outcome_of
from shopfloor.suites.classic.oracle import oracle_plan
from shopfloor.suites.classic.own.generator import GeneratedGoals
from shopfloor.suites.classic.own.goals import OwnGoals
from shopfloor.suites.classic.own.storefront import OwnStorefront
from shopfloor.suites.classic.protocols import PROTOCOLS
from shopfloor.suites.classic.storefront import Storefront

PAPER_MAX_STEPS = 100
_NO_RULES = Rules()


class Shop(Storefront, Suite[State]):
    """WebShop over one pack, with one kind of goals, one seed and one reward. Get one from `shopfloor.load`."""

    behaviour_version = 1
    settings = ("profile", "goals", "reward", "num_products", "show_attrs", "task_file")
    help = (
        "Find a product that meets every part of it, within the price limit. Open the product by clicking its id, "
        "click each option that the instruction asks for, then click Buy Now, which ends the episode."
    )
    traits = Traits(
        protocols=PROTOCOLS,
        baselines=("rule", "lexical", "mock", "checkpoint", "oracle", "random"),
        observation_modes=(*OBSERVATION_MODES, "react"),
        repeats_help=False,
    )
    state_type = State

    pack: Pack
    tasks: Goals

    def __new__(cls, spec: ShopSpec) -> Shop:
        is_own = cls is Shop and (spec.task_file or spec.open_pack().info.export)
        return super().__new__(OwnShop if is_own else cls)

    def __init__(self, spec: ShopSpec) -> None:
        reward = require_choice("reward", "classic" if spec.reward is None else spec.reward, REWARDS)
        pack, goals = spec.open_pack(), spec.goals
        if goals is None:
            whole = find_pack(spec.profile)
            goals = "human" if "full" in (whole.name, whole.info.name) else "synthetic"
        Storefront.__init__(
            self, pack, require_choice("kind of goals", goals, GOAL_KINDS), spec.seed, spec.show_attrs, reward
        )
        Suite.__init__(self, structs.replace(spec.with_pack(pack), goals=goals, reward=reward))

    def __repr__(self) -> str:
        return f"<Shop {self.pack.name}: {len(self.pack):,} products, {len(self.tasks):,} {self.goals} goals>"

    def server_hooks(self) -> ServerHooks:
        identity = {"suite": self.name, "goals": self.goals, "reward": self.reward, "show_attrs": self.show_attrs}
        if self.spec.task_file:
            identity["tasks"] = self.spec.task_file.sha256[:12]
        return ServerHooks(identity, ClassicBrowsing(self.step), self.tasks.draw)

    def describe(self, task: int) -> TaskInfo:
        asin = self.tasks[task].asin
        return TaskInfo(f"webshop_{task:06}_{asin}", self.pack.product(asin).category, target=asin)

    def outcome(self, state: State) -> Outcome:
        return outcome_of(self, state)

    def result(self, state: State) -> Result:
        return judge(self, state)

    def review(self, state: State, actions: Sequence[str], views: Sequence[PageView]) -> Result:
        result = self.result(state)
        reason = None if result.success else first_mistake(self, state, result, views)
        return structs.replace(result, reason=reason, notices=[*result.notices, *label_search_notices(actions, views)])

    def oracle(self, task: int, rules: Rules = _NO_RULES) -> list[str]:
        return oracle_plan(self, task, rules.max_steps or PAPER_MAX_STEPS, _reach(rules))

    def audit(self, tasks: Iterable[int]) -> Audit:
        return audit_tasks(self, tasks)


class OwnShop(OwnStorefront, Shop):
    """The classic suite with a user's own tasks: those of a file, or else those generated for an export."""

    tasks: OwnGoals

    def __init__(self, spec: ShopSpec) -> None:
        pack, task_file = spec.open_pack(), spec.task_file
        reward = require_choice("reward", spec.reward or "strict", REWARDS)
        tasks = "The tasks of a file" if spec.task_file else f"The tasks of {pack.name}, a shop's own export,"
        if spec.reward == "classic":
            raise UsageError(f"{tasks} have no classic reward. Leave out --reward, or use strict or strict-graded.")
        if spec.protocol or spec.goals not in (None, None if spec.task_file else "synthetic"):
            raise UsageError(f"{tasks} are not WebShop's {spec.goals} goals. Leave out --goals and --protocol.")
        Storefront.__init__(self, pack, "human", spec.seed, spec.show_attrs, reward)
        self.goals = "own" if task_file else "synthetic"
        if task_file:
            # It brings the parser of prices, which most workers never need.
            from shopfloor.suites.classic.own.task_files import read_goals

            self.tasks = read_goals(task_file, pack, spec.seed)
        else:
            self.tasks = GeneratedGoals(pack, spec.seed)
        goals = None if task_file else self.goals
        Suite.__init__(self, structs.replace(spec.with_pack(pack), goals=goals, reward=reward))

    @property
    def notices(self) -> list[str]:
        return super().notices or ["These tasks come from a file: their results are not WebShop scores."]

    def describe(self, task: int) -> TaskInfo:
        # A task's id is a word, and a product's need not be.
        return super().describe(task)._replace(id=f"webshop_{task:06}_own")

    def split(self, name: str) -> Sequence[int]:
        return self.tasks.splits.indices(name) if isinstance(self.tasks, GeneratedGoals) else super().split(name)

    def oracle(self, task: int, rules: Rules = _NO_RULES) -> list[str]:
        return self.plan(task, _reach(rules))

    def audit(self, tasks: Iterable[int]) -> Audit:
        rows = Suite.audit(self, tasks).tasks
        goals = [self.tasks[row["task"]] for row in rows]
        reports = [{"asin": goal.asin} | search_report(self.pack, goal.instruction, [goal.asin]) for goal in goals]
        return search_audit(list(map(operator.or_, rows, reports)))


def _reach(rules: Rules) -> int:
    """How many results an agent can open."""
    return SHOWN_PRODUCTS if rules.observation_mode == "react" else MAX_HITS


def load(
    profile: str | os.PathLike[str] | None = None,
    *,
    goals: str | None = None,
    seed: int = DEFAULT_SEED,
    num_products: int | None = None,
    show_attrs: bool = False,
    reward: str | None = None,
    protocol: str | None = None,
    **settings: Any,
) -> Shop:
    """Open the classic shop on a profile's name or a pack's path.

    The default is `SHOPFLOOR_PROFILE`, else `full`, else `small`, else the sample with a warning. `goals` is `human`
    or `synthetic`; by default human for `full` and synthetic for other packs. `seed` freezes the prices, the caps and
    the order of goals. `num_products` keeps the first records of the catalogue. `reward` is `classic` (WebShop's own,
    and the default), `strict` (1 or 0) or `strict-graded`. A `protocol` gives the shop its splits, and the defaults of
    the pack and the goals. Other keywords are the other settings of `ShopSpec`.
    """
    spec = ShopSpec.from_settings(
        profile=profile,
        goals=goals,
        seed=seed,
        num_products=num_products,
        show_attrs=bool(show_attrs),
        reward=reward,
        protocol=protocol,
        **settings,
    )
    shop = spec.open()
    if not isinstance(shop, Shop):
        raise UsageError(f"load opens the classic suite. Use ShopSpec(suite={spec.suite!r}).open() for that one.")
    return shop
