"""Where a policy trains: the shop, the tasks that it learns from, and those that it is checked on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shopfloor.core.settings import flag_of
from shopfloor.core.suite import ShopSpec
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.verify import official_profile
from shopfloor.errors import EmptySplitError, UsageError
from shopfloor.suites.classic.protocols import find_protocol
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.network import Weights
from shopfloor.training.rollouts import RolloutJob

# A longer episode costs time and teaches this policy nothing more.
_DEFAULT_TURNS = 15
_MOST_EVAL_TASKS = 500
# A large pack has millions of goals, far more than a training draws.
_MOST_TRAIN_TASKS = 12_000
# A product with n goals is drawn n ** 0.25 times as often as one with a single goal, so that few cannot fill a batch.
_GOAL_WEIGHT_POWER = -0.75


@dataclass(frozen=True)
class TrainingConfig:
    shop: Shop
    protocol: str | None
    max_turns: int
    train_tasks: Sequence[int]
    eval_tasks: tuple[int, ...]

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "pack": self.shop.pack.info.digest,
            "goals": self.shop.goals,
            "reward": self.shop.reward,
            "protocol": self.protocol,
            "max_turns": self.max_turns,
        }
        # Saved trainings name these two only where they are not the defaults.
        if self.shop.seed != DEFAULT_SEED:
            settings["shop_seed"] = self.shop.seed
        if self.shop.show_attrs:
            settings["show_attrs"] = True
        return settings

    @property
    def run_flags(self) -> list[str]:
        """The flags with which `shopfloor run` evaluates on the test split."""
        pack, spec = self.shop.pack, self.shop.spec
        flags = ["--profile", spec.profile or "", *(["--show-attrs"] if spec.show_attrs else [])]
        for name, default in (("reward", "classic"), ("seed", DEFAULT_SEED), ("num_products", None)):
            if getattr(spec, name) != default:
                flags += [flag_of(name), str(getattr(spec, name))]
        if self.protocol is None:
            return [*flags, "--goals", self.shop.goals]
        is_official = official_profile(pack) in find_protocol(self.protocol).profiles
        return [*flags, "--protocol", self.protocol, *([] if is_official else ["--allow-other-pack"])]

    def job(self, weights: Weights, tasks: Sequence[int], **how: Any) -> RolloutJob:
        return RolloutJob(self.shop.spec, self.max_turns, weights, tuple(tasks), **how)


class TaskPool:
    """Draws batches of different tasks, spread over their products."""

    def __init__(self, shop: Shop, tasks: Sequence[int]) -> None:
        # Goals are shuffled, so the first of them are a fair sample.
        self._tasks = list(tasks[:_MOST_TRAIN_TASKS])
        products = [shop.tasks[task].asin for task in self._tasks]
        counts = Counter(products)
        weights = np.array([counts[product] for product in products], float) ** _GOAL_WEIGHT_POWER
        self._probabilities = weights / weights.sum()

    def draw(self, generator: np.random.Generator, count: int) -> list[int]:
        drawn: list[int] = generator.choice(
            self._tasks, min(count, len(self._tasks)), False, self._probabilities
        ).tolist()
        return drawn


def make_config(spec: ShopSpec, max_turns: int | None = None) -> TrainingConfig:
    """A protocol gives the goals, the splits and, unless one is named, the pack. Without one, the standard splits."""
    turns = _DEFAULT_TURNS
    if preset := spec.evaluation_protocol:
        if spec.goals not in (None, preset.goals):
            raise UsageError(f"The {preset.name} protocol uses {preset.goals} goals. Leave out --goals, or --protocol.")
        turns = min(preset.step_limit, _DEFAULT_TURNS)
    shop = spec.open()
    assert isinstance(shop, Shop)
    train, held = _train_and_eval(shop, spec.protocol)
    return TrainingConfig(shop, spec.protocol, max_turns or turns, train, tuple(held[:_MOST_EVAL_TASKS]))


def _train_and_eval(shop: Shop, protocol: str | None) -> tuple[Sequence[int], Sequence[int]]:
    split = shop.split
    try:
        train = split("train")
        if protocol != "eliza":
            return train, split("eval")
    except EmptySplitError as error:
        raise UsageError(
            f"{shop.pack.name} has {len(shop.tasks):,} {shop.goals} goals, which leave no train and eval splits. "
            "Use other --goals, a larger pack, or another --protocol: eliza needs the fewest."
        ) from error
    # It has no eval split, so a tenth of its training tasks is set aside.
    if not (tenth := len(train) // 10):
        raise UsageError(f"The eliza protocol leaves {len(train)} tasks to train on. Use a pack with more goals.")
    return train[tenth:], train[:tenth]
