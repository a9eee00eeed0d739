"""The runner that lets a model play conversations, and its results."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean
from threading import Event
from typing import Any

from shopfloor.agents.clock import wait_for_result
from shopfloor.agents.errors import AgentError, ServiceError
from shopfloor.agents.models.backend import Backend, SamplingParams
from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.errors import UsageError
from shopfloor.integrations.envs import argument_names
from shopfloor.integrations.llenvs.environment import Action, State, StepResult, WebShopEnvironment


@dataclass(frozen=True)
class ChatTrajectory:
    """A played conversation: its first state and each step."""

    initial_state: State
    transitions: tuple[StepResult, ...]

    def __len__(self) -> int:
        return len(self.transitions)

    @property
    def current_state(self) -> State:
        """The state after the last step."""
        return self.transitions[-1].next_state if self.transitions else self.initial_state


@dataclass(frozen=True)
class TrajectoryResult:
    """One episode, with its reward and success."""

    trajectory: ChatTrajectory
    total_reward: float
    success: bool
    #: `task_index` and `num_steps`; and `error` if the model could not go on.
    metadata: dict[str, Any]


@dataclass(frozen=True)
class BatchResult:
    """The episodes of a batch, with their SR and Score."""

    trajectory_results: list[TrajectoryResult]
    #: Both are None if a task is unscored: those are often the long ones, so the mean of the others is no Score.
    success_rate: float | None
    mean_reward: float | None
    #: Each task that the service failed on, and why. These are not the model's failures, so they are not scored.
    unscored: list[tuple[int, str]]


class TrajectoryRunner:
    """A loop that sends each state to a model, and steps the environment with its reply."""

    def __init__(
        self,
        environment: WebShopEnvironment,
        backend: Backend,
        sampling_params: SamplingParams | None = None,
        system_prompt: str | None = None,
        **unknown: Any,
    ) -> None:
        refuse_unknown("argument", unknown, argument_names(TrajectoryRunner))
        if not hasattr(environment, "answer_extractor"):
            raise UsageError(f"environment is what environment_registry.get gives, not a {type(environment).__name__}.")
        if not callable(getattr(backend, "complete", None)):
            raise UsageError(
                "backend is an object with a method `complete(messages, params)` that gives a Reply, "
                f"such as OpenAIBackend(model=...), not a {type(backend).__name__}."
            )
        self.environment = environment
        self.backend = backend
        self.sampling_params = sampling_params or SamplingParams()
        self.system_prompt = system_prompt

    def run_trajectory(self, task_index: int) -> TrajectoryResult:
        """Play one task, which must be among the environment's split, levels and kinds."""
        return self._play(self._start(task_index), Event())

    def run_batch(self, task_indices: Iterable[int], *, batch_size: int = 8) -> BatchResult:
        """Play `batch_size` tasks at a time. The results are in the order of the indices."""
        starts = list(map(self._start, task_indices)) if isinstance(task_indices, Iterable) else []
        if not starts:
            raise UsageError("run_batch takes a list of one or more task indices, such as range(500).")
        results = []
        unscored = []
        stop = Event()
        with ThreadPoolExecutor(require_count("batch_size", batch_size)) as pool:
            try:
                futures = [pool.submit(self._play, start, stop) for start in starts]
                for start, future in zip(starts, futures, strict=True):
                    try:
                        results.append(wait_for_result(future))
                    except ServiceError as error:
                        unscored.append((start.hidden.task_index, str(error)))
            finally:
                # After Ctrl-C or a wrong key, nothing more is asked of the model.
                stop.set()
        if not results:
            raise ServiceError(unscored[0][1])
        if unscored:
            warnings.warn(
                f"The service failed on {len(unscored)} of {len(starts)} tasks, so the batch has no metrics. "
                "Run those in `unscored` again.",
                stacklevel=2,
            )
            return BatchResult(results, None, None, unscored)
        success_rate = fmean(each.success for each in results)
        mean_reward = fmean(each.total_reward for each in results)
        return BatchResult(results, success_rate, mean_reward, unscored)

    def _start(self, task_index: int) -> State:
        # Checked first: to `reset`, None would mean the first task.
        task = self.environment.config.check_task(task_index)
        state, _ = self.environment.reset(options={"task_index": task})
        return state

    def _play(self, start: State, stop: Event) -> TrajectoryResult:
        opening = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        opening.append({"role": "user", "content": start.observation.prompt})
        state = start
        steps = []
        failure = {}
        while not (state.metadata.is_terminal or stop.is_set()):
            messages = [dict(message) for message in (*opening, *state.observation.messages)]
            try:
                reply = self.backend.complete(messages, self.sampling_params)
            except AgentError as error:
                failure = {"error": str(error)}
                break
            steps.append(self.environment.step(state, Action(reply.text)))
            state = steps[-1].next_state
        return TrajectoryResult(
            ChatTrajectory(start, tuple(steps)),
            # Without any shaping, since this is a Score.
            sum((step.info["webshop_reward"] for step in steps), 0.0),
            any(step.info.get("success") for step in steps),
            {"task_index": start.hidden.task_index, "num_steps": len(steps), **failure},
        )
