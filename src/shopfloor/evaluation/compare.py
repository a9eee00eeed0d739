"""Runs side by side, each with its difference from the first, task by task."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.evaluation.display import MEASURES, counted, measure, span
from shopfloor.evaluation.metrics import VALUES, by_task, has_bounded_rewards, interval_of
from shopfloor.evaluation.run import Run, open_run
from shopfloor.evaluation.run_config import describe_changes
from shopfloor.evaluation.statistics import Mean, bounded_interval, clustered_mean, score_interval
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.tables import ResultTable

# Two runs are expected to differ in these.
_AGENT = ("agent", "model", "checkpoint_sha256")
_PROMPTING = ("style", "system_prompt", "history", "temperature", "max_tokens", "reasoning_effort", "extra_body")

# The scored trials of each task, by its id and instruction: an index names another task under another seed or pack.
ScoredTasks = dict[tuple[str, str], list[Summary]]


@dataclass(frozen=True)
class Comparison:
    """Runs side by side, each with its difference from the first. `compare` returns one."""

    # A flat dict for each run.
    rows: list[dict[str, Any]]
    warnings: list[str]


def compare(*runs: Run | str | os.PathLike[str]) -> Comparison:
    """A comparison of runs, or of the runs in folders, paired by task."""
    if not runs:
        raise UsageError("There is nothing to compare. Give one or more runs, or their folders.")
    comparison = compare_runs(*(run if isinstance(run, Run) else open_run(run) for run in runs))
    return Comparison(comparison_records(comparison), comparison["warnings"])


def compare_runs(*runs: Run) -> dict[str, Any]:
    """A row for each run with its difference from the first, and warnings, as JSON values.

    The complete runs are paired on the tasks that they all have. Each task counts once, as the mean of its trials.
    An incomplete run has only bounds, since the episodes that it lacks may be the hard ones.
    """
    labels = [_label(place) for place in range(len(runs))]
    scored = [_scored_tasks(run) for run in runs]
    complete = {label: tasks for label, run, tasks in zip(labels, runs, scored, strict=True) if run.complete}
    shared = _shared(list(complete.values()))
    compared = [_only(tasks, shared) if run.complete else tasks for run, tasks in zip(runs, scored, strict=True)]
    is_bounded = all(has_bounded_rewards(run.trajectories.summaries) for run in runs)
    rows = [_row(*each, is_bounded=is_bounded) for each in zip(labels, runs, compared, strict=True)]
    if not is_bounded:
        # One run's rewards may lie from 0 to 1 by chance, where another's show that they need not.
        for row in rows:
            row["average_reward"]["bounds"] = None
    for row, tasks in zip(rows[1:], compared[1:], strict=True):
        for name in VALUES:
            if rows[0]["complete"] and row["complete"]:
                row[name] |= _difference(compared[0], tasks, name, is_bounded=is_bounded)
            else:
                row[name]["difference_bounds"] = _difference_bounds(rows[0][name], row[name])
    warnings = [*_setting_warnings(labels, runs), *_task_warnings(complete, len(shared))]
    warnings += [f"{label}: {notice}" for label, run in zip(labels, runs, strict=True) for notice in run.notices]
    return {"runs": rows, "paired_tasks": len(shared) if len(complete) > 1 else 0, "warnings": warnings}


def comparison_table(comparison: Mapping[str, Any]) -> ResultTable:
    """A comparison as a table, with a row for each run. The differences are those of Score and SR."""
    columns = ["Run", "Agent", "Tasks", *MEASURES.values()]
    differing = ("average_reward", "success_rate") if len(comparison["runs"]) > 1 else ()
    for name in differing:
        columns += [f"{MEASURES[name]} - A (95% interval)", "p", "Better/worse"]
    rows = []
    for row in comparison["runs"]:
        cells = [f"{row['label']}: {row['run']}", row["agent"], f"{row['tasks']:,}"]
        cells += [_value_cell(name, row[name]) for name in MEASURES]
        rows.append(cells + [cell for name in differing for cell in _difference_cells(name, row[name])])
    pairs = comparison["paired_tasks"]
    return ResultTable(f"Paired on {counted(pairs, 'task')}" if pairs else "Not paired", columns, rows)


def comparison_records(comparison: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A comparison for a spreadsheet: a record for each run, with a number in each cell."""
    records = []
    for row in comparison["runs"]:
        record = {key: row[key] for key in ("label", "run", "agent", "tasks", "complete")}
        for name in MEASURES:
            record[name] = row[name]["value"]
            for key in ("difference", "p_value", "tasks_better", "tasks_worse"):
                record[f"{name}_{key}"] = row[name].get(key)
            for key in ("interval", "bounds", "difference_interval", "difference_bounds"):
                record[f"{name}_{key}_low"], record[f"{name}_{key}_high"] = row[name].get(key) or (None, None)
        records.append(record)
    return records


def _value_cell(name: str, each: Mapping[str, Any]) -> str:
    if each["value"] is not None:
        return f"{measure(name, each['value'])} ({_interval_text(name, each['interval'])})"
    return f"{span(name, each['bounds'])} (bounds)" if each["bounds"] else "-"


def _difference_cells(name: str, each: Mapping[str, Any]) -> list[str]:
    if "difference" not in each:
        bounds = each.get("difference_bounds")
        return [f"{span(name, bounds, '+')} (bounds)" if bounds else "-", "-", "-"]
    interval = _interval_text(name, each["difference_interval"], "+")
    return [
        f"{measure(name, each['difference'], '+')} ({interval})",
        "-" if each["p_value"] is None else f"{each['p_value']:.2g}",
        f"{each['tasks_better']:,}/{each['tasks_worse']:,}",
    ]


def _interval_text(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    return span(name, interval, sign) if interval else "no interval"


def _label(place: int) -> str:
    return ascii_uppercase[place] if place < len(ascii_uppercase) else str(place + 1)


def _scored_tasks(run: Run) -> ScoredTasks:
    tasks = by_task(episode for episode in run.trajectories.summaries if episode.is_scored).values()
    if not tasks and not run.metrics["missing_trials"]:
        raise UsageError(f"The run in {run.path} has no scored episode. Play some first, or resume it.")
    return {(trials[0].task_id, trials[0].instruction): trials for trials in tasks}


def _shared(runs: Sequence[ScoredTasks]) -> list[tuple[str, str]]:
    return [key for key in runs[0] if all(key in tasks for tasks in runs)] if runs else []


def _only(tasks: ScoredTasks, shared: Sequence[tuple[str, str]]) -> ScoredTasks:
    return {key: tasks[key] for key in shared} or tasks


def _row(label: str, run: Run, tasks: ScoredTasks, *, is_bounded: bool) -> dict[str, Any]:
    row = {"label": label, "run": str(run.path), "agent": run.config.agent.label, "complete": run.complete}
    if run.complete:
        values = {name: _estimate(tasks, name, is_bounded=is_bounded) for name in VALUES}
        return {**row, "tasks": len(tasks), **values}
    planned = run.metrics["total_tasks"] if run.config.is_log else len(run.config.episodes.tasks.indices)
    bounds = {name: {"value": None, "interval": None, "bounds": run.metrics["bounds"][name]} for name in VALUES}
    return {**row, "tasks": planned, **bounds}


def _estimate(tasks: ScoredTasks, name: str, *, is_bounded: bool) -> dict[str, Any]:
    """A complete run's measure on the compared tasks, with its own interval."""
    means = _task_means(tasks, name)
    clusters = [trials[0].cluster for trials in tasks.values()]
    if len({len(trials) for trials in tasks.values()}) == 1:
        episodes = [episode for trials in tasks.values() for episode in trials]
        values = [VALUES[name](episode) for episode in episodes]
        interval = interval_of(name, values, [episode.cluster for episode in episodes], is_bounded=is_bounded)
    elif name == "average_reward":
        interval = interval_of(name, means, clusters, is_bounded=is_bounded)
    else:
        # In a log, tasks have unequal numbers of trials, so each counts as its share of successes.
        interval = list(score_interval(means, clusters))
    return {"value": fmean(means), "interval": interval, "bounds": None}


def _difference(first: ScoredTasks, second: ScoredTasks, name: str, *, is_bounded: bool) -> dict[str, Any]:
    """The second run minus the first. `is_bounded` says whether all rewards go from 0 to 1."""
    first_means = _task_means(first, name)
    second_means = _task_means(second, name)
    if list(first) == list(second):
        gains = [after - before for before, after in zip(first_means, second_means, strict=True)]
        difference = _mean(gains, first)
    else:
        gains = []
        difference = _mean(second_means, second).minus(_mean(first_means, first))
    has_limits = is_bounded or name != "average_reward"
    clusters = min(len({trials[0].cluster for trials in tasks.values()}) for tasks in (first, second))
    interval = bounded_interval(difference, clusters, -1.0, 1.0) if has_limits else difference.finite_interval()
    return {
        "difference": difference.value,
        "difference_interval": list(interval) if interval else None,
        "p_value": difference.p_value(),
        "tasks_better": sum(gain > 0 for gain in gains),
        "tasks_worse": sum(gain < 0 for gain in gains),
    }


def _difference_bounds(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[float] | None:
    first_bounds = _bounds(first)
    second_bounds = _bounds(second)
    if first_bounds is None or second_bounds is None:
        return None
    return [second_bounds[0] - first_bounds[1], second_bounds[1] - first_bounds[0]]


def _bounds(each: Mapping[str, Any]) -> Sequence[float] | None:
    """The least and the most that a run's measure can be. In a complete run, both are its value."""
    value = each["value"]
    return each["bounds"] if value is None else (value, value)


def _task_means(tasks: ScoredTasks, name: str) -> list[float]:
    return [fmean([VALUES[name](trial) for trial in trials]) for trials in tasks.values()]


def _mean(values: Sequence[float], tasks: ScoredTasks) -> Mean:
    return clustered_mean(values, [trials[0].cluster for trials in tasks.values()])


def _setting_warnings(labels: Sequence[str], runs: Sequence[Run]) -> Iterator[str]:
    for label, run in zip(labels[1:], runs[1:], strict=True):
        first = runs[0].config
        both_are_prompted = first.agent.traits.is_prompted and run.config.agent.traits.is_prompted
        ignored = _AGENT if both_are_prompted else _AGENT + _PROMPTING
        before = {name: value for name, value in first.result_settings().items() if name not in ignored}
        which = f" of A and {label}" if len(runs) > 2 else ""
        for change in describe_changes(before, run.config.result_settings()):
            yield f"The settings{which} differ: {change}."
        suite_codes = [each.header.code.get("suite") for each in (runs[0], run)]
        if all(suite_codes) and suite_codes[0] != suite_codes[1]:
            yield f"The code of the suites{which} differs."
        both_are_complete = runs[0].complete and run.complete
        if not both_are_complete and not run.config.has_tasks_of(first):
            yield f"A and {label} were planned on different tasks, so their difference may be due to the tasks."


def _task_warnings(complete: Mapping[str, ScoredTasks], shared: int) -> Iterator[str]:
    if complete and not shared:
        yield "The runs share no task, so the difference is not paired, and may be due to the tasks."
    elif any(len(tasks) > shared for tasks in complete.values()):
        (label, count), *others = ((label, len(tasks)) for label, tasks in complete.items())
        rest = " and ".join(f"{label} has {count:,}" for label, count in others)
        yield f"{label} has {count:,} scored tasks and {rest}. Only the {shared:,} that they share are compared."
