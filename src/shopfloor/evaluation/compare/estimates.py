"""A measure over tasks and seeds, and the difference of two, each with an interval that accounts for both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from shopfloor.evaluation.metrics import interval_of
from shopfloor.evaluation.statistics import (
    SeedVariance,
    bounded_interval,
    clustered_mean,
    logit_interval,
    rate_interval,
    seed_shift,
    seed_variance,
    widened,
    widened_p_value,
)

# The means of equal rewards over unequal numbers of seeds may differ by their rounding.
_TIE = 1e-12


@dataclass(frozen=True)
class SeedsByTasks:
    """One measure of a group of runs, with a value for each seed and task."""

    # A key of `metrics.VALUES`.
    measure: str
    # A list for each seed, with the mean of each task's trials.
    values: Sequence[Sequence[float]]
    # The cluster of each task.
    clusters: Sequence[str]
    # How many episodes stand behind the values.
    episodes: int
    # Whether the measure goes from 0 to 1.
    is_bounded: bool = True

    @cached_property
    def task_means(self) -> list[float]:
        """Each task's mean over the seeds."""
        return [math.fsum(column) / len(column) for column in zip(*self.values, strict=True)]

    @cached_property
    def seed_variance(self) -> SeedVariance:
        """What the seeds add to the uncertainty of the mean."""
        return seed_variance(self.values, self.clusters)


def estimate(table: SeedsByTasks) -> dict[str, Any]:
    """The mean, with its interval and the spread between the seeds, as JSON values."""
    seed_values = [fmean(seed) for seed in table.values]
    return {
        "value": fmean(table.task_means),
        "interval": _interval(table),
        "bounds": None,
        "sd": stdev(seed_values) if len(seed_values) > 1 else None,
        "seed_values": seed_values,
    }


def _interval(table: SeedsByTasks) -> list[float] | None:
    """The 95% interval of the mean. With one seed, or seeds that are all alike, it is the run's own."""
    is_rate = table.measure != "average_reward"
    mean = clustered_mean(table.task_means, table.clusters)
    shift = seed_shift(table.seed_variance)
    seeds_differ = any(seed != table.values[0] for seed in table.values)
    if seeds_differ and table.is_bounded and mean.has_spread:
        if is_rate:
            # Clusters are worth no more than independent episodes, however alike they are by chance.
            least_error = math.sqrt(mean.value * (1 - mean.value) / table.episodes)
            mean = mean._replace(standard_error=max(mean.standard_error, least_error))
        _, high = widened(mean.interval(), mean.value, shift)
        return list(logit_interval(mean.value, high - mean.value))
    of_tasks: Sequence[float] | None
    if is_rate:
        of_tasks = rate_interval(table.task_means, table.clusters, table.episodes)
    else:
        of_tasks = interval_of(table.measure, table.task_means, table.clusters, is_bounded=table.is_bounded)
    return _cut(widened(of_tasks, mean.value, shift), 0.0, is_bounded=table.is_bounded) if of_tasks else None


class Difference:
    """The second mean minus the first. Paired tables have the same tasks in the same order."""

    def __init__(self, first: SeedsByTasks, second: SeedsByTasks, *, is_paired: bool) -> None:
        if is_paired:
            self._gains = [after - before for before, after in zip(first.task_means, second.task_means, strict=True)]
            self._mean = clustered_mean(self._gains, first.clusters)
        else:
            self._gains = []
            first_mean = clustered_mean(first.task_means, first.clusters)
            self._mean = clustered_mean(second.task_means, second.clusters).minus(first_mean)
        self._shift = seed_shift(first.seed_variance, second.seed_variance)
        self._clusters = min(len(set(table.clusters)) for table in (first, second))
        self._is_bounded = first.is_bounded

    def interval(self) -> list[float] | None:
        """The 95% interval. None where values that have no known limits do not vary."""
        mean = self._mean
        of_tasks = bounded_interval(mean, self._clusters, -1.0, 1.0) if self._is_bounded else mean.finite_interval()
        if of_tasks is None:
            return None
        return _cut(widened(of_tasks, mean.value, self._shift), -1.0, is_bounded=self._is_bounded)

    def as_json(self) -> dict[str, Any]:
        """The difference, with its interval, its p-value and the tasks that went better and worse."""
        return {
            "difference": self._mean.value,
            "difference_interval": self.interval(),
            "p_value": widened_p_value(self._mean, self._shift),
            "tasks_better": sum(gain > _TIE for gain in self._gains),
            "tasks_worse": sum(gain < -_TIE for gain in self._gains),
        }


def _cut(interval: tuple[float, float], least: float, *, is_bounded: bool) -> list[float]:
    """An interval without the values that the measure cannot have."""
    low, high = interval
    return [max(least, low), min(1.0, high)] if is_bounded else [low, high]
