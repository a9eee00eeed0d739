import csv
import json
from dataclasses import replace

import pytest

import shopfloor
from shopfloor.evaluation.compare import compare_runs
from tests.evaluation.runs import keep_episodes, play
from tests.support import needs, run_cli


def one_task_a_product(run):
    kept = {episode.cluster: episode for episode in run.trajectories.summaries}.values()
    return replace(
        run, header=replace(run.header, config=replace(run.config, trials=None)), trajectories=run.trajectories.of(kept)
    )


def warnings_of(comparison):
    return [warning for warning in comparison["warnings"] if not warning.startswith("This is the built-in sample")]


def test_the_difference_is_scipy_s_paired_test(tmp_path):
    a, b = (one_task_a_product(play(tmp_path / name, agent=name, max_tasks=40)) for name in ("rule", "mock"))
    expected = needs("scipy.stats").ttest_rel(*([each.result.reward for each in run.trajectories] for run in (b, a)))
    comparison = compare_runs(a, b)
    score = comparison["runs"][1]["average_reward"]
    assert score["difference"] == pytest.approx(b.metrics["average_reward"] - a.metrics["average_reward"])
    assert score["difference_interval"] == pytest.approx(list(expected.confidence_interval()))
    assert score["p_value"] == pytest.approx(expected.pvalue)
    assert (comparison["paired_tasks"], warnings_of(comparison)) == (len(a.trajectories), [])


def test_other_settings_and_other_tasks_are_warned_of(tmp_path):
    comparison = compare_runs(
        play(tmp_path / "a", max_tasks=9), play(tmp_path / "b", max_tasks=6, max_turns=5, trials=2)
    )
    assert warnings_of(comparison) == [
        "The settings differ: max turns (20 and 5).",
        "The rows are compared on the 6 tasks that they share, though A has 9.",
    ]
    assert (
        comparison["runs"][1]["average_reward"]["difference"],
        comparison["runs"][1]["average_reward"]["p_value"],
    ) == (0, None)


def test_the_note_on_pairing_is_true_of_each_row(tmp_path):
    first = play(tmp_path / "a", max_tasks=6)
    paired = play(tmp_path / "b", agent="mock", max_tasks=4)
    unpaired = play(tmp_path / "c", seed=1)
    play(tmp_path / "d", max_tasks=6)
    incomplete = keep_episodes(tmp_path / "d", 2)
    comparison = shopfloor.compare(first, paired, unpaired, incomplete)
    assert [(row["pairing"], row["paired_tasks"], row["tasks"]) for row in comparison.rows] == [
        (None, 0, 4),
        ("paired", 4, 4),
        ("unpaired", 0, 3),
        ("bounds", 0, 6),
    ]
    assert "B: paired on 4 tasks; C: not paired; D: not paired, because episodes are missing." in str(comparison)
    assert "b: paired on 4 tasks; c: not paired; d: not paired, because episodes are missing." in comparison.latex()
    assert any(warning.startswith("A shares no task with C, so") for warning in comparison.warnings)
    # Nothing is paired with an incomplete first row, though the others have the same tasks.
    assert compare_runs(incomplete, first, first)["paired_tasks"] == 0
    assert "\nNot paired, because episodes are missing." in str(shopfloor.compare(incomplete, first, first))


def test_rows_with_no_task_in_common_are_each_paired_with_the_first(tmp_path):
    (tmp_path / "late.json").write_text("[3, 4]")
    first = play(tmp_path / "a", max_tasks=5)
    early = play(tmp_path / "b", agent="oracle")
    late = play(tmp_path / "c", agent="oracle", max_tasks=None, tasks=str(tmp_path / "late.json"))
    comparison = shopfloor.compare(first, early, late)
    rewards = [episode.result.reward for episode in first.trajectories]
    assert [row["paired_tasks"] for row in comparison.rows] == [0, 3, 2]
    assert comparison.rows[2]["average_reward_difference"] == pytest.approx(1 - sum(rewards[3:]) / 2)
    assert any(warning.startswith("No task is in every row.") for warning in comparison.warnings)


@pytest.mark.parametrize(("runs", "message"), [((), "nothing to compare"), ((["a", "b"],), r"compare\(\*runs\)")])
def test_what_is_no_run_is_refused(runs, message):
    with pytest.raises(shopfloor.ShopfloorError, match=message):
        shopfloor.compare(*runs)


def test_one_index_under_two_seeds_is_not_a_pair(tmp_path):
    comparison = compare_runs(play(tmp_path / "a"), play(tmp_path / "b", seed=1))
    assert comparison["paired_tasks"] == 0
    assert "seed (233 and 1)" in warnings_of(comparison)[0]
    assert "not paired" in warnings_of(comparison)[1]


def test_any_number_of_runs_make_one_table(tmp_path):
    names = {"rule": "rule", "=mock|*": "mock", "oracle": "oracle"}
    runs = [play(tmp_path / folder, agent=agent, max_tasks=8) for folder, agent in names.items()]

    def printed(*flags):
        return run_cli("compare", *names, *flags, cwd=tmp_path).stdout

    rows = list(csv.DictReader(printed("--format", "csv").splitlines()))
    assert [row["run"] for row in rows] == ["rule", "'=mock|*", "oracle"]
    assert [float(row["average_reward"]) for row in rows] == pytest.approx([run.score for run in runs])
    assert float(rows[2]["average_reward_difference"]) == pytest.approx(runs[2].score - runs[0].score)
    markdown = printed("--format", "markdown").splitlines()
    assert (len(markdown), markdown[3].split(" | ")[0]) == (5, r"| B: =mock\|\*")
    assert all(f"{run.score:.4f}" in line for run, line in zip(runs, printed().splitlines()[1:], strict=False))
    assert json.loads(printed("--json"))["paired_tasks"] == 8
    assert f"{runs[0].score:.4f}" in run_cli("compare", tmp_path / "rule").stdout


def test_an_incomplete_run_has_bounds_and_leaves_the_others_paired(tmp_path):
    rule, oracle, _ = (
        play(tmp_path / n, agent=a, max_tasks=8) for n, a in {"a": "rule", "b": "oracle", "c": "oracle"}.items()
    )
    comparison = compare_runs(rule, oracle, keep_episodes(tmp_path / "c", 6))
    _, whole, part = (row["average_reward"] for row in comparison["runs"])
    assert (comparison["paired_tasks"], whole["difference"]) == (8, pytest.approx(1 - rule.score))
    assert part == {
        "value": None,
        "interval": None,
        "bounds": [0.75, 1],
        "difference_bounds": pytest.approx([0.75 - rule.score, 1 - rule.score]),
    }
    assert "0.7500 to 1.0000" in run_cli("compare", tmp_path / "a", tmp_path / "c").stdout


class ShopWithoutResults(shopfloor.Shop):
    def step(self, state, action):
        return super().step(state, "search[zzzzzz]" if action.startswith("search[") else action)


def test_a_subclass_of_the_shop_is_paired_with_the_plain_shop(tmp_path):
    plain = play(tmp_path / "plain", max_tasks=8)
    comparison = compare_runs(plain, play(tmp_path / "changed", suite=ShopWithoutResults, max_tasks=8))
    (warning,) = warnings_of(comparison)
    assert warning.startswith("The settings differ: suite (classic and ")
    assert comparison["paired_tasks"] == 8
    assert comparison["runs"][1]["average_reward"]["difference"] == pytest.approx(-plain.score)
    assert plain.score > 0


def test_each_run_has_its_own_interval_and_the_difference_another(tmp_path):
    runs = [play(tmp_path / name, agent=name, max_tasks=30, trials=2) for name in ("rule", "mock")]
    printed = {
        form: run_cli("compare", "rule", "mock", "--format", form, cwd=tmp_path).stdout
        for form in ("csv", "text", "markdown")
    }
    rows = list(csv.DictReader(printed["csv"].splitlines()))
    for run, row, as_json in zip(runs, rows, compare_runs(*runs)["runs"], strict=True):
        for name, interval in run.metrics["intervals"].items():
            assert [float(row[f"{name}_interval_{end}"]) for end in ("low", "high")] == pytest.approx(interval)
            assert as_json[name]["interval"] == pytest.approx(interval)
        assert all(
            "({:.4f} to {:.4f})".format(*run.metrics["intervals"]["average_reward"]) in printed[form]
            for form in ("text", "markdown")
        )
    low, high = (float(rows[1][f"average_reward_difference_interval_{end}"]) for end in ("low", "high"))
    assert (low + high) / 2 == pytest.approx(runs[1].score - runs[0].score)


@pytest.mark.parametrize("seed", [233, 1], ids=["paired", "unpaired"])
def test_two_runs_with_no_success_differ_by_an_interval_that_has_a_width(tmp_path, seed):
    first = play(tmp_path / "a", max_tasks=20, max_turns=1)
    second = play(tmp_path / "b", max_tasks=20, max_turns=1, seed=seed)
    unseen = max(run.metrics["intervals"]["success_rate"][1] for run in (first, second))
    assert unseen > 0.1
    for name in ("average_reward", "success_rate"):
        assert compare_runs(first, second)["runs"][1][name]["difference_interval"] == pytest.approx([-unseen, unseen])


def test_a_run_with_no_scored_episode_has_the_widest_bounds(tmp_path):
    whole = play(tmp_path / "whole")
    play(tmp_path / "empty")
    row = compare_runs(whole, keep_episodes(tmp_path / "empty", 0))["runs"][1]
    assert (row["average_reward"]["value"], row["average_reward"]["bounds"]) == (None, [0.0, 1.0])
