"""`shopfloor mcp`: one episode over the Model Context Protocol."""

from __future__ import annotations

import asyncio
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import PATH, flags, shop_flags
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.evaluation.episode_config import RULE_SETTINGS, RUN, EpisodeConfig, Interface

_MCP = Interface((*SHOP_SETTINGS, *RULE_SETTINGS), RUN.rules, splits=("all",))


@click.command()
@shop_flags()
@flags(RULE_SETTINGS)
@click.option(
    "--task", type=int, help="The task's index. It must match --levels and --kinds. Default: the first task that does."
)
@click.option("--output", type=PATH, help="Add the episode to the run in this folder. Many servers can share it.")
def mcp(task: int | None, output: Path | None, **settings: Any) -> None:
    """Serve one episode to an MCP client, on standard input and output."""
    from shopfloor.integrations.mcp.stdio import StdioEpisode

    with redirect_stdout(sys.stderr):
        config = EpisodeConfig.from_settings(_MCP, **settings)
        episode = config.start(config.tasks.indices[0] if task is None else task)
        served = StdioEpisode(episode, output)
        for notice in config.suite.notices:
            print(notice)
    sys.exit(asyncio.run(served.serve()))
