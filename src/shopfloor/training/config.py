"""Where a policy trains: the shop, the tasks that it learns from, and those that it is checked on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from shopfloor.core.rules import Rules
from shopfloor.core.settings import flag_of, refuse_unknown
from shopfloor.core.suite import SHOP_SETTINGS, ShopSpec
from shopfloor.data.pack import Pack
from shopfloor.errors import EmptySplitError, UsageError
from shopfloor.evaluation.episode_config import EpisodeConfig, Interface
from shopfloor.suites.classic.suite import Shop

# A longer episode costs time and teaches the feature policy nothing more.
_DEFAULT_TURNS = 15
MOST_EVAL_TASKS = 500
# A large pack has millions of goals, far more than a training draws.
MOST_TRAIN_TASKS = 12_000
# A product with n goals is drawn n ** 0.25 times as often as one with a single goal, so that few cannot fill a batch.
_GOAL_WEIGHT_POWER = -0.75

# Training plays the classic suite, on tasks that have a train split.
TRAINING_SHOP_SETTINGS = tuple(name for name in SHOP_SETTINGS if name not in ("suite", "task_file"))
_TRAINING = Interface((*TRAINING_SHOP_SETTINGS, "max_turns"), Rules(_DEFAULT_TURNS), splits=("train",))
# These only choose the pack, which a saved training knows by its digest.
_NAMES_OF_PACK = ("profile", "num_products", "allow_other_pack")


@dataclass(frozen=True)
class TrainingConfig:
    """The shop and the rules that a policy trains under, the tasks that it learns from, and those that check it."""

    shop: Shop
    rules: Rules
    train_tasks: Sequence[int]
    eval_tasks: tuple[int, ...]
    # How many of them were asked for.
    most_eval_tasks: int = MOST_EVAL_TASKS

    @property
    def max_turns(self) -> int:
        """The turns of an episode, which in training always has a limit."""
        assert self.rules.max_steps is not None
        return self.rules.max_steps

    @property
    def settings(self) -> dict[str, Any]:
        """What is saved of this config, and must be the same when a training is resumed."""
        spec = self.shop.spec
        settings: dict[str, Any] = {
            "pack": spec.pack_digest,
            "goals": spec.goals,
            "reward": spec.reward,
            "protocol": spec.protocol,
            "max_turns": self.max_turns,
        }
        # The others are saved only where they are not the defaults.
        if self.most_eval_tasks != MOST_EVAL_TASKS:
            settings["eval_tasks"] = self.most_eval_tasks
        for name, value in _changed_settings(spec).items():
            if name not in _NAMES_OF_PACK:
                settings["shop_seed" if name == "seed" else name] = value
        return settings

    @property
    def run_flags(self) -> list[str]:
        """The flags with which `shopfloor run` opens the same shop, and so evaluates on its test split."""
        flags = []
        for name, value in _changed_settings(self.shop.spec).items():
            flags.append(flag_of(name))
            if value is not True:
                flags.append(str(value))
        return flags


def _changed_settings(spec: ShopSpec) -> dict[str, Any]:
    """By name, the shop's settings that are not the defaults."""
    defaults = ShopSpec(reward="classic")
    return {
        name: getattr(spec, name) for name in TRAINING_SHOP_SETTINGS if getattr(spec, name) != getattr(defaults, name)
    }


class TaskPool:
    """The tasks that batches are drawn from, weighted so that a batch is spread over products."""

    def __init__(self, shop: Shop, tasks: Sequence[int]) -> None:
        # Goals are shuffled, so the first of them are a fair sample.
        self._tasks = list(tasks[:MOST_TRAIN_TASKS])
        products = [shop.tasks[task].asin for task in self._tasks]
        counts = Counter(products)
        weights = np.array([counts[product] for product in products], float) ** _GOAL_WEIGHT_POWER
        self._probabilities = weights / weights.sum()

    def draw(self, generator: np.random.Generator, count: int) -> list[int]:
        """A batch of different tasks: `count` of them, or all if there are fewer."""
        size = min(count, len(self._tasks))
        drawn: list[int] = generator.choice(self._tasks, size, replace=False, p=self._probabilities).tolist()
        return drawn


def make_config(
    *,
    max_turns: int | None = None,
    long_episodes: bool = False,
    eval_tasks: int = MOST_EVAL_TASKS,
    **shop_settings: Any,
) -> TrainingConfig:
    """The config of a user's flags. `shop_settings` are any of the `TRAINING_SHOP_SETTINGS`, and None is a default.

    Without `max_turns`, an episode has 15 turns at most, or with `long_episodes` all that its protocol allows.
    """
    refuse_unknown("argument", shop_settings, TRAINING_SHOP_SETTINGS)
    spec = ShopSpec.from_settings(**shop_settings)
    _refuse_unplayable_protocol(spec)
    shop = spec.open()
    assert isinstance(shop, Shop)
    try:
        episodes = EpisodeConfig.from_suite(shop, _TRAINING, max_turns=max_turns)
    except EmptySplitError as error:
        under_protocol = f" under the {spec.protocol} protocol" if spec.protocol else ""
        raise UsageError(
            f"{shop.pack.name} has {len(shop.tasks):,} {shop.spec.tasks_label}, which leave no train and eval splits"
            f"{under_protocol}. Use other --goals, a larger pack, or another --protocol: eliza needs the fewest."
        ) from error
    rules = episodes.rules
    if max_turns is None and not long_episodes:
        rules = structs.replace(rules, max_steps=min(rules.max_steps or _DEFAULT_TURNS, _DEFAULT_TURNS))
    train_tasks, set_aside = _set_aside_eval_tasks(shop, episodes.tasks.indices)
    return TrainingConfig(shop, rules, train_tasks, tuple(set_aside[:eval_tasks]), eval_tasks)


def config_of_settings(settings: Mapping[str, Any], pack: Pack) -> TrainingConfig:
    """The config that saved these `settings`, on its pack."""
    shop: dict[str, Any] = {name: settings.get(name) for name in TRAINING_SHOP_SETTINGS if name not in _NAMES_OF_PACK}
    shop |= {"seed": settings.get("shop_seed"), "allow_other_pack": bool(shop["protocol"])}
    return make_config(profile=str(pack.path), **shop)


def _refuse_unplayable_protocol(spec: ShopSpec) -> None:
    """Checked before the shop is opened, so that nobody is sent to fetch a pack for a training that cannot start."""
    protocol = spec.evaluation_protocol
    if protocol is None:
        return
    if protocol.view != _TRAINING.rules.observation_mode:
        raise UsageError(
            f"The {protocol.name} protocol is played in the {protocol.view} view, and training has only the text "
            "view. Use --protocol paper, which has the same goals and splits, also to resume such a training."
        )
    if spec.goals not in (None, protocol.goals):
        raise UsageError(f"The {protocol.name} protocol uses {protocol.goals} goals. Leave out --goals, or --protocol.")


def _set_aside_eval_tasks(shop: Shop, train: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """The tasks to train on and to evaluate on. Without an eval split, a tenth of the train split takes its place."""
    with suppress(EmptySplitError):
        return train, shop.split("eval")
    tenth = len(train) // 10
    if not tenth:
        raise UsageError(
            f"There is no eval split, and {len(train)} training tasks are too few to set a tenth aside. "
            "Use a pack with more goals, or more --levels and --kinds."
        )
    return train[tenth:], train[:tenth]
