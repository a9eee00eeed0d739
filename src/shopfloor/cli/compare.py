"""`shopfloor compare`: runs side by side."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, print_table
from shopfloor.evaluation.compare import compare_runs, comparison_records, comparison_table
from shopfloor.evaluation.run import open_run
from shopfloor.evaluation.tables import csv_line, markdown_lines
from shopfloor.progress import say


@click.command()
@click.argument("runs", type=PATH, nargs=-1, required=True)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "csv"]), default="text", help="Of the table.")
@json_flag
def compare(runs: tuple[Path, ...], form: str, as_json: bool) -> None:
    """Print a table of runs, with each one's difference from the first, paired by task."""
    comparison = compare_runs(*map(open_run, runs))
    if as_json:
        print_json(comparison)
        return
    table = comparison_table(comparison)
    if form == "csv":
        records = comparison_records(comparison)
        rows = [list(records[0]), *(list(record.values()) for record in records)]
        for cells in rows:
            say(csv_line(cells).rstrip("\r\n"))
    elif form == "markdown":
        say("\n".join(markdown_lines(table)))
    else:
        print_table(table.columns, table.rows)
    # What is piped to a file is the table alone.
    with redirect_stdout(sys.stdout if form == "text" else sys.stderr):
        if len(runs) > 1:
            say(f"{table.title}.")
        for warning in comparison["warnings"]:
            say(f"Warning: {warning}")
