"""Training the feature policy: what each of its two methods collects for an update, and each episode's advantage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shopfloor.errors import UsageError
from shopfloor.training.checkpoint import Checkpoint
from shopfloor.training.config import TaskPool, TrainingConfig
from shopfloor.training.demonstrations import Demonstrations
from shopfloor.training.feature_policy.features import FEATURES
from shopfloor.training.feature_policy.learner import Advantage, Learner
from shopfloor.training.feature_policy.network import Weights, initial_weights, one_thread, weights_of
from shopfloor.training.feature_policy.rollouts import Rollout, RolloutJob, collect, make_job
from shopfloor.training.loop import EpisodeScore, draw_seed

# The teacher acts at every step of the first update, and at none from this one on.
_HANDOVER_UPDATES = 20
# The return is this share of success and the rest of the reward, less a little for each step so that none is idle.
_SUCCESS_SHARE = 0.5
_STEP_COST = 0.003
# Every candidate of every turn is held until the update.
_MOST_EPISODES = 8192


@dataclass(frozen=True)
class Schedule:
    """The size of each update, and how the learning rate and the entropy bonus fall.

    No part depends on the number of updates, so a finished training can be taken further.
    """

    tasks_per_update: int
    # Gradient steps for each update, each on its share of the episodes.
    passes: int
    # At the start. The rate falls to a half after `halved_after` updates, to a third after twice as many, and so on.
    # The bonus falls as the square of that: early on it finds the way back from a product, later it only idles.
    learning_rate: float
    entropy_bonus: float
    halved_after: int

    def changed(self, tasks_per_update: int | None, learning_rate: float | None) -> Schedule:
        """This schedule, with whichever of these the user has set."""
        return replace(
            self,
            tasks_per_update=tasks_per_update or self.tasks_per_update,
            learning_rate=learning_rate or self.learning_rate,
        )

    def at(self, update: int) -> tuple[float, float]:
        """The learning rate and the entropy bonus of an update."""
        decay = 1 / (1 + update / self.halved_after)
        return self.learning_rate * decay, self.entropy_bonus * decay**2


IMITATION = Schedule(tasks_per_update=64, passes=4, learning_rate=0.01, entropy_bonus=0.0, halved_after=50)
RL_FROM_SCRATCH = Schedule(tasks_per_update=16, passes=2, learning_rate=0.004, entropy_bonus=0.06, halved_after=100)
RL_FROM_CHECKPOINT = Schedule(tasks_per_update=16, passes=2, learning_rate=0.001, entropy_bonus=0.005, halved_after=100)


class TrainingMethod(Protocol):
    """A way for the feature policy to learn."""

    schedule: Schedule

    @property
    def settings(self) -> dict[str, Any]:
        """The method's own settings, which a resumed training must repeat."""

    def job(self, weights: Weights, update: int, generator: np.random.Generator) -> RolloutJob:
        """The episodes to collect for an update."""

    def advantages(self, rollouts: Sequence[Rollout]) -> Sequence[Advantage]:
        """For each collected episode, how strongly its labelled actions are reinforced."""


class Imitation:
    """DAgger (Ross, Gordon and Bagnell, 2011): the learner plays, and each step is told the way to the purchase."""

    def __init__(self, config: TrainingConfig, demonstrations: Demonstrations, schedule: Schedule) -> None:
        self.schedule = schedule
        self._config = config
        self._demonstrations = demonstrations
        self._pool = TaskPool(config.shop, demonstrations.tasks)

    @property
    def settings(self) -> dict[str, Any]:
        """The method's name, and whom it learns from."""
        return {"method": "imitation", "demonstrations": self._demonstrations.source}

    def job(self, weights: Weights, update: int, generator: np.random.Generator) -> RolloutJob:
        """A batch of tasks with their demonstrated purchases. The teacher's share falls with each update."""
        tasks = self._pool.draw(generator, self.schedule.tasks_per_update)
        purchases = {task: purchase for task in tasks if (purchase := self._demonstrations.purchase(task))}
        share = max(0.0, 1 - update / _HANDOVER_UPDATES)
        return make_job(
            self._config, weights, [*purchases], seed=draw_seed(generator), purchases=purchases, teacher_share=share
        )

    def advantages(self, rollouts: Sequence[Rollout]) -> list[float]:
        """An advantage of 1 for each episode, since its labels are the teacher's."""
        return [1.0] * len(rollouts)


class PolicyGradient:
    """REINFORCE, with the mean return of a group of episodes on one task as their baseline.

    With `shaping`, each turn is credited with the shaped rewards from that turn on. Nothing is discounted.
    """

    def __init__(self, config: TrainingConfig, group_size: int, schedule: Schedule, shaping: bool = False) -> None:
        if (episodes := schedule.tasks_per_update * group_size) > _MOST_EPISODES:
            raise UsageError(
                f"A batch holds at most {_MOST_EPISODES:,} episodes, not {episodes:,}. "
                "Lower --tasks-per-update or --group-size."
            )
        self.schedule = schedule
        self._config = config
        self._group_size = group_size
        self._shaping = shaping
        self._pool = TaskPool(config.shop, config.train_tasks)

    @property
    def settings(self) -> dict[str, Any]:
        """The method's name, the size of a group, and shaping where it is on."""
        settings: dict[str, Any] = {"method": "rl", "group_size": self._group_size}
        if self._shaping:
            settings["shaping"] = True
        return settings

    def job(self, weights: Weights, update: int, generator: np.random.Generator) -> RolloutJob:
        """A batch of tasks, each to be played by a group of episodes."""
        tasks = self._pool.draw(generator, self.schedule.tasks_per_update)
        return make_job(
            self._config, weights, tasks, seed=draw_seed(generator), group_size=self._group_size, shaping=self._shaping
        )

    def advantages(self, rollouts: Sequence[Rollout]) -> Sequence[Advantage]:
        """Each episode's return, less the mean of its group. Shaping adds a term for each turn."""
        returns = [
            _SUCCESS_SHARE * each.success + (1 - _SUCCESS_SHARE) * each.reward - _STEP_COST * len(each.actions)
            for each in rollouts
        ]
        groups = np.reshape(returns, (-1, self._group_size))
        advantages: list[float] = (groups - groups.mean(axis=1, keepdims=True)).ravel().tolist()
        if not self._shaping:
            return advantages
        return [advantage + terms for advantage, terms in zip(advantages, self._shaping_terms(rollouts), strict=True)]

    def _shaping_terms(self, rollouts: Sequence[Rollout]) -> Iterator[NDArray[np.float64]]:
        """For each episode, the sum of the shaping terms from each turn on, less the mean over its group's turns.

        An episode's last potential is 0, so that sum is minus the potential before the turn.
        """
        for first in range(0, len(rollouts), self._group_size):
            sums = [-np.array(rollout.potentials) for rollout in rollouts[first : first + self._group_size]]
            mean = np.concatenate(sums).mean()
            yield from (each - mean for each in sums)


class FeatureTrainer:
    """The feature policy under a method. `collector` gives what `collect` gives, wherever it runs the episodes."""

    def __init__(
        self,
        config: TrainingConfig,
        method: TrainingMethod,
        collector: Callable[[RolloutJob], list[Rollout]] = collect,
    ) -> None:
        self.config = config
        self._method = method
        self._collect = collector

    @property
    def settings(self) -> dict[str, Any]:
        """The method's settings, and its schedule."""
        return {**self._method.settings, **asdict(self._method.schedule)}

    def start(self, checkpoint: Checkpoint | None, seed: int) -> None:
        """Take up a checkpoint, or random weights."""
        if checkpoint is None:
            self._learner = Learner(initial_weights(seed))
        else:
            steps = checkpoint.training.get("steps", 0)
            self._learner = Learner(weights_of(checkpoint), checkpoint.moments, steps)

    def update(self, number: int, generator: np.random.Generator) -> list[EpisodeScore]:
        """Collect the method's batch, and take a gradient step on each share of it."""
        schedule = self._method.schedule
        job = self._method.job(self._learner.weights, number, generator)
        rollouts = self._collect(job) if job.tasks else []
        advantages = self._method.advantages(rollouts)
        rate, entropy_bonus = schedule.at(number)
        with one_thread():
            for first in range(min(schedule.passes, len(rollouts))):
                part = slice(first, None, schedule.passes)
                self._learner.step(rollouts[part], advantages[part], rate, entropy_bonus)
        return _scores(rollouts)

    def evaluate(self) -> list[EpisodeScore]:
        """Play the eval tasks, always with the best-scored action."""
        return _scores(self._collect(make_job(self.config, self._learner.weights, self.config.eval_tasks)))

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        """The weights and Adam's state."""
        learner = self._learner
        training = {**training, "steps": learner.steps}
        return Checkpoint({"features": FEATURES}, learner.weights, self.config.max_turns, training, learner.moments)


def _scores(rollouts: Sequence[Rollout]) -> list[EpisodeScore]:
    return [EpisodeScore(rollout.reward, rollout.success, len(rollout.actions)) for rollout in rollouts]
