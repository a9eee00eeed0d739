"""Playing a batch of episodes with given weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.suite import ShopSpec
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.config import TrainingConfig
from shopfloor.training.demonstrations import Purchase
from shopfloor.training.feature_policy.memory import EpisodeMemory, Rows
from shopfloor.training.feature_policy.network import ActionScorer, Weights, one_thread
from shopfloor.training.feature_policy.pages import PolicyInput
from shopfloor.training.feature_policy.teacher import LocatedPurchase, advise, locate_target


@dataclass(frozen=True)
class RolloutJob:
    """A batch to collect, as plain values that pickle."""

    shop: ShopSpec
    rules: Rules
    weights: Weights
    tasks: tuple[int, ...]
    # None plays the best-scored action. Otherwise actions are drawn by their scores.
    seed: int | None = None
    group_size: int = 1
    # For imitation: each task's demonstrated purchase, and how often the teacher acts in the learner's place.
    purchases: Mapping[int, Purchase] | None = None
    teacher_share: float = 0.0
    # Whether each turn's potential is recorded.
    shaping: bool = False


def make_job(config: TrainingConfig, weights: Weights, tasks: Sequence[int], **how: Any) -> RolloutJob:
    """The job that plays some tasks in a training's shop, under its rules. `how` are further fields of the job."""
    return RolloutJob(config.shop.spec, config.rules, weights, tuple(tasks), **how)


@dataclass
class Rollout:
    """One played episode, with what a gradient step needs of it."""

    task: int
    reward: float = 0.0
    success: bool = False
    actions: list[str] = field(default_factory=list)
    # For each turn, a row for every candidate. Labelled are those that the teacher advised, or else the one taken.
    rows: list[Rows] = field(default_factory=list)
    labels: list[NDArray[np.bool_]] = field(default_factory=list)
    # Under shaping, the potential before each turn.
    potentials: list[float] = field(default_factory=list)


class _RolloutPlayer:
    """One episode of a job while it is played. All of them take each turn together, to be scored in one batch."""

    def __init__(self, job: RolloutJob, episode: Episode[Any], member: int, target: LocatedPurchase | None) -> None:
        self.episode = episode
        self.rollout = Rollout(episode.task)
        assert job.rules.max_steps is not None
        self._memory = EpisodeMemory(episode.instruction, job.rules.max_steps)
        self._generator = None if job.seed is None else np.random.default_rng([job.seed, episode.task, member])
        self._target = target
        self._teacher_share = job.teacher_share
        self._shaping = job.shaping
        self._actions: tuple[str, ...] = ()

    def look(self) -> Rows:
        """The rows of this turn's candidates."""
        observation = self.episode.observation
        self._actions, rows = self._memory.look(PolicyInput(observation.text, observation.clickables))
        self.rollout.rows.append(rows)
        return rows

    def act(self, scores: NDArray[np.float64]) -> None:
        """Choose a candidate by its score, label the turn, and take the step."""
        labels = np.zeros(len(scores), bool)
        if self._target:
            advised = advise(self._target, self.episode)
            labels[:] = [action in advised for action in self._actions]
        if self._generator:
            if self._target and self._generator.random() < self._teacher_share:
                scores = np.where(labels, scores, -np.inf)
            # The best score under Gumbel noise is a draw from the scores' softmax.
            scores = scores + self._generator.gumbel(size=len(scores))
        choice = int(scores.argmax())
        if not self._target:
            labels[choice] = True
        action = self._actions[choice]
        self._memory.note(action)
        self.rollout.labels.append(labels)
        self.rollout.actions.append(action)
        if self._shaping:
            self.rollout.potentials.append(self.episode.progress().potential())
        _, self.rollout.reward, terminated, _ = self.episode.step(action)
        self.rollout.success = terminated and self.episode.suite.outcome(self.episode.state).success


def collect(job: RolloutJob) -> list[Rollout]:
    """`group_size` episodes of each task, in order.

    An episode depends only on the job's settings, its task and its place in its group. So a job may be cut by its
    tasks and the parts collected anywhere: joined, they equal the whole.
    """
    shop = job.shop.open()
    assert isinstance(shop, Shop)
    targets = {task: locate_target(shop, task, purchase) for task, purchase in (job.purchases or {}).items()}
    players = [
        _RolloutPlayer(job, Episode(shop, task, job.rules), member, targets.get(task))
        for task in job.tasks
        for member in range(job.group_size)
    ]
    scorer = ActionScorer(job.weights)
    with one_thread():
        while playing := [player for player in players if not player.episode.over]:
            turns = [player.look() for player in playing]
            for player, scores in zip(playing, scorer(turns), strict=True):
                player.act(scores)
    return [player.rollout for player in players]
