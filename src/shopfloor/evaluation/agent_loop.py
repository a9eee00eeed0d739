"""The one agent loop. An episode's result depends on the settings, the task and the trial, and on nothing else."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

from shopfloor.agents.agent import Decision, Observation, Turn
from shopfloor.agents.clock import Clock
from shopfloor.agents.custom import keeps_state
from shopfloor.agents.errors import (
    AgentError,
    CrashError,
    OutOfTimeError,
    RefusedError,
    ServiceError,
    SetupError,
    describe_error,
)
from shopfloor.agents.models.backend import Reply
from shopfloor.agents.models.calls import CallLog, ModelCall, captured_calls, json_copy
from shopfloor.core.episode import Episode
from shopfloor.errors import MissingExtraError, UsageError
from shopfloor.evaluation.journal import AnsweredTurn, saved_memory
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.threads import AgentThread
from shopfloor.evaluation.trajectory import (
    AGENT_ERROR,
    DONE,
    REFUSED,
    SERVICE_ERROR,
    STOPPED,
    TIMEOUT,
    TURN_LIMIT,
    Recorder,
    SavedCall,
    Trajectory,
    restored_calls,
)
from shopfloor.storage.excerpts import TextSeries

# When a run stops, replies that are under way are already paid for, so they get this long to arrive.
_SECONDS_TO_STOP = 60.0
_SHORTEST_WAIT = 0.01


class Job(NamedTuple):
    """An episode to play. It goes on after the turns that were `taken` before an interruption."""

    task: int
    trial: int
    taken: Sequence[AnsweredTurn] = ()
    # The model calls of the turn that was interrupted. They are paid for, so the episode keeps them.
    discarded: Sequence[SavedCall] = ()


Record = Callable[[Trajectory | AnsweredTurn], None]


class RunStop:
    """The first reason to stop the run. After it no turn begins, but those under way end and are recorded."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.error: Exception | None = None
        self.overdue: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def record(self, event: Trajectory | AnsweredTurn) -> None:
        """Record a turn or an episode. An error in doing so stops the run."""
        try:
            self._record(event)
        except Exception as error:
            self.because(error)

    def because(self, error: Exception) -> None:
        """Stop the run for this reason, unless it is stopping already."""
        if self.error is None:
            self.error = error
            asyncio.get_running_loop().call_later(_SECONDS_TO_STOP, self.overdue.set_result, None)


class AgentLoop:
    """One episode, from its last recorded turn to its end."""

    def __init__(self, config: RunConfig, episode: Episode[Any], job: Job, stop: RunStop) -> None:
        self._timeout_ms = config.timeout_ms
        self._crash_ending = config.crash_ending
        self._traits = config.agent.traits
        self._episode = episode
        self._job = job
        self._stop = stop
        self._recorder = Recorder(episode)
        self._seed = episode_seed(episode.suite.spec.seed, job.task, job.trial, config.agent.sampling_seed)
        self._history: list[Turn] = []
        self._memory: dict[str, Any] = {}
        self._thread = AgentThread()
        self._is_seeded = config.agent.sampling_seed is not None
        self._calls = CallLog()
        # Calls that are paid for, but led to no action. The next step keeps them.
        self._discarded: list[ModelCall] = []
        limit = (config.timeout_ms or math.inf) / 1000
        used = job.taken[-1].seconds if job.taken else 0.0
        self._clock = Clock(limit, used, times_models=config.times_models)

    @property
    def history(self) -> tuple[Turn, ...]:
        """The turns so far."""
        return tuple(self._history)

    async def run(self, agent: Any) -> Trajectory:
        """Let the agent play the episode, and give its trajectory."""
        # The built-in agents make one call a turn, whose prompt can be built again.
        capture = captured_calls() if self._traits.is_users_code else nullcontext(self._calls)
        with self._clock.as_current(), closing(self._thread), capture as self._calls:
            ended, error = await self._ending(agent)
        trajectory = self._recorder.trajectory(self._job.trial, ended, self._clock.used * 1000, error)
        self._discard_calls()
        return trajectory.with_closing_calls(self._discarded, self._calls.strays)

    async def _ending(self, agent: Any) -> tuple[str, str | None]:
        try:
            await self._restore(agent)
            while not self._episode.over and not self._stop.error:
                await self._take_turn(agent)
        except (SetupError, MissingExtraError) as error:
            self._stop.because(error)
        except OutOfTimeError:
            return TIMEOUT, f"timeout after {self._timeout_ms} ms"
        except ServiceError as error:
            return SERVICE_ERROR, str(error)
        except RefusedError as error:
            return REFUSED, str(error)
        except CrashError as error:
            return self._crash_ending, str(error)
        except AgentError as error:
            return AGENT_ERROR, str(error)
        if self._episode.over:
            return DONE if self._episode.terminated else TURN_LIMIT, None
        return STOPPED, str(self._stop.error)

    async def _restore(self, agent: Any) -> None:
        """Take the recorded steps again, and bring the agent to where it was."""
        taken = self._job.taken
        *recorded, self._discarded = restored_calls((turn.step for turn in taken), self._job.discarded, TextSeries())
        for turn, calls in zip(taken, recorded, strict=True):
            decision = turn.step.decision
            own = turn.step.own_call
            if own is not None and calls[own].reply == decision.reply:
                # The very object, since another call may have got an equal reply.
                decision = decision._replace(reply=calls[own].reply)
            self._step(self._observe(), decision, calls)
            self._recorder.require_replayed(turn.step)
        if taken and taken[-1].memory is not None:
            self._memory |= taken[-1].memory
        elif self._traits.is_users_code and not self._episode.over:
            # State that could not be saved is rebuilt by showing the agent its turns. The recorded actions stand.
            with self._clock.paused():
                for (observation, _), calls in zip(self._history, recorded, strict=True):
                    self._calls.begin_turn(self._turn_seed(observation), calls)
                    await self._ask(agent, observation)
            self._discard_calls()

    async def _take_turn(self, agent: Any) -> None:
        observation = self._observe()
        self._calls.begin_turn(self._turn_seed(observation))
        decision = await self._ask(agent, observation)
        self._step(observation, decision, [*self._discarded, *self._calls.take()])
        self._discarded = []
        step = self._recorder.steps[-1]
        if step.reply or step.calls or (not self._traits.is_baseline and not self._episode.over):
            memory = None if keeps_state(agent) else saved_memory(self._memory)
            self._stop.record(AnsweredTurn(self._job.task, self._job.trial, step, self._clock.used, memory))

    def _observe(self) -> Observation:
        return Observation.of(self._episode, tuple(self._history), self._job.trial, self._seed, self._memory)

    def _turn_seed(self, observation: Observation) -> int | None:
        return observation.seed + observation.turn if self._is_seeded else None

    def _discard_calls(self) -> None:
        self._discarded += [call._replace(discarded=True) for call in self._calls.take()]

    def _step(self, observation: Observation, decision: Decision, calls: Sequence[ModelCall]) -> None:
        self._recorder.step(*decision, calls)
        self._history.append(Turn(observation, decision))

    async def _ask(self, agent: Any, observation: Observation) -> Decision:
        try:
            is_scripted = self._traits.is_scripted
            answer = agent.act(observation) if is_scripted else await self._ask_in_time(agent, observation)
        except (AgentError, CrashError, ServiceError, SetupError, MissingExtraError):
            raise
        except Exception as error:
            raise CrashError(describe_error(error)) from error
        return _decision_of(answer)

    async def _ask_in_time(self, agent: Any, observation: Observation) -> Any:
        act = agent.act
        clock = self._clock
        is_async = inspect.iscoroutinefunction(act)
        answer = asyncio.ensure_future(act(observation) if is_async else self._thread.call(act, observation))
        try:
            # The clock may be paused or set back meanwhile.
            while not answer.done() and (left := clock.left):
                await asyncio.wait([answer], timeout=None if left == math.inf else max(left, _SHORTEST_WAIT))
            if answer.cancelled():
                raise CrashError("act was cancelled")
            if not answer.done() or (not clock.left and not answer.exception()):
                raise OutOfTimeError
            return answer.result()
        finally:
            if answer.cancel() and self._traits.is_prompted:
                # A local model must stop before the next episode asks it.
                await asyncio.wait([answer])


def _decision_of(answer: Any) -> Decision:
    """What `act` returned, checked, and with its notes as a run stores them."""
    decision = answer if isinstance(answer, Decision) else Decision(answer)
    if not isinstance(decision.action, str):
        raise CrashError(f"act returned {type(decision.action).__name__}, not an action such as 'search[mug]'")
    if not isinstance(decision.reply, Reply | None):
        raise CrashError(f"a Decision's reply is {type(decision.reply).__name__}, not a Reply. record_call gives one")
    if decision.notes is None:
        return decision
    try:
        return decision._replace(notes=json_copy(decision.notes))
    except UsageError as error:
        raise CrashError(f"a Decision's notes: {error}") from error


def episode_seed(seed: int, task: int, trial: int, sampling_seed: int | None = None) -> int:
    """The seed that an agent gets in one episode."""
    source = f"{seed} {task} {trial}"
    if sampling_seed is not None:
        source += f" {sampling_seed}"
    return int.from_bytes(hashlib.sha256(source.encode()).digest()[:4], "big")
