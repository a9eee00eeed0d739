"""The classic suite."""

from __future__ import annotations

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
from shopfloor.errors import require_choice
from shopfloor.search.index import MAX_HITS
from shopfloor.suites.classic.audit import audit_tasks
from shopfloor.suites.classic.browsing import ClassicBrowsing
from shopfloor.suites.classic.finder import label_search_notices
from shopfloor.suites.classic.judge import first_mistake, judge, outcome_of
from shopfloor.suites.classic.oracle import oracle_plan
from shopfloor.suites.classic.state import State
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import REWARDS

PAPER_MAX_STEPS = 100


class Shop(Storefront, Suite[State]):
    """WebShop over one pack, with one kind of goals, one seed and one reward. Get one from `shopfloor.load`."""

    behaviour_version = 1
    settings = ("profile", "goals", "reward", "num_products", "show_attrs")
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
        reach = SHOWN_PRODUCTS if rules.observation_mode == "react" else MAX_HITS
        return oracle_plan(self, task, rules.max_steps or PAPER_MAX_STEPS, reach)

    def audit(self, tasks: Iterable[int]) -> Audit:
        return audit_tasks(self, tasks)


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
