"""`shopfloor compare`: the difference between two runs."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, print_table
from shopfloor.evaluation.comparing import compare_runs
from shopfloor.evaluation.results import read_run
from shopfloor.evaluation.wording import comparison_table
from shopfloor.progress import say


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@json_flag
def compare(a: Path, b: Path, as_json: bool) -> None:
    """Give B minus A, paired by task, with its 95% interval."""
    comparison = compare_runs(read_run(a), read_run(b))
    if as_json:
        print_json(comparison)
        return
    for name in "ab":
        say(f"{name.upper()}: {comparison[name]['agent']}, in {comparison[name]['run']}")
    table = comparison_table(comparison)
    say(table.title)
    print_table(table.columns, table.rows)
    for warning in comparison["warnings"]:
        say(f"Warning: {warning}")
