import json

import pytest

from shopfloor.agents import SetupError
from tests.agents.services import Raw, error, shopper
from tests.evaluation.runs import actions, play
from tests.support import needs

MUG = "search[mug]"
SHAPES = [
    ({"tool_calls": [{"function": {"name": "webshop_action", "arguments": json.dumps({"command": MUG})}}]}, MUG),
    ({"tool_calls": [{"name": "BENCHMARK_ACTION", "arguments": {"action": MUG}}], "text": "click[no]"}, MUG),
    ({"params": {"tool_calls": [{"name": "other"}, {"name": "Webshop_Action", "arguments": {"command": MUG}}]}}, MUG),
    ({"params": {"BENCHMARK_ACTION": {"command": MUG}, "WEBSHOP_ACTION": "click[no]"}}, MUG),
    ({"params": {"WEBSHOP_ACTION": MUG, "action": "click[no]"}}, MUG),
    ({"params": {"WEBSHOP_ACTION": {"action": MUG}}}, MUG),
    ({"params": {"action": MUG}, "text": "<action>click[no]</action>"}, MUG),
    ({"params": {"action": {"action": MUG}}}, MUG),
    ({"text": f"click[no] <action> {MUG} </action>"}, MUG),
    ({"text": f"I will {MUG} now.", "thought": "click[no]", "actions": ["REPLY"]}, MUG),
    ({"params": {"action": "back"}}, "click[back to search]"),
    ({"text": "<action>buy</action>"}, "click[buy now]"),
    ({"params": {"action": "select_option[color, dark red]"}}, "click[dark red]"),
    ({"text": "Hello!"}, "__invalid__"),
    ({"text": None, "params": [1], "tool_calls": [None, {"name": "webshop_action", "arguments": "{"}]}, "__invalid__"),
]


@pytest.fixture(autouse=True)
def bridge(service, monkeypatch):
    needs("httpx")
    monkeypatch.setenv("ELIZA_BENCH_URL", service.address)
    monkeypatch.setenv("ELIZA_BENCH_TOKEN", "a-made-up-token")


def test_each_shape_of_reply(tmp_path, service):
    answers = (Raw(200, answer) for answer, _ in SHAPES)
    service.policy = lambda _: next(answers)
    (episode,) = play(tmp_path, agent="bridge", max_tasks=1, max_turns=len(SHAPES)).trajectories
    assert actions(episode) == [action for _, action in SHAPES]
    assert [reply.raw for reply in episode.replies] == [answer for answer, _ in SHAPES]


def test_what_the_server_is_sent(tmp_path, service):
    first, second = play(tmp_path, agent="bridge", max_tasks=1, trials=2).trajectories
    paths = [request.path.removeprefix("/api/benchmark/") for request in service.requests]
    assert paths == ["health", *["reset", "message", "message", "message"] * 2]
    assert {request.headers["Authorization"] for request in service.requests} == {"Bearer a-made-up-token"}
    ids = [request.body.get("context", request.body)["task_id"] for request in service.requests[1:]]
    assert service.requests[1].body == {"task_id": ids[0], "benchmark": "webshop"}
    assert (len(set(ids[:4])), len(set(ids[4:])), len(set(ids)), first.task_id == second.task_id) == (1, 1, 2, True)
    assert first.target.lower() not in json.dumps(service.requests[2].body).lower()
    text, context = service.requests[2].body["text"], service.requests[2].body["context"]
    assert first.instruction in text
    assert context["goal"] == context["instruction"] == first.instruction
    assert context["actionSpace"] == context["available_actions"] == ["search[<query>]"]
    assert (context["turn"], context["page"], context["tool_choice"]) == (0, "search", "required")
    assert f"lower than {context['budget']:.2f} dollars" in first.instruction
    assert context["tools"][0]["function"]["name"] == "webshop_action"
    assert all("a-made-up-token" not in path.read_text() for path in tmp_path.iterdir())


def test_a_wrong_token_stops_the_run(tmp_path, service):
    service.script.append(error(401))
    with pytest.raises(SetupError, match="ELIZA_BENCH_TOKEN"):
        play(tmp_path, agent="bridge")


def test_a_failing_server_is_not_the_agent_s_fault(tmp_path, service):
    service.policy = lambda _: error(500)
    assert play(tmp_path, agent="bridge", retries=1).metrics["endings"] == {"service_error": 3}


def test_a_resumed_episode_keeps_its_conversation(tmp_path, service):
    service.policy = lambda request: error(500) if len(service.requests) == 4 else shopper(request)
    assert not play(tmp_path, agent="bridge", max_tasks=1, retries=0).complete
    assert play(tmp_path, resume=True).complete
    bodies = [request.body for request in service.requests if request.body]
    assert len({body.get("context", body)["task_id"] for body in bodies}) == 1
    assert sum("context" not in body for body in bodies) == 1
