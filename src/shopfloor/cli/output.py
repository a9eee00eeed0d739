"""Printing results and progress. Text from products and users is never read as markup or terminal codes."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from shopfloor.evaluation.tables import text_lines
from shopfloor.progress import ProgressCallback, say

# An exit status. It differs from 1 and 2, so that a script can resume after this and give up after those.
INCOMPLETE = 3


def print_json(value: object) -> None:
    """Print a result as JSON."""
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with its columns aligned."""
    for line in text_lines(header, rows):
        say(line)


@contextmanager
def progress_bars() -> Iterator[ProgressCallback]:
    """One bar on standard error for each stage of a job."""
    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    ]
    stages: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(file=sys.stderr), redirect_stdout=False) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield report
