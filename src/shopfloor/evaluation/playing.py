"""Playing one episode. The result depends on the settings, the task and the trial, and on nothing else."""

from __future__ import annotations

import ctypes
import gc
import hashlib
import math
import threading
import time
import traceback
from functools import lru_cache
from typing import Any

from shopfloor.agents.agent import Agent, Decision, Observation, Turn
from shopfloor.agents.deadline import seconds_left, time_limit
from shopfloor.agents.failures import AgentError, ServiceError, SetupError
from shopfloor.errors import MissingExtraError
from shopfloor.evaluation.agents import make_agent
from shopfloor.evaluation.episode import AGENT_ERROR, SERVICE_ERROR, TIMEOUT, TURN_LIMIT, Episode
from shopfloor.evaluation.settings import REMOTE_KINDS, RunSettings
from shopfloor.evaluation.visit import Visit, turns_allowed
from shopfloor.shop.actions import MAX_ACTION_LENGTH
from shopfloor.shop.suite import Suite

# A backend that watches the deadline gets this long to say why it ran out, before its thread is stopped.
_GRACE_SECONDS = 0.25
_LOCAL_GRACE_SECONDS = 60.0

_preparing = threading.Lock()


def play_episode(settings: RunSettings, task: int, trial: int) -> Episode:
    """Failures of the agent or the service are part of the record. Only what dooms the whole run is raised."""
    suite, agent = prepare(settings)
    return _Trial(settings, suite, agent, task, trial).play()


def prepare(settings: RunSettings) -> tuple[Suite[Any], Agent]:
    """The shop and the agent, made once in each process."""
    with _preparing:
        return _prepared(settings)


def forget_prepared() -> None:
    _prepared.cache_clear()
    gc.unfreeze()


@lru_cache(maxsize=1)
def _prepared(settings: RunSettings) -> tuple[Suite[Any], Agent]:
    suite = settings.shop.open()
    agent = make_agent(settings, suite)
    # Or else each full collection walks the libraries' objects while every episode waits.
    gc.freeze()
    return suite, agent


def episode_seed(seed: int, task: int, trial: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {task} {trial}".encode()).digest()[:4], "big")


class _Stopped(BaseException):
    """Raised inside an agent that is out of time. Its `except Exception` does not catch it."""


class _Trial:
    """The turns run in a thread of their own, so that an agent that never returns cannot hold up the run."""

    def __init__(self, settings: RunSettings, suite: Suite[Any], agent: Agent, task: int, trial: int) -> None:
        self._settings = settings
        self._agent = agent
        self._trial = trial
        self._instruction = suite.tasks[task].instruction
        self._seed = episode_seed(suite.seed, task, trial)
        self._turns = turns_allowed(settings.view, settings.max_turns or 0)
        self._seconds = (settings.timeout_ms or math.inf) / 1000
        self._visit = Visit(suite, task, settings.view, free_thoughts=self._turns)
        # Held while the shop is stepped, so that only the agent's own code is ever stopped.
        self._stepping = threading.Lock()
        self._ending: tuple[str, str | None] | BaseException | None = None

    def play(self) -> Episode:
        began = time.perf_counter()
        thread = threading.Thread(target=self._run, name="shopfloor-episode", daemon=True)
        thread.start()
        # A local model stops itself after the token in hand, and must not be cut off inside the library.
        grace = _LOCAL_GRACE_SECONDS if self._settings.agent.kind == "local" else _GRACE_SECONDS
        thread.join(min(self._seconds + grace, threading.TIMEOUT_MAX))
        with self._stepping:
            if self._ending is None:
                self._ending = self._out_of_time()
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Stopped)
                )
            if isinstance(self._ending, BaseException):
                raise self._ending
            ended, error = self._ending
            return self._visit.episode(self._trial, ended, (time.perf_counter() - began) * 1000, error)

    def _run(self) -> None:
        try:
            ending: tuple[str, str | None] | BaseException
            try:
                with time_limit(self._seconds):
                    ending = self._take_turns()
            except Exception as error:
                ending = error
            with self._stepping:
                self._ending = self._ending or ending
        except _Stopped:
            return

    def _take_turns(self) -> tuple[str, str | None]:
        visit, history, memory = self._visit, list[Turn](), dict[str, Any]()
        while not visit.state.done and visit.turns < self._turns:
            observation = self._observe(tuple(history), memory)
            try:
                decision = _as_decision(self._agent.act(observation))
            except (SetupError, MissingExtraError, _Stopped):
                raise
            except ServiceError as error:
                return SERVICE_ERROR, str(error)
            except BaseException as error:
                return AGENT_ERROR, _describe(error)
            with self._stepping:
                if not seconds_left():
                    return self._out_of_time()
                visit.take(decision)
            history.append(Turn(observation, decision))
        return TURN_LIMIT, None

    def _observe(self, history: tuple[Turn, ...], memory: dict[str, Any]) -> Observation:
        visit, screen = self._visit, self._visit.screen
        return Observation(
            instruction=self._instruction,
            page=visit.page,
            text=screen.text,
            clickables=screen.clickables,
            has_search_bar=screen.has_search_bar,
            valid=screen.valid,
            history=history,
            turns_left=self._turns - visit.turns,
            task=visit.state.task,
            trial=self._trial,
            seed=self._seed,
            memory=memory,
        )

    def _out_of_time(self) -> tuple[str, str]:
        # With a remote model, the time is spent waiting for the service, whose speed says nothing of the agent.
        ended = SERVICE_ERROR if self._settings.agent.kind in REMOTE_KINDS else TIMEOUT
        return ended, f"timeout after {self._settings.timeout_ms} ms"


def _as_decision(answer: object) -> Decision:
    decision = answer if isinstance(answer, Decision) else Decision(answer)  # type: ignore[arg-type]
    if not isinstance(decision.action, str):
        raise AgentError(f"act returned {type(decision.action).__name__}, not an action such as 'search[mug]'")
    # One character more than the shop reads is enough to keep the action invalid.
    return decision._replace(action=decision.action[: MAX_ACTION_LENGTH + 1])


def _describe(error: BaseException) -> str:
    if isinstance(error, AgentError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
