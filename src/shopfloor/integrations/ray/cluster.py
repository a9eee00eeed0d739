"""A Ray cluster: calls of one function on its workers, and the packs and files that its nodes may lack."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from filelock import FileLock
from msgspec import structs

from shopfloor.core.suite import ShopSpec
from shopfloor.data.home import cache_folder
from shopfloor.data.locate import open_if_sound
from shopfloor.data.pack import Pack, open_pack
from shopfloor.data.tagger import Tagger, find_same_tagger
from shopfloor.errors import DataError, PackError, ShopfloorError, UsageError, require_extra
from shopfloor.version import __version__

# A pack may be larger than the object store, which can spill such pieces to disk.
_PIECE_BYTES = 16 << 20


class SentFile(NamedTuple):
    """A file in Ray's object store."""

    name: str
    sha256: str
    # References into the object store.
    pieces: list[Any]


# By key, the files that some node has asked for. A key names its content, so a kept copy is never stale.
Sent = Mapping[str, Sequence[SentFile]]


class MissingFilesError(Exception):
    """A node asks for the files whose key is the argument."""


def send(source: Path) -> list[SentFile]:
    """Put a file, or the files of a folder, into the object store."""
    if source.is_dir():
        return [_send_file(path, path.relative_to(source).as_posix()) for path in source.rglob("*") if path.is_file()]
    return [_send_file(source, source.name)]


def receive(key: str, sent: Sent, is_intact: Callable[[Path], object] = Path.exists) -> Path:
    """The folder with the files of this key on this node. It appears whole or not at all."""
    folder = cache_folder() / "received" / key
    if is_intact(folder):
        return folder
    if key not in sent:
        raise MissingFilesError(key)
    draft = folder.with_name(f"{key}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{key}.lock")):
            # Another worker may have received it while this one waited for the lock.
            if not is_intact(folder):
                for stale in (draft, folder):
                    shutil.rmtree(stale, ignore_errors=True)
                try:
                    for file in sent[key]:
                        _receive_file(file, draft / file.name)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise DataError(
            f"{folder} cannot be written ({error}). Start Ray there with SHOPFLOOR_HOME set to a folder with room."
        ) from error
    return folder


def _send_file(path: Path, name: str) -> SentFile:
    ray = require_extra("ray", "ray")
    digest = hashlib.sha256()
    pieces = []
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
            pieces.append(ray.put(piece))
    return SentFile(name, digest.hexdigest(), pieces)


def _receive_file(sent: SentFile, path: Path) -> None:
    ray = require_extra("ray", "ray")
    digest = hashlib.sha256()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for piece in map(ray.get, sent.pieces):
            digest.update(piece)
            file.write(piece)
        file.flush()
        os.fsync(file.fileno())
    if digest.hexdigest() != sent.sha256:
        raise DataError(
            f"{sent.name} arrived damaged: its SHA-256 is {digest.hexdigest()}, not {sent.sha256}. Try again."
        )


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
                "lack of memory, then add --resume."
            ) from error
        except errors.LocalRayletDiedError as error:
            raise ClusterError("Ray has stopped on this machine. Start it again, then add --resume.") from error
        except errors.RayError as error:
            raise ClusterError(
                f"A Ray worker failed: {str(error).strip().splitlines()[-1]}. Check that every node has "
                f"shopfloor {__version__} with the extras used here, then add --resume."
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


_KEY_DIGITS = 16


@dataclass(frozen=True)
class PackOffer:
    """A shop, with the keys under which a node may ask for its pack and its tagger."""

    shop: ShopSpec
    # None for a suite that has no pack.
    pack_key: str | None
    # A large pack tags most titles only when they are bought, so its tagger goes with it.
    tagger_key: str | None

    @classmethod
    def make(cls, cluster: Cluster, shop: ShopSpec) -> PackOffer:
        """Offer the shop's files to the cluster's nodes."""
        pack = shop.open().pack
        if pack is None:
            return cls(shop, None, None)
        digest = pack.info.digest[:_KEY_DIGITS]
        tagger = pack.info.tagger["sha256"][:_KEY_DIGITS]
        tagger_key = None
        if pack.info.tagged < len(pack):
            with suppress(DataError):
                tagger_key = cluster.offer(f"tagger-{tagger}", Path(pack.tagger.folder))
        return cls(shop, cluster.offer(f"pack-{digest}-{tagger}", pack.path), tagger_key)

    def shop_on_node(self, sent: Sent) -> ShopSpec:
        """The shop on the node's own pack with the same content, or else on a copy of the driver's."""
        if self.pack_key is None:
            return self.shop
        if self not in _paths:
            try:
                pack = self.shop.open_pack()
            except PackError:
                pack = _receive_pack(self.pack_key, sent)
            if self.tagger_key:
                try:
                    find_same_tagger(Tagger(**pack.info.tagger))
                except DataError:
                    os.environ["SHOPFLOOR_TAGGER"] = str(receive(self.tagger_key, sent))
            _paths[self] = str(pack.path)
        return structs.replace(self.shop, profile=_paths[self])


def _receive_pack(key: str, sent: Sent) -> Pack:
    folder = receive(key, sent, lambda folder: any(map(open_if_sound, folder.glob("*"))))
    return open_pack(next(folder.iterdir()))


# A worker process serves one driver, and looks for its pack once.
_paths: dict[PackOffer, str] = {}
