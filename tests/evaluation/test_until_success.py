"""`--until-success`, and the rows that `on_episode` gets."""

import json
import threading

import pytest

from shopfloor import compare, evaluate
from shopfloor.agents import ServiceError
from shopfloor.errors import ShopfloorWarning, UsageError
from shopfloor.evaluation.run_writer import Tally
from tests.evaluation.learners import Improving
from tests.evaluation.runs import keep_episodes, play, played
from tests.support import ROOT, run_cli
from tests.toy_suite import TOY

# Tasks 0 and 4 are solved in trial 1, 1 and 5 in trial 2, and 2 in trial 3. Task 3 earns a third each time.
PLAN = {"suite": TOY, "tasks": range(6), "trials": 3, "until_success": True}
ORDER = [(0, 1), (1, 1), (2, 1), (3, 1), (4, 1), (5, 1), (1, 2), (2, 2), (3, 2), (5, 2), (2, 3), (3, 3)]


def retry(folder, agent=Improving, **settings):
    return evaluate(agent, output=folder, quiet=True, **PLAN | settings)


def keys(rows):
    return [(row["task"], row["trial"]) for row in rows]


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_task_is_played_again_only_while_it_fails(tmp_path, concurrency):
    rows = []
    run = retry(tmp_path, concurrency=concurrency, on_episode=rows.append)
    assert sorted(keys(rows)) == sorted(ORDER) == keys(run.episodes())
    assert concurrency > 1 or keys(rows) == ORDER
    assert (run.complete, run.success_rate, run.score) == (True, 5 / 6, pytest.approx((5 + 1 / 3) / 6))
    metrics = run.metrics
    curve = [(row["trial"], row["episodes"], row["cumulative_success_rate"]) for row in metrics["by_trial"]]
    assert curve == [(1, 6, 2 / 6), (2, 4, 4 / 6), (3, 2, 5 / 6)]
    assert metrics["by_trial"][-1]["average_reward"] == pytest.approx(run.score)
    assert metrics["by_trial"][-1]["cumulative_interval"] == metrics["intervals"]["success_rate"]
    assert (metrics["total_trials"], metrics["scored_trials"], metrics["pass_at_k"]) == (12, 12, {})
    assert metrics["by_category"][""]["success_rate"] == 5 / 6


def test_the_progress_ends_at_the_results(tmp_path):
    run = retry(tmp_path)
    tally = Tally(run.config.planned, 3)
    for episode in run.trajectories.summaries:
        tally.add(episode)
    assert (tally.played, tally.planned) == (12, 12)
    assert str(tally).startswith(f"Score {run.score:.3f}  SR 83.3%")


def test_the_curve_has_every_trial_though_all_tasks_are_solved_before(tmp_path):
    curve = retry(tmp_path, trials=6).metrics["by_trial"]
    assert [(row["episodes"], row["cumulative_success_rate"]) for row in curve[3:]] == [(1, 1), (0, 1), (0, 1)]


@pytest.mark.parametrize(("kept", "unsettled", "whole_trials"), [(1, 5, 0), (6, 4, 1), (8, 3, 1), (11, 1, 2)])
def test_an_unfinished_run_has_bounds_and_resumes(tmp_path, kept, unsettled, whole_trials):
    whole = played(retry(tmp_path))
    cut = keep_episodes(tmp_path, kept)
    solved = 6 - unsettled
    assert (cut.complete, cut.score, cut.metrics["missing_trials"]) == (False, None, unsettled)
    assert cut.metrics["bounds"]["success_rate"] == [solved / 6, 1.0]
    assert len(cut.metrics["by_trial"]) == whole_trials
    rows = []
    assert played(evaluate(Improving, output=tmp_path, resume=True, quiet=True, on_episode=rows.append)) == whole
    assert keys(rows) == ORDER[kept:]


def test_an_interrupted_trial_is_no_failure(tmp_path):
    class Flaky(Improving):
        def act(self, observation):
            if (observation.task, observation.trial) in down:
                raise ServiceError("down")
            return super().act(observation)

    down = {(2, 2)}
    rows = []
    run = retry(tmp_path, Flaky, on_episode=rows.append)
    assert [each.trial for each in run.trajectories if each.task == 2] == [1, 2]
    assert (run.metrics["missing_trials"], run.metrics["bounds"]["success_rate"]) == (1, [4 / 6, 5 / 6])
    down.clear()
    assert retry(tmp_path, Flaky, resume=True, on_episode=rows.append).success_rate == 5 / 6
    assert sorted(keys(rows)) == sorted(ORDER)


def test_every_reader_takes_the_last_trials(tmp_path):
    flags = ["--suite", TOY, "--split", "all", "--max-tasks", 6, "--trials", 3, "--until-success", "--output", tmp_path]
    printed = run_cli("run", "--agent", "tests.evaluation.learners:Improving", *flags, cwd=ROOT).stdout
    for text in (printed, (tmp_path / "webshop-summary.md").read_text()):
        assert all(part in text for part in ("last trial", "Cumulative SR", "33.3%", "66.7%", "83.3%"))
    keep_episodes(tmp_path, 7)
    run_cli("run", "--resume", tmp_path, cwd=ROOT)
    assert json.loads(run_cli("rescore", tmp_path, "--json", cwd=ROOT).stdout)["success_rate"] == 5 / 6
    assert compare(tmp_path).rows[0]["success_rate"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"trials": None}, "Add --trials"), ({"name": " "}, "--name"), ({"on_episode": "wandb"}, "on_episode")],
)
def test_a_setting_that_cannot_hold_is_refused(tmp_path, settings, cause):
    with pytest.raises(UsageError, match=cause):
        retry(tmp_path, **settings)


def test_a_resume_cannot_change_whether_tasks_are_repeated(tmp_path):
    retry(tmp_path, until_success=False)
    with pytest.raises(UsageError, match="changed settings: until success"):
        retry(tmp_path, resume=True)


def test_on_episode_gets_the_rows_of_the_run_in_the_thread_of_its_caller(tmp_path):
    rows = []
    run = play(tmp_path, agent="rule", concurrency=3, on_episode=lambda row: rows.append((threading.get_ident(), row)))
    assert {thread for thread, _ in rows} == {threading.get_ident()}
    for (_, row), saved in zip(sorted(rows, key=lambda each: each[1]["task"]), run.episodes(), strict=True):
        assert row.items() <= saved.items()
        assert row["reward"] is not None


def test_a_failure_of_on_episode_loses_nothing(tmp_path):
    def track(row):
        rows.append(row)
        raise ConnectionError("the tracker is down")

    rows = []
    with pytest.warns(ShopfloorWarning, match="on_episode failed.*the tracker is down"):
        run = retry(tmp_path, on_episode=track)
    assert (run.complete, keys(rows)) == (True, ORDER)
