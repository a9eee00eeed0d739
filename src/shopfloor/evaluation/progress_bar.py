"""A run's progress: a live bar in a terminal or a notebook, and now and then a line in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from shopfloor.evaluation.display import describe_run
from shopfloor.evaluation.run_writer import Tally
from shopfloor.evaluation.runner import Evaluation
from shopfloor.progress import say

_SECONDS_BETWEEN_LOG_LINES = 30


@contextmanager
def showing_progress(evaluation: Evaluation) -> Iterator[Callable[[Tally], None]]:
    """Show a run's progress while the block lasts. It gives the function that takes each new tally."""
    say(f"{describe_run(evaluation.header)}.")
    sys.stdout.flush()
    console = Console(stderr=True)
    with _bar(console) if console.is_terminal or console.is_jupyter else _log_lines() as watch:
        yield watch


@contextmanager
def _bar(console: Console) -> Iterator[Callable[[Tally], None]]:
    columns = [
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(*columns, console=console, redirect_stdout=False) as bar:

        def watch(tally: Tally) -> None:
            if bar.task_ids:
                bar.update(bar.task_ids[0], completed=tally.played, total=tally.planned, description=str(tally))
            else:
                bar.add_task(str(tally), completed=tally.played, total=tally.planned)

        yield watch


@contextmanager
def _log_lines() -> Iterator[Callable[[Tally], None]]:
    last_line = time.monotonic()

    def watch(tally: Tally) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            print(f"{tally.played}/{tally.planned}  {tally}", file=sys.stderr)

    yield watch
