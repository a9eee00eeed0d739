"""`shopfloor dataset`: a split's tasks as a Parquet file for a trainer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import flags
from shopfloor.errors import UsageError
from shopfloor.evaluation.options import RUN_SETTINGS
from shopfloor.evaluation.wording import counted
from shopfloor.integrations.dataset import write_parquet
from shopfloor.integrations.external import SETTINGS, Setup
from shopfloor.progress import say


@click.command()
@flags({name: RUN_SETTINGS[name] for name in ("style", *SETTINGS)})
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The file to write.")
def dataset(output: Path, **settings: Any) -> None:
    """Write a split's tasks as a Parquet file for verl or SkyRL."""
    # verl chooses its reader by the ending.
    if output.suffix != ".parquet":
        raise UsageError(f"The file's name must end in .parquet. Use --output {output / 'train.parquet'}, say.")
    setup = Setup(**settings)
    count, split = write_parquet(setup, output), setup.plan.split
    say(f"Wrote {counted(count, 'task')}{f' of the {split} split' if split else ''} to {output}.")
    for notice in (*setup.shop.notices, *setup.plan.notices):
        say(notice)
