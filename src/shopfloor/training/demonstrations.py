"""Whom imitation learns from: the oracle, or a saved run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.storefront.state import State
from shopfloor.training.config import TrainingConfig
from shopfloor.training.teacher import Purchase


class Demonstrations(NamedTuple):
    # Names the oracle, or is the checksum of a run's purchases.
    source: str
    tasks: Sequence[int]
    # None if the task's demonstration buys nothing, or earns too little.
    purchase: Callable[[int], Purchase | None]


def open_demonstrations(config: TrainingConfig, run: Path | None = None, min_reward: float = 0.0) -> Demonstrations:
    """Only those of the config's training tasks are used."""
    return _from_oracle(config, min_reward) if run is None else _from_run(config, run, min_reward)


def _from_oracle(config: TrainingConfig, min_reward: float) -> Demonstrations:
    shop, rules = config.shop, Rules(config.max_turns)

    @cache
    def purchase(task: int) -> Purchase | None:
        episode = Episode(shop, task, rules)
        for action in shop.oracle(task, rules):
            episode.step(action)
        return _purchase(episode.state, min_reward)

    return Demonstrations(f"oracle, from a reward of {min_reward:g}", config.train_tasks, purchase)


def _from_run(config: TrainingConfig, run: Path, min_reward: float) -> Demonstrations:
    folder, shop = RunFolder(run), config.shop
    saved = folder.read_header().config.episodes.spec
    if any(getattr(saved, name) != getattr(shop.spec, name) for name in ("suite", "pack_digest", "goals", "seed")):
        raise UsageError(
            f"The run in {run} has other tasks: it has {saved.tasks_label} with seed {saved.seed} on "
            f"{saved.profile or 'no pack'}, and this training has {shop.goals} goals with seed {shop.seed} on "
            f"{shop.pack.name}. Use the run's --profile, --goals and seed (as --shop-seed), or another run."
        )
    allowed = config.train_tasks if isinstance(config.train_tasks, range) else set(config.train_tasks)
    episodes = list(folder.read_trajectories())
    usable = [episode for episode in episodes if episode.task in allowed]
    # Of several trials of a task, the best is written last.
    purchases = {
        episode.task: purchase
        for episode in sorted(usable, key=lambda episode: episode.result.reward)
        if (purchase := _purchase(State.from_json(episode.state), min_reward))
    }
    if not purchases:
        raise UsageError(
            f"The run in {run} has nothing to learn from: of its {len(episodes)} episodes, {len(usable)} are of "
            f"training tasks, and none of those buys with a reward of {min_reward:g} or more. "
            + ("Lower --min-reward, or use a better run." if usable else "Make the run with --split train.")
        )
    digest = hashlib.sha256(json.dumps(purchases, sort_keys=True).encode()).hexdigest()
    return Demonstrations(digest, sorted(purchases), purchases.get)


def _purchase(state: State, min_reward: float) -> Purchase | None:
    if state.done and state.asin and state.reward >= min_reward:
        return Purchase(state.asin, tuple(value for _, value in state.options))
    return None
