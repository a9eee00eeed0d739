"""The one agent loop. An episode's result depends on the settings, the task and the trial, and on nothing else."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import math
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from contextvars import copy_context
from functools import partial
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
_WITH_OWN_ENDING = (AgentError, CrashError, ServiceError, SetupError, MissingExtraError)


class Job(NamedTuple):
    """An episode to play. It goes on after the turns that were `taken` before an interruption."""

    task: int
    trial: int
    taken: Sequence[AnsweredTurn] = ()
    # The model calls of the turn that was interrupted. They are paid for, so the episode keeps them.
    discarded: Sequence[SavedCall] = ()


Record = Callable[[Trajectory | AnsweredTurn], None]
# Yields each observation that the agent must answer, and is sent its decision.
_Turns = Generator[Observation, Decision, None]


class RunStop:
    """The first reason to stop the run. After it no turn begins, but those under way end and are recorded."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.error: Exception | None = None
        self._loop = asyncio.get_running_loop()
        self.overdue: asyncio.Future[None] = self._loop.create_future()
        # Blocking agents take their steps in their own threads. Whatever uses the suite or the record holds this.
        self.lock = threading.RLock()

    def record(self, event: Trajectory | AnsweredTurn) -> None:
        """Record a turn or an episode. An error in doing so stops the run."""
        with self.lock:
            try:
                self._record(event)
            except Exception as error:
                self.because(error)

    def because(self, error: Exception) -> None:
        """Stop the run for this reason, unless it is stopping already. Any thread may call it."""
        with self.lock:
            if self.error is None:
                self.error = error
                self._loop.call_soon_threadsafe(self._loop.call_later, _SECONDS_TO_STOP, self.overdue.set_result, None)


class AgentLoop:
    """One episode, from its last recorded turn to its end.

    All its turns are played in one task, or for a blocking agent in one thread, while `run` watches the clock. To hand
    each turn from one thread to another would cost several times as much as the shop's step.
    """

    def __init__(self, config: RunConfig, job: Job, stop: RunStop) -> None:
        with stop.lock:
            episode = Episode(config.episodes.suite, job.task, config.episodes.rules)
            self._recorder = Recorder(episode)
        self._timeout_ms = config.timeout_ms
        self._crash_ending = config.crash_ending
        self._traits = config.agent.traits
        self._episode = episode
        self._job = job
        self._stop = stop
        self._seed = episode_seed(episode.suite.spec.seed, job.task, job.trial, config.agent.sampling_seed)
        self._history: list[Turn] = []
        self._memory: dict[str, Any] = {}
        self._thread = AgentThread()
        # Once this is set, an answer comes too late.
        self._has_ended = False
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

    def seed_of_turn(self, turn: int) -> int | None:
        """The seed of the model calls after this many turns. Without a sampling seed there is none."""
        return self._seed + turn if self._is_seeded else None

    async def run(self, agent: Any) -> Trajectory:
        """Let the agent play the episode, and give its trajectory."""
        # The built-in agents make one call a turn, whose prompt can be built again.
        capture = captured_calls() if self._traits.is_users_code else nullcontext(self._calls)
        with self._clock.as_current(), closing(self._thread), capture as self._calls:
            ended, error = await self._ending(agent)
        with self._stop.lock:
            trajectory = self._recorder.trajectory(self._job.trial, ended, self._clock.used * 1000, error)
        self._discard_calls()
        return trajectory.with_closing_calls(self._discarded, self._calls.strays)

    async def _ending(self, agent: Any) -> tuple[str, str | None]:
        try:
            with self._stop.lock:
                recorded = self._restore()
            if self._goes_on:
                await self._play(agent, recorded)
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

    @property
    def _goes_on(self) -> bool:
        return not self._episode.over and not self._stop.error

    def _restore(self) -> list[list[ModelCall]]:
        """Take the recorded steps again, and give the model calls of each."""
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
        return recorded

    def _turns(self, agent: Any, recorded: list[list[ModelCall]]) -> _Turns:
        """Bring the agent to where it was, and then take turns until the episode is over or the run stops."""
        taken = self._job.taken
        if taken and taken[-1].memory is not None:
            self._memory |= taken[-1].memory
        elif taken and self._traits.is_users_code:
            # State that could not be saved is rebuilt by showing the agent its turns. The recorded actions stand.
            with self._clock.paused():
                for (observation, _), calls in zip(self._history, recorded, strict=True):
                    self._calls.begin_turn(self.seed_of_turn(observation.turn), calls)
                    yield observation
            self._discard_calls()
        while self._goes_on:
            observation = self._observe()
            self._calls.begin_turn(self.seed_of_turn(observation.turn))
            decision = yield observation
            self._end_turn(agent, observation, decision)

    def _end_turn(self, agent: Any, observation: Observation, decision: Decision) -> None:
        self._step(observation, decision, [*self._discarded, *self._calls.take()])
        self._discarded = []
        step = self._recorder.steps[-1]
        if step.reply or step.calls or (not self._traits.is_baseline and not self._episode.over):
            memory = None if keeps_state(agent) else saved_memory(self._memory)
            self._stop.record(AnsweredTurn(self._job.task, self._job.trial, step, self._clock.used, memory))

    def _observe(self) -> Observation:
        return Observation.of(self._episode, tuple(self._history), self._job.trial, self._seed, self._memory)

    def _discard_calls(self) -> None:
        self._discarded += [call._replace(discarded=True) for call in self._calls.take()]

    def _step(self, observation: Observation, decision: Decision, calls: Sequence[ModelCall]) -> None:
        self._recorder.step(*decision, calls)
        self._history.append(Turn(observation, decision))

    async def _play(self, agent: Any, recorded: list[list[ModelCall]]) -> None:
        with closing(self._turns(agent, recorded)) as turns:
            if self._traits.is_scripted:
                self._play_blocking(agent, turns)
            elif inspect.iscoroutinefunction(agent.act):
                await self._wait_in_time(asyncio.create_task(self._play_async(agent, turns)))
            else:
                await self._wait_in_time(self._thread.start(partial(self._play_blocking, agent, turns)))

    def _play_blocking(self, agent: Any, turns: _Turns) -> None:
        observation = self._advance(turns, None)
        while observation:
            with _AS_CRASH:
                # What the agent sets in its context must not reach the suite.
                answer = copy_context().run(agent.act, observation)
            observation = self._advance(turns, self._accepted(answer))

    async def _play_async(self, agent: Any, turns: _Turns) -> None:
        observation = self._advance(turns, None)
        while observation:
            # An agent that never waits would leave no moment at which to cancel the run.
            await asyncio.sleep(0)
            with _AS_CRASH:
                answer = await agent.act(observation)
            observation = self._advance(turns, self._accepted(answer))

    def _accepted(self, answer: Any) -> Decision:
        if not self._traits.is_scripted and not self._clock.left:
            raise OutOfTimeError
        return _decision_of(answer)

    def _advance(self, turns: _Turns, decision: Decision | None) -> Observation | None:
        """Act on the agent's decision, if it has made one, and give what it must answer next."""
        with self._stop.lock:
            if self._has_ended:
                return None
            try:
                return next(turns) if decision is None else turns.send(decision)
            except StopIteration:
                return None

    async def _wait_in_time(self, playing: asyncio.Future[Any]) -> None:
        try:
            # The clock may be paused or set back meanwhile.
            while not playing.done() and (left := self._clock.left):
                await asyncio.wait([playing], timeout=None if left == math.inf else max(left, _SHORTEST_WAIT))
            if playing.cancelled():
                raise CrashError("act was cancelled")
            if not playing.done():
                raise OutOfTimeError
            playing.result()
        finally:
            self._has_ended = True
            # A step that is under way is finished and recorded, so only the agent's own code is ever interrupted.
            with self._stop.lock:
                was_playing = playing.cancel()
            if was_playing and self._traits.is_prompted:
                # A local model must stop before the next episode asks it.
                await asyncio.wait([playing])


class _AsCrash:
    """A block of the agent's code, in which an error that has no ending of its own is a crash."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, _WITH_OWN_ENDING):
            raise CrashError(describe_error(error)) from error


_AS_CRASH = _AsCrash()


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
