"""The training loop: collect, learn, evaluate, save."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from shopfloor.training.checkpoint import Checkpoint
from shopfloor.training.config import TrainingConfig
from shopfloor.training.folder import Point, locked, save, saved_state
from shopfloor.training.learner import Learner
from shopfloor.training.methods import Method
from shopfloor.training.network import initial_weights, one_thread
from shopfloor.training.rollouts import Rollout, RolloutJob, collect

# Told the number of updates done, and after each save its point of the learning curve.
Watcher = Callable[[int, Point | None], None]


@dataclass(frozen=True)
class Training:
    config: TrainingConfig
    method: Method
    output: Path
    updates: int
    seed: int = 0
    init: Checkpoint | None = None
    eval_every: int = 20
    # Anything that gives what `collect` gives, wherever it runs the episodes.
    collect: Callable[[RolloutJob], list[Rollout]] = collect

    def run(self, *, resume: bool = False, watch: Watcher = lambda done, point: None) -> list[Point]:
        """Train up to `updates`, and give the learning curve.

        An update's draws depend only on the seed and its number, so a resumed training equals an unbroken one.
        """
        settings = {
            **self.method.settings,
            **self.config.settings,
            "seed": self.seed,
            "init": self.init and self.init.digest,
            **dataclasses.asdict(self.method.schedule),
        }
        with locked(self.output), one_thread():
            if state := saved_state(self.output, settings, resume=resume):
                curve: list[Point] = state.training["curve"]
                learner = Learner(state.weights, state.moments, state.training["steps"])
            else:
                learner = Learner(self.init.weights if self.init else initial_weights(self.seed))
                curve = [self._point(learner, 0, 0, [], 0.0)]
            while True:
                training = {"settings": settings, "curve": curve, "steps": learner.steps}
                save(self.output, Checkpoint(learner.weights, self.config.max_turns, training, learner.moments))
                watch(curve[-1]["update"], curve[-1])
                if curve[-1]["update"] >= self.updates:
                    return curve
                curve.append(self._train_to_next_point(learner, curve[-1], watch))

    def _train_to_next_point(self, learner: Learner, last: Point, watch: Watcher) -> Point:
        started = time.monotonic()
        end = min(self.updates, (last["update"] // self.eval_every + 1) * self.eval_every)
        results: list[tuple[float, bool]] = []
        for update in range(last["update"], end):
            results += [(rollout.reward, rollout.success) for rollout in self._update(learner, update)]
            watch(update + 1, None)
        seconds = last["seconds"] + time.monotonic() - started
        return self._point(learner, end, last["episodes"] + len(results), results, seconds)

    def _update(self, learner: Learner, update: int) -> list[Rollout]:
        schedule = self.method.schedule
        job = self.method.job(learner.weights, update, np.random.default_rng([self.seed, update]))
        rollouts = self.collect(job) if job.tasks else []
        advantages = self.method.advantages(rollouts)
        for first in range(min(schedule.passes, len(rollouts))):
            part = slice(first, None, schedule.passes)
            learner.step(rollouts[part], advantages[part], *schedule.at(update))
        return rollouts

    def _point(
        self, learner: Learner, update: int, episodes: int, results: Sequence[tuple[float, bool]], seconds: float
    ) -> Point:
        played = self.collect(self.config.job(learner.weights, self.config.eval_tasks))
        return {
            "update": update,
            "episodes": episodes,
            "seconds": round(seconds, 2),
            "train_score": fmean(reward for reward, _ in results) if results else None,
            "train_sr": fmean(success for _, success in results) if results else None,
            "eval_score": fmean(rollout.reward for rollout in played),
            "eval_sr": fmean(rollout.success for rollout in played),
            "eval_turns": fmean(len(rollout.actions) for rollout in played),
        }
