"""The difference between two runs, task by task."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.evaluation.metrics import by_task
from shopfloor.evaluation.results import Run
from shopfloor.evaluation.settings import PROMPTED_KINDS, describe_changes
from shopfloor.evaluation.statistics import Mean, clustered_mean
from shopfloor.evaluation.trajectory import Trajectory

_VALUES: dict[str, Callable[[Trajectory], float]] = {
    "average_reward": lambda episode: episode.result.reward,
    "success_rate": lambda episode: episode.result.success,
    "strict_success_rate": lambda episode: episode.result.strict,
}
# Two runs are expected to differ in these.
_AGENT = ("agent", "model", "checkpoint_sha256")
_PROMPTING = ("style", "system_prompt", "history", "temperature", "max_tokens")

Tasks = Sequence[Sequence[Trajectory]]


def compare_runs(a: Run, b: Run) -> dict[str, Any]:
    """B minus A, on the tasks that both have scored. Each task counts once, as the mean of its trials."""
    tasks_a, tasks_b = _scored_tasks(a), _scored_tasks(b)
    shared = [key for key in tasks_a if key in tasks_b]
    first, second = ([tasks[key] for key in shared or tasks] for tasks in (tasks_a, tasks_b))
    warnings = [f"The settings differ: {change}." for change in _changes(a, b)]
    if not shared:
        warnings.append("The runs share no task, so the difference is not paired, and may be due to the tasks.")
    elif len(shared) < max(len(tasks_a), len(tasks_b)):
        warnings.append(
            f"A has {len(tasks_a):,} scored tasks and B has {len(tasks_b):,}. "
            f"Only the {len(shared):,} that they share are compared."
        )
    warnings += [f"{name}: {notice}" for name, run in (("A", a), ("B", b)) for notice in run.notices]
    return {
        "a": _describe(a, first),
        "b": _describe(b, second),
        "paired_tasks": len(shared),
        **{name: _difference(first, second, value, paired=bool(shared)) for name, value in _VALUES.items()},
        "warnings": warnings,
    }


def _scored_tasks(run: Run) -> dict[tuple[str, str], list[Trajectory]]:
    """By id and instruction, since an index names another task under another seed or pack."""
    tasks = by_task(episode for episode in run.trajectories if episode.is_scored).values()
    if not tasks:
        raise UsageError(f"The run in {run.folder.path} has no scored episode. Play some first, or resume it.")
    return {(trials[0].task_id, trials[0].instruction): trials for trials in tasks}


def _changes(a: Run, b: Run) -> list[str]:
    settings = a.header.settings, b.header.settings
    ignored = _AGENT if all(each.agent.kind in PROMPTED_KINDS for each in settings) else _AGENT + _PROMPTING
    before, after = ({name: value for name, value in each.flat().items() if name not in ignored} for each in settings)
    return describe_changes(before, after)


def _describe(run: Run, tasks: Tasks) -> dict[str, Any]:
    return {"run": str(run.folder.path), "agent": run.header.settings.agent.label, "tasks": len(tasks)}


def _difference(first: Tasks, second: Tasks, value: Callable[[Trajectory], float], *, paired: bool) -> dict[str, Any]:
    a, b = ([fmean(map(value, trials)) for trials in tasks] for tasks in (first, second))
    gains = [after - before for before, after in zip(a, b, strict=True)] if paired else []
    difference = _mean(gains, first) if paired else _mean(b, second).minus(_mean(a, first))
    return {
        "a": fmean(a),
        "b": fmean(b),
        "difference": difference.value,
        "interval": list(difference.interval(-1.0, 1.0)),
        "p_value": difference.p_value(),
        "tasks_better": sum(gain > 0 for gain in gains),
        "tasks_worse": sum(gain < 0 for gain in gains),
    }


def _mean(values: Sequence[float], tasks: Tasks) -> Mean:
    return clustered_mean(values, [trials[0].cluster for trials in tasks])
