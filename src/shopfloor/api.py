"""Evaluating an agent from Python."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shopfloor.core.settings import Setting
from shopfloor.errors import UsageError

if TYPE_CHECKING:
    from shopfloor.evaluation.run import Run
    from shopfloor.evaluation.runner import Evaluation, Executor

_CONCURRENCY = Setting("", 1, 1024, int)


def evaluate(
    agent: object = None,
    *,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    allow_edits: bool = False,
    concurrency: int = 1,
    ray: str | None = None,
    no_details: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Play an agent on a suite's tasks, write the run to `output`, and return it with its metrics and trajectories.

    `agent` is a name, as for `--agent`, or a class or an object with a method `act(observation)`. A class is made
    anew for each episode, and an object is shared by all. The keywords are the flags of `shopfloor run`.
    """
    # Imported on use, so that a worker that only steps a shop starts quickly.
    from shopfloor.agents.registry import agent_name
    from shopfloor.evaluation.progress import showing_progress
    from shopfloor.evaluation.runner import Evaluation

    is_named = isinstance(agent, str | os.PathLike | None)
    concurrency = _CONCURRENCY.check("concurrency", concurrency)
    settings["agent"] = agent if is_named else agent_name(agent)
    evaluation = Evaluation(settings, None if output is None else Path(output), resume=resume, allow_edits=allow_edits)
    executor = _executor(evaluation, None if is_named else agent, concurrency, ray)
    if quiet:
        return evaluation.play(executor, details=not no_details)
    with showing_progress(evaluation) as watch:
        return evaluation.play(executor, watch, details=not no_details)


def _executor(evaluation: Evaluation, agent: object, concurrency: int, ray: str | None) -> Executor:
    """What plays the episodes: the user's program, a Ray cluster, or this process."""
    if evaluation.config.agent.traits.is_program:
        if ray is not None:
            raise UsageError("--command starts its program on this machine. Leave out --ray, and use --concurrency.")
        from shopfloor.integrations.mcp.command import CommandExecutor

        return CommandExecutor(evaluation.folder.path, concurrency)
    if ray is not None:
        from shopfloor.integrations.ray.episodes import RayExecutor

        return RayExecutor(ray, concurrency, agent)
    from shopfloor.evaluation.runner import Player

    return lambda config, jobs, record: Player(config, agent).play_all(jobs, record, concurrency)
