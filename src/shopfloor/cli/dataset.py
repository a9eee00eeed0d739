"""`shopfloor dataset`: a split's tasks as a Parquet file for a trainer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import flags
from shopfloor.errors import UsageError
from shopfloor.evaluation.display import describe_split
from shopfloor.evaluation.episode_config import EPISODE_SETTINGS, EpisodeConfig
from shopfloor.integrations.dataset import write_parquet
from shopfloor.integrations.external import TRAINER
from shopfloor.progress import say
from shopfloor.wording import counted


@click.command()
@flags({name: EPISODE_SETTINGS[name] for name in TRAINER.settings})
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The file to write. Its name must end in .parquet.",
)
def dataset(output: Path, **settings: Any) -> None:
    """Write a split's tasks as a Parquet file for verl or SkyRL.

    Each row contains the first prompt and all the settings of its episode.
    """
    # verl chooses its reader by the ending.
    if output.suffix != ".parquet":
        raise UsageError(f"The file's name must end in .parquet. Use --output {output / 'train.parquet'}, say.")
    config = EpisodeConfig.from_settings(TRAINER, **settings)
    count = write_parquet(config, output)
    of_split = f" of {describe_split(config.tasks.split)}" if config.tasks.split else ""
    say(f"Wrote {counted(count, 'task')}{of_split} to {output}.")
    for notice in (*config.suite.notices, *config.tasks.notices):
        say(notice)
