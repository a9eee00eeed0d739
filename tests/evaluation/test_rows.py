"""A run as data: `open_run`, its rows, and its table in a notebook."""

import json
import random
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from bs4 import BeautifulSoup

import shopfloor
from shopfloor.agents import Decision
from shopfloor.agents.scripted import RuleAgent
from shopfloor.core.suite import SUITES
from shopfloor.evaluation.report import write_report
from tests.agents.services import error, shopper
from tests.evaluation.learners import Improving
from tests.evaluation.runs import keep_episodes, play, play_model
from tests.support import needs, run_python
from tests.toy_suite import TOY


def assert_flat_with_the_same_keys(rows):
    assert len({tuple(row) for row in rows}) == 1
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}


@pytest.mark.parametrize("suite", SUITES)
def test_frames_give_the_run_s_metrics(tmp_path, suite):
    pandas = needs("pandas")
    play(tmp_path, suite=suite, agent="random", max_tasks=6, trials=2, name="ours", sampling_seed=4)
    run = shopfloor.open_run(tmp_path)
    assert_flat_with_the_same_keys(list(run.episodes()))
    assert_flat_with_the_same_keys(list(run.steps()))
    episodes = pandas.DataFrame(run.episodes())
    steps = pandas.DataFrame(run.steps())
    assert (episodes.reward.mean(), episodes.success.mean()) == pytest.approx((run.score, run.success_rate))
    assert 1 - steps.valid.mean() == pytest.approx(run.metrics["invalid_action_rate"])
    assert {name: episodes[f"flag_{name}"].mean() for name in run.metrics["flags"]} == pytest.approx(
        {name: flag["rate"] for name, flag in run.metrics["flags"].items()}
    )
    assert steps.groupby(["task", "trial"]).action.agg(list).tolist() == [each.actions for each in run.trajectories]
    for frame in (episodes, steps):
        assert set(zip(frame.run, frame.name, frame.sampling_seed, strict=True)) == {(str(tmp_path), "ours", 4)}


def test_a_step_has_the_pages_before_and_after_it(tmp_path):
    run = play(tmp_path, max_tasks=1)
    (episode,) = run.trajectories
    rows = list(run.steps())
    assert [(row["step"], row["page"], row["next_page"]) for row in rows] == [
        (1, "start", "results"),
        (2, "results", "item"),
        (3, "item", "done"),
    ]
    pages = [episode.start.text, *(step.observation.text for step in episode.steps)]
    assert [(row["observation"], row["next_observation"]) for row in rows] == [
        tuple(pages[n : n + 2]) for n in range(3)
    ]
    assert [(row["reward"], row["episode_reward"]) for row in rows] == [(0, run.score)] * 2 + [(run.score,) * 2]


def test_an_interrupted_episode_has_no_scores_and_keeps_its_usage(tmp_path, service):
    needs("pydantic_ai")
    service.policy = lambda request: error(503) if len(service.requests) == 2 else shopper(request)
    run = play_model(tmp_path, service, max_tasks=2, retries=0)
    failed, scored = rows = list(run.episodes())
    assert_flat_with_the_same_keys(rows)
    assert (failed["reward"], failed["success"], failed["counted"], failed["model_calls"]) == (None, None, False, 1)
    assert (scored["reward"], scored["counted"]) == (run.trajectories[1].reward, True)
    assert [row["episode_reward"] for row in run.steps()] == [None, *[scored["reward"]] * 3]
    for rows in (run.episodes(), run.steps()):
        assert sum(row["prompt_tokens"] for row in rows) == run.metrics["tokens"]["prompt"] > 0


class Noting:
    def act(self, observation):
        return Decision(f"{RuleAgent().act(observation)}\ud800", notes={"plan": ["a", 1]})


def test_notes_are_json_text_and_any_text_fits_parquet(tmp_path):
    pandas = needs("pandas")
    needs("pyarrow")
    run = play(tmp_path / "run", agent=Noting, max_tasks=1, max_turns=2)
    for rows in (run.episodes(), run.steps()):
        pandas.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
    step = pandas.read_parquet(tmp_path / "rows.parquet").iloc[0]
    assert (step.action[-2:], json.loads(step.notes)) == ("]?", {"plan": ["a", 1]})


def test_trajectories_serve_pandas_as_a_list_does(tmp_path):
    pandas = needs("pandas")
    trajectories = play(tmp_path).trajectories
    assert pandas.DataFrame(trajectories).equals(pandas.DataFrame(list(trajectories)))
    assert random.Random(1).sample(trajectories, 2) == random.Random(1).sample(list(trajectories), 2)


@pytest.mark.parametrize("name", ["version1", "signed_rewards"])
def test_a_released_run_opens_as_rows(tmp_path, name):
    run = shopfloor.open_run(shutil.copytree(Path(__file__).with_name(name), tmp_path / "run"))
    saved = [json.loads(line) for line in (run.path / "episodes.jsonl").read_bytes().splitlines()]
    assert sorted(row["reward"] for row in run.episodes()) == sorted(each["judged"]["reward"] for each in saved)
    assert len(list(run.steps())) == sum(len(each["steps"]) for each in saved)
    assert "Score" in run._repr_html_()


def test_a_notebook_shows_the_measures_and_notices_with_users_text_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;"
    run = play(tmp_path, name=name)
    shown = BeautifulSoup(run._repr_html_(), "html.parser")
    assert [cell.text for cell in shown.find_all("td")[:2]] == ["Score", f"{run.score:.4f}"]
    assert [paragraph.text for paragraph in shown.find_all("p")] == run.notices != []
    assert (name in shown.caption.text, shown.find("img")) == (True, None)


def test_the_package_imports_its_readers_only_on_use():
    program = """
import sys, shopfloor
assert not [name for name in sys.modules if name.startswith("shopfloor.evaluation")]
assert set(shopfloor.__all__) <= set(dir(shopfloor)) and not hasattr(shopfloor, "nothing")
print(*(getattr(shopfloor, name).__name__ for name in ("compare", "open_run", "record")))
"""
    assert run_python("-c", program).stdout == "compare open_run record\n"


def test_until_success_counts_each_task_s_last_row(tmp_path):
    run = play(tmp_path, agent=Improving, suite=TOY, max_tasks=6, trials=3, until_success=True)
    rewards = [row["reward"] for row in run.episodes() if row["counted"]]
    assert (len(run.trajectories), len(rewards), fmean(rewards)) == (12, 6, pytest.approx(run.score))
    report = BeautifulSoup(write_report(run, None).read_bytes(), "html.parser")
    by_trial = report.find("h3", string="After each trial").find_next("tbody")
    assert [row.find_all("td")[4].text for row in by_trial.find_all("tr")] == ["33.3%", "66.7%", "83.3%"]
    unfinished = keep_episodes(tmp_path, 7)
    assert (unfinished.score, unfinished.unplayed) == (None, 3)
    assert "at least 3 episodes left" in unfinished.notices[-1]
