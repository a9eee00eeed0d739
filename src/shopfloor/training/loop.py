"""The training loop: collect, learn, evaluate, save."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import numpy as np

from shopfloor.training.checkpoint import Checkpoint
from shopfloor.training.config import TrainingConfig
from shopfloor.training.folder import CurvePoint, locked, save, saved_state

# Told the number of updates done, and after each save its point of the learning curve.
Watcher = Callable[[int, CurvePoint | None], None]


class EpisodeScore(NamedTuple):
    """What the learning curve keeps of an episode."""

    reward: float
    success: bool
    turns: int


class Trainer(Protocol):
    """A policy and its way to learn, as the loop needs them."""

    config: TrainingConfig

    @property
    def settings(self) -> dict[str, Any]:
        """Its own settings, which a resumed training must repeat."""

    def start(self, checkpoint: Checkpoint | None, seed: int) -> None:
        """Take up a checkpoint, which has its `training` and `moments` only on a resume. None starts afresh."""

    def update(self, number: int, generator: np.random.Generator) -> list[EpisodeScore]:
        """Collect a batch of episodes, and learn from it. Every random draw comes from the generator."""

    def evaluate(self) -> list[EpisodeScore]:
        """Play each of the config's eval tasks, as `shopfloor run` would."""

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        """The weights and the optimizer's state, with this record of the training."""


@dataclass(frozen=True)
class Training:
    """One training: where and how a policy learns, for how long, and the folder that it is saved in."""

    trainer: Trainer
    output: Path
    updates: int
    seed: int = 0
    init: Checkpoint | None = None
    eval_every: int = 20

    def run(self, *, resume: bool = False, watch: Watcher = lambda done, point: None) -> list[CurvePoint]:
        """Train up to `updates`, and give the learning curve.

        An update's draws depend only on the seed and its number, so a resumed training equals an unbroken one.
        """
        trainer = self.trainer
        settings = {**trainer.settings, **trainer.config.settings, "seed": self.seed}
        settings["init"] = self.init and self.init.digest
        earlier = self.init.trainings if self.init else []
        with locked(self.output):
            curve = self._start(saved_state(self.output, settings, resume=resume))
            while True:
                save(self.output, trainer.checkpoint({"settings": settings, "curve": curve, "earlier": earlier}))
                watch(curve[-1]["update"], curve[-1])
                if curve[-1]["update"] >= self.updates:
                    return curve
                curve.append(self._train_to_next_point(curve[-1], watch))

    def _start(self, saved: Checkpoint | None) -> list[CurvePoint]:
        """Start the trainer, and give the curve so far."""
        if saved:
            self.trainer.start(saved, self.seed)
            return list(saved.training["curve"])
        self.trainer.start(self.init._replace(training={}, moments={}) if self.init else None, self.seed)
        return [self._evaluate(update=0, episodes=0, trained=[], seconds=0.0)]

    def _train_to_next_point(self, last: CurvePoint, watch: Watcher) -> CurvePoint:
        started = time.monotonic()
        end = min(self.updates, (last["update"] // self.eval_every + 1) * self.eval_every)
        trained: list[EpisodeScore] = []
        for update in range(last["update"], end):
            trained += self.trainer.update(update, np.random.default_rng([self.seed, update]))
            watch(update + 1, None)
        seconds = last["seconds"] + time.monotonic() - started
        return self._evaluate(end, last["episodes"] + len(trained), trained, seconds)

    def _evaluate(self, update: int, episodes: int, trained: Sequence[EpisodeScore], seconds: float) -> CurvePoint:
        """A point of the curve. `trained` are the episodes of training since the last one."""
        played = self.trainer.evaluate()
        return {
            "update": update,
            "episodes": episodes,
            "seconds": round(seconds, 2),
            "train_score": fmean(episode.reward for episode in trained) if trained else None,
            "train_sr": fmean(episode.success for episode in trained) if trained else None,
            "eval_score": fmean(episode.reward for episode in played),
            "eval_sr": fmean(episode.success for episode in played),
            "eval_turns": fmean(episode.turns for episode in played),
        }


def draw_seed(generator: np.random.Generator) -> int:
    """A seed for draws that are made elsewhere."""
    return int(generator.integers(1 << 62))
