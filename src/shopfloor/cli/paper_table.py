"""`shopfloor paper-table`: the paper's three agents, beside their published results."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shopfloor.api import evaluate
from shopfloor.cli.options import PATH, flags, json_flag
from shopfloor.cli.output import INCOMPLETE, print_json, print_table
from shopfloor.evaluation.paper_table import (
    PUBLISHED,
    describe_differences,
    paper_rows,
    require_same_episodes,
    table_of,
)
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.run_config import RUN_SETTINGS, RunConfig
from shopfloor.progress import say

_FOR_ALL = ("profile", "allow_other_pack", "max_tasks", "trials")
_FOR_LEARNED = ("search_model", "device", "sampling_seed")


@click.command("paper-table")
@click.argument("folder", type=PATH, default="benchmark_results/paper-table")
@flags({name: RUN_SETTINGS[name] for name in (*_FOR_ALL, *_FOR_LEARNED)})
@click.option(
    "--il-model",
    help="The choice model of paper-il: a file, a folder or a name on the Hub. Default: the authors' weights.",
)
@click.option(
    "--il-rl-model", help="The choice model of paper-il-rl, in the same forms. Default: the authors' weights."
)
@click.option(
    "--concurrency",
    default=8,
    show_default=True,
    help="The number of episodes to play at the same time. The models process them in one batch.",
)
@click.option("--quiet", is_flag=True, help="Do not show progress bars.")
@json_flag
def paper_table(folder: Path, concurrency: int, quiet: bool, as_json: bool, **given: Any) -> None:
    """Reproduce the WebShop paper's table of results.

    This runs the agents rule, paper-il and paper-il-rl under --protocol paper, and prints their results next to the
    published ones.

    Each agent's run is saved in FOLDER, which is benchmark_results/paper-table by default. Run the same command again
    to continue after an interruption, or to print the table again.
    """
    shared = {"protocol": "paper", **{name: given[name] for name in _FOR_ALL}}
    learned = {name: given[name] for name in _FOR_LEARNED}
    settings = {
        "rule": shared,
        "paper-il": {**shared, **learned, "model": given["il_model"]},
        "paper-il-rl": {**shared, **learned, "model": given["il_rl_model"]},
    }
    require_same_episodes(folder, RunConfig.from_settings(agent="rule", **shared))
    runs: list[Run] = []
    try:
        for agent in PUBLISHED:
            output = folder / agent
            run = evaluate(agent, output=output, resume=True, concurrency=concurrency, quiet=quiet, **settings[agent])
            runs.append(run)
    finally:
        # Weights that cannot be had must not hide the rows that are there.
        if runs and not as_json:
            _print_rows(paper_rows(runs))
    if as_json:
        print_json({"rows": paper_rows(runs)})
    if not all(run.complete for run in runs):
        print("The table is incomplete. To resume, give the same command again.", file=sys.stderr)
        sys.exit(INCOMPLETE)


def _print_rows(rows: list[dict[str, Any]]) -> None:
    table = table_of(rows)
    print_table(table.columns, table.rows)
    say("What differs from the published set-up:")
    for difference in describe_differences(rows):
        say(f"  - {difference}")
