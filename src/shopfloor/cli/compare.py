"""`shopfloor compare`: runs side by side."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, print_table
from shopfloor.errors import UsageError
from shopfloor.evaluation.compare import compare_runs
from shopfloor.evaluation.compare.figure import save_figure
from shopfloor.evaluation.compare.formats import comparison_records, comparison_table, latex_table, remark_lines
from shopfloor.evaluation.run import open_run
from shopfloor.evaluation.tables import csv_line, markdown_lines
from shopfloor.progress import say

_FORMATS = click.Choice(["text", "markdown", "csv", "latex"])


@click.command()
@click.argument("runs", type=PATH, nargs=-1, required=True)
@click.option("--format", "form", type=_FORMATS, default="text", help="The format of the table. Default: text.")
@click.option(
    "--figure",
    type=PATH,
    help="Also plot Score and SR, with their intervals and seeds, in this PDF, SVG or PNG file. This needs the plot "
    "extra.",
)
@click.option(
    "--trial", type=int, help="Compare the results of this trial only. For example, 1 compares the first trials."
)
@json_flag
def compare(runs: tuple[Path, ...], form: str, figure: Path | None, trial: int | None, as_json: bool) -> None:
    """Compare runs in a table, with the difference of each row from the first.

    RUNS are run folders. Runs with the same --name are seeds of one experiment, and form one row. Differences are
    paired by task.
    """
    if as_json and form != "text":
        raise UsageError(f"--json and --format {form} each choose what is printed. Leave one out.")
    comparison = compare_runs(*map(open_run, runs), trial=trial)
    if figure:
        save_figure(comparison, figure)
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
    elif form == "latex":
        say(latex_table(comparison).rstrip())
    else:
        print_table(table.columns, table.rows)
    # What is piped to a file is the table alone.
    with redirect_stdout(sys.stdout if form == "text" else sys.stderr):
        if len(table.rows) > 1:
            say(f"{table.title}.")
        for line in remark_lines(comparison):
            say(line)
