"""A connection to a cluster, and calls of one function on its workers."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from shopfloor.errors import ShopfloorError, UsageError, require_extra
from shopfloor.integrations.ray.files import MissingFilesError, Sent, SentFile, send
from shopfloor.version import __version__

_CONNECT_SECONDS = 10
_CLIENT_PORT = 10001
# More than this many deaths under one call are the call's own doing.
_RETRIES = 5
# Calls handed to Ray beyond what the cluster can run. An autoscaler grows the cluster by this backlog.
_BACKLOG = 128
_START_ONE = "Start a cluster with `ray start --head`, and give the address that it prints."

Argument = TypeVar("Argument")
Answer = TypeVar("Answer")


class ClusterError(ShopfloorError):
    """A cluster that cannot be reached, or that cannot do the work."""


class Cluster:
    """A connected Ray cluster, which calls a function on its workers and sends them the files that they lack."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_call_on_node)
        self._offered: dict[str, Path] = {}
        self._sent: dict[str, list[SentFile]] = {}

    @property
    def cpus(self) -> int:
        """How many calls the cluster can run at once."""
        return max(1, int(self._ray.cluster_resources().get("CPU", 0)))

    def offer(self, key: str, source: Path) -> str:
        """Let nodes ask for a file or a folder by this key."""
        self._offered[key] = source
        return key

    def call(
        self, function: Callable[[Argument, Sent], Answer], arguments: Iterable[Argument]
    ) -> Iterator[tuple[Argument, Answer]]:
        """Each argument with its result, as they finish."""
        waiting = iter(arguments)
        most = self.cpus + _BACKLOG
        running: dict[Any, Argument] = {}

        def start(argument: Argument) -> None:
            running[self._remote.remote(__version__, function, argument, self._sent)] = argument

        while True:
            for argument in islice(waiting, most - len(running)):
                start(argument)
            if not running:
                return
            (finished,), _ = self._ray.wait(list(running))
            argument = running.pop(finished)
            result = self._result(finished)
            if isinstance(result, MissingFilesError):
                (key,) = result.args
                if key not in self._sent:
                    self._sent[key] = send(self._offered[key])
                start(argument)
            else:
                yield argument, result

    def _result(self, finished: Any) -> Any:
        errors = self._ray.exceptions
        try:
            result = self._ray.get(finished)
        except (errors.WorkerCrashedError, errors.NodeDiedError) as error:
            raise ClusterError(
                f"Ray lost the worker of the same episodes {_RETRIES + 1} times. Look in Ray's logs for a crash or a "
                "lack of memory, then go on with --resume."
            ) from error
        except errors.LocalRayletDiedError as error:
            raise ClusterError("Ray has stopped on this machine. Start it again, then go on with --resume.") from error
        except errors.RayError as error:
            raise ClusterError(
                f"A Ray worker failed: {str(error).strip().splitlines()[-1]}. Check that every node has "
                f"shopfloor {__version__} with the extras used here, then go on with --resume."
            ) from error
        if isinstance(result, ClusterError):
            raise result
        return result


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """A connection to the cluster at this address. Leaving ends the calls that still run, but not the cluster."""
    ray = require_extra("ray", "ray")
    require_listener(address)
    try:
        try:
            ray.init(address=address, logging_level=logging.ERROR)
        except Exception as error:
            raise ClusterError(
                f"Cannot join the Ray cluster at {address}: {error}\nRun this on one of its nodes, or else use "
                f"ray://HOST:{_CLIENT_PORT}, with the versions of Ray and Python that it has. {_START_ONE}"
            ) from error
        yield Cluster(ray)
    finally:
        ray.shutdown()


def require_listener(address: str) -> None:
    """Refuse an address at which nothing listens. Ray itself would try it for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host = parts.hostname
        port = parts.port
        if parts.scheme and not port:
            port = _CLIENT_PORT
        if not host or not port or parts.scheme not in ("", "ray"):
            raise ValueError(address)
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except ValueError as error:
        raise UsageError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}. {_START_ONE}") from error
    except OSError as error:
        raise ClusterError(f"No Ray cluster answers at {address} ({error}). {_START_ONE}") from error


def _call_on_node(version: str, function: Callable[[Any, Sent], Any], argument: Any, sent: Sent) -> Any:
    """Call the function in a worker. Our own errors go back as values: Ray would wrap them in a traceback."""
    try:
        if version != __version__:
            raise ClusterError(f"It has shopfloor {__version__}, not {version}. Install one version on every node.")
        return function(argument, sent)
    except MissingFilesError as missing:
        return missing
    except ShopfloorError as error:
        return ClusterError(f"On the Ray node {socket.gethostname()}: {error}")
