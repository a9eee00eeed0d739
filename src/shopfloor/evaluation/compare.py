"""Runs side by side, each with its difference from the first, task by task."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.evaluation.display import MEASURES, counted, measure, span
from shopfloor.evaluation.metrics import VALUES, by_task
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import describe_changes
from shopfloor.evaluation.statistics import Mean, clustered_mean
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.tables import Table

# Two runs are expected to differ in these.
_AGENT = ("agent", "model", "checkpoint_sha256")
_PROMPTING = ("style", "system_prompt", "history", "temperature", "max_tokens", "reasoning_effort", "extra_body")

# The scored trials of each task, by its id and instruction: an index names another task under another seed or pack.
Tasks = dict[tuple[str, str], list[Summary]]


def compare_runs(*runs: Run) -> dict[str, Any]:
    """The complete runs are paired on the tasks that they all have. Each task counts once, as the mean of its trials.

    An incomplete run has only bounds, since the episodes that it lacks may be the hard ones.
    """
    labels, scored = [_label(place) for place in range(len(runs))], [_scored_tasks(run) for run in runs]
    complete = {label: tasks for label, run, tasks in zip(labels, runs, scored, strict=True) if run.complete}
    shared = _shared(list(complete.values()))
    compared = [_only(tasks, shared) if run.complete else tasks for run, tasks in zip(runs, scored, strict=True)]
    rows = [_row(*each) for each in zip(labels, runs, compared, strict=True)]
    for row, tasks in zip(rows[1:], compared[1:], strict=True):
        for name in VALUES:
            if rows[0]["complete"] and row["complete"]:
                row[name] |= _difference(compared[0], tasks, name)
            else:
                row[name]["difference_bounds"] = _difference_bounds(rows[0][name], row[name])
    warnings = [*_setting_warnings(labels, runs), *_task_warnings(complete, len(shared))]
    warnings += [f"{label}: {notice}" for label, run in zip(labels, runs, strict=True) for notice in run.notices]
    return {"runs": rows, "paired_tasks": len(shared) if len(complete) > 1 else 0, "warnings": warnings}


def comparison_table(comparison: Mapping[str, Any]) -> Table:
    """A row for each run. The differences are those of Score and SR."""
    columns, rows = ["Run", "Agent", "Tasks", *MEASURES.values()], []
    differing = ("average_reward", "success_rate") if len(comparison["runs"]) > 1 else ()
    for name in differing:
        columns += [f"{MEASURES[name]} - A (95% interval)", "p", "Better/worse"]
    for row in comparison["runs"]:
        cells = [f"{row['label']}: {row['run']}", row["agent"], f"{row['tasks']:,}"]
        cells += [measure(n, row[n]["value"]) if row["complete"] else span(n, row[n]["bounds"]) for n in MEASURES]
        rows.append(cells + [cell for name in differing for cell in _difference_cells(name, row[name])])
    pairs = comparison["paired_tasks"]
    return Table(f"Paired on {counted(pairs, 'task')}" if pairs else "Not paired", columns, rows)


def comparison_records(comparison: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A row for each run, with a number in each cell, for a spreadsheet."""
    records = []
    for row in comparison["runs"]:
        record = {key: row[key] for key in ("label", "run", "agent", "tasks", "complete")}
        for name in MEASURES:
            record[name] = row[name]["value"]
            for key in ("difference", "p_value", "tasks_better", "tasks_worse"):
                record[f"{name}_{key}"] = row[name].get(key)
            for key in ("interval", "bounds", "difference_bounds"):
                record[f"{name}_{key}_low"], record[f"{name}_{key}_high"] = row[name].get(key) or (None, None)
        records.append(record)
    return records


def _difference_cells(name: str, each: Mapping[str, Any]) -> list[str]:
    if "difference" not in each:
        bounds = each.get("difference_bounds")
        return [f"{span(name, bounds, '+')} (bounds)" if bounds else "-", "-", "-"]
    return [
        f"{measure(name, each['difference'], '+')} ({span(name, each['interval'], '+')})",
        "-" if each["p_value"] is None else f"{each['p_value']:.2g}",
        f"{each['tasks_better']:,}/{each['tasks_worse']:,}",
    ]


def _label(place: int) -> str:
    return ascii_uppercase[place] if place < len(ascii_uppercase) else str(place + 1)


def _scored_tasks(run: Run) -> Tasks:
    if not (tasks := by_task(episode for episode in run.trajectories.summaries if episode.is_scored).values()):
        raise UsageError(f"The run in {run.path} has no scored episode. Play some first, or resume it.")
    return {(trials[0].task_id, trials[0].instruction): trials for trials in tasks}


def _shared(runs: Sequence[Tasks]) -> list[tuple[str, str]]:
    return [key for key in runs[0] if all(key in tasks for tasks in runs)] if runs else []


def _only(tasks: Tasks, shared: Sequence[tuple[str, str]]) -> Tasks:
    return {key: tasks[key] for key in shared} or tasks


def _row(label: str, run: Run, tasks: Tasks) -> dict[str, Any]:
    row = {"label": label, "run": str(run.path), "agent": run.config.agent.label, "complete": run.complete}
    if run.complete:
        values = {name: {"value": fmean(_task_means(tasks, name)), "bounds": None} for name in VALUES}
        return {**row, "tasks": len(tasks), **values}
    planned = run.metrics["total_tasks"] if run.config.is_log else len(run.config.episodes.tasks.indices)
    return {**row, "tasks": planned, **{n: {"value": None, "bounds": run.metrics["bounds"][n]} for n in VALUES}}


def _difference(first: Tasks, second: Tasks, name: str) -> dict[str, Any]:
    a, b, paired = _task_means(first, name), _task_means(second, name), list(first) == list(second)
    gains = [after - before for before, after in zip(a, b, strict=True)] if paired else []
    difference = _mean(gains, first) if paired else _mean(b, second).minus(_mean(a, first))
    return {
        "difference": difference.value,
        "interval": list(difference.interval(-1.0, 1.0)),
        "p_value": difference.p_value(),
        "tasks_better": sum(gain > 0 for gain in gains),
        "tasks_worse": sum(gain < 0 for gain in gains),
    }


def _difference_bounds(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[float]:
    (least_a, most_a), (least_b, most_b) = (each["bounds"] or [each["value"]] * 2 for each in (first, second))
    return [least_b - most_a, most_b - least_a]


def _task_means(tasks: Tasks, name: str) -> list[float]:
    return [fmean([VALUES[name](trial) for trial in trials]) for trials in tasks.values()]


def _mean(values: Sequence[float], tasks: Tasks) -> Mean:
    return clustered_mean(values, [trials[0].cluster for trials in tasks.values()])


def _setting_warnings(labels: Sequence[str], runs: Sequence[Run]) -> Iterator[str]:
    for label, run in zip(labels[1:], runs[1:], strict=True):
        both = runs[0].config, run.config
        ignored = _AGENT if all(each.agent.traits.is_prompted for each in both) else _AGENT + _PROMPTING
        before, after = (
            {name: value for name, value in each.result_settings().items() if name not in ignored} for each in both
        )
        which = f" of A and {label}" if len(runs) > 2 else ""
        yield from (f"The settings{which} differ: {change}." for change in describe_changes(before, after))
        if not (runs[0].complete and run.complete) and not run.config.has_tasks_of(runs[0].config):
            yield f"A and {label} were planned on different tasks, so their difference may be due to the tasks."


def _task_warnings(complete: Mapping[str, Tasks], shared: int) -> Iterator[str]:
    if complete and not shared:
        yield "The runs share no task, so the difference is not paired, and may be due to the tasks."
    elif any(len(tasks) > shared for tasks in complete.values()):
        (label, count), *others = ((label, len(tasks)) for label, tasks in complete.items())
        rest = " and ".join(f"{label} has {count:,}" for label, count in others)
        yield f"{label} has {count:,} scored tasks and {rest}. Only the {shared:,} that they share are compared."
