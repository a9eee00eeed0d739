"""Estimates with 95% intervals. Values of one cluster may depend on each other; clusters do not."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

_TAILS = 0.05
_ROUNDING = 1e-12
# The error that is left after a step of Newton's method is about the step's square.
_LAST_STEP = 1e-7
_Z = NormalDist().inv_cdf(1 - _TAILS / 2)


class Mean(NamedTuple):
    """An estimate of a mean, with its uncertainty."""

    value: float
    # Infinite where there is one cluster, which says nothing of the spread.
    standard_error: float
    degrees_of_freedom: float

    @property
    def has_spread(self) -> bool:
        """Whether the clusters differ by more than the rounding of their sums."""
        return self.standard_error > _ROUNDING

    def interval(self, least: float = -math.inf, most: float = math.inf) -> tuple[float, float]:
        """Student's t interval, cut to the values that are possible."""
        error = self.standard_error
        margin = error * t_critical(self.degrees_of_freedom) if error < math.inf else error
        return max(least, self.value - margin), min(most, self.value + margin)

    def finite_interval(self) -> tuple[float, float] | None:
        """Student's t interval of values that have no known limits. None where there is no spread to measure."""
        return self.interval() if self.has_spread and self.standard_error < math.inf else None

    def p_value(self) -> float | None:
        """The two-sided p-value against a true mean of 0. None where the values do not vary."""
        if not self.has_spread or self.standard_error == math.inf:
            return None
        return t_tails(self.value / self.standard_error, self.degrees_of_freedom)

    def minus(self, other: Mean) -> Mean:
        """The difference of two independent means, as in Welch's test."""
        difference = self.value - other.value
        error = math.hypot(self.standard_error, other.standard_error)
        if not 0 < error < math.inf:
            return Mean(difference, error, 1)
        degrees = error**4 / sum(mean.standard_error**4 / mean.degrees_of_freedom for mean in (self, other))
        return Mean(difference, error, degrees)


def clustered_mean(values: Sequence[float], clusters: Sequence[Hashable]) -> Mean:
    """The mean with its cluster-robust standard error, the usual one when each value is a cluster of its own."""
    mean = fmean(values)
    residuals: defaultdict[Hashable, list[float]] = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        residuals[cluster].append(value - mean)
    if (count := len(residuals)) < 2:
        return Mean(mean, math.inf, 0)
    squares = math.fsum(math.fsum(each) ** 2 for each in residuals.values())
    return Mean(mean, math.sqrt(squares * count / (count - 1)) / len(values), count - 1)


def score_interval(rewards: Sequence[float], clusters: Sequence[Hashable]) -> tuple[float, float]:
    """The interval of the mean of rewards that go from 0 to 1."""
    mean = clustered_mean(rewards, clusters)
    if len(set(rewards)) == 1:
        # So also in a single cluster, whose error is infinite.
        mean = mean._replace(standard_error=0.0)
    return bounded_interval(mean, mean.degrees_of_freedom + 1, 0.0, 1.0)


def bounded_interval(mean: Mean, clusters: float, least: float, most: float) -> tuple[float, float]:
    """The interval of a mean of values that go from `least` to `most`. It has a width even if they do not vary."""
    if mean.has_spread:
        return mean.interval(least, most)
    # With no spread to measure, a share of the clusters too small to have been seen may have any value.
    unseen = _Z**2 / (clusters + _Z**2)
    return mean.value + (least - mean.value) * unseen, mean.value + (most - mean.value) * unseen


def rate_interval(passed: Sequence[float], clusters: Sequence[Hashable], episodes: int = 0) -> tuple[float, float]:
    """Wilson's interval, which holds near 0 and 1, on the effective sample size.

    Where each value is a task's share of successes, `episodes` counts the trials behind them all.
    """
    episodes = episodes or len(passed)
    rate, error, degrees = clustered_mean(passed, clusters)
    if rate in (0, 1) or not degrees:
        # With no spread to measure, the trials of a cluster may be worth no more than one.
        trials = degrees + 1
    else:
        independent_error = math.sqrt(rate * (1 - rate) / (episodes - 1))
        trials = episodes * (independent_error / max(error, independent_error)) ** 2
    centre = (rate + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    margin = _Z * math.sqrt(rate * (1 - rate) / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
    low = centre - margin if rate > 0 else 0.0
    high = centre + margin if rate < 1 else 1.0
    return low, high


def logit_interval(value: float, margin: float) -> tuple[float, float]:
    """A margin around a value between 0 and 1, laid out on the logit scale.

    Near 0, a mean that came out too low has too small a margin as well, so the interval must reach further up.
    """
    centre = math.log(value / (1 - value))
    reach = margin / (value * (1 - value))
    # This form of the logistic function cannot overflow.
    low, high = ((1 + math.tanh(end / 2)) / 2 for end in (centre - reach, centre + reach))
    return low, high


class SeedVariance(NamedTuple):
    """How uncertain a mean is for having few seeds, where each seed played every task."""

    # The variance of the mean, as the spread between the seeds shows it.
    observed: float
    # The part of it that is the luck of single episodes, which the spread between the tasks shows too.
    noise: float
    degrees_of_freedom: int


def seed_variance(values: Sequence[Sequence[float]], clusters: Sequence[Hashable]) -> SeedVariance:
    """The two-way analysis of variance of a table that has a row for each seed and a column for each task."""
    table = np.array(values, dtype=float)
    seeds, tasks = table.shape
    places = {cluster: place for place, cluster in enumerate(dict.fromkeys(clusters))}
    if seeds < 2 or len(places) < 2:
        return SeedVariance(0.0, 0.0, seeds - 1)
    means = table.mean(axis=1)
    residuals = table - means[:, None] - table.mean(axis=0) + table.mean()
    cluster_of_task = np.array([places[cluster] for cluster in clusters])
    squares = sum((np.bincount(cluster_of_task, row) ** 2).sum() for row in residuals)
    noise = squares * len(places) / (len(places) - 1) / (seeds - 1) / tasks**2
    return SeedVariance(float(means.var(ddof=1)) / seeds, float(noise) / seeds, seeds - 1)


def seed_shift(*variances: SeedVariance) -> Mean:
    """The error, around 0, of a mean or a difference whose seeds each shift all tasks at once."""
    observed = sum(each.observed for each in variances)
    error = math.sqrt(max(0.0, observed - sum(each.noise for each in variances)))
    if error <= _ROUNDING:
        return Mean(0.0, 0.0, 1)
    # Satterthwaite's degrees of freedom, rounded so that their critical value is seldom computed anew.
    degrees = observed**2 / sum(each.observed**2 / each.degrees_of_freedom for each in variances if each.observed)
    return Mean(0.0, error, round(degrees, 1))


def widened(interval: Sequence[float], value: float, shift: Mean) -> tuple[float, float]:
    """A value's interval over the tasks, widened by the seeds' shift.

    The two margins are added in squares, each with its own t. One t on pooled degrees of freedom covers too seldom
    with two or three seeds: seeds that agree by chance then lower both the error and the t.
    """
    low, high = interval
    if not shift.has_spread:
        return low, high
    _, margin = shift.interval()
    return value - math.hypot(value - low, margin), value + math.hypot(high - value, margin)


def widened_p_value(mean: Mean, shift: Mean) -> float | None:
    """The two-sided p-value against 0: the level at which the `widened` interval of the mean would end there."""
    if mean.p_value() is None or not shift.has_spread:
        return mean.p_value()
    # At that level the two margins are the sides of a right triangle. Its angle gives both the same tails.
    low = 0.0
    high = math.pi / 2
    for _ in range(40):
        angle = (low + high) / 2
        of_tasks = t_tails(mean.value * math.cos(angle) / mean.standard_error, mean.degrees_of_freedom)
        of_seeds = t_tails(mean.value * math.sin(angle) / shift.standard_error, shift.degrees_of_freedom)
        if of_tasks < of_seeds:
            low = angle
        else:
            high = angle
    return of_seeds


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values of a family of tests with Holm's correction, in the same order."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        adjusted[place] = min(1.0, highest)
    return adjusted


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k trials passes, drawn from these without repeats."""
    return 1 - pass_all_k(trials, trials - passes, k)


def pass_all_k(trials: int, passes: int, k: int) -> float:
    """pass^k: the chance that all of k trials pass, drawn from these without repeats."""
    return math.comb(passes, k) / math.comb(trials, k)


# Student's t is written out, since SciPy would be the base install's largest dependency for two functions.


@lru_cache(maxsize=1024)
def t_critical(degrees: float) -> float:
    """The value of Student's t that bounds a 95% interval."""
    # Newton's method. The tails are convex and the normal's value is too low, so every step goes up.
    t = _Z
    step = math.inf
    while step > _LAST_STEP:
        step = (t_tails(t, degrees) - _TAILS) / (2 * _t_density(t, degrees))
        t += step
    return t


def t_tails(t: float, degrees: float) -> float:
    """The chance of a value further from 0 than t."""
    return _incomplete_beta(degrees / (degrees + t * t), degrees / 2, 0.5)


def _t_density(t: float, degrees: float) -> float:
    scale = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    return math.exp(scale - (degrees + 1) / 2 * math.log1p(t * t / degrees))


def _incomplete_beta(x: float, a: float, b: float) -> float:
    """Regularised, by the continued fraction 8.17.22 of NIST's Digital Library of Mathematical Functions."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(1 - x, b, a)
    fraction = 1.0
    for m in range(200, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
    logarithm = a * math.log(x) + b * math.log1p(-x) + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return math.exp(logarithm) / (a * fraction)
