"""`shopfloor serve`: the site and the HTTP interfaces."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shopfloor.cli.options import PATH, shop_flags
from shopfloor.core.suite import ShopSpec
from shopfloor.errors import require_extra
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.progress import say
from shopfloor.server import SERVE_MODULES
from shopfloor.server.config import (
    DEFAULT_IDLE_SECONDS,
    DEFAULT_MAX_EPISODES,
    SERVER,
    ServerConfig,
    allowed_host,
    check_access,
    is_loopback,
)


@click.command()
@shop_flags()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any address other than loopback needs a token, or --no-token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=3000,
    show_default=True,
    help="The port to listen on. 0 chooses a free port.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="The number of processes. They share the port and the store.",
)
@click.option(
    "--token",
    envvar="SHOPFLOOR_TOKEN",
    help="A secret that every request must include. Default: SHOPFLOOR_TOKEN. Prefer that variable, because a flag "
    "is visible in the process list.",
)
@click.option("--no-token", is_flag=True, help="Accept requests without a token, on any address.")
@click.option(
    "--allow-host",
    multiple=True,
    help="A host name to accept in the Host and Origin headers, such as that of a proxy. You can repeat this flag.",
)
@click.option(
    "--store",
    type=PATH,
    help="The SQLite file that stores the episodes. Default: one file for each shop in SHOPFLOOR_HOME/server, or in "
    "your own data folder if that is read-only.",
)
@click.option("--log", type=PATH, help="Record the episodes as a run in this folder.")
@click.option(
    "--max-episodes",
    default=DEFAULT_MAX_EPISODES,
    show_default=True,
    help="The maximum number of live episodes. A request to start another one gets status 429.",
)
@click.option(
    "--idle-timeout",
    type=float,
    default=DEFAULT_IDLE_SECONDS,
    show_default=True,
    help="The number of seconds without a step after which an episode expires.",
)
@click.option(
    "--front-page/--no-front-page",
    default=True,
    help="Whether to serve the pages for people, which show the answer after a task. Default: serve them.",
)
@click.option(
    "--progress",
    is_flag=True,
    help="Let clients of the JSON API ask for an episode's progress. Progress reveals the answer to a task.",
)
def serve(
    host: str,
    port: int,
    workers: int,
    token: str | None,
    no_token: bool,
    allow_host: tuple[str, ...],
    store: Path | None,
    log: Path | None,
    max_episodes: int,
    idle_timeout: float,
    front_page: bool,
    progress: bool,
    **shop_settings: Any,
) -> None:
    """Serve the shop to people, browser agents and remote workers."""
    for module in SERVE_MODULES:
        require_extra(module, "serve")
    from shopfloor.evaluation.logged_run import RunLog
    from shopfloor.server import serve as server
    from shopfloor.server.database import default_store

    check_access(host, token, no_token=no_token)
    allowed_hosts = tuple(map(allowed_host, allow_host))
    shop = ShopSpec.from_settings(**shop_settings).open()
    # A bad level or kind is refused here, before a store or a log is made.
    tasks = EpisodeConfig.from_suite(shop, SERVER).tasks.indices
    with server.listen(host, port) as listener:
        config = ServerConfig(
            shop,
            store or default_store(shop),
            token=token,
            log=RunLog(log, shop, "visitors") if log else None,
            max_episodes=max_episodes,
            idle_seconds=idle_timeout,
            front_page=front_page,
            progress=progress,
            is_public=not is_loopback(host),
            allowed_hosts=allowed_hosts,
        )
        server.prepare(config)
        place = f" of {shop.pack.name}" if shop.pack else ""
        say(f"Serving {len(tasks):,} {shop.name} tasks{place} at {server.address_of(listener)}")
        say(f"Episodes are stored in {config.store}. Press Ctrl-C to stop.")
        if progress:
            say("Any client may ask for progress, which tells of the hidden goal. Evaluate no agent here.")
        for notice in shop.notices:
            say(notice)
        sys.stdout.flush()
        server.serve(config, listener, workers)
