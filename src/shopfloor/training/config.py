"""Where a policy trains: the shop, the tasks that it learns from, and those that it is checked on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shopfloor.data.home import default_profile
from shopfloor.data.verifying import official_profile
from shopfloor.errors import UsageError
from shopfloor.suites.classic.protocols import find_protocol
from shopfloor.suites.classic.suite import Shop, load
from shopfloor.training.network import Weights
from shopfloor.training.rollouts import Job

# A longer episode costs time and teaches this policy nothing more.
_DEFAULT_TURNS = 15
_MOST_EVAL_TASKS = 500
# A large pack has millions of goals, far more than a training draws.
_MOST_TRAIN_TASKS = 12_000
# A product with n goals is drawn n ** 0.25 times as often as one with a single goal, so that few cannot fill a batch.
_GOAL_WEIGHT_POWER = -0.75


@dataclass(frozen=True)
class Course:
    shop: Shop
    protocol: str | None
    max_turns: int
    train_tasks: Sequence[int]
    eval_tasks: tuple[int, ...]

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "pack": self.shop.pack.info.digest,
            "goals": self.shop.goals,
            "reward": self.shop.reward,
            "protocol": self.protocol,
            "max_turns": self.max_turns,
        }

    @property
    def run_flags(self) -> list[str]:
        """The flags with which `shopfloor run` evaluates on this course's test split."""
        pack = self.shop.pack
        flags = ["--profile", self.shop.spec.profile or ""]
        if self.shop.reward != "classic":
            flags += ["--reward", self.shop.reward]
        if self.protocol is None:
            return [*flags, "--goals", self.shop.goals]
        is_official = official_profile(pack) in find_protocol(self.protocol).profiles
        return [*flags, "--protocol", self.protocol, *([] if is_official else ["--allow-other-pack"])]

    def job(self, weights: Weights, tasks: Sequence[int], **how: Any) -> Job:
        shop = self.shop
        return Job(str(shop.pack.path), shop.goals, shop.reward, self.max_turns, weights, tuple(tasks), **how)


class TaskPool:
    """Draws batches of different tasks, spread over their products."""

    def __init__(self, shop: Shop, tasks: Sequence[int]) -> None:
        # Goals are shuffled, so the first of them are a fair sample.
        self._tasks = list(tasks[:_MOST_TRAIN_TASKS])
        products = [shop.tasks[task].asin for task in self._tasks]
        counts = Counter(products)
        weights = np.array([counts[product] for product in products], float) ** _GOAL_WEIGHT_POWER
        self._chances = weights / weights.sum()

    def draw(self, generator: np.random.Generator, count: int) -> list[int]:
        drawn: list[int] = generator.choice(self._tasks, min(count, len(self._tasks)), False, self._chances).tolist()
        return drawn


def open_course(
    profile: str | None = None,
    protocol: str | None = None,
    *,
    goals: str | None = None,
    reward: str | None = None,
    max_turns: int | None = None,
) -> Course:
    """A protocol gives the goals, the splits and, unless one is named, the pack. Without one, the standard splits."""
    if protocol is None:
        shop, turns = load(profile, goals=goals, reward=reward), _DEFAULT_TURNS
    else:
        rules = find_protocol(protocol)
        if goals not in (None, rules.goals):
            raise UsageError(f"The {protocol} protocol uses {rules.goals} goals. Leave out --goals, or --protocol.")
        shop = load(profile or default_profile() or rules.profiles[0], goals=rules.goals, reward=reward)
        turns = min(rules.step_limit, _DEFAULT_TURNS)
    train, held = _train_and_eval(shop, protocol)
    return Course(shop, protocol, max_turns or turns, train, tuple(held[:_MOST_EVAL_TASKS]))


def _train_and_eval(shop: Shop, protocol: str | None) -> tuple[Sequence[int], Sequence[int]]:
    split = partial(find_protocol(protocol).indices, shop.tasks) if protocol else shop.split
    try:
        train = split("train")
        if protocol != "eliza":
            return train, split("eval")
    except UsageError as error:
        raise UsageError(
            f"{shop.pack.name} has {len(shop.tasks):,} {shop.goals} goals, which leave no train and eval splits. "
            "Use other --goals, a larger pack, or another --protocol: eliza needs the fewest."
        ) from error
    # It has no eval split, so a tenth of its training tasks is set aside.
    if not (tenth := len(train) // 10):
        raise UsageError(f"The eliza protocol leaves {len(train)} tasks to train on. Use a pack with more goals.")
    return train[tenth:], train[:tenth]
