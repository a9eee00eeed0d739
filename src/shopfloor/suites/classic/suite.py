"""The classic suite: `Shop`, and `load`, which opens one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from shopfloor.core.page import OBSERVATION_MODES, Page, PageView
from shopfloor.core.progress import Progress, whole_state_key
from shopfloor.core.react import SHOWN_PRODUCTS
from shopfloor.core.results import REWARDS, Audit, Outcome, Result, TaskInfo
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import ServerHooks
from shopfloor.core.suite import NOT_WEBSHOP_SCORES, ShopSpec, Suite, Traits
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.locate import find_pack
from shopfloor.data.pack import Pack
from shopfloor.data.product import Product
from shopfloor.errors import UsageError, require_choice
from shopfloor.search.index import MAX_HITS
from shopfloor.storefront.routes import InferredEpisode
from shopfloor.storefront.search import label_search_notices
from shopfloor.storefront.state import State
from shopfloor.suites.classic.audit import audit_own_tasks, audit_rewards, audit_tasks
from shopfloor.suites.classic.exactness import check_exactness
from shopfloor.suites.classic.generator import GENERATOR_REVISIONS
from shopfloor.suites.classic.goals import GOAL_KINDS, Goals
from shopfloor.suites.classic.natural import NATURAL, NaturalGoal, read_task_set
from shopfloor.suites.classic.oracle import oracle_plan, own_goal_plan
from shopfloor.suites.classic.own_goals import OwnGoal
from shopfloor.suites.classic.progress import ShopProgress
from shopfloor.suites.classic.protocols import PROTOCOLS
from shopfloor.suites.classic.reward import Match
from shopfloor.suites.classic.server_hooks import ShopBrowsing
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import Verdict

PAPER_MAX_STEPS = 100
_NO_RULES = Rules()
_NATURAL_NOTICE = f"The natural tasks are model-written and model-labelled: these {NOT_WEBSHOP_SCORES}"
_FILE_NOTICE = f"These tasks come from a file: their {NOT_WEBSHOP_SCORES}"


class Shop(Suite[State]):
    """WebShop over one pack, with one set of tasks, one seed and one reward. Get one from `shopfloor.load`.

    The tasks are WebShop's goals, the natural tasks, those generated for an export, or those of a file. A subclass
    may override `page`, `step`, `describe` or `oracle`. The clicks that are accepted, the judge and the built-in
    oracle remain those of the plain `storefront`.
    """

    behaviour_version = 1
    settings = ("profile", "goals", "reward", "num_products", "show_attrs", "task_file")
    help = (
        "Find a product that meets every part of it, within the price limit. Open the product by clicking its id, "
        "click each option that the instruction asks for, then click Buy Now, which ends the episode."
    )
    traits = Traits(
        protocols=PROTOCOLS,
        baselines=("rule", "lexical", "mock", "checkpoint", "paper-il", "paper-il-rl", "oracle", "teacher", "random"),
        observation_modes=(*OBSERVATION_MODES, "react"),
        repeats_help=False,
    )
    state_type = State

    pack: Pack
    tasks: Goals

    def __init__(self, spec: ShopSpec) -> None:
        self.pack = spec.open_pack()
        if spec.task_file or self.pack.info.export:
            spec = _for_own_tasks(spec, self.pack)
        elif spec.goals == NATURAL:
            spec = _for_natural_tasks(spec)
        else:
            spec = _for_webshop_goals(spec)
        if self.pack.info.export and not spec.task_file:
            self.behaviour_version += GENERATOR_REVISIONS
        super().__init__(spec.with_pack(self.pack))
        self.storefront = Storefront(self.pack, self.spec)
        self.tasks = self.storefront.tasks
        self._progress = ShopProgress(self.storefront)
        # `human`, `synthetic` or `natural`, or `own` for the tasks of a file.
        self.goals = spec.goals or "own"
        self.reward = self.storefront.judge.reward
        self.seed = spec.seed
        self.show_attrs = spec.show_attrs

    def __repr__(self) -> str:
        contents = f"{len(self.pack):,} products, {len(self.tasks):,} {self.goals} goals"
        return f"<{type(self).__name__} {self.pack.name}: {contents}>"

    def reset(self, task: int, *, session: str | None = None) -> State:
        return self.storefront.reset(task, session)

    def step(self, state: State, action: str) -> State:
        return self.storefront.step(state, action)

    def page(self, state: State) -> Page:
        return self.storefront.pages[state]

    def outcome(self, state: State) -> Outcome:
        return self.storefront.judge.outcome(state)

    def result(self, state: State) -> Result:
        return self.storefront.judge.result(state)

    def progress(self, state: State, rules: Rules, steps_left: int | None) -> Progress:
        """Every field. It is worked out from the plain storefront, so a subclass keeps only what still holds."""
        has_own_pages = type(self).page is not Shop.page
        # In the react view, the page decides what may be clicked.
        has_own_rules = type(self).step is not Shop.step or (has_own_pages and rules.observation_mode == "react")
        if has_own_rules:
            return super().progress(state, rules, steps_left)
        progress = self._progress.of(state, rules.observation_mode, steps_left)
        if has_own_pages:
            return structs.replace(progress, state_key=whole_state_key(state))
        return progress

    def review(self, state: State, actions: Sequence[str], views: Sequence[PageView]) -> Result:
        result = self.result(state)
        reason = None if result.success else self.storefront.judge.first_mistake(state, result, views)
        return structs.replace(result, reason=reason, notices=[*result.notices, *label_search_notices(actions, views)])

    def oracle(self, task: int, rules: Rules = _NO_RULES) -> list[str]:
        reach = SHOWN_PRODUCTS if rules.observation_mode == "react" else MAX_HITS
        if self.tasks.are_own:
            return own_goal_plan(self.storefront, task, reach)
        return oracle_plan(self.storefront, task, rules.max_steps or PAPER_MAX_STEPS, reach)

    def audit(self, tasks: Iterable[int]) -> Audit:
        if self.tasks.are_own:
            return audit_own_tasks(self.storefront, super().audit(tasks))
        return audit_tasks(self.storefront, tasks)

    def describe(self, task: int) -> TaskInfo:
        goal = self.tasks[task]
        asin = goal.asin
        if isinstance(goal, NaturalGoal):
            return TaskInfo(f"natural_{task:06}", goal.kind, target=asin)
        # A task's id is a word, and the id of a user's product need not be.
        ending = "own" if self.tasks.are_own else asin
        level = goal.level if isinstance(goal, OwnGoal) else None
        return TaskInfo(f"webshop_{task:06}_{ending}", self.pack.product(asin).category, level, asin)

    def split(self, name: str) -> Sequence[int]:
        """The goals' own split. `Suite.__init__` puts the protocol's in its place, and applies the filter."""
        return self.tasks.split(name)

    @property
    def notices(self) -> list[str]:
        if self.spec.task_file:
            return super().notices or [_FILE_NOTICE]
        if self.goals == NATURAL:
            return [_NATURAL_NOTICE]
        return super().notices

    def server_hooks(self) -> ServerHooks:
        """The identity of a store, the way people browse, and the draw of a goal by weight."""
        identity = {"suite": self.name, "goals": self.goals, "reward": self.reward, "show_attrs": self.show_attrs}
        if self.spec.task_file:
            identity["tasks"] = self.spec.task_file.sha256[:12]
        if self.spec.task_set:
            identity["tasks"] = self.spec.task_set
        return ServerHooks(identity, ShopBrowsing(self.step, self.storefront.catalogue), self.tasks.draw)

    def search(self, query: str) -> list[Product]:
        """The products that `search[query]` lists, over all its pages."""
        return self.storefront.catalogue.search(query)

    def price(self, asin: str) -> float:
        """What a product costs under this shop's seed. Of one with variants, this is the lowest price."""
        return self.storefront.catalogue.price(asin)

    def verdict(self, state: State) -> Verdict:
        """The strict verdict on an episode, whatever this shop's reward. One without a purchase fails."""
        return self.storefront.judge.verdict(state)

    def match(self, task: int, asin: str, chosen: Iterable[str] = ()) -> Match:
        """How buying this product with these option values would meet a task, under WebShop's own reward."""
        return self.storefront.judge.match(task, asin, chosen)

    def audit_rewards(self, tasks: Iterable[int]) -> dict[str, Any]:
        """For both rewards, the exact purchases that are denied and the wrong options that are accepted."""
        return audit_rewards(self.storefront, tasks)

    def check_exactness(self) -> str:
        """Replay the original's recorded episodes on this shop's pack, and say in words what was compared.

        The episodes are those of WebShop's 1,000 products, with the default settings. One that differs raises.
        """
        return check_exactness(self.pack)

    @staticmethod
    def read_site_logs(paths: Sequence[Path], spec: ShopSpec) -> tuple[Shop, list[InferredEpisode]]:
        """The shop in which the original site's logs were played, and the episode of each logged session.

        Where the spec names neither goals nor a protocol, the goals are those of the first session.
        """
        # Imported on use, so that a worker that only steps a shop starts quickly.
        from shopfloor.suites.classic.site_logs import infer_episodes, read_sessions, spec_of_sessions

        sessions = read_sessions(paths)
        shop = _open(spec_of_sessions(spec, sessions))
        return shop, infer_episodes(shop.storefront, sessions)

    def _filtered(self, tasks: Sequence[int], where: str) -> Sequence[int]:
        """By the pack's lists of each category's products, since there may be millions of goals."""
        # Only a task that has been written has a level.
        asks_for_levels = self.tasks.are_own and self.spec.levels is not None
        if asks_for_levels or self.goals == NATURAL or type(self).describe is not Shop.describe:
            return super()._filtered(tasks, where)
        indices = np.arange(tasks.start, tasks.stop, tasks.step) if isinstance(tasks, range) else np.array(tasks)
        positions = self.tasks.product_positions()[indices]
        categories = self.storefront.catalogue.categories_of(positions)
        task_filter = self.spec.task_filter
        task_filter.require_known((), categories, where)
        is_kept = np.zeros(len(self.pack), bool)
        for category, products in categories.items():
            is_kept[products] = task_filter.accepts(TaskInfo("", category))
        return tuple(indices[is_kept[positions]].tolist())


def _for_webshop_goals(spec: ShopSpec) -> ShopSpec:
    """The spec with its kind of goals and its reward filled in."""
    goals = spec.goals
    if goals is None:
        whole = find_pack(spec.profile)
        goals = "human" if "full" in (whole.name, whole.info.name) else "synthetic"
    if spec.protocol == NATURAL:
        raise UsageError(f"The natural protocol has its own tasks, not WebShop's {goals} goals. Leave out --goals.")
    reward = require_choice("reward", "classic" if spec.reward is None else spec.reward, REWARDS)
    return structs.replace(spec, goals=require_choice("kind of goals", goals, GOAL_KINDS), reward=reward)


def _for_natural_tasks(spec: ShopSpec) -> ShopSpec:
    """The same for the natural tasks, which record their version."""
    reward = require_choice("reward", spec.reward or "strict-graded", REWARDS)
    if reward == "classic":
        raise UsageError(
            "The natural tasks have no classic reward. Use strict or strict-graded, or name no reward (--reward, "
            "reward= or SHOPFLOOR_REWARD)."
        )
    if spec.protocol not in (None, NATURAL):
        raise UsageError(
            f"The {spec.protocol} protocol splits WebShop's goals. Use --protocol natural for these tasks."
        )
    task_set = read_task_set().name
    if spec.task_set not in (None, task_set):
        raise UsageError(
            f"This was played on the tasks {spec.task_set}, and this release has {task_set}. To play or replay those, "
            "install the release that made the run. Its report and its exports work here."
        )
    return structs.replace(spec, reward=reward, task_set=task_set)


def _for_own_tasks(spec: ShopSpec, pack: Pack) -> ShopSpec:
    """The same for the tasks of a file or of an export, which refuse what only WebShop's goals have."""
    tasks = "The tasks of a file" if spec.task_file else f"The tasks of {pack.name}, a shop's own export,"
    goals = None if spec.task_file else "synthetic"
    reward = require_choice("reward", spec.reward or "strict", REWARDS)
    if reward == "classic":
        raise UsageError(f"{tasks} have no classic reward. Leave out --reward, or use strict or strict-graded.")
    if spec.protocol or spec.goals not in (None, goals):
        raise UsageError(f"{tasks} are not WebShop's {spec.goals} goals. Leave out --goals and --protocol.")
    return structs.replace(spec, goals=goals, reward=reward)


def _open(spec: ShopSpec) -> Shop:
    shop = spec.open()
    if not isinstance(shop, Shop):
        raise UsageError(f"load opens the classic suite. Use ShopSpec(suite={spec.suite!r}).open() for that one.")
    return shop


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
    """Open WebShop, which is the classic suite, on a catalogue.

    Args:
        profile: A pack's name or path. The default is the first that exists of `SHOPFLOOR_PROFILE`, `full` and `small`.
            With none of them, the sample is used, with a warning.
        goals: `human`, `synthetic` or `natural`. The default is `human` for `full`, and otherwise `synthetic`.
        seed: The seed that fixes the prices, the price limits and the order of the goals.
        num_products: How many records to keep from the start of the catalogue. The default is all.
        show_attrs: Whether product pages have the Attributes button.
        reward: `classic` (WebShop's own), `strict` (1 or 0) or `strict-graded`. The default is `strict-graded` for the
            natural tasks, and otherwise `classic`.
        protocol: A protocol's name. It sets the splits, and the defaults of `profile` and `goals`.
        **settings: The other settings of `ShopSpec`, such as `task_file`.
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
    return _open(spec)
