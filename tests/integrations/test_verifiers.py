"""verifiers' own command. It pins its clients, so it is in the environment that SHOPFLOOR_TESTS_VERIFIERS names."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from shopfloor.core.settings import flag_of
from shopfloor.core.suite import ShopSpec
from tests.agents.conftest import service  # noqa: F401
from tests.agents.scripted_model import PARALLEL, SUITES, SUITES_AND_STYLES, ScriptedModel, Turn, completion
from tests.agents.services import error
from tests.evaluation.runs import read_lines
from tests.server.serving import SLOW, served
from tests.support import ROOT

PYTHON = os.environ.get("SHOPFLOOR_TESTS_VERIFIERS")
pytestmark = pytest.mark.skipif(not PYTHON, reason="needs SHOPFLOOR_TESTS_VERIFIERS")
# Each start of the command takes seconds, so only the slow tests try every suite.
NATIVE = SUITES_AND_STYLES if SLOW else [("classic", None), (PARALLEL, None)]
THROUGH_OPENENV = [*SUITES, PARALLEL] if SLOW else [PARALLEL]
OPENENV_CONFIG = """
[env]
taskset = {{id = "openenv", base_url = "{url}", resets = [{resets}]}}
player = {{harness.id = "shopfloor-verifiers", runtime.type = "subprocess"}}
"""


def vf_eval(folder, service, *arguments):  # noqa: F811
    """The traces, in the order of the tasks. Nothing is uploaded, and the model is the loopback service."""
    client = ["--model", "tiny", "--client.base-url", f"{service.address}/v1", "--client.api-key-var", "NO_KEY"]
    output = ["--no-push", "--no-rich", "--max-concurrent", "1", "--output-dir", folder, "--run.name", "vf"]
    command = [Path(PYTHON).with_name("vf-eval"), *arguments, *client, *output]
    env = os.environ | {"PYTHONPATH": str(ROOT), "HOME": str(folder)}
    service.requests.clear()
    done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    episodes = read_lines(folder / "vf" / "traces.jsonl")
    assert all(episode["ok"] for episode in episodes), done.stderr
    return sorted((episode["traces"][0] for episode in episodes), key=lambda trace: trace["task"]["data"]["idx"])


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--env.taskset.{flag_of(name)[2:]}", value)]


def shown(requests):
    """What each request tells the model: the tools, and all but the model's own words."""
    bodies = [request.body for request in requests]
    told = [[each["content"] for each in body["messages"] if each["role"] != "assistant"] for body in bodies]
    return told, [[tool["function"]["name"] for tool in body.get("tools", ())] for body in bodies]


@pytest.mark.parametrize(("suite", "style"), NATIVE)
def test_the_task_set_scores_as_shopfloor_run_does(tmp_path, service, suite, style):  # noqa: F811
    model = ScriptedModel(suite, style)
    run, expected = model.run(tmp_path, service), shown(service.requests)
    traces = vf_eval(tmp_path, service, "shopfloor-verifiers", *flags(model.settings(tmp_path) | {"progress": True}))
    assert shown(service.requests) == expected
    for trace, episode in zip(traces, run.trajectories, strict=True):
        assert (trace["rewards"]["reward"]["score"], trace["info"]["actions"]) == (episode.reward, episode.actions)
        assert (trace["task"]["data"]["id"], trace["metrics"]["repairs"]) == (episode.task_id, episode.repairs)
        assert len(trace["info"]["progress"]) == len(episode.replies) + 1


def test_the_task_set_honours_the_filter_the_limit_and_the_system_prompt(tmp_path, service):  # noqa: F811
    (tmp_path / "system.txt").write_text("Be brief.")
    service.policy = lambda request: completion(content="I wait.")
    settings = {"suite": "errands", "levels": "2,3", "max_tasks": 2, "max_turns": 1, "system_prompt": "system.txt"}
    traces = vf_eval(tmp_path, service, "shopfloor-verifiers", *flags(settings))
    chosen = ShopSpec("errands", levels="2,3").open().split("test")[:2]
    assert [trace["task"]["data"]["task_index"] for trace in traces] == list(chosen)
    assert [request.body["messages"][0]["content"] for request in service.requests] == ["Be brief."] * 2


def test_the_task_set_opens_the_default_pack(tmp_path, service, small, no_default_profile):  # noqa: F811
    service.policy = lambda request: completion(content="I wait.")
    (trace,) = vf_eval(tmp_path, service, "shopfloor-verifiers", *flags({"max_tasks": 1, "max_turns": 1}))
    assert json.loads(trace["task"]["data"]["setup"])["options"]["profile"] == small


def test_an_episode_that_outgrows_the_model_scores_0(tmp_path, service):  # noqa: F811
    model = ScriptedModel("classic")
    service.policy = lambda request: error(400) if len(request.body["messages"]) > 2 else model.answer(request)
    traces = vf_eval(tmp_path, service, "shopfloor-verifiers", *flags(model.settings(tmp_path)))
    assert [(trace["rewards"]["reward"]["score"], trace["metrics"]["turns"]) for trace in traces] == [(0, 1)] * 3


@pytest.mark.parametrize("suite", THROUGH_OPENENV)
def test_the_route_through_openenv_scores_as_shopfloor_run_does(tmp_path, service, suite):  # noqa: F811
    model = ScriptedModel(suite, "actions")
    # On this route nothing repairs a reply.
    model.scripts[model.tasks[1]][1:] = map(Turn, model.suite.oracle(model.tasks[1]))
    run = model.run(tmp_path, service)
    resets = ", ".join(f"{{task_index = {task}, max_steps = {model.max_turns}}}" for task in model.tasks)
    with served(model.suite, tmp_path) as http:
        (tmp_path / "shop.toml").write_text(OPENENV_CONFIG.format(url=http.url, resets=resets))
        traces = vf_eval(tmp_path, service, "@", "shop.toml")
    assert [trace["rewards"]["openenv_reward"]["score"] for trace in traces] == [e.reward for e in run.trajectories]
    assert len(service.requests) == sum(len(episode.steps) for episode in run.trajectories)
    told = json.loads(service.requests[0].body["messages"][0]["content"])["action_schema"]
    assert model.suite.tools.hint in told["description"]
