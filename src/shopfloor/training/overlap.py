"""Whether a checkpoint was trained on the tasks that it is evaluated on."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from shopfloor.data.locate import list_packs
from shopfloor.errors import EmptySplitError, ShopfloorError
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.checkpoint import read_checkpoint
from shopfloor.training.config import MOST_TRAIN_TASKS, config_of_settings

_UNKNOWN = (
    "The overlap of these tasks with the checkpoint's training is unknown: it does not record all of its trainings, "
    "or the pack of one is not on this machine."
)


def with_training_overlap(episodes: EpisodeConfig, checkpoint: str) -> EpisodeConfig:
    """A run's episodes, with any overlap as a departure from their protocol, or without one as a notice."""
    shop = episodes.suite
    if not isinstance(shop, Shop):
        return episodes
    trainings = [_training_goals(settings, shop) for settings in read_checkpoint(checkpoint).trainings]
    notices = [_UNKNOWN] if None in trainings else []
    overrides = []
    overlap = _describe_overlap(episodes, shop, [goal for goals in trainings for goal in goals or ()])
    if overlap and episodes.spec.protocol:
        overrides.append(overlap)
    elif overlap:
        notices.append(f"These tasks are not held out: {overlap}.")
    tasks = replace(episodes.tasks, notices=[*episodes.tasks.notices, *notices])
    return replace(episodes, tasks=tasks, overrides=[*episodes.overrides, *overrides])


def _training_goals(settings: Mapping[str, Any] | None, shop: Shop) -> list[Goal] | None:
    """The goals that a training drew from, or None if they cannot be found again."""
    if not settings:
        return None
    for pack in (shop.pack, *list_packs()[0]):
        if pack.info.digest == settings.get("pack"):
            with suppress(ShopfloorError):
                config = config_of_settings(settings, pack)
                return [config.shop.tasks[task] for task in config.train_tasks[:MOST_TRAIN_TASKS]]
    return None


def _describe_overlap(episodes: EpisodeConfig, shop: Shop, trained: list[Goal]) -> str | None:
    """The overlap in words, if it goes beyond that of the run's own train split, which every result shares."""
    usual = _own_training_goals(shop)
    trained_goals = set(map(_identity, trained))
    trained_products = {goal.asin for goal in trained}
    unusual_goals = trained_goals - set(map(_identity, usual))
    # Only a protocol, such as `holdout`, promises anything about products.
    unusual_products = trained_products - {goal.asin for goal in usual} if shop.spec.protocol else set()
    goals = 0
    products = 0
    is_unusual = False
    for task in episodes.tasks.indices:
        goal = shop.tasks[task]
        goals += _identity(goal) in trained_goals
        products += goal.asin in trained_products
        is_unusual |= _identity(goal) in unusual_goals or goal.asin in unusual_products
    if not is_unusual:
        return None
    return (
        f"the checkpoint's training tasks include {goals:,} of the {len(episodes.tasks.indices):,} tasks, and ask for "
        f"the product of {products:,}"
    )


def _own_training_goals(shop: Shop) -> list[Goal]:
    with suppress(EmptySplitError):
        return [shop.tasks[task] for task in shop.split("train")[:MOST_TRAIN_TASKS]]
    return []


def _identity(goal: Goal) -> tuple[object, ...]:
    """What a goal asks for. Its index and its price limit depend on the seed."""
    return goal.asin, goal.attributes, goal.options
