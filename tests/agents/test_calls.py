"""The record of the model calls that a user's own agent makes."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from shopfloor import open_run
from shopfloor.agents import AnthropicBackend, Decision, OpenAIBackend, Reply, SamplingParams, SetupError, record_call
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.rescore import rescore_run
from tests.agents.services import Says, error, shopper
from tests.evaluation.runs import edit_first_episode, play, play_model, read_lines
from tests.support import needs

PARAMS = SamplingParams()


@pytest.fixture
def backend(service):
    needs("pydantic_ai")
    return OpenAIBackend("tiny", base_url=f"{service.address}/v1", max_retries=0)


def page_of(observation):
    return f"{observation.text} \n{' '.join(f'click[{name}]' for name in observation.clickables)}"


def asking(observation):
    """A request that names its episode and its turn."""
    heading = f"Task {observation.task}, trial {observation.trial}, turn {observation.turn}"
    return [{"role": "system", "content": heading}, {"role": "user", "content": page_of(observation)}]


def in_a_loop(backend):
    class Agent:
        def act(self, observation):
            return chosen([backend.complete(asking(observation), PARAMS) for _ in range(5)])

    return Agent


def in_tasks(backend):
    class Agent:
        async def act(self, observation):
            return chosen(await asyncio.gather(*(backend.acomplete(asking(observation), PARAMS) for _ in range(5))))

    return Agent


def in_a_shared_pool(backend):
    pool = ThreadPoolExecutor(3)

    class Agent:
        def act(self, observation):
            return chosen(list(pool.map(lambda _: backend.complete(asking(observation), PARAMS), range(5))))

    return Agent


def chosen(replies):
    return Decision(replies[3].text, replies[3], notes={"candidates": len(replies)})


BEST_OF_FIVE = [in_a_loop, in_tasks, in_a_shared_pool]


@pytest.mark.parametrize("agent", BEST_OF_FIVE)
def test_every_call_is_recorded_in_its_own_turn(tmp_path, service, backend, agent):
    run = play(tmp_path, agent=agent(backend), concurrency=3)
    assert sum(episode.tokens for episode in run.trajectories) == 12 * len(service.requests) == 12 * 5 * 3 * 3
    sent = [request.body["messages"] for request in service.requests]
    for episode in run.trajectories:
        *turns, closing = episode.model_calls()
        assert not closing
        for turn, (step, calls) in enumerate(zip(episode.steps, turns, strict=True)):
            assert step.notes == {"candidates": 5}
            assert len(calls) == len(step.replies) == 5
            for call in calls:
                assert call.messages in sent
                assert call.messages[0]["content"] == f"Task {episode.task}, trial 1, turn {turn}"
                assert (call.model, call.reply.text) == ("tiny", step.action)


def acting(act):
    """An agent class with this function as its `act`."""
    return type("Agent", (), {"act": staticmethod(act)})


def test_a_call_from_a_bare_thread_is_noticed_and_given_to_no_episode(tmp_path, backend):
    def act(observation):
        thread = threading.Thread(target=backend.complete, args=(asking(observation), PARAMS))
        thread.start()
        thread.join()
        return backend.complete(asking(observation), PARAMS).text

    run = play(tmp_path, agent=acting(act), concurrency=3)
    assert [len(episode.replies) for episode in run.trajectories] == [3, 3, 3]
    (notice,) = (notice for notice in run.notices if "ThreadPoolExecutor" in notice)
    assert notice.startswith("In 3 of 3 episodes")
    assert rescore_run(run, lambda *_: None)["matches"]
    assert not play(tmp_path / "pool", agent=in_a_shared_pool(backend)).trajectories[0].result.notices


def test_an_edited_reply_is_counted_once(tmp_path, service, backend):
    def act(observation):
        reply = backend.complete(asking(observation), PARAMS)
        return Decision(reply.text, replace(reply, text=f"Edited: {reply.text}"))

    assert play(tmp_path, agent=acting(act)).metrics["tokens"]["total"] == 12 * len(service.requests)


def test_an_agent_reports_the_calls_of_its_own_client(tmp_path, service):
    client = needs("openai").OpenAI(base_url=f"{service.address}/v1", api_key="none")
    tools = [{"type": "function", "function": {"name": "search"}}, {"type": "function", "function": {"name": "click"}}]

    class Agent:
        def __init__(self):
            self.messages = []

        def act(self, observation):
            role = {"role": "tool", "tool_call_id": "c1"} if self.messages else {"role": "user"}
            self.messages.append({**role, "content": page_of(observation)})
            response = client.chat.completions.create(model="tiny", messages=self.messages, tools=tools)
            reply = record_call(self.messages, response, tools, cost=0.5)
            self.messages.append(response.choices[0].message)
            (call,) = reply.tool_calls
            return Decision(f"{call.name}[{next(iter(call.parsed_arguments().values()))}]", reply)

    run = play(tmp_path, agent=Agent, max_tasks=1)
    (episode,) = run.trajectories
    assert (episode.ended, episode.tokens, [reply.cost for reply in episode.replies]) == ("done", 36, [0.5] * 3)
    for request, (call,) in zip(service.requests, episode.model_calls()[:-1], strict=True):
        sent = [{name: value for name, value in each.items() if value} for each in request.body["messages"]]
        assert (call.messages, call.tools) == (sent, tools)


def test_what_record_call_cannot_read_is_named():
    choices = [{"message": {"content": text}} for text in ("first", "second")]
    assert record_call([], {"choices": choices}, choice=1).text == "second"
    for response in ("text", {"choices": []}, {"content": [{"text": "hello"}]}, None):
        with pytest.raises(UsageError, match=r"Reply\(text"):
            record_call([], response)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda _: Decision("search[mug]", {"choices": []}), "record_call gives one"),
        (lambda _: Decision("search[mug]", notes={(1, 2): "pair"}), "notes: A value cannot be recorded"),
        (lambda _: record_call("A prompt", Reply()), "lists of dicts"),
    ],
)
def test_what_cannot_be_recorded_is_a_crash_that_says_why(tmp_path, act, message):
    (episode,) = play(tmp_path, agent=acting(act), max_tasks=1).trajectories
    assert episode.ended == "crashed"
    assert message in episode.error


def test_notes_are_kept_as_they_were_in_their_turn(tmp_path):
    seen = []

    def act(observation):
        seen.append(np.float32(observation.turn))
        return Decision("search[mug]", notes=seen)

    (episode,) = play(tmp_path, agent=acting(act), max_tasks=1, max_turns=2).trajectories
    assert [step.notes for step in episode.steps] == [[0.0], [0.0, 1.0]]


def test_a_key_reaches_no_file(tmp_path, monkeypatch):
    key = "sk-" + "a1b2c3d4, " * 3 + "end"
    monkeypatch.setenv("OTHER_API_KEY", key)

    def act(observation):
        reply = record_call([{"role": "user", "content": f"My key, as I said, is {key}."}], Reply(f"I saw {key}"))
        return Decision("search[mug]", reply, notes=key)

    run = play(tmp_path, agent=acting(act), max_turns=2)
    assert not [path for path in tmp_path.iterdir() if path.is_file() and b"a1b2c3d4" in path.read_bytes()]
    assert run.trajectories[0].model_calls()[1][0].messages[0]["content"] == "My key, as I said, is [hidden]."


def as_messages(pages):
    return [[{"role": "user", "content": page} for page in pages]]


def as_one_line_under_a_count(pages):
    return [[{"role": "user", "content": f"You have seen {len(pages)} pages: {pages}"}]]


def for_an_actor_and_a_critic(pages):
    return [[{"role": "user", "content": "\n".join([role, *map(style, pages)])}] for role, style in ROLES]


ROLES = (("Act.", str.lower), ("Judge.", str.upper))


@pytest.mark.parametrize("requests", [as_messages, as_one_line_under_a_count, for_an_actor_and_a_critic])
def test_a_growing_history_is_stored_once(tmp_path, sample_shop, requests):
    titles = [sample_shop.tasks[task].instruction for task in range(60)]
    sent = []

    def act(observation):
        for messages in requests(titles[: observation.turn + 1]):
            sent.append(messages)
            record_call(messages, Reply())
        return "click[nothing]"

    run = play(tmp_path, agent=acting(act), max_tasks=1, max_turns=60)
    assert [call.messages for calls in run.trajectories[0].model_calls() for call in calls] == sent
    (line,) = read_lines(tmp_path / "episodes.jsonl")
    stored = json.dumps([call["request"] for step in line["steps"] for call in step["calls"]])
    assert len(stored) < 4 * len(json.dumps(requests(titles))) < len(json.dumps(sent)) / 5


def test_the_built_in_agent_s_prompts_are_not_stored_again(tmp_path, service):
    needs("pydantic_ai")
    play_model(tmp_path, service, max_tasks=1)
    (line,) = read_lines(tmp_path / "episodes.jsonl")
    assert [{"reply", "calls", "notes"} & set(step) for step in line["steps"]] == [{"reply"}] * 3


def test_a_damaged_call_is_named(tmp_path, backend):
    play(tmp_path, agent=in_a_loop(backend), max_tasks=1)
    edit_first_episode(tmp_path, lambda episode: episode["steps"][0]["calls"][0]["request"].pop())
    with pytest.raises(DataError, match="damaged"):
        open_run(tmp_path).trajectories[0].model_calls()


def thinker(ask):
    """An agent with state of its own, which thinks before each action and remembers every thought."""

    class Agent:
        def __init__(self):
            self.thoughts = []

        def act(self, observation):
            self.thoughts.append(ask([{"role": "user", "content": f"Think on: {self.thoughts}"}]).text)
            reply = ask(asking(observation))
            return Decision(reply.text, reply, notes=self.thoughts)

    return Agent


def failing_at(service, *numbers):
    """The model gives a new thought each time, and the service fails the requests with these numbers."""

    def answer(request):
        if len(service.requests) in numbers:
            return error(503)
        return Says(f"Thought {len(service.requests)}") if "Think on" in str(request.body) else shopper(request)

    return answer


def test_a_resume_rebuilds_an_agent_from_its_recorded_replies(tmp_path, service, backend):
    agent = thinker(lambda messages: backend.complete(messages, PARAMS))
    service.policy = failing_at(service, 4, 6, 10)
    (episode,) = play(tmp_path, agent=agent, max_tasks=1).trajectories
    assert (episode.ended, len(episode.steps), len(episode.closing_calls)) == ("service_error", 1, 1)
    for _ in range(3):
        (episode,) = play(tmp_path, agent=agent, resume=True).trajectories
    assert (episode.ended, len(service.requests)) == ("done", 12)
    assert episode.steps[-1].notes == ["Thought 1", "Thought 7", "Thought 11"]
    discarded = [call.reply.text for calls in episode.model_calls() for call in calls if call.discarded]
    assert discarded == ["Thought 3", "Thought 5", "Thought 9"]
    assert episode.tokens == 12 * (len(service.requests) - 3)


def test_calls_that_a_resume_must_repeat_are_counted(tmp_path, service):
    client = needs("openai").OpenAI(base_url=f"{service.address}/v1", api_key="none", max_retries=0)
    agent = thinker(lambda sent: record_call(sent, client.chat.completions.create(model="tiny", messages=sent)))
    service.policy = failing_at(service, 3)
    assert play(tmp_path, agent=agent, max_tasks=1).trajectories[0].ended == "crashed"
    (episode,) = play(tmp_path, agent=agent, resume=True).trajectories
    assert [[call.discarded for call in step.calls].count(True) for step in episode.steps] == [0, 2, 0]
    assert episode.tokens == 12 * (len(service.requests) - 1)


def seeds_sent(service):
    seeds = [request.body.get("generationConfig", request.body).get("seed") for request in service.requests]
    service.requests.clear()
    return seeds


@pytest.mark.parametrize("agent", BEST_OF_FIVE)
def test_a_sampling_seed_gives_each_call_a_seed_of_its_own(tmp_path, service, backend, agent):
    def seeds(name, **options):
        run = play(tmp_path / name, agent=agent(backend), max_tasks=1, trials=2, max_turns=2, **options)
        sent = seeds_sent(service)
        assert {call.seed for each in run.trajectories for step in each.steps for call in step.calls} == set(sent)
        return set(sent)

    first = seeds("first", sampling_seed=1)
    assert len(first) == 2 * 2 * 5
    assert first == seeds("same", sampling_seed=1, concurrency=2)
    assert not first & seeds("other", sampling_seed=2)
    assert seeds("none") == {None}


@pytest.mark.parametrize("params", [SamplingParams(seed=5), SamplingParams(extra={"seed": 5})])
def test_an_agent_s_own_seed_stands(tmp_path, service, backend, params):
    play(tmp_path, agent=acting(lambda seen: backend.complete(asking(seen), params).text), sampling_seed=1)
    assert set(seeds_sent(service)) == {5}


def test_a_backend_with_no_seed_refuses_the_flag_before_it_asks(tmp_path, service):
    needs("pydantic_ai")
    agent = in_a_loop(AnthropicBackend("claude-sonnet-4-6", base_url=service.address))
    with pytest.raises(SetupError, match=r"--sampling-seed.*--name"):
        play(tmp_path, agent=agent, sampling_seed=1)
    assert not service.requests
    assert play(tmp_path, agent=agent, max_tasks=1).complete


def test_thread_pools_are_left_as_they_were(tmp_path):
    class Searcher:
        def act(self, observation):
            return "search[mug]"

    before = ThreadPoolExecutor.submit
    play(tmp_path, agent=Searcher, max_turns=2, concurrency=2)
    assert ThreadPoolExecutor.submit is before
