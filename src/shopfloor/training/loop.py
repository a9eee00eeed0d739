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
from shopfloor.training.feature_policy.learner import Learner
from shopfloor.training.feature_policy.network import initial_weights, one_thread
from shopfloor.training.feature_policy.rollouts import Rollout, RolloutJob, collect, make_job
from shopfloor.training.folder import CurvePoint, locked, save, saved_state
from shopfloor.training.methods import TrainingMethod

# Told the number of updates done, and after each save its point of the learning curve.
Watcher = Callable[[int, CurvePoint | None], None]


@dataclass(frozen=True)
class Training:
    """One training: where and how a policy learns, for how long, and the folder that it is saved in."""

    config: TrainingConfig
    method: TrainingMethod
    output: Path
    updates: int
    seed: int = 0
    init: Checkpoint | None = None
    eval_every: int = 20
    # Anything that gives what `collect` gives, wherever it runs the episodes.
    collect: Callable[[RolloutJob], list[Rollout]] = collect

    def run(self, *, resume: bool = False, watch: Watcher = lambda done, point: None) -> list[CurvePoint]:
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
        earlier = self.init.trainings if self.init else []
        with locked(self.output), one_thread():
            if state := saved_state(self.output, settings, resume=resume):
                curve: list[CurvePoint] = state.training["curve"]
                learner = Learner(state.weights, state.moments, state.training["steps"])
            else:
                learner = Learner(self.init.weights if self.init else initial_weights(self.seed))
                curve = [self._evaluate(learner, update=0, episodes=0, results=[], seconds=0.0)]
            while True:
                training = {"settings": settings, "curve": curve, "steps": learner.steps, "earlier": earlier}
                save(self.output, Checkpoint(learner.weights, self.config.max_turns, training, learner.moments))
                watch(curve[-1]["update"], curve[-1])
                if curve[-1]["update"] >= self.updates:
                    return curve
                curve.append(self._train_to_next_point(learner, curve[-1], watch))

    def _train_to_next_point(self, learner: Learner, last: CurvePoint, watch: Watcher) -> CurvePoint:
        started = time.monotonic()
        end = min(self.updates, (last["update"] // self.eval_every + 1) * self.eval_every)
        results: list[tuple[float, bool]] = []
        for update in range(last["update"], end):
            results += [(rollout.reward, rollout.success) for rollout in self._update(learner, update)]
            watch(update + 1, None)
        seconds = last["seconds"] + time.monotonic() - started
        return self._evaluate(learner, end, last["episodes"] + len(results), results, seconds)

    def _update(self, learner: Learner, update: int) -> list[Rollout]:
        schedule = self.method.schedule
        generator = np.random.default_rng([self.seed, update])
        job = self.method.job(learner.weights, update, generator)
        rollouts = self.collect(job) if job.tasks else []
        advantages = self.method.advantages(rollouts)
        rate, entropy_bonus = schedule.at(update)
        for first in range(min(schedule.passes, len(rollouts))):
            part = slice(first, None, schedule.passes)
            learner.step(rollouts[part], advantages[part], rate, entropy_bonus)
        return rollouts

    def _evaluate(
        self, learner: Learner, update: int, episodes: int, results: Sequence[tuple[float, bool]], seconds: float
    ) -> CurvePoint:
        """A point of the curve. `results` are the rewards and successes in training since the last one."""
        played = self.collect(make_job(self.config, learner.weights, self.config.eval_tasks))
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
