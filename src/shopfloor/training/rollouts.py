"""Playing a batch of episodes in the vector env with given weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from shopfloor.integrations.gymnasium.vector import WebShopVectorEnv
from shopfloor.suites.classic.suite import load
from shopfloor.training.memory import Memory, Rows
from shopfloor.training.network import Scorer, Weights, one_thread
from shopfloor.training.pages import View
from shopfloor.training.teacher import Lesson, Purchase, advise, make_lesson


@dataclass(frozen=True)
class Job:
    """A batch to collect, as plain values that pickle."""

    # A pack's path or a profile's name, on the machine that collects.
    profile: str
    goals: str
    reward: str
    max_turns: int
    weights: Weights
    tasks: tuple[int, ...]
    # None plays the best-scored action. Otherwise actions are drawn by their scores.
    seed: int | None = None
    group_size: int = 1
    # For imitation: each task's demonstrated purchase, and the chance that the teacher acts in the learner's place.
    purchases: Mapping[int, Purchase] | None = None
    teacher_share: float = 0.0


@dataclass
class Rollout:
    task: int
    reward: float = 0.0
    success: bool = False
    actions: list[str] = field(default_factory=list)
    # For each turn, a row for every candidate. Marked are those that the teacher advised, or else the one taken.
    rows: list[Rows] = field(default_factory=list)
    marks: list[NDArray[np.bool_]] = field(default_factory=list)


class _Player:
    def __init__(self, job: Job, task: int, member: int, instruction: str, lesson: Lesson | None) -> None:
        self.rollout = Rollout(task)
        self._memory = Memory(instruction, job.max_turns)
        self._generator = None if job.seed is None else np.random.default_rng([job.seed, task, member])
        self._lesson = lesson
        self._teacher_share = job.teacher_share
        self._actions: tuple[str, ...] = ()

    def look(self, view: View) -> Rows:
        self._actions, rows = self._memory.look(view)
        self.rollout.rows.append(rows)
        return rows

    def act(self, scores: NDArray[np.float64]) -> str:
        marks = np.zeros(len(scores), bool)
        if self._lesson:
            advised = advise(self._lesson, self._memory)
            marks[:] = [action in advised for action in self._actions]
        if self._generator:
            if self._lesson and self._generator.random() < self._teacher_share:
                scores = np.where(marks, scores, -np.inf)
            # The best score under Gumbel noise is a draw from the scores' softmax.
            scores = scores + self._generator.gumbel(size=len(scores))
        choice = int(scores.argmax())
        if not self._lesson:
            marks[choice] = True
        action = self._actions[choice]
        self._memory.note(action)
        self.rollout.marks.append(marks)
        self.rollout.actions.append(action)
        return action


def collect(job: Job) -> list[Rollout]:
    """`group_size` episodes of each task, in order.

    An episode depends only on the job's settings, its task and its place in its group. So a job may be cut by its
    tasks and the parts collected anywhere: joined, they equal the whole.
    """
    shop = load(job.profile, goals=job.goals, reward=job.reward)
    lessons = {task: make_lesson(shop, task, purchase) for task, purchase in (job.purchases or {}).items()}
    env = WebShopVectorEnv(
        len(job.tasks) * job.group_size,
        group_size=job.group_size,
        autoreset_mode="Disabled",
        profile=job.profile,
        goals=job.goals,
        reward=job.reward,
        max_steps=job.max_turns,
    )
    texts, infos = env.reset(options={"task_index": job.tasks})
    players = [
        _Player(job, task, number % job.group_size, instruction, lessons.get(task))
        for number, (task, instruction) in enumerate(
            zip(infos["task_index"].tolist(), infos["instruction"], strict=True)
        )
    ]
    scorer, playing = Scorer(job.weights), list(range(len(players)))
    with one_thread():
        while playing:
            clickables, actions = infos["available_actions"]["clickables"], [""] * len(players)
            turns = [players[number].look(View(texts[number], tuple(clickables[number]))) for number in playing]
            for number, scores in zip(playing, scorer(turns), strict=True):
                actions[number] = players[number].act(scores)
            texts, rewards, terminated, truncated, infos = env.step(actions)
            for number in playing:
                if terminated[number]:
                    rollout = players[number].rollout
                    rollout.reward, rollout.success = float(rewards[number]), bool(infos["success"][number])
            playing = np.flatnonzero(~(terminated | truncated)).tolist()
    return [player.rollout for player in players]
