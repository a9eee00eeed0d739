"""The contract of a suite: every suite passes these through every interface, and through all that reads a run."""

import csv
import json
import math
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import gymnasium
import pytest

from shopfloor import Episode, Rules, ShopSpec, evaluate
from shopfloor.chat import Action, WebShopEnvironment
from shopfloor.cli import _shopfloor
from shopfloor.core.suite import SUITES
from shopfloor.hosts import trl
from tests.integrations.mcp.support import converse, program
from tests.support import needs, needs_vector_env
from tests.toy_suite import TOY

TASK = 1


class Ending(NamedTuple):
    steps: int
    truncated: bool
    reward: float


@pytest.fixture(scope="module", params=[*SUITES, TOY], ids=lambda name: name.rpartition(":")[2].lower())
def suite(request):
    return ShopSpec(request.param).open()


@cache
def scripts(suite):
    """By name: the actions, the step limit, and how the episode must end."""
    best = suite.oracle(TASK)
    count, wasted = len(best), ["neither a call nor an action"]
    return {
        "with steps to spare": (best, count + 2, Ending(count, False, 1.0)),
        "on the last step": (wasted + best, count + 1, Ending(count + 1, False, 1.0)),
        "one step short": (wasted + best, count, Ending(count, True, 0.0)),
        "past the end": (best + best, 2 * count, Ending(count, False, 1.0)),
    }


def until_over(transitions):
    """The ending of a stream of `(reward, terminated, truncated)`. No step before the last may earn anything."""
    for steps, (reward, terminated, truncated) in enumerate(transitions, start=1):
        if terminated or truncated:
            assert not (terminated and truncated)
            return Ending(steps, bool(truncated), reward)
        assert reward == 0
    raise AssertionError("the episode did not end")


def through_episode(suite, actions, limit, **_):
    episode = Episode(suite, TASK, Rules(limit))
    return until_over(episode.step(action)[1:] for action in actions)


def through_evaluate(suite, actions, limit, folder, **_):
    class Scripted:
        def act(self, observation):
            return actions[observation.turn]

    return evaluated(suite, limit, folder, agent=Scripted)


def evaluated(suite, limit, folder, **agent):
    (folder / "tasks.txt").write_text(f"{TASK}\n")
    run = evaluate(
        **agent, suite=suite.name, tasks=folder / "tasks.txt", max_turns=limit, output=folder / "run", quiet=True
    )
    (trajectory,) = run.trajectories
    return Ending(trajectory.turns, trajectory.ended == "turn_limit", run.score)


def through_gymnasium(suite, actions, limit, **_):
    env = gymnasium.make("shopfloor:WebShop-v0", suite=suite.name, max_steps=limit)
    env.reset(options={"task_index": TASK})
    return until_over(env.step(action)[1:4] for action in actions)


def through_the_vector_env(suite, actions, limit, **_):
    needs_vector_env()
    envs = gymnasium.make_vec("shopfloor:WebShop-v0", 2, suite=suite.name, max_steps=limit)
    envs.reset(options={"task_index": [0, TASK]})
    return until_over([column[1] for column in envs.step(["", action])[1:4]] for action in actions)


def through_a_conversation(suite, actions, limit, **_):
    env = WebShopEnvironment(suite, max_steps=limit)

    def transitions(state):
        for action in actions:
            result = env.step(state, Action(action))
            state = result.next_state
            yield result.rewards.total, result.terminated, result.truncated

    return until_over(transitions(env.reset(options={"task_index": TASK})[0]))


def through_the_json_api(suite, actions, limit, server, **_):
    http = server()
    episode = http.post("/api/episodes", json={"task_index": TASK, "max_steps": limit}).raise_for_status().json()
    replies = (http.post(f"/api/episodes/{episode['id']}/step", json={"action": action}).json() for action in actions)
    ending = until_over((reply["reward"], reply["terminated"], reply["truncated"]) for reply in replies)
    assert http.get(f"/api/episodes/{episode['id']}").json()["steps"] == ending.steps
    return ending


def as_calls(suite, actions):
    """Where an agent acts only through tools, its way to waste a step is a call with bad arguments."""
    tool = next(tool for tool in suite.tools.tools.values() if tool.parameters.get("required"))
    return [suite.tools.call(action) or (tool.name, dict.fromkeys(tool.parameters["required"])) for action in actions]


def through_mcp(suite, actions, limit, server, **_):
    http = server()
    episode = http.post("/api/episodes", json={"task_index": TASK, "max_steps": limit}).raise_for_status().json()
    converse(f"{http.url}/api/episodes/{episode['id']}/mcp", as_calls(suite, actions))
    episode = http.get(f"/api/episodes/{episode['id']}").json()
    return Ending(episode["steps"], episode["truncated"], episode["reward"])


def through_a_command(suite, actions, limit, folder, **_):
    needs("mcp")
    return evaluated(suite, limit, folder, command=program(folder, suite, {TASK: as_calls(suite, actions)}))


def through_trl(suite, actions, limit, **_):
    env = trl.WebShopEnvironment(suite=suite.name, split="test", max_turns=limit)
    env.reset(task_index=TASK)
    for name, arguments in as_calls(suite, actions):
        getattr(env, name)(**arguments)
    return Ending(len(env.actions), not env.success, env.get_reward())


def through_inspect(suite, actions, limit, folder, **_):
    inspect_ai = needs("inspect_ai")
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    from shopfloor.hosts.inspect import webshop

    outputs = [
        ModelOutput.for_tool_call("mockllm", *call) if call else ModelOutput.from_content("mockllm", "Hello.")
        for call in map(suite.tools.call, actions)
    ]
    for output in outputs:
        output.usage = ModelUsage()
    (log,) = inspect_ai.eval(
        webshop(suite=suite.name, max_tasks=TASK + 1, max_turns=limit),
        get_model("mockllm/model", custom_outputs=outputs),
        sample_id=suite.describe(TASK).id,
        log_dir=str(folder),
        display="none",
    )
    assert log.status == "success", log.error
    score = log.samples[0].scores["shop_score"]
    return Ending(score.metadata["turns"], not score.value["success"], score.value["reward"])


INTERFACES = {name.removeprefix("through_"): value for name, value in globals().items() if name.startswith("through_")}


@pytest.fixture(scope="module")
def server(suite, tmp_path_factory):
    """Gives a client of the suite's server, which starts on first use."""
    with ExitStack() as stack:

        @cache
        def client():
            needs("uvicorn")
            from tests.server.serving import served

            return stack.enter_context(served(suite, tmp_path_factory.mktemp("server")))

        yield client


@pytest.mark.parametrize("script", ["with steps to spare", "on the last step", "one step short", "past the end"])
@pytest.mark.parametrize("interface", INTERFACES)
def test_the_same_actions_and_limit_give_the_same_ending(suite, interface, script, server, tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    actions, limit, ending = scripts(suite)[script]
    assert INTERFACES[interface](suite, actions, limit, folder=tmp_path, server=server) == ending


@pytest.mark.parametrize(("thoughts", "steps"), [("invalid", 1), ("counted", 1), ("free", 0)])
def test_a_think_action_counts_alike_wherever_its_rule_can_be_chosen(suite, thoughts, steps, tmp_path):
    best = suite.oracle(TASK)
    actions, limit = ["think[What now?]", *best], len(best)
    reward = 0.0 if steps else 1.0
    env = gymnasium.make("shopfloor:WebShop-v0", suite=suite.name, max_steps=limit, thoughts=thoughts)
    env.reset(options={"task_index": TASK})
    assert sum(env.step(action)[1] for action in actions) == reward
    chat = WebShopEnvironment(suite, max_steps=limit, thoughts=thoughts)
    state, _ = chat.reset(options={"task_index": TASK})
    for action in actions:
        state = chat.step(state, Action(action)).next_state
    agent = type("Scripted", (), {"act": lambda _, observation: actions[min(observation.turn, limit)]})
    run = evaluate(
        agent, suite=suite.name, max_tasks=TASK + 1, max_turns=limit, thoughts=thoughts, output=tmp_path, quiet=True
    )
    (trajectory,) = [each for each in run.trajectories if each.task == TASK]
    assert (trajectory.reward, trajectory.turns, state.metadata.step) == (reward, limit, limit)
    assert trajectory.state == state.hidden.shop_state.to_json() == env.unwrapped.state.to_json()


def test_a_step_is_pure_and_a_state_survives_json(suite):
    state = suite.reset(TASK)
    for action in ["", "\0[", *suite.oracle(TASK)]:
        saved, after = state.to_json(), suite.step(state, action)
        assert state.to_json() == saved
        assert suite.step(suite.state_from_json(saved), action) == after
        state = after
    assert (state.done, suite.result(state).reward, suite.result(state).success) == (True, state.reward, True)


@pytest.fixture(scope="module")
def runs(suite, tmp_path_factory):
    """The oracle's run and the random agent's, on the same tasks."""
    folder = tmp_path_factory.mktemp("runs")
    return [
        evaluate(agent, suite=suite.name, max_tasks=4, output=folder / agent, quiet=True)
        for agent in ("oracle", "random")
    ]


@pytest.fixture
def command(capsys):
    """Run a command that must succeed, and give its JSON."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            _shopfloor([*map(str, arguments), "--json"])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_report(runs, command):
    for run in runs:
        path = command("report", run.path)["path"]
        text = (run.path / path).read_text(encoding="utf-8")
        assert all(trajectory.task_id in text for trajectory in run.trajectories)


def test_rescore(runs, command):
    for run in runs:
        checked = command("rescore", run.path)
        assert (checked["matches"], checked["episodes"], checked["average_reward"]) == (True, 4, run.score)


def test_compare(runs, command):
    oracle, random = runs
    difference = command("compare", random.path, oracle.path)["runs"][1]["average_reward"]["difference"]
    assert difference == pytest.approx(oracle.score - random.score)
    assert difference > 0


@pytest.mark.parametrize("form", ["chat", "art", "grpo", "csv"])
def test_export(runs, command, form, tmp_path):
    oracle, path = runs[0], tmp_path / "exported"
    assert command("export", oracle.path, "--format", form, "--output", path)["episodes"] == 4
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file) if form == "csv" else map(json.loads, file))
    assert len(rows) == 4
    if form == "csv":
        assert math.fsum(float(row["reward"]) for row in rows) == pytest.approx(4 * oracle.score)
    if form == "chat":
        turns = [sum(message["role"] == "assistant" for message in row["messages"]) for row in rows]
        assert turns == [len(trajectory.steps) for trajectory in oracle.trajectories]
