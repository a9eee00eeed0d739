"""Files that a node may lack. Only when one asks do they enter Ray's object store, and the node then keeps them."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from shopfloor.data.home import cache_folder
from shopfloor.errors import DataError, require_extra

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
