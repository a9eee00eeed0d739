"""A run under `--until-success`: which trial a task needs next, and which of its trials counts."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from shopfloor.evaluation.summary import Summary


class Retries(Iterator[tuple[int, int]]):
    """The episodes that are due, each as a task and a trial, trial after trial.

    A failure makes its task's next trial due, so this may give more after it has run out.
    """

    def __init__(self, tasks: Sequence[int], most_trials: int, played: Iterable[Summary]) -> None:
        self._most_trials = most_trials
        # For each task, whether each of its scored trials was a success.
        self._successes: defaultdict[int, dict[int, bool]] = defaultdict(dict)
        for episode in played:
            if episode.is_scored:
                self._successes[episode.task][episode.trial] = episode.success
        due = ((task, self.last_trial(task)) for task in tasks if not self.is_settled(task))
        self._due = deque(sorted(due, key=lambda episode: episode[1]))

    def __next__(self) -> tuple[int, int]:
        if not self._due:
            raise StopIteration
        return self._due.popleft()

    def add(self, task: int, trial: int, *, success: bool) -> None:
        """Take note of a trial that was due, and is now scored."""
        self._successes[task][trial] = success
        if not self.is_settled(task):
            self._due.append((task, self.last_trial(task)))

    def last_trial(self, task: int) -> int:
        """The first trial of a task that is a success, is not scored yet, or is the last that is allowed."""
        successes = self._successes.get(task, {})
        trial = 1
        while trial < self._most_trials and trial in successes and not successes[trial]:
            trial += 1
        return trial

    def is_settled(self, task: int) -> bool:
        """Whether a task needs no further trial."""
        return self.last_trial(task) in self._successes.get(task, {})
