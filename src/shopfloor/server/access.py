"""Who may reach a server: its token, and the names under which it answers."""

from __future__ import annotations

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from shopfloor.errors import UsageError

_NAME = re.compile(r"[a-z0-9_.:-]+")
_USUAL_PORTS = {"http": 80, "https": 443}


class Host(NamedTuple):
    """A name, with a port if one was given."""

    name: str
    port: int | None = None

    @classmethod
    def read(cls, text: str) -> Host:
        """From a Host header, an Origin or an address. The name is empty if there is none."""
        try:
            parts = urlsplit(text if "://" in text else f"//{text}")
            return cls(parts.hostname or "", parts.port or _USUAL_PORTS.get(parts.scheme))
        except ValueError:
            return cls("")

    def covers(self, other: Host) -> bool:
        return self.name == other.name and (None in (self.port, other.port) or self.port == other.port)


def allowed_host(text: str) -> Host:
    """The value of an --allow-host."""
    host = Host.read(text.strip())
    if not _NAME.fullmatch(host.name) or host.name == "null":
        raise UsageError(f"--allow-host takes one name, such as shop.example.org or localhost:8080, not {text!r}.")
    return host


@lru_cache(maxsize=64)
def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def check_access(host: str, token: str | None, *, no_token: bool) -> None:
    if token is not None and not (token and token.isascii() and token.isprintable() and " " not in token):
        raise UsageError("A token is one or more ASCII characters without a space.")
    if token and no_token:
        raise UsageError("There is both a token and --no-token. Drop --no-token, or --token and SHOPFLOOR_TOKEN.")
    if not (token or no_token or is_loopback(host)):
        raise UsageError(
            f"Other machines could reach the server on {host!r}, so it needs a token. "
            "Set SHOPFLOOR_TOKEN, or give --no-token to let anyone in."
        )
