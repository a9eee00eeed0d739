"""Figures, failure reasons, rewards and suites."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import shopfloor
from shopfloor.evaluation.metrics import compute_metrics
from shopfloor.evaluation.results import read_run
from shopfloor.evaluation.run_log import RunLog
from tests.catalogues import REQUEST, make_pack, record
from tests.evaluation.runs import play, read_lines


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
    run = read_run(tmp_path / "run")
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
    episodes = play(tmp_path, max_tasks=30).trajectories
    once, often = (compute_metrics([replace(e, trial=t) for e in episodes for t in range(n)]) for n in (1, 10))
    assert often["intervals"]["average_reward"] == pytest.approx(once["intervals"]["average_reward"])
    assert often["clusters"] == len({episode.target for episode in episodes})


@pytest.mark.parametrize("reward", ["strict", "strict-graded"])
def test_a_strict_run_gives_the_classic_figures_beside_its_own(tmp_path, reward):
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
    run = read_run(folder)
    (saved,), (episode,) = read_lines(folder / "episodes.jsonl"), json.loads(msgspec.json.encode(run.trajectories))
    assert {name: episode[name] for name in saved} == saved
    assert (run.metrics["complete"], run.metrics["tokens"]["total"], run.metrics["settings"]["model"]) == (
        True,
        36,
        "tiny",
    )
