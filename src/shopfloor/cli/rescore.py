"""`shopfloor rescore`: check a run against the shop."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, progress_bars
from shopfloor.evaluation.display import counted, headline
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from shopfloor.progress import say

_MISMATCHES_SHOWN = 20


@click.command()
@click.argument("run", type=PATH)
@click.option("--profile", help="A copy of the run's pack. Default: found by its digest.")
@click.option("--reward", help="Give the metrics under classic, strict or strict-graded.")
@json_flag
def rescore(run: Path, profile: str | None, reward: str | None, as_json: bool) -> None:
    """Replay a run's actions, and check every page, reward and final state. Exits with 1 if any differs."""
    with progress_bars() as progress:
        checked = rescore_run(open_run(run), progress, profile, reward)
    if as_json:
        print_json(checked)
    else:
        _print(checked)
    sys.exit(0 if checked["matches"] else 1)


def _print(checked: dict[str, Any]) -> None:
    mismatches = checked["mismatches"]
    verdict = f"{len(mismatches):,} differ from the record" if mismatches else "every page and reward is as recorded"
    say(f"Replayed {counted(checked['episodes'], 'episode')} with {counted(checked['steps'], 'step')}: {verdict}.")
    for mismatch in mismatches[:_MISMATCHES_SHOWN]:
        say(f"  {mismatch['task_id']}, trial {mismatch['trial']}: {mismatch['problem']}")
    if len(mismatches) > _MISMATCHES_SHOWN:
        say("  --json lists them all.")
    for problem in checked["results_file"]:
        say(f"The results do not match: {problem}.")
    if checked["reward"] not in (None, "classic"):
        say(f"Under the {checked['reward']} reward:")
    for label, value, interval in headline(checked):
        say(f"{label} {value}  ({interval})")
    for notice in checked["notices"]:
        say(notice)
