"""Whole episodes through the official clients."""

import pytest

from tests.agents.services import Says, last_page
from tests.catalogues import make_pack, record
from tests.evaluation.runs import actions, play, play_model
from tests.support import needs


@pytest.fixture(params=["openai", "anthropic"])
def provider(request):
    needs(request.param)
    return request.param


@pytest.mark.parametrize("style", ["actions", "react", "tools"])
def test_a_model_that_plays_like_the_rule_scores_like_it(tmp_path, service, provider, style):
    run = play_model(tmp_path / "model", service, provider, style=style)
    assert [each.result for each in run.trajectories] == [each.result for each in play(tmp_path / "rule").trajectories]
    assert run.metrics["tokens"] == {"prompt": 90, "completion": 18, "total": 108}
    assert all(reply.raw["usage"] for episode in run.trajectories for reply in episode.replies)
    sent = str([request.body for request in service.requests[:1]])
    assert run.trajectories[0].instruction in sent
    assert run.trajectories[0].target.lower() not in sent.lower()


def test_useless_replies_spend_a_turn_and_the_conversation_stays_well_formed(tmp_path, service, provider):
    service.script += [
        Says(""),
        Says("I will not click[buy now].", finish="refusal"),
        Says("search[red mu", finish="length"),
        Says(calls=(("search", '{"query": "mu'),)),
        Says(calls=(("search", '{"words": "mug", "page": 2}'),)),
        Says(calls=(("teleport", "{}"),)),
    ]
    run = play_model(tmp_path, service, provider, style="tools", max_tasks=1)
    assert actions(run.trajectories[0])[:6] == ["__invalid__"] * 6
    assert (run.trajectories[0].ended, run.metrics["invalid_action_rate"]) == ("done", 6 / 9)
    assert run.metrics["finish_reasons"] == {"stop": 1, "tool_calls": 6, "length": 1, "refusal": 1}
    messages = [each for each in service.requests[-1].body["messages"] if each["role"] != "system"]
    assert [each["role"] == "assistant" for each in messages] == [False, True] * 8 + [False]
    assert all(each["content"] or each["tool_calls"] for each in messages)
    assert "nothing changed" in last_page(service.requests[1].body)


def test_a_lone_surrogate_in_a_title_does_not_stop_the_request(tmp_path, service, provider):
    pack = make_pack(tmp_path, [record(name="Mug \ud83d")])
    assert play_model(tmp_path / "run", service, provider, profile=str(pack.path)).metrics["endings"] == {"done": 1}
    assert "Mug ?" in last_page(service.requests[1].body)


def test_the_prompt_and_the_history_window_can_be_set(tmp_path, service):
    needs("openai")
    run = play_model(tmp_path, service, system_prompt="Be brief.", history=1, temperature=0.5, max_tokens=9)
    third = service.requests[2].body
    assert [message["role"] for message in third["messages"]] == ["system", "user", "assistant", "user"]
    assert (third["messages"][0]["content"], third["temperature"], third["max_tokens"]) == ("Be brief.", 0.5, 9)
    assert run.metrics["settings"]["system_prompt"] == "Be brief."
