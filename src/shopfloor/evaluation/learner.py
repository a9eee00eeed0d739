"""Playing an agent that learns: one instance, one episode at a time, and told how each one ended."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from shopfloor.agents.agent import Observation
from shopfloor.agents.custom import make_agent, saves_state
from shopfloor.agents.errors import ServiceError, SetupError, describe_error
from shopfloor.agents.models.calls import captured_calls
from shopfloor.errors import MissingExtraError
from shopfloor.evaluation.agent_loop import AgentLoop, Job, Record, RunStop
from shopfloor.evaluation.feedback import outcome_of
from shopfloor.evaluation.learner_file import LearnerFile
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.runner import Evaluation, play_jobs
from shopfloor.evaluation.threads import call_in_caller, run_to_end
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.redaction import redacted


def play_learner(evaluation: Evaluation, config: RunConfig, jobs: Iterator[Job], record: Record) -> None:
    """Play the jobs in their order with the evaluation's agent, from its saved state if it has one."""

    async def play_all() -> None:
        learner = _Learner(config, evaluation.own_agent, evaluation.learner_file)
        await learner.start()
        await play_jobs(learner.play, jobs, record, 1)

    run_to_end(play_all())


class _Learner:
    """A user's agent that learns. All its code runs where its `act` does, since it may be bound to a thread."""

    def __init__(self, config: RunConfig, agent: Any, file: LearnerFile) -> None:
        self._config = config
        self._agent = agent
        self._file = file
        self._is_async = inspect.iscoroutinefunction(agent.act)
        # An `act` whose time ran out must end before anything else begins.
        self._busy = asyncio.Lock()

    async def start(self) -> None:
        """Make the agent if it is a class, and give it its saved state."""
        if inspect.isclass(self._agent):
            self._agent = await self._call(partial(make_agent, self._config.agent.model or "", self._agent))
        if self._file.restored is not None:
            await self._call_method("load_state_dict", self._file.restored)
        else:
            await self._stage_state()
            self._file.commit([])

    async def act(self, observation: Observation) -> Any:
        """The agent's answer."""
        return await self._call(partial(self._agent.act, observation))

    async def play(self, job: Job, stop: RunStop) -> Trajectory:
        """Play an episode. If it is scored, tell the agent how it ended, and stage the state that follows."""
        config = self._config
        suite = config.episodes.suite
        # `on_episode` runs in the agent's thread, and its time must not be on this episode's clock.
        await call_in_caller(lambda: None)
        loop = AgentLoop(config, job, stop)
        episode = await loop.run(self)
        if not episode.is_scored:
            return episode
        is_retired = config.until_success and episode.result.success
        trials_left = 0 if is_retired else (config.trials or 1) - job.trial
        with captured_calls(loop.seed_of_turn(len(episode.steps))) as calls:
            await self._call_method("on_episode_end", outcome_of(episode, loop.history, suite, trials_left))
        await self._stage_state()
        return episode.with_closing_calls(calls.take(), calls.strays)

    async def _stage_state(self) -> None:
        if saves_state(self._agent):
            self._file.stage(await self._call_method("state_dict"))

    async def _call_method(self, name: str, *arguments: object) -> object:
        """Call a method other than `act`. Its failure leaves the agent's state in doubt, so it stops the run."""
        try:
            return await self._call(partial(getattr(self._agent, name), *arguments))
        except (SetupError, MissingExtraError):
            raise
        except ServiceError as error:
            raise ServiceError(f"The service failed in the agent's {name}, so the run stops: {error}") from error
        except Exception as error:
            cause = redacted(describe_error(error))
            raise SetupError(f"The agent's {name} failed, so the run stops: {cause}. Fix its cause.") from error

    async def _call(self, function: Callable[[], object]) -> Any:
        async with self._busy:
            answer = function() if self._is_async else await call_in_caller(function)
            return await answer if inspect.isawaitable(answer) else answer
