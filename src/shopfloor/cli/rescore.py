"""`shopfloor rescore`: check a run against the shop."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, progress_bars
from shopfloor.evaluation.display import headline
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from shopfloor.progress import say
from shopfloor.wording import counted

_MISMATCHES_SHOWN = 20


@click.command()
@click.argument("run", type=PATH)
@click.option(
    "--profile", help="The name or path of a copy of the run's pack. Default: any local pack with the same digest."
)
@click.option(
    "--reward",
    help="Compute the metrics with this reward: classic, strict or strict-graded. Default: the run's reward.",
)
@json_flag
def rescore(run: Path, profile: str | None, reward: str | None, as_json: bool) -> None:
    """Check a run by replaying its actions.

    RUN is a run folder. Every page, reward and final state is compared with the record. The exit status is 1 if any
    of them differs.
    """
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
