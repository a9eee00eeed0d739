"""The record of the model calls that a user's own agent makes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from shopfloor.agents import Decision, OpenAIBackend, SamplingParams
from tests.evaluation.runs import play

PARAMS = SamplingParams()


@pytest.fixture
def backend(service):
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
