"""The paper's table: runs of its three agents beside the published results, and what differs between them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shopfloor.errors import UsageError
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.evaluation.tables import ResultTable
from shopfloor.wording import counted


class PublishedResult(NamedTuple):
    """A row of the paper's table (Yao and others, 2022). Both figures go from 0 to 1."""

    label: str
    average_reward: float
    success_rate: float


# By the agent's name here.
PUBLISHED = {
    "rule": PublishedResult("Rule", 0.456, 0.096),
    "paper-il": PublishedResult("Imitation", 0.599, 0.291),
    "paper-il-rl": PublishedResult("Imitation + RL", 0.624, 0.287),
}
_MEASURES = ("average_reward", "success_rate")


def require_same_episodes(folder: Path, asked: RunConfig) -> None:
    """Refuse a table's folder if one of its runs has other episodes, which a resume would keep."""
    for agent in PUBLISHED:
        run = RunFolder(folder / agent)
        if run.exists() and _episodes_of(saved := run.read_header().config) != _episodes_of(asked):
            raise UsageError(
                f"The run in {run.path} has {_describe_episodes(saved)}, and this command asks for "
                f"{_describe_episodes(asked)}. Give the flags that it was started with, or another folder."
            )


def paper_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each run of one of the `PUBLISHED` agents, its figures, the published ones, and what differs."""
    return [
        {
            "agent": run.config.agent.kind,
            "run": str(run.path),
            "complete": run.complete,
            **{name: run.metrics[name] for name in (*_MEASURES, "intervals", "scored_trials", "missing_trials")},
            "published": {name: getattr(PUBLISHED[run.config.agent.kind], name) for name in _MEASURES},
            "differences": _differences(run),
        }
        for run in runs
    ]


def table_of(rows: Sequence[dict[str, Any]]) -> ResultTable:
    """The rows on the paper's scale of 0 to 100, with 95% intervals."""
    cells = []
    for row in rows:
        figures = [cell for name in _MEASURES for cell in (_measured(row, name), f"{100 * row['published'][name]:.1f}")]
        cells.append([PUBLISHED[row["agent"]].label, f"{row['scored_trials']:,}", *figures])
    columns = ["Agent", "Episodes", "Score (95% interval)", "Published", "SR in % (95% interval)", "Published"]
    return ResultTable("The paper's table", columns, cells)


def describe_differences(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Each difference once. Unless it holds for all the rows, it follows the names of those for which it does."""
    labels: dict[str, list[str]] = {}
    for row in rows:
        for difference in row["differences"]:
            labels.setdefault(difference, []).append(PUBLISHED[row["agent"]].label)
    return [text if len(named) == len(rows) else f"{', '.join(named)}: {text}" for text, named in labels.items()]


def _episodes_of(config: RunConfig) -> tuple[object, ...]:
    return config.episodes.spec.result_settings(), list(config.episodes.tasks.indices), config.trials


def _describe_episodes(config: RunConfig) -> str:
    tasks = counted(len(config.episodes.tasks.indices), "task")
    return f"{counted(config.trials or 1, 'trial')} of {tasks} on {config.episodes.spec.profile}"


def _differences(run: Run) -> list[str]:
    differences = [*run.notices, *run.metrics["protocol"]["differences"]]
    for setting, part in (("model", "choice model"), ("search_model", "search model")):
        if source := run.config.keywords.get(setting):
            differences.append(f"The {part} was given as {source}, in place of the default.")
    return differences


def _measured(row: dict[str, Any], name: str) -> str:
    if not row["complete"]:
        return f"{counted(row['missing_trials'], 'episode')} missing"
    low, high = row["intervals"][name]
    return f"{100 * row[name]:.1f} ({100 * low:.1f} to {100 * high:.1f})"
