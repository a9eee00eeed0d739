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
@click.option("--host", default="127.0.0.1", help="Any address but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=3000, help="0 takes a free port.")
@click.option("--workers", type=click.IntRange(1, 256), default=1, help="Processes that share the port and the store.")
@click.option("--token", envvar="SHOPFLOOR_TOKEN", help="Every request must carry it.")
@click.option("--no-token", is_flag=True, help="Let anyone in, on any address.")
@click.option("--allow-host", multiple=True, help="A proxy's or a page's name that may be the Host or the Origin.")
@click.option("--store", type=PATH, help="The SQLite file. Default: one for each shop.")
@click.option("--log", type=PATH, help="Record the episodes in this run folder.")
@click.option("--max-episodes", default=DEFAULT_MAX_EPISODES, help="How many may be live at once.")
@click.option("--idle-timeout", type=float, default=DEFAULT_IDLE_SECONDS, help="Seconds until an episode expires.")
@click.option("--front-page/--no-front-page", default=True, help="The pages for people, which explain rewards.")
@click.option(
    "--progress", is_flag=True, help="Let clients of the JSON API ask for progress, which gives answers away."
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
