"""`shopfloor.evaluate`, as a researcher calls it."""

import asyncio
import json
import threading

import numpy as np
import pytest

import shopfloor
from shopfloor.agents.scripted import RuleAgent
from shopfloor.core.suite import SHOP_SETTINGS
from tests.support import run_cli


def evaluate(agent, folder, **settings):
    return shopfloor.evaluate(agent, **{"max_tasks": 4, "output": folder, "quiet": True} | settings)


class AwaitingRule:
    async def act(self, observation):
        await asyncio.sleep(0)
        return RuleAgent().act(observation)


def test_the_function_and_the_command_give_the_rule_s_published_score(small, tmp_path):
    run = shopfloor.evaluate("rule", profile=small, protocol="verl-agent", output=tmp_path / "python")
    printed = json.loads(
        run_cli("run", "--profile", small, "--protocol", "verl-agent", "--json", tmp_path / "cli").stdout
    )
    assert (round(run.score, 4), run.success_rate, len(run.trajectories)) == (0.5705, 0.022, 500)
    assert (printed["average_reward"], printed["success_rate"]) == (run.score, run.success_rate)


@pytest.mark.parametrize(
    "agent", [RuleAgent, RuleAgent(), AwaitingRule, AwaitingRule()], ids=lambda agent: type(agent).__name__
)
def test_a_class_or_an_object_plays_as_its_name_does(agent, tmp_path):
    by_name, given = evaluate("rule", tmp_path / "a"), evaluate(agent, tmp_path / "b", concurrency=np.int64(2))
    assert [each.actions for each in given.trajectories] == [each.actions for each in by_name.trajectories]
    assert given.score == by_name.score > 0


def test_it_works_inside_a_running_event_loop(tmp_path):
    async def notebook_cell():
        return evaluate(AwaitingRule, tmp_path / "a")

    assert asyncio.run(notebook_cell()).score == evaluate("rule", tmp_path / "b").score


def test_blocking_agents_wait_side_by_side_each_in_one_thread(tmp_path):
    barrier = threading.Barrier(4, timeout=60)

    class Waiting(RuleAgent):
        def __init__(self):
            self.thread = threading.get_ident()

        def act(self, observation):
            assert threading.get_ident() == self.thread
            barrier.wait()
            return super().act(observation)

    assert evaluate(Waiting, tmp_path, concurrency=4).metrics["agent_failures"] == 0


def test_a_run_of_an_object_is_resumed_only_with_an_object(tmp_path):
    first = evaluate(RuleAgent(), tmp_path)
    (tmp_path / "episodes.jsonl").write_text((tmp_path / "episodes.jsonl").read_text().splitlines(True)[0])
    with pytest.raises(shopfloor.ShopfloorError, match="RuleAgent object cannot be loaded"):
        shopfloor.evaluate(output=tmp_path, resume=True)
    assert shopfloor.evaluate(RuleAgent(), output=tmp_path, resume=True).score == first.score


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_task": 3}, "Unknown argument 'max_task'. Use any of: .*max_tasks"),
        ({"max_tasks": "3"}, "max_tasks is a whole number"),
        ({"concurrency": 0}, "must be from 1"),
        ({"suite": "basket"}, "Unknown suite 'basket'"),
        ({"suite": "json:loads"}, "is not a suite"),
        ({"suite": "cart", "goals": "human"}, "takes no goals"),
    ],
)
def test_bad_keywords_name_the_cause(settings, cause, tmp_path):
    with pytest.raises(shopfloor.ShopfloorError, match=cause):
        evaluate("random", tmp_path, **settings)


@pytest.mark.parametrize("command", ["run", "serve", "play", "audit tasks"])
def test_each_setting_of_the_shop_is_a_flag_of_each_command(command):
    shown = run_cli(*command.split(), "--help").stdout
    assert [name for name in SHOP_SETTINGS if f"--{name.replace('_', '-')}" not in shown] == []


def test_a_run_with_the_attributes_button_and_fewer_products_is_replayed(tmp_path):
    class ReadsAttributes(RuleAgent):
        def act(self, observation):
            return {2: "click[attributes]", 3: "click[< prev]"}.get(observation.turn) or super().act(observation)

    run = evaluate(ReadsAttributes, tmp_path, show_attrs=True, num_products=100)
    assert (run.metrics["invalid_action_rate"], run.metrics["settings"]["pack"]["products"]) == (0, 100)
    assert json.loads(run_cli("rescore", tmp_path, "--json").stdout)["matches"]
