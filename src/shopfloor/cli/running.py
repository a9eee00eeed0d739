"""What `shopfloor run` prints."""

from __future__ import annotations

import shlex
import sys
from contextlib import redirect_stdout

import typer

from shopfloor.cli.output import print_json, print_table, say
from shopfloor.cli.run_progress import run_progress
from shopfloor.evaluation import wording
from shopfloor.evaluation.executors import Executor
from shopfloor.evaluation.results import Run
from shopfloor.evaluation.running import Evaluation

# Apart from 1 and 2, so that a script can resume after this and give up after those.
_SERVICE_FAILED, _INTERRUPTED = 3, 130


def play_and_print(evaluation: Evaluation, executor: Executor, *, details: bool, as_json: bool) -> None:
    resume = f"shopfloor run --resume {shlex.quote(str(evaluation.folder.path))}"
    try:
        # An agent's own prints must not get into the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            say(f"{wording.describe_run(evaluation.header)}.")
            sys.stdout.flush()
            with run_progress() as watch:
                run = evaluation.play(executor, watch, details=details)
    except KeyboardInterrupt:
        saved = f"The finished episodes are saved. To go on: {resume}" if evaluation.folder.exists() else ""
        print(f"Stopped. {saved or 'No episode had finished.'}", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    if as_json:
        print_json(run.results)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if not as_json:
            _print_figures(run)
        for notice in run.notices:
            say(notice)
        say(f"Results are in {run.folder.path}")
    if run.results["service_failures"]:
        print(f"To play the episodes that the service failed: {resume}", file=sys.stderr)
        raise typer.Exit(_SERVICE_FAILED)


def _print_figures(run: Run) -> None:
    results = run.results
    for label, value, interval in wording.headline(results):
        say(f"{label} {value}  ({interval})")
    if results["tokens"]["total"] or results["invalid_action_rate"]:
        say(f"Invalid actions {results['invalid_action_rate']:.1%}, {results['tokens']['total']:,} tokens")
    for table in (wording.failures(results), wording.strict_failures(results)):
        if table.rows:
            say(f"{table.title}: {', '.join(map(' '.join, table.rows))}")
    for table in (wording.pass_rates(results), *[wording.categories(results)] * bool(results["by_level"])):
        if table.rows:
            print_table(table.columns, table.rows)
    if errors := [episode.error for episode in run.episodes if episode.error and episode.is_scored]:
        say(f"The agent failed in {wording.counted(len(errors), 'episode')}, scored 0. The first: {errors[0]}")
    if differences := results["protocol"]["differences"]:
        say("\n  - ".join(["This protocol differs from the published set-up:", *differences]))
