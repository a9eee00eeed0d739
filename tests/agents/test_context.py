"""A server that drops messages to fit its context stops the run, and no other server does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from shopfloor.agents import OpenAIBackend, SamplingParams, SetupError, record_call
from shopfloor.evaluation.display import usage
from shopfloor.evaluation.run import open_run
from tests.agents.services import Raw, browser, error, is_probe
from tests.evaluation.runs import play, play_model
from tests.support import needs

REASONING = "Let me think. " * 100
# It has more words and marks than a quarter of its characters.
DENSE_REPLY = "a - b " * 100 + "\nsearch[shirt]"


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


def estimating(service, context=10**6):
    """Has the service count a token for four characters, and drop the oldest messages. Gives the list of its counts."""
    counts = []

    def estimate(messages):
        return sum(len(message["content"]) for message in messages) // 4

    def policy(request):
        kept = list(request.body["messages"])
        while estimate(kept) > context and len(kept) > 2:
            del kept[1]
        counts.append(estimate(kept))
        used = {"prompt_tokens": counts[-1], "completion_tokens": 2, "cost": 0.25}
        return Raw(200, {"choices": [{"message": {"content": DENSE_REPLY}}], "usage": used})

    service.policy = policy
    return counts


def probes_of(service):
    return [place for place, request in enumerate(service.requests) if request.body.get("max_tokens") == 16]


LONG_EPISODES = {"max_tasks": 2, "max_turns": 8}


def test_probes_are_few_and_are_counted_in_the_totals_and_apart(tmp_path, service):
    counts = estimating(service)
    run = play_model(tmp_path, service, **LONG_EPISODES)
    probes = probes_of(service)
    assert 1 <= len(probes) <= 2
    metrics = open_run(tmp_path).metrics
    assert (metrics["tokens"]["total"], metrics["cost"]) == (sum(counts) + 2 * len(counts), 0.25 * len(counts))
    probed = sum(counts[place] + 2 for place in probes)
    assert (metrics["probe_tokens"], metrics["probe_cost"]) == (probed, 0.25 * len(probes))
    assert usage(metrics)["Context probes"] == f"{probed:,} of those tokens and ${0.25 * len(probes):.4f}"
    assert sum(episode.tokens for episode in run.trajectories) == metrics["tokens"]["total"]
    for rows in (list(run.steps()), list(run.episodes())):
        totals = [sum(row[key] for row in rows) for key in ("prompt_tokens", "probe_tokens", "model_calls")]
        assert totals == [sum(counts), probed, len(counts) - len(probes)]


def test_a_probe_counts_towards_the_cost_limit(tmp_path, service):
    estimating(service)
    play_model(tmp_path / "whole", service, **LONG_EPISODES)
    requests = probes_of(service)[0] + 1
    service.requests.clear()
    run = play_model(tmp_path / "limited", service, max_cost=0.25 * requests, **LONG_EPISODES)
    assert (len(service.requests), run.metrics["cost"]) == (requests, 0.25 * requests)


@pytest.mark.parametrize("turn", [4, 6, 8])
def test_a_server_whose_rate_is_known_is_stopped_at_its_first_loss(tmp_path, service, turn):
    estimating(service)
    healthy = play_model(tmp_path / "healthy", service, **LONG_EPISODES)
    assert probes_of(service)[0] < turn
    estimating(service, context=healthy.trajectories[0].steps[turn - 1].reply.prompt_tokens - 1)
    with pytest.raises(SetupError, match="drops part"):
        play_model(tmp_path / "run", service, **LONG_EPISODES)
    assert open_run(tmp_path / "run").trajectories[0].turns == turn - 1


def test_samples_of_one_prompt_share_a_probe(service):
    estimating(service)
    backend = OpenAIBackend("tiny", base_url=f"{service.address}/v1")
    messages = [{"role": "user", "content": "mug [SEP] " * 200}]
    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(lambda _: backend.complete(messages, SamplingParams()), range(5)))
    assert len(service.requests) == 6
    assert [probe.prompt_tokens for reply in replies for probe in reply.probes] == [508]


@pytest.mark.parametrize(
    ("model", "stated", "cost"),
    [("tiny", 0.5, 0.5), ("gpt-4o", 0.5, 0.5), ("tiny", 0, 0.0), ("tiny", -1, None), ("tiny", {"total": 1}, None)],
)
def test_a_price_that_the_server_states_is_the_cost(service, model, stated, cost):
    used = {"prompt_tokens": 10, "completion_tokens": 2, "cost": stated}
    service.script.append(Raw(200, {"model": model, "choices": [{"message": {"content": "OK"}}], "usage": used}))
    messages = [{"role": "user", "content": "Hello"}]
    reply = OpenAIBackend(model, base_url=f"{service.address}/v1").complete(messages, SamplingParams())
    assert reply.cost == record_call(messages, reply.raw).cost == cost
