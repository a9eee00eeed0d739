"""Whom imitation learns from: the oracle, or a saved run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shopfloor.errors import UsageError
from shopfloor.evaluation.folder import RunFolder
from shopfloor.suites.classic.oracle import oracle_plan
from shopfloor.suites.classic.state import State
from shopfloor.training.config import Course
from shopfloor.training.teacher import Purchase


class Demonstrations(NamedTuple):
    # Names the oracle, or is the checksum of a run's purchases.
    source: str
    tasks: Sequence[int]
    # None if the task's demonstration buys nothing, or earns too little.
    purchase: Callable[[int], Purchase | None]


def open_demonstrations(course: Course, run: Path | None = None, min_reward: float = 0.0) -> Demonstrations:
    """Only those of the course's training tasks are used."""
    return _from_oracle(course, min_reward) if run is None else _from_run(course, run, min_reward)


def _from_oracle(course: Course, min_reward: float) -> Demonstrations:
    shop = course.shop

    @cache
    def purchase(task: int) -> Purchase | None:
        state = shop.reset(task)
        for action in oracle_plan(shop, task, course.max_turns):
            state = shop.step(state, action)
        return _purchase(state, min_reward)

    return Demonstrations(f"oracle, from a reward of {min_reward:g}", course.train_tasks, purchase)


def _from_run(course: Course, run: Path, min_reward: float) -> Demonstrations:
    folder, shop = RunFolder(run), course.shop
    header = folder.read_header()
    saved = header.settings.shop
    if (saved.pack_digest, saved.goals, saved.seed) != (shop.pack.info.digest, shop.goals, shop.seed):
        raise UsageError(
            f"The run in {run} has other tasks: it was made on {saved.profile} with {saved.goals or 'cart'} goals "
            f"and seed {saved.seed}, and this training is on {shop.pack.name} with {shop.goals} goals and seed "
            f"{shop.seed}. Use the run's --profile and --goals, or another run."
        )
    allowed = course.train_tasks if isinstance(course.train_tasks, range) else set(course.train_tasks)
    episodes = folder.read_trajectories()
    usable = [episode for episode in episodes if episode.suite == "classic" and episode.task in allowed]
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
