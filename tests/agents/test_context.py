"""A server that drops messages to fit its context stops the run, and no other server does."""

import json

import pytest

from shopfloor.agents import SetupError
from shopfloor.evaluation.run import open_run
from tests.agents.services import Raw, browser, error, is_probe
from tests.evaluation.runs import play, play_model
from tests.support import needs

REASONING = "Let me think. " * 100


@pytest.fixture(autouse=True)
def library():
    needs("pydantic_ai")


def tokens(messages):
    return sum(4 + len(message["content"]) // 3 for message in messages)


def answering(count):
    """Plays like `browser`, with the usage that `count` gives for the messages."""

    def policy(request):
        is_extra = request.body.get("max_tokens") == 16 or is_probe(request)
        message = {"content": "OK" if is_extra else browser(request).text, "reasoning_content": REASONING}
        usage = count(request.body["messages"])
        return usage if isinstance(usage, Raw) else Raw(200, {"choices": [{"message": message}], "usage": usage})

    return policy


def dropping(context, place):
    """Drops the message in this place until the rest fit."""

    def count(messages):
        kept = list(messages)
        while tokens(kept) > context and len(kept) > place + 1:
            del kept[place]
        return {"prompt_tokens": min(context, tokens(kept))}

    return count


def counting_cache_apart(is_reported):
    earlier = []

    def count(messages):
        shared = [end for end in range(len(messages)) if any(each[:end] == messages[:end] for each in earlier)]
        cached = tokens(messages[: max(shared, default=0)])
        earlier.append(messages)
        return {
            "prompt_tokens": tokens(messages) - cached,
            "prompt_tokens_details": {"cached_tokens": cached * is_reported},
        }

    return count


def dropping_reasoning(messages):
    """Every second request counts all earlier reasoning, and the others none."""
    replies = sum(message["role"] == "assistant" for message in messages)
    return {"prompt_tokens": tokens(messages) + replies % 2 * replies * len(REASONING)}


@pytest.mark.parametrize("place", [1, 2], ids=["the oldest", "the middle"])
def test_a_loss_of_context_stops_the_run_until_the_context_is_larger(tmp_path, service, place):
    service.policy = answering(dropping(10**6, place))
    healthy = play_model(tmp_path / "healthy", service, max_tasks=6)
    assert len(service.requests) == sum(each.turns for each in healthy.trajectories)
    service.policy = answering(dropping(1200, place))
    with pytest.raises(SetupError, match=r"(?s)drops part of the conversation.*OLLAMA_CONTEXT_LENGTH.*--resume"):
        play_model(tmp_path / "run", service, max_tasks=6)
    steps = sum(each.turns for each in open_run(tmp_path / "run").trajectories)
    with pytest.raises(SetupError, match="drops part"):
        play(tmp_path / "run", resume=True)
    stopped = open_run(tmp_path / "run")
    assert (stopped.score, sum(each.turns for each in stopped.trajectories)) == (None, steps)
    service.policy = answering(dropping(10**6, place))
    resumed = play(tmp_path / "run", resume=True)
    assert [each.actions for each in resumed.trajectories] == [each.actions for each in healthy.trajectories]


def test_a_template_s_one_message_that_is_cut_is_noticed(tmp_path, service):
    (tmp_path / "prompt.j2").write_text("{{ 'Read this. ' * 400 }}{{ page }}")
    service.policy = answering(dropping(512, 1))
    with pytest.raises(SetupError, match="drops part"):
        play_model(tmp_path / "run", service, prompt_template=tmp_path / "prompt.j2")


HEALTHY = {
    "reports its cache apart": lambda: counting_cache_apart(is_reported=True),
    "leaves its cache out": lambda: counting_cache_apart(is_reported=False),
    "drops old reasoning": lambda: dropping_reasoning,
    "gives no count": lambda: lambda messages: None,
    "gives one count": lambda: lambda messages: {"prompt_tokens": 1000},
}


@pytest.mark.parametrize("server", HEALTHY)
@pytest.mark.parametrize("history", [None, 2])
def test_other_ways_of_counting_raise_no_alarm_and_cost_few_requests(tmp_path, service, server, history):
    count = HEALTHY[server]()
    service.policy = answering(count)
    if history:
        service.policy = lambda request: Raw(
            200, {"choices": [{"message": {"content": "search[mug]"}}], "usage": count(request.body["messages"])}
        )
    run = play_model(tmp_path, service, max_tasks=20, max_turns=13, history=history)
    assert run.complete
    assert len(service.requests) <= 1.2 * sum(each.turns for each in run.trajectories)


def test_a_server_that_refuses_the_padded_prompt_drops_nothing(tmp_path, service):
    plain = answering(dropping_reasoning)
    service.policy = lambda request: error(400) if '"max_tokens": 16' in json.dumps(request.body) else plain(request)
    assert play_model(tmp_path, service).metrics["endings"] == {"done": 3}
