"""Whom imitation learns from: the oracle, or a saved run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shopfloor.core.episode import Episode
from shopfloor.core.suite import ShopSpec, oracle_actions
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.storefront.state import State
from shopfloor.suites.classic.held_out import held_out_split
from shopfloor.training.config import TrainingConfig

# The settings that decide what a task's index means. By each field of `ShopSpec`, its name in a message.
_TASK_SETTINGS = {
    "pack_digest": "the pack (--profile, --num-products)",
    "goals": "the kind of goals (--goals)",
    "seed": "the seed (--shop-seed)",
    "behaviour_version": "the suite's behaviour version",
}


class Purchase(NamedTuple):
    """What a demonstration bought: a product, and its option values."""

    asin: str
    options: tuple[str, ...]


class Demonstrations(NamedTuple):
    """The purchases that imitation learns to make, by task."""

    # Names the oracle, or is the checksum of a run's purchases.
    source: str
    tasks: Sequence[int]
    # None if the task's demonstration buys nothing, or earns too little.
    purchase: Callable[[int], Purchase | None]
    # Of a run: by task, the accepted actions of each episode that buys and earns enough.
    actions: Mapping[int, list[list[str]]] | None = None
    # Whether those actions may open the Attributes page.
    show_attrs: bool = False


def open_demonstrations(config: TrainingConfig, run: Path | None = None, min_reward: float = 0.0) -> Demonstrations:
    """The demonstrations of a saved run, or else the oracle's. Only those of the config's training tasks are used."""
    return _from_oracle(config, min_reward) if run is None else _from_run(config, run, min_reward)


def _from_oracle(config: TrainingConfig, min_reward: float) -> Demonstrations:
    @cache
    def purchase(task: int) -> Purchase | None:
        episode = Episode(config.shop, task, config.rules)
        for action in oracle_actions(config.shop, task, config.rules):
            episode.step(action)
        return _purchase(episode.state, min_reward)

    return Demonstrations(f"oracle, from a reward of {min_reward:g}", config.train_tasks, purchase)


def _from_run(config: TrainingConfig, run: Path, min_reward: float) -> Demonstrations:
    folder = RunFolder(run)
    saved = folder.read_header().config
    spec = saved.episodes.spec
    _require_same_tasks(run, spec, config.shop.spec)
    allowed = config.train_tasks if isinstance(config.train_tasks, range) else set(config.train_tasks)
    episodes = list(folder.read_trajectories())
    usable = [episode for episode in episodes if episode.task in allowed]
    if saved.is_log:
        # People played WebShop's test goals too, which another pack or protocol may put among its training tasks.
        usable = [episode for episode in usable if held_out_split(episode.instruction) is None]
    purchases = {}
    actions: dict[int, list[list[str]]] = {}
    # Of several trials of a task, the best is written last.
    for episode in sorted(usable, key=lambda episode: episode.result.reward):
        if purchase := _purchase(config.shop.state_from_json(episode.state), min_reward):
            purchases[episode.task] = purchase
            accepted = [step.action for step in episode.steps if step.observation.valid]
            actions.setdefault(episode.task, []).append(accepted)
    if not purchases:
        remedy = "Lower --min-reward, or use a better run."
        if not usable:
            remedy = "Make the run with --split train, and this training's --protocol, --levels and --kinds."
        raise UsageError(
            f"The run in {run} has nothing to learn from: of its {len(episodes)} episodes, {len(usable)} are of "
            f"training tasks, and none of those buys with a reward of {min_reward:g} or more. {remedy}"
        )
    digest = hashlib.sha256(json.dumps(purchases, sort_keys=True).encode()).hexdigest()
    return Demonstrations(digest, sorted(purchases), purchases.get, actions, spec.show_attrs)


def _require_same_tasks(run: Path, theirs: ShopSpec, ours: ShopSpec) -> None:
    if theirs.suite != ours.suite:
        raise UsageError(
            f"The run in {run} is of the suite {theirs.suite}, and training plays the {ours.suite} suite alone. "
            "Use a run that was made without --suite."
        )
    if differing := [words for name, words in _TASK_SETTINGS.items() if getattr(theirs, name) != getattr(ours, name)]:
        raise UsageError(
            f"The run in {run} has other tasks, since it differs in {' and '.join(differing)}. "
            f"It has {_describe_tasks(theirs)}, and this training has {_describe_tasks(ours)}. "
            "Train with the run's settings, or use another run."
        )


def _describe_tasks(spec: ShopSpec) -> str:
    tasks = "the tasks of a file" if spec.task_file else spec.tasks_label
    return f"{tasks} with seed {spec.seed} on {spec.profile}"


def _purchase(state: State, min_reward: float) -> Purchase | None:
    if state.done and state.asin and state.reward >= min_reward:
        return Purchase(state.asin, tuple(value for _, value in state.options))
    return None
