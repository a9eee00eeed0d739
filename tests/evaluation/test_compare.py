from dataclasses import replace

import pytest

from shopfloor.evaluation.comparing import compare_runs
from tests.evaluation.runs import play
from tests.support import needs


def one_task_a_product(run):
    return replace(run, trajectories=list({episode.target: episode for episode in run.trajectories}.values()))


def warnings_of(comparison):
    return [warning for warning in comparison["warnings"] if not warning.startswith(("A: ", "B: "))]


def test_the_difference_is_scipy_s_paired_test(tmp_path):
    a, b = (one_task_a_product(play(tmp_path / name, agent=name, max_tasks=40)) for name in ("rule", "mock"))
    expected = needs("scipy.stats").ttest_rel(*([each.result.reward for each in run.trajectories] for run in (b, a)))
    comparison = compare_runs(a, b)
    score = comparison["average_reward"]
    assert score["difference"] == pytest.approx(b.metrics["average_reward"] - a.metrics["average_reward"])
    assert score["interval"] == pytest.approx(list(expected.confidence_interval()))
    assert score["p_value"] == pytest.approx(expected.pvalue)
    assert (comparison["paired_tasks"], warnings_of(comparison)) == (len(a.trajectories), [])


def test_other_settings_and_other_tasks_are_warned_of(tmp_path):
    comparison = compare_runs(
        play(tmp_path / "a", max_tasks=9), play(tmp_path / "b", max_tasks=6, max_turns=5, trials=2)
    )
    assert warnings_of(comparison) == [
        "The settings differ: max turns (20 and 5).",
        "A has 9 scored tasks and B has 6. Only the 6 that they share are compared.",
    ]
    assert (comparison["average_reward"]["difference"], comparison["average_reward"]["p_value"]) == (0, None)


def test_one_index_under_two_seeds_is_not_a_pair(tmp_path):
    comparison = compare_runs(play(tmp_path / "a"), play(tmp_path / "b", seed=1))
    assert comparison["paired_tasks"] == 0
    assert "seed (233 and 1)" in warnings_of(comparison)[0]
    assert "not paired" in warnings_of(comparison)[1]
