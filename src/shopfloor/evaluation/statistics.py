"""Estimates with 95% intervals. Values of one cluster may depend on each other; clusters do not."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import NamedTuple

_TAILS = 0.05
_ROUNDING = 1e-12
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


def rate_interval(passed: Sequence[bool], clusters: Sequence[Hashable]) -> tuple[float, float]:
    """Wilson's interval, which holds near 0 and 1, on the effective sample size."""
    rate, error, degrees = clustered_mean(passed, clusters)
    if rate in (0, 1) or not degrees:
        # With no spread to measure, the trials of a cluster may be worth no more than one.
        trials = degrees + 1
    else:
        independent_error = math.sqrt(rate * (1 - rate) / (len(passed) - 1))
        trials = len(passed) * (independent_error / max(error, independent_error)) ** 2
    centre = (rate + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    margin = _Z * math.sqrt(rate * (1 - rate) / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
    low = centre - margin if rate > 0 else 0.0
    high = centre + margin if rate < 1 else 1.0
    return low, high


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k trials passes, drawn from these without repeats."""
    return 1 - pass_all_k(trials, trials - passes, k)


def pass_all_k(trials: int, passes: int, k: int) -> float:
    """pass^k: the chance that all of k trials pass, drawn from these without repeats."""
    return math.comb(passes, k) / math.comb(trials, k)


# Student's t is written out, since SciPy would be the base install's largest dependency for two functions.


@lru_cache(maxsize=256)
def t_critical(degrees: float) -> float:
    """The value of Student's t that bounds a 95% interval."""
    # With one degree of freedom, the fewest, the value is 12.7.
    low = _Z
    high = 13.0
    for _ in range(52):
        middle = (low + high) / 2
        if t_tails(middle, degrees) > _TAILS:
            low = middle
        else:
            high = middle
    return high


def t_tails(t: float, degrees: float) -> float:
    """The chance of a value further from 0 than t."""
    return _incomplete_beta(degrees / (degrees + t * t), degrees / 2, 0.5)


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
