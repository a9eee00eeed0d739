"""`shopfloor report`: a run as one HTML file."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, close_open_flag, copy_of_pack_flag, json_flag
from shopfloor.cli.output import print_json
from shopfloor.evaluation.report import write_report
from shopfloor.evaluation.result_files import publish_log
from shopfloor.evaluation.run import open_run
from shopfloor.progress import say
from shopfloor.server.closing import close_open_episodes


@click.command()
@click.argument("run", type=PATH)
@click.option("--output", type=PATH, help="The file to write. Default: report.html in the run's folder.")
@click.option(
    "--max-episodes",
    type=click.IntRange(0),
    help="The maximum number of episodes to list. Default: 5,000, or as few as 1,000 if the episodes are long.",
)
@click.option(
    "--progress/--no-progress",
    default=None,
    help="Replay all episodes to show their progress, or replay none. Default: a long run is sampled.",
)
@copy_of_pack_flag
@close_open_flag
@json_flag
def report(
    run: Path,
    output: Path | None,
    max_episodes: int | None,
    progress: bool | None,
    profile: str | None,
    close_open: bool,
    as_json: bool,
) -> None:
    """Write an HTML report of a run.

    RUN is a run folder. The report is one self-contained file with the metrics, plots and episodes.
    """
    saved = open_run(run)
    if close_open:
        saved = close_open_episodes(saved)
    path = write_report(saved, output, max_episodes, progress=progress, profile=profile)
    if saved.config.is_log:
        publish_log(saved)
    if as_json:
        print_json({"path": str(path), "results": saved.metrics})
    else:
        say(f"The report is in {path}")
        for notice in [*saved.protocol_notices, *saved.log_notices]:
            say(notice)
