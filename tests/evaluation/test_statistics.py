import itertools
import random

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from benchmarks.interval_coverage import Cell, coverage
from shopfloor.evaluation.statistics import (
    Mean,
    clustered_mean,
    holm,
    pass_all_k,
    pass_at_k,
    rate_interval,
    score_interval,
    seed_shift,
    seed_variance,
    t_critical,
    t_tails,
    widened,
    widened_p_value,
)
from tests.support import needs

stats = needs("scipy.stats")


def draws(count, seed=0):
    generator = random.Random(seed)
    return [generator.random() ** 2 for _ in range(count)]


@pytest.mark.parametrize("degrees", [1, 2, 3.7, 9, 499, 12_000, 1_000_000])
def test_student_s_t(degrees):
    assert t_critical(degrees) == approx(stats.t.ppf(0.975, degrees), rel=1e-7)
    for t in (0, 0.01, 1, -1.96, 5, 12):
        assert t_tails(t, degrees) == approx(2 * stats.t.sf(abs(t), degrees), rel=1e-6)


@pytest.mark.parametrize("count", [2, 7, 500])
def test_the_mean_of_independent_values(count):
    values = draws(count)
    mean, expected = clustered_mean(values, range(count)), stats.ttest_1samp(values, 0)
    assert mean.interval() == approx(tuple(expected.confidence_interval()))
    assert score_interval(values, range(count)) == approx(np.clip(expected.confidence_interval(), 0, 1))
    assert mean.p_value() == approx(expected.pvalue)


def test_clusters_of_equal_size_count_as_their_means():
    values = draws(60)
    expected = stats.ttest_1samp(np.reshape(values, (12, 5)).mean(axis=1), 0).confidence_interval()
    assert clustered_mean(values, [n // 5 for n in range(60)]).interval() == approx(tuple(expected))


def test_the_difference_of_independent_means_is_welch_s():
    a, b = draws(9), [3 * value for value in draws(31, seed=1)]
    difference = clustered_mean(a, range(9)).minus(clustered_mean(b, range(31)))
    expected = stats.ttest_ind(a, b, equal_var=False)
    assert difference.interval() == approx(tuple(expected.confidence_interval()))
    assert difference.p_value() == approx(expected.pvalue)


@pytest.mark.parametrize(("passes", "count"), [(0, 1), (0, 20), (1, 20), (11, 500), (250, 500), (20, 20)])
def test_the_rate_of_independent_trials_has_wilson_s_interval(passes, count):
    expected = stats.binomtest(passes, count).proportion_ci(method="wilson")
    assert rate_interval([n < passes for n in range(count)], range(count)) == approx(tuple(expected))


def test_clustered_intervals_cover_the_truth_where_plain_ones_do_not():
    generator, clustered, plain = np.random.default_rng(0), 0, 0
    for _ in range(300):
        clusters = np.repeat(np.arange(60), generator.integers(1, 12, 60))
        passed = (generator.random(len(clusters)) < generator.beta(0.3, 0.7, 60)[clusters]).tolist()
        clustered += np.searchsorted(rate_interval(passed, clusters.tolist()), 0.3) == 1
        plain += np.searchsorted(rate_interval(passed, range(len(passed))), 0.3) == 1
    assert plain < 0.8 * 300 < 0.92 * 300 < clustered < 0.98 * 300


def test_one_cluster_says_nothing_of_the_spread():
    mean = clustered_mean([0.2, 0.4], "aa")
    assert (mean.interval(0, 1), mean.p_value()) == ((0, 1), None)


@pytest.mark.parametrize("reward", [0, 1])
def test_equal_rewards_do_not_make_a_score_certain(reward):
    expected = stats.binomtest(10 * reward, 10).proportion_ci(method="wilson")
    assert score_interval([reward] * 10, range(10)) == approx(tuple(expected))


def test_pass_rates_are_hypergeometric():
    for passes, k in itertools.product(range(7), range(1, 7)):
        drawn = stats.hypergeom(6, passes, k)
        assert (pass_at_k(6, passes, k), pass_all_k(6, passes, k)) == approx((drawn.sf(0), drawn.pmf(k)))


def test_shares_of_trials_have_the_interval_of_the_trials():
    passed = np.reshape(draws(60), (20, 3)) < np.reshape(draws(20, seed=1), (20, 1))
    clusters = [task // 2 for task in range(20)]
    expected = rate_interval(passed.ravel().tolist(), np.repeat(clusters, 3).tolist())
    assert rate_interval(passed.mean(axis=1).tolist(), clusters, 60) == approx(expected)


def test_the_variance_of_seeds_is_that_of_a_two_way_analysis():
    table = np.reshape(draws(48), (4, 12))
    effects = np.hstack([np.repeat(np.eye(4), 12, axis=0), np.tile(np.eye(12), (4, 1))])
    residuals = table.ravel() - effects @ np.linalg.lstsq(effects, table.ravel(), rcond=None)[0]
    expected = (stats.sem(table.mean(axis=1)) ** 2, (residuals**2).sum() / (3 * 11) / 48, 3)
    assert seed_variance(table.tolist(), range(12)) == approx(expected)
    # A task that is listed twice in one cluster tells nothing new.
    assert seed_variance(np.repeat(table, 2, axis=1).tolist(), [n // 2 for n in range(24)]) == approx(expected)


def test_seeds_that_alone_vary_have_student_s_interval_of_their_means():
    means = draws(4)
    shift = seed_shift(seed_variance([[mean] * 9 for mean in means], range(9)))
    value = np.mean(means)
    assert widened((value, value), value, shift) == approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))


@pytest.mark.parametrize("level", [0.5, 0.05, 0.001])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_p_value_is_the_level_at_which_the_widened_interval_ends_at_0(level, sign):
    margin = np.hypot(0.02 * stats.t.isf(level / 2, 49), 0.01 * stats.t.isf(level / 2, 2.5))
    assert widened_p_value(Mean(sign * margin, 0.02, 49), Mean(0, 0.01, 2.5)) == approx(level)


def test_holm_s_correction():
    assert holm([0.04, 0.01, 0.03, 0.005]) == approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(
    "cell",
    [
        Cell(3, 50, False, "none", "middle"),
        Cell(3, 150, True, "large", "middle"),
        Cell(5, 150, False, "small", "near 0"),
    ],
    ids=["no seed effect", "clusters and a large effect", "near 0"],
)
def test_the_intervals_of_seeds_and_of_their_differences_cover_the_truth(cell):
    assert coverage(cell, 2000) == approx(
        dict.fromkeys(["Score", "Score difference", "SR", "SR difference"], 0.95), abs=0.02
    )
