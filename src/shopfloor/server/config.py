"""What a server is started with. Each worker gets a copy."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shopfloor.core.server_hooks import hooks_of
from shopfloor.core.suite import Suite
from shopfloor.data.home import home, writable_home
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_log import RunLog
from shopfloor.server.access import Host
from shopfloor.server.limits import DEFAULT_IDLE_SECONDS, DEFAULT_MAX_EPISODES


@dataclass(frozen=True)
class ServerConfig:
    suite: Suite[Any]
    store: Path
    token: str | None = field(default=None, repr=False)
    log: RunLog | None = None
    max_episodes: int = DEFAULT_MAX_EPISODES
    idle_seconds: float = DEFAULT_IDLE_SECONDS
    front_page: bool = True
    # In place of the suite's own step limit, or else the server's.
    max_steps: int | None = None
    # Store the sessions on the classic routes even though no log needs them.
    store_sessions: bool = False
    # Whether it listens beyond loopback, and so has names that it cannot know.
    is_public: bool = False
    allowed_hosts: tuple[Host, ...] = ()

    def __post_init__(self) -> None:
        if self.max_episodes < 1:
            raise UsageError(f"--max-episodes must be at least 1, not {self.max_episodes}.")
        if not self.idle_seconds > 0:
            raise UsageError(f"--idle-timeout must be a number of seconds above 0, not {self.idle_seconds}.")


def identity(suite: Suite[Any]) -> str:
    """A store opens only for the shop that it was made for: its task indices mean nothing in another."""
    pack = suite.pack.info.digest if suite.pack else None
    return json.dumps({"pack": pack, "seed": suite.spec.seed, **hooks_of(suite).identity}, sort_keys=True)


def default_store(suite: Suite[Any]) -> Path:
    digest = hashlib.sha256(identity(suite).encode()).hexdigest()[:12]
    name = f"{suite.pack.name if suite.pack else type(suite).__name__}-{digest}.sqlite"
    existing = home() / "server" / name
    return existing if os.access(existing, os.W_OK) else writable_home() / "server" / name
