"""Runs side by side: a row for each experiment, with its difference from the first, task by task."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shopfloor.core.settings import Setting
from shopfloor.errors import UsageError
from shopfloor.evaluation.compare.estimates import Difference, estimate
from shopfloor.evaluation.compare.figure import save_figure
from shopfloor.evaluation.compare.formats import (
    comparison_records,
    comparison_table,
    count_tests,
    latex_table,
    remark_lines,
    trial_sentences,
)
from shopfloor.evaluation.compare.groups import RunGroup, TaskKey, at_trial, group_runs
from shopfloor.evaluation.compare.remarks import agent_notes, caveats, run_notices, setting_warnings
from shopfloor.evaluation.display import describe_agent
from shopfloor.evaluation.metrics import VALUES, has_bounded_rewards
from shopfloor.evaluation.run import Run, open_run
from shopfloor.evaluation.statistics import holm
from shopfloor.evaluation.tables import html_table, text_lines
from shopfloor.storage.unicode import well_formed
from shopfloor.wording import counted, listed

_TRIAL = Setting("", 1, 10**4, int)


class Comparison:
    """Runs side by side, as `compare` returns them. It prints as a table, and shows as one in a notebook."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content

    def __repr__(self) -> str:
        table = comparison_table(self._content)
        lines = [*text_lines(table.columns, table.rows), f"{table.title}.", *remark_lines(self._content)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return html_table(comparison_table(self._content), remark_lines(self._content))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each row, with the columns of `--format csv`. `pandas.DataFrame` takes them as they are."""
        return comparison_records(self._content)

    @property
    def warnings(self) -> list[str]:
        """What casts doubt on the comparison, such as another shop, and the notices of the runs."""
        return list(self._content["warnings"])

    @property
    def notes(self) -> list[str]:
        """What explains the comparison: how the agents differ, and what the intervals account for."""
        return list(self._content["notes"])

    def latex(self) -> str:
        """The table as LaTeX, with a caption that explains it. It needs the package booktabs."""
        return latex_table(self._content)

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """Draw Score and SR with their intervals, to a PDF, SVG or PNG file. It needs the extra `plot`."""
        save_figure(self._content, Path(path))


def compare(*runs: Run | str | os.PathLike[str], trial: int | None = None) -> Comparison:
    """A comparison of runs, or of the runs in folders, as `shopfloor compare` makes it.

    Runs of one name form one row. Each row has its difference from the first, paired by task. With `trial`, each run
    is taken as it stood in that trial.
    """
    if not runs:
        raise UsageError("There is nothing to compare. Give one or more runs, or their folders.")
    for run in runs:
        if not isinstance(run, Run | str | os.PathLike):
            raise UsageError(
                f"compare takes runs and folders, not a {type(run).__name__}. To pass a list, write compare(*runs)."
            )
    return Comparison(compare_runs(*(run if isinstance(run, Run) else open_run(run) for run in runs), trial=trial))


def compare_runs(*runs: Run, trial: int | None = None) -> dict[str, Any]:
    """The rows of a comparison, with its warnings and notes, as JSON values.

    The complete rows are compared on the tasks that they all have. Each seed counts once, and so does each task, as
    the mean of its trials. A row with an incomplete run has only bounds, since the hard episodes may be missing.
    """
    if trial is not None:
        trial = _TRIAL.check("trial", trial)
        runs = tuple(at_trial(run, trial) for run in runs)
    groups = group_runs(runs)
    # One run's rewards may lie from 0 to 1 by chance, where another's show that they need not.
    is_bounded = all(has_bounded_rewards(run.trajectories.summaries) for run in runs)
    tasks = _compared_tasks([group for group in groups if group.complete])
    rows = [_row(group, tasks, is_bounded=is_bounded) | {"caveats": caveats(group, groups[0])} for group in groups]
    for row, group in zip(rows[1:], groups[1:], strict=True):
        if groups[0].complete and group.complete:
            _add_differences(row, groups[0], group, tasks, is_bounded=is_bounded)
        else:
            _add_difference_bounds(row, rows[0])
    _adjust_p_values(rows)
    warnings = [warning for group in groups for warning in group.warnings]
    warnings += [*setting_warnings(groups), *_task_warnings(groups, tasks, rows), *run_notices(groups)]
    paired_tasks = min((row["paired_tasks"] for row in rows if row["pairing"] == "paired"), default=0)
    notes = [*trial_sentences(trial), *agent_notes(groups), *_method_notes(rows)]
    return well_formed(
        {"runs": rows, "paired_tasks": paired_tasks, "trial": trial, "warnings": warnings, "notes": notes}
    )


def _shared(first: Sequence[TaskKey], *others: Sequence[TaskKey]) -> list[TaskKey]:
    shared = set(first).intersection(*others)
    return [task for task in first if task in shared]


def _compared_tasks(complete: Sequence[RunGroup]) -> dict[str, list[TaskKey]]:
    """By label, the tasks that each complete row is measured on.

    Those are the tasks that all have. A row that shares none with the first keeps its own, and takes none from others.
    """
    tasks = {group.label: group.tasks for group in complete}
    related = [label for label, own in tasks.items() if _shared(own, complete[0].tasks)]
    if related and (shared := _shared(*(tasks[label] for label in related))):
        tasks |= dict.fromkeys(related, shared)
    return tasks


def _row(group: RunGroup, tasks: Mapping[str, list[TaskKey]], *, is_bounded: bool) -> dict[str, Any]:
    first = group.first
    agents = {run.config.agent.label for run in group.runs}
    agent = agents.pop() if len(agents) == 1 else first.config.agent.kind
    row: dict[str, Any] = {
        "label": group.label,
        "name": group.name,
        "run": str(first.path),
        "folders": [str(run.path) for run in group.runs],
        "agent": describe_agent(agent, group.models),
        "seeds": len(group.seeds),
        "complete": group.complete,
        "pairing": None,
        "paired_tasks": 0,
    }
    if group.complete:
        row["tasks"] = len(tasks[group.label])
        for name in VALUES:
            row[name] = estimate(group.table(name, tasks[group.label], has_bounded_rewards=is_bounded))
        return row
    row["tasks"] = first.metrics["total_tasks"] if first.config.is_log else len(first.config.episodes.tasks.indices)
    for name in VALUES:
        has_limits = is_bounded or name != "average_reward"
        row[name] = {"value": None, "interval": None, "bounds": group.bounds(name) if has_limits else None}
    return row


def _add_differences(
    row: dict[str, Any], first: RunGroup, second: RunGroup, tasks: Mapping[str, list[TaskKey]], *, is_bounded: bool
) -> None:
    pairs = _shared(tasks[first.label], tasks[second.label])
    row["pairing"] = "paired" if pairs else "unpaired"
    row["paired_tasks"] = len(pairs)
    for name in VALUES:
        tables = [
            each.table(name, pairs or tasks[each.label], has_bounded_rewards=is_bounded) for each in (first, second)
        ]
        row[name] |= Difference(*tables, is_paired=bool(pairs)).as_json()


def _add_difference_bounds(row: dict[str, Any], first: Mapping[str, Any]) -> None:
    row["pairing"] = "bounds"
    for name in VALUES:
        before = _bounds(first[name])
        after = _bounds(row[name])
        row[name]["difference_bounds"] = [after[0] - before[1], after[1] - before[0]] if before and after else None


def _bounds(each: Mapping[str, Any]) -> Sequence[float] | None:
    """The least and the most that a row's measure can be. In a complete row, both are its value."""
    value = each["value"]
    return each["bounds"] if value is None else (value, value)


def _adjust_p_values(rows: Sequence[dict[str, Any]]) -> None:
    """Correct each measure's p-values for the number of rows that are tested against the first."""
    for name in VALUES:
        tests = [row[name] for row in rows if "p_value" in row[name]]
        p_values = [1.0 if test["p_value"] is None else test["p_value"] for test in tests]
        for test, adjusted in zip(tests, holm(p_values), strict=True):
            test["adjusted_p_value"] = None if test["p_value"] is None else adjusted


def _task_warnings(
    groups: Sequence[RunGroup], tasks: Mapping[str, list[TaskKey]], rows: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    if unpaired := [row["label"] for row in rows if row["pairing"] == "unpaired"]:
        yield f"A shares no task with {listed(unpaired)}, so the difference is not paired, and may be due to the tasks."
    if cut := [group for group in groups if group.complete and len(tasks[group.label]) < len(group.tasks)]:
        shared = counted(len(tasks[cut[0].label]), "task")
        counts = listed([f"{group.label} has {len(group.tasks):,}" for group in cut])
        yield f"The rows are compared on the {shared} that they share, though {counts}."
    paired = [row for row in rows if row["pairing"] == "paired"]
    if any(row["paired_tasks"] < max(row["tasks"], rows[0]["tasks"]) for row in paired):
        yield "No task is in every row. A value is of its row's own tasks, and a difference of those shared with A."


def _method_notes(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if any(row["seeds"] > 1 and row["complete"] for row in rows):
        yield "SD is the spread between a row's seeds. Its 95% intervals account for both the tasks and the seeds."
    if (tests := count_tests(rows)) > 1:
        yield f"Each p has Holm's correction for its measure's {tests} comparisons with A. No interval is adjusted."
