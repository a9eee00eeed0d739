"""`shopfloor mcp`: one episode over the Model Context Protocol."""

from __future__ import annotations

import asyncio
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import PATH, shop_flags
from shopfloor.core.episode import Episode, choose_rules
from shopfloor.core.rules import Rules
from shopfloor.core.spec import ShopSpec

_RULES = Rules(max_steps=20, thoughts="free")


@click.command()
@shop_flags()
@click.option("--task", default=0, help="The task's index.")
@click.option("--max-turns", type=click.IntRange(1, 10**4), help="Default: the suite's, or else 20.")
@click.option("--observation-mode", help="text (the default), text_rich or html.")
@click.option("--output", type=PATH, help="Add the episode to the run in this folder.")
def mcp(task: int, max_turns: int | None, observation_mode: str | None, output: Path | None, **settings: Any) -> None:
    """Serve one episode to an MCP client, on standard input and output."""
    from shopfloor.integrations.mcp.stdio import StdioEpisode

    with redirect_stdout(sys.stderr):
        suite = ShopSpec.from_settings(**settings).open()
        served = StdioEpisode(Episode(suite, task, choose_rules(suite, _RULES, max_turns, observation_mode)), output)
        for notice in suite.notices:
            print(notice)
    asyncio.run(served.serve())
