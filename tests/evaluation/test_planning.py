"""Protocols, lists of tasks, and flags that do not go together."""

import json

import pytest

from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.run_config import RunConfig
from tests.evaluation import own_agents
from tests.evaluation.runs import play

SCRIPTED = "tests.evaluation.own_agents:Scripted"


def plan(**options):
    return RunConfig.from_settings(**options)


@pytest.mark.parametrize(("protocol", "tasks", "turns"), [("verl-agent", 500, 15), ("eliza", 1, 20)])
def test_small_is_known_by_its_content(small, protocol, tasks, turns):
    config = plan(protocol=protocol, profile=small)
    assert (config.planned, config.episodes.max_turns, config.episodes.overrides) == (tasks, turns, [])
    assert config.episodes.differences


@pytest.mark.parametrize("protocol", ["paper", "react", "agentbench"])
def test_a_protocol_refuses_another_pack(small, protocol):
    with pytest.raises(UsageError, match="--allow-other-pack"):
        plan(protocol=protocol, profile=small)


def test_a_result_names_each_departure_from_its_protocol(tmp_path):
    results = play(tmp_path, protocol="paper", profile="sample", allow_other_pack=True, max_turns=9).metrics
    overrides = results["protocol"]["overrides"]
    assert "the pack is sample, not the official full" in overrides
    assert "the step limit is 9, not 100" in overrides
    assert "not comparable" in (tmp_path / "webshop-summary.md").read_text()


def test_react_shows_three_products_forbids_paging_and_counts_the_reset_and_thoughts(
    tmp_path, monkeypatch, sample_shop
):
    query = "a " + " ".join(sample_shop.tasks[index].instruction for index in range(3))
    first, _, _, fourth, *_ = (product.asin for product in sample_shop.search(query))
    script = [f"search[{query}]", "click[next >]", f"click[{fourth}]", "search[mug]", f"click[{first}]"]
    monkeypatch.setattr(own_agents.Scripted, "script", script + ["think[so]"] * 20)
    options = {"protocol": "react", "profile": "sample", "allow_other_pack": True, "max_tasks": 1}
    (episode,) = play(tmp_path, agent=SCRIPTED, **options).trajectories
    results, *refused, item, thought = (step.observation for step in episode.steps[:6])
    assert f"\n[{first}] " in results.text
    assert fourth not in results.text
    assert [screen.text for screen in refused] == ["Invalid action!"] * 3
    assert (item.kind, thought.text) == ("item", "OK.")
    assert (len(episode.steps), episode.ended) == (14, "turn_limit")


def test_elsewhere_thoughts_are_free_but_not_endless(tmp_path, monkeypatch):
    monkeypatch.setattr(own_agents.Scripted, "script", ["think[so]"] * 20)
    (episode,) = play(tmp_path, agent=SCRIPTED, max_tasks=1, max_turns=4).trajectories
    assert (len(episode.steps), episode.turns) == (8, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"agent": "clever"}, "Unknown agent"),
        ({"protocol": "mine"}, "Unknown protocol"),
        ({"agent": "oracle", "model": "tiny"}, "takes no model"),
        ({"provider": "local"}, "--model"),
        ({"trials": 0}, "--trials"),
        ({"model": "tiny", "temperature": float("nan")}, "temperature"),
        ({"suite": "cart"}, "cannot play the cart suite"),
        ({"suite": "cart", "protocol": "holdout"}, "classic suite"),
        ({"protocol": "eliza", "profile": "sample", "allow_other_pack": True, "split": "eval"}, "no eval tasks"),
    ],
)
def test_options_that_cannot_work(options, cause):
    with pytest.raises(ShopfloorError, match=cause):
        plan(**options)


def test_agentgym_takes_its_test_tasks_from_a_list(small, no_default_profile, tmp_path):
    with pytest.raises(UsageError, match=r"200 test tasks with --tasks webshop_test\.json"):
        plan(protocol="agentgym")
    for count, overrides in ((200, []), (3, ["the number of tasks is 3, not 200"])):
        (tmp_path / "test.json").write_text(json.dumps([{"item_id": f"webshop_{7 * task}"} for task in range(count)]))
        config = plan(protocol="agentgym", tasks=tmp_path / "test.json")
        assert (config.planned, config.episodes.max_turns, config.episodes.overrides) == (count, 10, overrides)
