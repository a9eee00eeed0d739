"""Checking a run: its actions are played again, and its saved final states are judged again."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from shopfloor.core.episode import Episode
from shopfloor.core.plugins import edited_files, plugin_digests
from shopfloor.core.results import Result
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.display import HEADLINE_KEYS
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.evaluation.metrics import compute_metrics
from shopfloor.evaluation.replay import reopen_suite
from shopfloor.evaluation.result_files import RESULTS_FILE, read_published_metrics
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.summary import REWARD_PARTS, Summary
from shopfloor.evaluation.trajectory import Recorder, Trajectory
from shopfloor.progress import ProgressCallback

_TASK_FACTS = ("task_id", "instruction", "target", "category")
_STEP_FACTS = ("reward", "done")
_ENDING_FACTS = ("turns", "ended")


def rescore_run(
    run: Run, progress: ProgressCallback, profile: str | None = None, reward: str | None = None
) -> dict[str, Any]:
    """Replay a run, and give what differs from its record, with the replay's metrics.

    No file is changed. The metrics are under `reward` if one is named.
    """
    config = run.config.episodes
    if not run.trajectories:
        raise UsageError(f"The run in {run.folder.path} has no episode to check. Play some first, or resume it.")
    suite = reopen_suite(run.header, run.folder.path, profile)
    spec = structs.replace(config.spec, profile=profile) if profile else config.spec
    rescoring_suite = structs.replace(spec, reward=reward).open() if reward else suite
    mismatches = []
    replayed = []
    for number, saved in enumerate(run.trajectories, 1):
        if 0 <= saved.task < len(suite.tasks):
            again = _replay(suite, config, saved)
            problem = next(_differences(suite, saved, again), None)
            rescored = again if rescoring_suite is suite else _replay(rescoring_suite, config, saved)
            replayed.append(Summary.of(rescored))
        else:
            problem = "the shop has no such task"
        if problem:
            mismatches.append({"task_id": saved.task_id, "trial": saved.trial, "problem": problem})
        progress("Replaying", number, len(run.trajectories))
    if run.config.until_success:
        # Another reward does not change which trial was a task's last.
        last = {episode.key for episode in run.config.counted(run.trajectories.summaries)}
        replayed = [episode for episode in replayed if episode.key in last]
    metrics = compute_metrics(replayed, run.unplayed, extra_purchases=run.extra_purchases)
    stale = list(_stale_metrics(run))
    return {
        "matches": not mismatches and not stale,
        "episodes": len(run.trajectories),
        "steps": sum(summary.steps for summary in run.trajectories.summaries),
        "reward": reward or spec.reward,
        **{name: metrics[name] for name in HEADLINE_KEYS},
        "until_success": run.config.until_success,
        "mismatches": mismatches,
        "results_file": stale,
        "notices": [*run.notices, *_notices_of_edits(run)],
    }


def _notices_of_edits(run: Run) -> Iterator[str]:
    suite = run.config.episodes.spec.suite
    before = run.header.code.get("suite")
    if before and (edited := edited_files(before, plugin_digests(suite))):
        yield f"This replay used other code of {suite} than the run did ({', '.join(edited)})."


def _replay(suite: Suite[Any], config: EpisodeConfig, saved: Trajectory) -> Trajectory:
    recorder = Recorder(Episode(suite, saved.task, saved.rules or config.rules, session=saved.session), saved.session)
    for step in saved.steps:
        recorder.step(*step.decision)
    return recorder.trajectory(saved.trial, saved.ended, saved.duration_ms, saved.error, is_stored=True)


def _differences(suite: Suite[Any], saved: Trajectory, again: Trajectory) -> Iterator[str]:
    """How a replay differs from its record, in the order in which it arose, so that the first is the cause."""
    yield from _unequal(_fields(saved, _TASK_FACTS), _fields(again, _TASK_FACTS))
    if saved.start != again.start:
        yield "the first page differs"
    for number, (old, new) in enumerate(zip(saved.steps, again.steps, strict=False), 1):
        yield from _unequal(_fields(old, _STEP_FACTS), _fields(new, _STEP_FACTS), f"step {number}: ")
        if old.observation != new.observation:
            yield f"step {number}: the page differs"
    if len(saved.steps) > len(again.steps):
        yield f"it has {len(saved.steps)} steps, more than the run allows"
    yield from _unequal(_fields(saved, _ENDING_FACTS), _fields(again, _ENDING_FACTS))
    try:
        state = suite.state_from_json(saved.state)
    except UsageError as error:
        yield f"the saved state cannot be read: {error}"
        return
    if state != suite.state_from_json(again.state):
        yield "the saved final state is not the one that the actions lead to"
        return
    yield from _unequal(_scores(saved.result), _scores(suite.result(state)))


def _scores(result: Result) -> dict[str, Any]:
    """The verdict without its wording, which a later release may improve."""
    return {
        "reward": result.reward,
        "success": result.success,
        "strict success": result.strict,
        "classic reward": result.classic_reward,
        "purchase": result.purchased,
        "missed": [failure.kind for failure in result.failures],
        **{name: result.parts.get(name) for name in REWARD_PARTS},
    }


def _fields(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _unequal(saved: dict[str, Any], again: dict[str, Any], where: str = "") -> Iterator[str]:
    for name, value in saved.items():
        if value != again[name]:
            yield f"{where}{name} was saved as {value!r}, but is {again[name]!r}"


def _stale_metrics(run: Run) -> Iterator[str]:
    """Where the published metrics are not those of the saved episodes."""
    for name, published in read_published_metrics(run.path).items():
        computed = run.metrics[name]
        if published is None or computed is None:
            agrees = published is computed
        else:
            agrees = math.isclose(published, computed, abs_tol=1e-12)
        if not agrees:
            yield f"{name} is {published!r} in {RESULTS_FILE}, but the episodes give {computed!r}"
