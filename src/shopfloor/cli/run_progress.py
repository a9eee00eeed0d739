"""A run's progress: a live bar in a terminal, and now and then a line in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich import progress
from rich.console import Console

from shopfloor.evaluation.running import Tally

_SECONDS_BETWEEN_DRAWINGS = 0.1
_SECONDS_BETWEEN_LOG_LINES = 30


def run_progress() -> AbstractContextManager[Callable[[Tally], None]]:
    console = Console(file=sys.stderr)
    return _bar(console) if console.is_terminal else _log_lines()


@contextmanager
def _bar(console: Console) -> Iterator[Callable[[Tally], None]]:
    columns = [
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(*columns, console=console, redirect_stdout=False, auto_refresh=False) as bar:
        ended = threading.Event()

        def draw() -> None:
            while not ended.wait(_SECONDS_BETWEEN_DRAWINGS):
                bar.refresh()

        drawing = threading.Thread(target=draw, daemon=True)

        def watch(tally: Tally) -> None:
            if not bar.task_ids:
                bar.add_task(str(tally), completed=tally.played, total=tally.planned)
                return
            bar.update(bar.task_ids[0], completed=tally.played, description=str(tally))
            # Only with the first episode, since a run cannot fork beside another thread.
            if drawing.ident is None:
                drawing.start()

        try:
            yield watch
        finally:
            ended.set()


@contextmanager
def _log_lines() -> Iterator[Callable[[Tally], None]]:
    last_line = time.monotonic()

    def watch(tally: Tally) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            print(f"{tally.played}/{tally.planned}  {tally}", file=sys.stderr)

    yield watch
