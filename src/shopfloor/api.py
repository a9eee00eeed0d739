"""Evaluating an agent from Python."""

from __future__ import annotations

import inspect
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shopfloor.core.settings import Setting
from shopfloor.errors import ShopfloorWarning, UsageError

if TYPE_CHECKING:
    from shopfloor.evaluation.run import Run
    from shopfloor.evaluation.runner import Evaluation, Executor
    from shopfloor.evaluation.trajectory import Trajectory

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
    on_episode: Callable[[dict[str, Any]], object] | None = None,
    **settings: Any,
) -> Run:
    """Evaluate an agent on a suite's tasks, and write the run to a folder.

    Args:
        agent: The name of an agent, as for `--agent`, or a class or an object with a method `act(observation)`. A class
            is instantiated for each episode, and an object is shared by all episodes. An agent with a method
            `on_episode_end(outcome)` learns, so one instance plays the whole run.
        output: The run's folder. The default is a new folder in `benchmark_results/webshop`.
        resume: Whether to continue the run in `output`. Without `output`, the newest run is continued.
        allow_edits: Whether to resume even though your code, or the models that it calls, have changed.
        concurrency: How many episodes to play at the same time.
        ray: The address of a Ray cluster that plays the episodes.
        no_details: Whether to leave out the file `webshop-detailed.json`.
        quiet: Whether to hide the progress bar.
        on_episode: A function that receives a flat dict for each scored episode, after the episode is saved. It is
            called in your thread. If it raises an exception, you get a warning and the run continues.
        **settings: The other flags of `shopfloor run`, such as `model`, `protocol` or `max_tasks`. `tasks` may also be
            a list of task indices.

    Returns:
        The run, with its metrics and trajectories.
    """
    # Imported on use, so that a worker that only steps a shop starts quickly.
    from shopfloor.agents.registry import agent_name
    from shopfloor.evaluation.display import describe_models
    from shopfloor.evaluation.progress_bar import showing_progress
    from shopfloor.evaluation.runner import Evaluation
    from shopfloor.progress import say

    is_named = isinstance(agent, str | os.PathLike | None)
    concurrency = _CONCURRENCY.check("concurrency", concurrency)
    settings["agent"] = agent if is_named else agent_name(agent)
    is_plain_function = callable(on_episode) and not inspect.iscoroutinefunction(on_episode)
    if on_episode is not None and not is_plain_function:
        raise UsageError(f"on_episode is a plain function that takes an episode's row, not {on_episode!r}.")
    given = None if is_named else agent
    folder = None if output is None else Path(output)
    evaluation = Evaluation(settings, folder, agent=given, is_local=ray is None, resume=resume, allow_edits=allow_edits)
    executor = _executor(evaluation, given, concurrency, ray)
    play = partial(evaluation.play, executor, announce=partial(_announce, on_episode), details=not no_details)
    try:
        if quiet:
            return play()
        with showing_progress(evaluation) as watch:
            run = play(watch)
    except KeyboardInterrupt:
        print(f"Stopped. What was played is saved. {evaluation.how_to_resume}", file=sys.stderr)
        raise
    if run.models:
        say(describe_models(run.models))
    return run


def _announce(on_episode: Callable[[dict[str, Any]], object] | None, episode: Trajectory) -> None:
    """Hand an episode's row to the user's function, in the user's thread: MLflow's active run is bound to that."""
    if on_episode is None:
        return
    from shopfloor.agents.errors import describe_error
    from shopfloor.evaluation.rows import episode_row
    from shopfloor.evaluation.threads import post_to_caller
    from shopfloor.storage.redaction import redacted, without_known_secrets

    row = without_known_secrets(episode_row(episode, episode.result.flags))

    def call() -> None:
        try:
            on_episode(row)
        except Exception as error:
            message = f"on_episode failed, and the run continues: {redacted(describe_error(error))}"
            warnings.warn(message, ShopfloorWarning, stacklevel=1)

    post_to_caller(call)


def _executor(evaluation: Evaluation, agent: object, concurrency: int, ray: str | None) -> Executor:
    """What plays the episodes: the user's program, a Ray cluster, or this process."""
    if evaluation.config.agent.traits.is_program:
        if ray is not None:
            raise UsageError("--command starts its program on this machine. Leave out --ray, and use --concurrency.")
        from shopfloor.integrations.mcp.command import CommandExecutor

        return CommandExecutor(evaluation.folder.path, concurrency)
    if evaluation.config.learns:
        from shopfloor.agents.custom import learner_refusal
        from shopfloor.evaluation.learner import play_learner

        if ray is not None or concurrency > 1:
            raise learner_refusal("--concurrency" if ray is None else "--ray")
        return partial(play_learner, evaluation)
    if ray is not None:
        from shopfloor.integrations.ray.episodes import RayExecutor

        return RayExecutor(ray, concurrency, agent)
    from shopfloor.evaluation.runner import Player

    return lambda config, jobs, record: Player(config, agent).play_all(jobs, record, concurrency)
