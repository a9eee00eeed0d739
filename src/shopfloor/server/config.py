"""What a server is started with, who may reach it, and how much it takes. This needs no extra."""

from __future__ import annotations

import ipaddress
import re
import time
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from shopfloor.core.rules import Rules
from shopfloor.core.suite import Suite
from shopfloor.errors import UsageError
from shopfloor.evaluation.episode_config import Interface

if TYPE_CHECKING:
    from shopfloor.evaluation.logged_run import RunLog

# Each limit lies well above real use.
MAX_BODY_BYTES = 1_048_576
MAX_ADDRESS_BYTES = 60_000
MAX_HEADER_BYTES = 131_072
BODY_SECONDS = 30.0
MAX_QUERY_LENGTH = 4_000
MAX_SESSION_LENGTH = 200
MAX_OPTIONS = 100
MAX_BATCH = 1_024
MAX_REQUEST_ID_LENGTH = 128
MAX_LISTED_TASKS = 1_000
MAX_STEPS = 1_000
MAX_VERDICTS = 1_000_000

DEFAULT_MAX_EPISODES = 1_000_000
DEFAULT_IDLE_SECONDS = 6 * 3600.0

# What a client may choose for an episode. The shop itself is chosen when the server starts.
SERVER = Interface(("split", "max_steps", "observation_mode", "thoughts"), Rules(max_steps=MAX_STEPS), splits=("all",))

_HOST_NAME = re.compile(r"[a-z0-9_.:-]+")
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class ServerConfig:
    """A shop, its store, and the options of `shopfloor serve`. Each worker gets a copy."""

    suite: Suite[Any]
    store: Path
    token: str | None = field(default=None, repr=False)
    log: RunLog | None = None
    max_episodes: int = DEFAULT_MAX_EPISODES
    idle_seconds: float = DEFAULT_IDLE_SECONDS
    front_page: bool = True
    # Whether a client of the JSON API may ask for progress, which tells of the hidden goal.
    progress: bool = False
    # In place of the step limit of the protocol, the suite or the server.
    max_steps: int | None = None
    # Store the sessions on WebShop's own routes even though no log and no protocol needs them.
    store_sessions: bool = False
    # Whether it listens beyond loopback, and so has names that it cannot know.
    is_public: bool = False
    allowed_hosts: tuple[Host, ...] = ()
    # When the server was started. It is the same in every worker.
    started: float = field(default_factory=time.time, compare=False)

    def __post_init__(self) -> None:
        if self.max_episodes < 1:
            raise UsageError(f"--max-episodes must be at least 1, not {self.max_episodes}.")
        if not self.idle_seconds > 0:
            raise UsageError(f"--idle-timeout must be a number of seconds above 0, not {self.idle_seconds}.")


class Host(NamedTuple):
    """A machine's name, with a port if one was given."""

    name: str
    port: int | None = None

    @classmethod
    def read(cls, text: str) -> Host:
        """The host in a Host header, an Origin or an address. The name is empty if there is none."""
        try:
            parts = urlsplit(text if "://" in text else f"//{text}")
            return cls(parts.hostname or "", parts.port or _USUAL_PORTS.get(parts.scheme))
        except ValueError:
            return cls("")

    def covers(self, other: Host) -> bool:
        """Whether both have the same name and, where both have a port, the same port."""
        return self.name == other.name and (None in (self.port, other.port) or self.port == other.port)


def allowed_host(text: str) -> Host:
    """The value of an --allow-host."""
    host = Host.read(text.strip())
    if not _HOST_NAME.fullmatch(host.name) or host.name == "null":
        raise UsageError(f"--allow-host takes one name, such as shop.example.org or localhost:8080, not {text!r}.")
    return host


@lru_cache(maxsize=64)
def is_loopback(name: str) -> bool:
    """Whether only this machine can reach the name or address."""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def check_access(host: str, token: str | None, *, no_token: bool) -> None:
    """Refuse a token that cannot be sent, and a server that would be open to other machines by accident."""
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise UsageError("A token is one or more ASCII characters without a space.")
    if token and no_token:
        raise UsageError("There is both a token and --no-token. Drop --no-token, or --token and SHOPFLOOR_TOKEN.")
    if not (token or no_token or is_loopback(host)):
        raise UsageError(
            f"Other machines could reach the server on {host!r}, so it needs a token. "
            "Set SHOPFLOOR_TOKEN, or give --no-token to let anyone in."
        )
