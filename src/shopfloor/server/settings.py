"""What a server is started with. Each worker gets a copy."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shopfloor.core.suite import Suite
from shopfloor.data.home import home
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_log import RunLog
from shopfloor.server.limits import DEFAULT_IDLE_SECONDS, DEFAULT_MAX_EPISODES
from shopfloor.suites.cart.generator import TASKS_VERSION, GeneratedTasks
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.classic.suite import Shop


@dataclass(frozen=True)
class Settings:
    suite: Suite[Any]
    store: Path
    token: str | None = field(default=None, repr=False)
    log: RunLog | None = None
    max_episodes: int = DEFAULT_MAX_EPISODES
    idle_seconds: float = DEFAULT_IDLE_SECONDS
    front_page: bool = True
    # In place of the suite's own step limit, or else the server's.
    max_steps: int | None = None
    # Store the visits to the classic routes even though no log needs them.
    follow_visits: bool = False

    def __post_init__(self) -> None:
        if self.max_episodes < 1:
            raise UsageError(f"--max-episodes must be at least 1, not {self.max_episodes}.")
        if not self.idle_seconds > 0:
            raise UsageError(f"--idle-timeout must be a number of seconds above 0, not {self.idle_seconds}.")


def shop_settings(suite: Suite[Any]) -> dict[str, Any]:
    """What decides the pages and the rewards, besides the pack and the seed."""
    if isinstance(suite, Shop):
        return {"suite": "classic", "goals": suite.goals, "reward": suite.reward, "show_attrs": suite.show_attrs}
    assert isinstance(suite, CartShop)
    tasks = TASKS_VERSION if isinstance(suite.tasks, GeneratedTasks) else _digest(repr(suite.tasks))
    return {"suite": "cart", "tasks": tasks, "show_attrs": suite.show_attrs}


def identity(suite: Suite[Any]) -> str:
    """A store opens only for the shop that it was made for: its task indices mean nothing in another."""
    return json.dumps({"pack": suite.pack.info.digest, "seed": suite.seed, **shop_settings(suite)}, sort_keys=True)


def default_store(suite: Suite[Any]) -> Path:
    return home() / "server" / f"{suite.pack.name}-{_digest(identity(suite))}.sqlite"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
