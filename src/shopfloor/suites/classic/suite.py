"""The classic suite."""

from __future__ import annotations

import operator
import os
import random
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from shopfloor.core.page import OBSERVATION_MODES, Observation
from shopfloor.core.react import SHOWN_PRODUCTS
from shopfloor.core.results import Audit, Outcome, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.spec import ShopSpec
from shopfloor.core.suite import Suite
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.goals import GOAL_KINDS, Goals
from shopfloor.data.pack import Pack
from shopfloor.data.profiles import find_pack
from shopfloor.errors import UsageError, require_choice
from shopfloor.search.index import MAX_HITS
from shopfloor.storage.text import TextFile
from shopfloor.suites.classic.audit import audit_tasks, search_audit, search_report
from shopfloor.suites.classic.browsing import ClassicBrowsing
from shopfloor.suites.classic.finder import label_search_notices
from shopfloor.suites.classic.judge import first_mistake, judge, outcome_of
from shopfloor.suites.classic.oracle import oracle_plan
from shopfloor.suites.classic.own.generator import GeneratedGoals
from shopfloor.suites.classic.own.goals import OwnGoals
from shopfloor.suites.classic.own.storefront import OwnStorefront
from shopfloor.suites.classic.state import State
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import REWARDS

PAPER_MAX_STEPS = 100


class Shop(Storefront, Suite[State]):
    """WebShop over one pack, with one kind of goals, one seed and one reward. Get one from `shopfloor.load`."""

    behaviour_version = 1
    settings = ("profile", "goals", "reward", "num_products", "show_attrs", "task_file")
    help = (
        "Find a product that meets every part of it, within the price limit. Open the product by clicking its id, "
        "click each option that the instruction asks for, then click Buy Now, which ends the episode."
    )
    observation_modes = (*OBSERVATION_MODES, "react")
    baselines = ("rule", "lexical", "mock", "checkpoint", *Suite.baselines)
    state_type = State

    pack: Pack
    tasks: Goals

    def __init__(self, pack: Pack, goals: str, seed: int, show_attrs: bool, reward: str = "classic") -> None:
        Storefront.__init__(self, pack, goals, seed, show_attrs, reward)
        spec = ShopSpec("classic", goals=goals, seed=seed, reward=reward, show_attrs=show_attrs)
        Suite.__init__(self, spec.with_pack(pack))

    @classmethod
    def from_spec(cls, spec: ShopSpec) -> Shop:
        reward = require_choice("reward", "classic" if spec.reward is None else spec.reward, REWARDS)
        pack, goals = spec.open_pack(), spec.goals
        if pack.info.export or spec.task_file:
            return OwnShop.on(pack, spec)
        if goals is None:
            whole = find_pack(spec.profile)
            goals = "human" if "full" in (whole.name, whole.info.name) else "synthetic"
        require_choice("kind of goals", goals, GOAL_KINDS)
        return shared_shop(pack, goals, spec.seed, spec.show_attrs, reward)

    def __reduce__(self) -> tuple[Callable[..., Shop], tuple[object, ...]]:
        return shared_shop, (self.pack, self.goals, self.seed, self.show_attrs, self.reward)

    def __repr__(self) -> str:
        return f"<Shop {self.pack.name}: {len(self.pack):,} products, {len(self.tasks):,} {self.goals} goals>"

    @property
    def action_hint(self) -> str:
        return self.tools.hint

    @property
    def identity(self) -> dict[str, Any]:
        return {"suite": "classic", "goals": self.goals, "reward": self.reward, "show_attrs": self.show_attrs}

    def draw_task(self, generator: random.Random) -> int:
        return self.tasks.draw(generator)

    def check_task(self, task: object) -> int:
        return self.tasks.check_index(task)

    def describe(self, task: int) -> TaskInfo:
        asin = self.tasks[task].asin
        return TaskInfo(f"webshop_{task:06}_{asin}", self.pack.product(asin).category, target=asin)

    def outcome(self, state: State) -> Outcome:
        return outcome_of(self, state)

    def result(self, state: State) -> Result:
        return judge(self, state)

    def failure_reason(self, state: State, result: Result, observations: Sequence[Observation]) -> str:
        return first_mistake(self, state, result, observations)

    def action_notices(self, actions: Sequence[str]) -> list[str]:
        return label_search_notices(actions)

    def browsing(self) -> ClassicBrowsing:
        return ClassicBrowsing(self.step)

    def oracle(self, task: int) -> list[str]:
        return self.oracle_under(task, Rules())

    def oracle_under(self, task: int, rules: Rules) -> list[str]:
        return oracle_plan(self, task, rules.max_steps or PAPER_MAX_STEPS, _reach(rules))

    def audit(self, tasks: Iterable[int]) -> Audit:
        return audit_tasks(self, tasks)


class OwnShop(OwnStorefront, Shop):
    """The classic suite with a user's own tasks: those of a file, or else those generated for an export."""

    tasks: OwnGoals

    def __init__(self, pack: Pack, seed: int, show_attrs: bool, reward: str, task_file: TextFile | None) -> None:
        Storefront.__init__(self, pack, "human", seed, show_attrs, reward)
        self.goals = "own" if task_file else "synthetic"
        if task_file:
            # It brings the parser of prices, which most workers never need.
            from shopfloor.suites.classic.own.task_files import read_goals

            self.tasks = read_goals(task_file, pack, seed)
        else:
            self.tasks = GeneratedGoals(pack, seed)
        goals = None if task_file else self.goals
        spec = ShopSpec("classic", goals=goals, seed=seed, reward=reward, show_attrs=show_attrs, task_file=task_file)
        Suite.__init__(self, spec.with_pack(pack))

    @staticmethod
    def on(pack: Pack, spec: ShopSpec) -> OwnShop:
        tasks = "The tasks of a file" if spec.task_file else f"The tasks of {pack.name}, a shop's own export,"
        if spec.reward == "classic":
            raise UsageError(f"{tasks} have no classic reward. Leave out --reward, or use strict or strict-graded.")
        if spec.goals not in (None, None if spec.task_file else "synthetic"):
            raise UsageError(f"{tasks} are not WebShop's {spec.goals} goals. Leave out --goals and --protocol.")
        return _shared_own_shop(pack, spec.seed, spec.show_attrs, spec.reward or "strict", spec.task_file)

    def __reduce__(self) -> tuple[Callable[..., Shop], tuple[object, ...]]:
        return _shared_own_shop, (self.pack, self.seed, self.show_attrs, self.reward, self.spec.task_file)

    @property
    def notices(self) -> list[str]:
        return super().notices or ["These tasks come from a file: their results are not WebShop scores."]

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | ({"tasks": self.spec.task_file.sha256[:12]} if self.spec.task_file else {})

    def describe(self, task: int) -> TaskInfo:
        # A task's id is a word, and a product's need not be.
        return super().describe(task)._replace(id=f"webshop_{task:06}_own")

    def split(self, name: str) -> Sequence[int]:
        return self.tasks.splits.indices(name) if isinstance(self.tasks, GeneratedGoals) else super().split(name)

    def oracle_under(self, task: int, rules: Rules) -> list[str]:
        return self.plan(task, _reach(rules))

    def audit(self, tasks: Iterable[int]) -> Audit:
        rows = Suite.audit(self, tasks).tasks
        goals = [self.tasks[row["task"]] for row in rows]
        reports = [{"asin": goal.asin} | search_report(self.pack, goal.instruction, [goal.asin]) for goal in goals]
        return search_audit(list(map(operator.or_, rows, reports)))


@lru_cache(maxsize=8)
def _shared_own_shop(pack: Pack, seed: int, show_attrs: bool, reward: str, task_file: TextFile | None) -> OwnShop:
    return OwnShop(pack, seed, show_attrs, reward, task_file)


def _reach(rules: Rules) -> int:
    """How many results an agent can open."""
    return SHOWN_PRODUCTS if rules.observation_mode == "react" else MAX_HITS


@lru_cache(maxsize=8)
def shared_shop(pack: Pack, goals: str, seed: int, show_attrs: bool, reward: str = "classic") -> Shop:
    """A shop is immutable, so all in a process who ask for the same one share it and its caches."""
    return Shop(pack, goals, seed, show_attrs, reward)


def load(
    profile: str | os.PathLike[str] | None = None,
    *,
    goals: str | None = None,
    seed: int = DEFAULT_SEED,
    num_products: int | None = None,
    show_attrs: bool = False,
    reward: str | None = None,
) -> Shop:
    """Open the shop of a profile's name or a pack's path; by default `SHOPFLOOR_PROFILE`, or else the sample.

    `goals` is `human` or `synthetic`; by default human for `full` and synthetic for other packs. `seed` freezes
    the prices, the caps and the order of goals. `num_products` keeps the first records of the catalogue. `reward`
    is `classic` (WebShop's own, and the default), `strict` (1 or 0) or `strict-graded`.
    """
    spec = ShopSpec.from_settings(
        profile=profile, goals=goals, seed=seed, num_products=num_products, show_attrs=bool(show_attrs), reward=reward
    )
    return Shop.from_spec(spec)
