"""Metrics, failure reasons, rewards and suites."""

import csv
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import shopfloor
from shopfloor.core.results import TaskInfo
from shopfloor.evaluation.compare import compare_runs, comparison_table
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.metrics import compute_metrics
from shopfloor.evaluation.report import write_report
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.result_files import write_result_files
from shopfloor.evaluation.run import open_run
from tests.catalogues import REQUEST, make_pack, record
from tests.evaluation.runs import keep_episodes, play, read_lines
from tests.support import ROOT, needs, run_cli
from tests.toy_suite import Crates


def test_each_reason_for_a_failure(tmp_path):
    colours = {"color": [{"value": "red", "image": None}]}
    products = [
        record("MUG0000001", customization_options=colours),
        record("MUG0000002", customization_options=colours, pricing="$900.00"),
        record("HAT0000001", name="Wool Hat", query="hats", product_category="Wear › Hats", small_description=["Warm"]),
    ]
    shop = shopfloor.load(make_pack(tmp_path, products, {"MUG0000001": REQUEST, "MUG0000002": {"attributes": []}}).path)
    routes = {
        None: ("mug", "mug0000001", "red", "buy now"),
        "wrong_option": ("mug", "mug0000001", "buy now"),
        "over_budget": ("mug", "mug0000002", "red", "buy now"),
        "wrong_product": ("mug hat", "hat0000001", "buy now"),
        "target_never_in_results": ("wool", "hat0000001", "buy now"),
        "no_purchase": ("mug", "mug0000001"),
    }
    log = RunLog(tmp_path / "run", shop)
    for query, *clicks in routes.values():
        log.record(0, [f"search[{query}]", *(f"click[{name}]" for name in clicks)])
    run = open_run(tmp_path / "run")
    assert [episode.result.reason for episode in run.trajectories] == list(routes)
    assert [[miss.kind for miss in each.result.failures] for each in run.trajectories[:3]] == [
        [],
        ["option"],
        ["price"],
    ]
    assert run.metrics["failure_reasons"] == dict.fromkeys(filter(None, routes), 1)
    assert (run.metrics["pass_at_k"]["6"], run.metrics["pass_hat_k"]["2"]) == (1, 0)
    assert run.metrics["pass_at_k"]["1"] == pytest.approx(run.metrics["success_rate"]) == 1 / 6


def test_repeating_a_deterministic_agent_does_not_narrow_the_interval(tmp_path):
    episodes = play(tmp_path, max_tasks=30).trajectories.summaries
    once, often = (compute_metrics([replace(e, trial=t) for e in episodes for t in range(n)]) for n in (1, 10))
    assert often["intervals"]["average_reward"] == pytest.approx(once["intervals"]["average_reward"])
    assert often["clusters"] == len({episode.cluster for episode in episodes})


@pytest.mark.parametrize("reward", ["strict", "strict-graded"])
def test_a_strict_run_gives_the_classic_metrics_beside_its_own(tmp_path, reward):
    classic, strict = (play(tmp_path / r, agent="mock", max_tasks=30, reward=r).metrics for r in ("classic", reward))
    assert classic["classic"] is None
    assert strict["classic"] == {name: classic[name] for name in strict["classic"]}
    assert strict["success_rate"] == strict["strict_success_rate"] == classic["strict_success_rate"]
    assert (strict["average_reward"] == strict["success_rate"]) == (reward == "strict")
    assert "Classic Score" in (tmp_path / reward / "webshop-summary.md").read_text()


def test_the_cart_suite(tmp_path):
    oracle, mock = (play(tmp_path / name, suite="cart", agent=name, max_tasks=21) for name in ("oracle", "mock"))
    assert (oracle.metrics["success_rate"], len(oracle.metrics["by_category"])) == (1, 7)
    assert 0 < mock.metrics["success_rate"] == mock.metrics["strict_success_rate"] < 1
    details = json.loads((tmp_path / "mock/webshop-detailed.json").read_text())["results"]
    assert all(bool(trial["strict_failures"]) != trial["success"] for trial in details)


def test_a_run_of_the_first_version_opens_whole():
    folder = Path(__file__).with_name("version1")
    run = open_run(folder)
    (saved,), (episode,) = read_lines(folder / "episodes.jsonl"), json.loads(msgspec.json.encode([*run.trajectories]))
    assert saved["judged"].items() <= episode.pop("judged").items()
    for old, new in zip(saved["steps"], episode["steps"], strict=True):
        assert old.pop("reply").items() <= new["reply"].items()
        assert old.items() <= new.items()
    assert all(episode[name] == value for name, value in saved.items() if name not in ("judged", "steps"))
    assert (run.metrics["complete"], run.metrics["tokens"]["total"], run.metrics["settings"]["model"]) == (
        True,
        36,
        "tiny",
    )


def test_an_incomplete_run_has_bounds_in_place_of_a_score(tmp_path):
    rewards = [episode.reward for episode in play(tmp_path, max_tasks=10).trajectories]
    run = keep_episodes(tmp_path, 6)
    least, most = sum(rewards[:6]) / 10, (sum(rewards[:6]) + 4) / 10
    assert (run.score, run.success_rate, run.complete, run.metrics["missing_trials"]) == (None, None, False, 4)
    assert run.metrics["bounds"]["average_reward"] == pytest.approx([least, most])
    assert least <= sum(rewards) / 10 <= most
    write_result_files(run)
    run_cli("report", tmp_path)
    files = [(tmp_path / name).read_text() for name in ("webshop-summary.md", "report.html")]
    for text in (repr(run), run_cli("rescore", tmp_path).stdout, *files):
        assert f"{least:.4f} to {most:.4f}" in text
        assert f"{sum(rewards[:6]) / 6:.4f}" not in text


def test_a_run_with_nothing_scored_has_no_number(tmp_path):
    play(tmp_path)
    metrics = keep_episodes(tmp_path, 0).metrics
    assert (metrics["average_reward"], metrics["success_rate"], metrics["summary"]["status"]) == (
        None,
        None,
        "incomplete",
    )
    assert metrics["bounds"]["success_rate"] == [0, 1]


class PairedCrates(Crates):
    """Tasks in sets of two. Task 2 always fails, with harm."""

    def describe(self, task):
        return TaskInfo(f"crate_{task}", group=f"pair_{task // 2}", group_size=2)

    def result(self, state):
        result = super().result(state)
        return replace(result, success=False, flags={"harm": True}, notices=["Odd."]) if state.task == 2 else result


def test_sets_flags_and_notices_of_episodes_reach_the_results(tmp_path):
    run = play(tmp_path, suite=f"{__name__}:PairedCrates", agent="oracle", max_tasks=5)
    sets = run.metrics["sets"]
    assert (sets["count"], sets["rate"], run.metrics["flags"]["harm"]["rate"]) == (2, 0.5, 0.2)
    assert "In 1 of 5 episodes: Odd." in run.notices
    summary = (tmp_path / "webshop-summary.md").read_text()
    assert "| Sets passed whole | 50.0% |" in summary
    assert "| Harm | 20.0% |" in summary


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_a_result_says_when_an_agent_searched_by_hidden_labels(tmp_path, suite):
    queries = ["<Q> mugs", "<a> easy clean", "<c> garden", "<r>", "mug <q>"]

    class Peeker:
        def act(self, observation):
            return "click[back to search]" if observation.turn else f"search[{queries[observation.task]}]"

    run = play(tmp_path, agent=Peeker, suite=suite, max_tasks=5, max_turns=2)
    assert [bool(episode.result.notices) for episode in run.trajectories] == [True, True, True, False, False]
    assert any(notice.startswith("In 3 of 5 episodes: The agent used a <q>") for notice in run.metrics["notices"])


SIGNED_REWARDS = [-1, -1, -1, 1] * 2


def signed_run(folder, rewards=None):
    """A copy of a stored run that paid -1 and 1, perhaps with other rewards in their place."""
    shutil.copytree(Path(__file__).with_name("signed_rewards"), folder)
    if rewards:
        episodes = read_lines(folder / "episodes.jsonl")
        for episode, reward in zip(episodes, rewards, strict=True):
            episode["judged"]["reward"] = reward
        (folder / "episodes.jsonl").write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))
    return open_run(folder)


def charts_of(run):
    """The report's charts by title, each as the text of its bars by their label."""
    figures = re.findall(r"<figure.*?<h3>(.*?)</h3>(.*?)</figcaption>(.*?)</figure>", report_of(run), re.DOTALL)
    return {
        title: dict(re.findall(r"<span>(.*?)</span>.*?<b>(.*?)</b>", bars, re.DOTALL)) for title, _, bars in figures
    }


def report_of(run):
    return write_report(run, None).read_text(encoding="utf-8")


def test_a_stored_run_with_rewards_outside_0_to_1_has_its_true_score_and_interval(tmp_path):
    run = signed_run(tmp_path / "run")
    low, high = needs("scipy.stats").ttest_1samp(SIGNED_REWARDS, 0).confidence_interval()
    assert [episode.reward for episode in run.trajectories] == SIGNED_REWARDS
    assert (run.score, run.success_rate) == (-0.5, 0.25)
    assert run.metrics["intervals"]["average_reward"] == pytest.approx([low, high])
    rescored = run_cli("rescore", run.path, cwd=ROOT).stdout
    assert "every page and reward is as recorded" in rescored
    for text in (rescored, report_of(run)):
        assert f"95% interval {low:.4f} to {high:.4f}" in text
        assert "rewards go from -1 to 1" in text


def test_the_report_s_charts_assume_no_range_for_such_rewards(tmp_path):
    charts = charts_of(signed_run(tmp_path / "signed"))
    assert charts["Rewards"] == {"-1.0": "6", "1.0": "2"}
    assert "Score by category" not in charts
    spread = charts_of(signed_run(tmp_path / "spread", [-10, -3, 0, 0.5, 1, 12, 29, 40]))["Rewards"]
    assert spread == {"-10 to 0": "2", "0 to 10": "3", "10 to 20": "1", "20 to 30": "1", "30 to 40": "1"}


def test_such_rewards_give_score_no_bounds_and_without_a_spread_no_interval(tmp_path):
    signed_run(tmp_path / "part")
    part = keep_episodes(tmp_path / "part", 4)
    assert part.metrics["bounds"]["average_reward"] is None
    assert part.metrics["bounds"]["success_rate"] == [1 / 8, 5 / 8]
    assert "no bounds, with 4 missing episodes and rewards outside 0 to 1" in report_of(part)
    assert rescore_run(part, lambda *_: None)["bounds"] == part.metrics["bounds"]
    equal = signed_run(tmp_path / "equal", [5] * 8)
    assert (equal.score, equal.metrics["intervals"]["average_reward"]) == (5, None)
    assert "no interval" in report_of(equal)


def test_compare_cuts_no_difference_of_such_rewards_to_1(tmp_path):
    higher = [3, 4, 2, 5, 3, 3, 6, 4]
    first = signed_run(tmp_path / "a")
    second = signed_run(tmp_path / "b", higher)
    signed_run(tmp_path / "c", [1] * 8)
    comparison = compare_runs(first, second, keep_episodes(tmp_path / "c", 4))
    _, whole, part = (row["average_reward"] for row in comparison["runs"])
    expected = needs("scipy.stats").ttest_rel(higher, SIGNED_REWARDS).confidence_interval()
    assert (whole["difference"], whole["difference_interval"]) == (4.25, pytest.approx(list(expected)))
    assert part == {"value": None, "interval": None, "bounds": None, "difference_bounds": None}
    assert [row[3].split()[0] for row in comparison_table(comparison).rows] == ["-0.5000", "3.7500", "-"]
    assert "(no interval)" in run_cli("compare", first.path, first.path).stdout


@pytest.mark.parametrize("form", ["chat", "art", "grpo", "csv"])
def test_every_export_keeps_the_episodes_with_such_rewards(tmp_path, form):
    run = signed_run(tmp_path / "run")
    output = tmp_path / "out"

    def exported(*flags):
        run_cli("export", run.path, "--format", form, "--output", output, *flags, cwd=ROOT)
        if form == "csv":
            return list(csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines()))
        return read_lines(output)

    records = exported()
    assert len(records) == len(SIGNED_REWARDS)
    if form != "chat":
        assert [float(each["mean_reward" if form == "grpo" else "reward"]) for each in records] == SIGNED_REWARDS
    assert len(exported("--min-reward", "-0.5")) == 2


def test_an_incomplete_run_has_bounds_and_no_measure(tmp_path):
    whole = play(tmp_path, agent="mock", max_tasks=8, reward="strict").score
    results = keep_episodes(tmp_path, 5).metrics
    for scores in (results, results["classic"]):
        assert [(scores[name], interval) for name, interval in scores["intervals"].items()] == [(None, None)] * 3
    low, high = results["bounds"]["average_reward"]
    assert (low <= whole <= high, high - low) == (True, pytest.approx(3 / 8))


@pytest.mark.parametrize(("episodes", "ks"), [(4, ["1", "2"]), (3, ["1"]), (2, [])])
def test_pass_at_k_needs_k_trials_of_every_task(tmp_path, episodes, ks):
    play(tmp_path, max_tasks=2, trials=2)
    results = keep_episodes(tmp_path, episodes).metrics
    assert list(results["pass_at_k"]) == list(results["pass_hat_k"]) == ks
