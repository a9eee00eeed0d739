"""The one agent loop. An episode's result depends on the settings, the task and the trial, and on nothing else."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from shopfloor.agents.agent import Decision, Observation, Turn
from shopfloor.agents.deadline import seconds_left, time_limit
from shopfloor.agents.failures import AgentError, ServiceError, SetupError, describe_error
from shopfloor.core.episode import Episode
from shopfloor.errors import MissingExtraError
from shopfloor.evaluation.agents import SCRIPTED_KINDS, make_agent
from shopfloor.evaluation.settings import REMOTE_KINDS, RunSettings
from shopfloor.evaluation.threads import AgentThread, run_to_end
from shopfloor.evaluation.trajectory import AGENT_ERROR, SERVICE_ERROR, TIMEOUT, TURN_LIMIT, Recorder, Trajectory

# A task's index and a trial's number.
Job = tuple[int, int]
# Plays the jobs of a run in any order, and hands each trajectory over. An error ends the call, and is raised.
Executor = Callable[[RunSettings, Iterator[Job], Callable[[Trajectory], None]], None]

# A backend that watches the deadline gets this long to say why it ran out.
_GRACE_SECONDS = 0.25
# A local model stops itself after the token that it is generating, and must not be cut off inside the library.
_LOCAL_GRACE_SECONDS = 60.0


class Player:
    """Plays a run's episodes with its agent. `agent` is a user's own class or object, if it was given directly."""

    def __init__(self, settings: RunSettings, agent: object = None) -> None:
        self._settings = settings
        self._suite = settings.shop.open()
        self._new_agent = make_agent(settings, self._suite, agent)

    def play_all(self, jobs: Iterator[Job], record: Callable[[Trajectory], None], concurrency: int = 1) -> None:
        # A local model answers one request at a time, and waiting for it would use up the others' time.
        run_to_end(self._play_all(jobs, record, 1 if self._settings.agent.kind == "local" else concurrency))

    async def play(self, task: int, trial: int) -> Trajectory:
        """Failures of the agent or the service are part of the record. Only what dooms the whole run is raised."""
        began = time.perf_counter()
        recorder = Recorder(Episode(self._suite, task, self._settings.rules))
        with time_limit((self._settings.timeout_ms or math.inf) / 1000), closing(AgentThread()) as thread:
            ended, error = await self._take_turns(recorder, trial, thread)
        return recorder.trajectory(trial, ended, (time.perf_counter() - began) * 1000, error)

    async def _play_all(self, jobs: Iterator[Job], record: Callable[[Trajectory], None], concurrency: int) -> None:
        async def work() -> None:
            for job in jobs:
                record(await self.play(*job))
                # An agent that never waits would leave no moment at which to cancel the run.
                await asyncio.sleep(0)

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _take_turns(self, recorder: Recorder, trial: int, thread: AgentThread) -> tuple[str, str | None]:
        episode, history, memory = recorder.episode, list[Turn](), dict[str, Any]()
        seed, agent = episode_seed(self._suite.seed, episode.task, trial), self._new_agent()
        while not episode.over:
            observation = Observation.of(episode, tuple(history), trial, seed, memory)
            try:
                decision = _as_decision(await self._ask(agent, observation, thread))
            except (SetupError, MissingExtraError):
                raise
            except _OutOfTimeError:
                # With a remote model, the time is spent waiting for the service, whose speed says nothing of the agent.
                ended = SERVICE_ERROR if self._settings.agent.kind in REMOTE_KINDS else TIMEOUT
                return ended, f"timeout after {self._settings.timeout_ms} ms"
            except ServiceError as error:
                return SERVICE_ERROR, str(error)
            except Exception as error:
                return AGENT_ERROR, describe_error(error)
            recorder.step(*decision)
            history.append(Turn(observation, decision))
        return TURN_LIMIT, None

    async def _ask(self, agent: Any, observation: Observation, thread: AgentThread) -> object:
        kind = self._settings.agent.kind
        if kind in SCRIPTED_KINDS:
            return agent.act(observation)
        is_async = inspect.iscoroutinefunction(agent.act)
        answer = asyncio.ensure_future(agent.act(observation) if is_async else thread.call(agent.act, observation))
        seconds = seconds_left() + (_LOCAL_GRACE_SECONDS if kind == "local" else _GRACE_SECONDS)
        try:
            await asyncio.wait([answer], timeout=None if seconds == math.inf else seconds)
            if answer.cancelled():
                raise AgentError("act was cancelled")
            if not answer.done() or (not seconds_left() and not answer.exception()):
                raise _OutOfTimeError
            return answer.result()
        finally:
            answer.cancel()


class _OutOfTimeError(Exception):
    """The episode's time ran out before the agent answered."""


def episode_seed(seed: int, task: int, trial: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {task} {trial}".encode()).digest()[:4], "big")


def _as_decision(answer: object) -> Decision:
    decision = answer if isinstance(answer, Decision) else Decision(answer)  # type: ignore[arg-type]
    if not isinstance(decision.action, str):
        raise AgentError(f"act returned {type(decision.action).__name__}, not an action such as 'search[mug]'")
    return decision
