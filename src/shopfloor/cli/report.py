"""`shopfloor report`: a run as one HTML file."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json
from shopfloor.evaluation.report import write_report
from shopfloor.evaluation.run import read_run
from shopfloor.progress import say


@click.command()
@click.argument("run", type=PATH)
@click.option("--output", type=PATH, help="The file to write. Default: report.html in the run's folder.")
@click.option("--max-episodes", type=click.IntRange(0), help="How many are listed. Default: 1,000 to 5,000, by size.")
@json_flag
def report(run: Path, output: Path | None, max_episodes: int | None, as_json: bool) -> None:
    """Write one self-contained HTML file, with the metrics, plots and episodes."""
    saved = read_run(run)
    path = write_report(saved, output, max_episodes)
    if as_json:
        print_json({"path": str(path), "results": saved.metrics})
    else:
        say(f"The report is in {path}")
