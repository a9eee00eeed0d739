"""Checkpoints: safetensors files of arrays and JSON. Reading one runs none of its content."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.errors import DataError, require_extra
from shopfloor.storage.files import replacing
from shopfloor.storage.versions import require_version

# By the key that describes a policy in the header, the version that it is written in. A change of a policy's inputs or
# network needs a new version, and the old one must still be played.
_VERSIONS = {"features": 1, "paper": 2}
CHECKPOINT_VERSION = max(_VERSIONS.values())
POLICY_FILE = "policy.safetensors"
# The optimizer's arrays are named by one of these, a dot, and the name of their weights.
MOMENTS = ("exp_avg", "exp_avg_sq", "step")

Arrays = dict[str, NDArray[Any]]

_KEY = "shopfloor"
_REMEDY = f"Give the {POLICY_FILE} that `shopfloor train` wrote, or its folder."


class Checkpoint(NamedTuple):
    """A policy's weights, with all that is needed to play them or to train them further."""

    # The feature policy's `{"features": names}`, or the paper's `{"paper": settings}`.
    policy: dict[str, Any]
    weights: Arrays
    # The turns that an episode had in training.
    max_turns: int
    # Plain JSON values that say how the weights came about.
    training: dict[str, Any]
    # The optimizer's state, which only the file for resuming holds.
    moments: Arrays
    # The file that it was read from.
    path: Path | None = None

    @property
    def is_paper(self) -> bool:
        """Whether it holds the paper's policy, and not the feature policy."""
        return "paper" in self.policy

    @property
    def has_search_model(self) -> bool:
        """Whether it holds the paper's search model."""
        return any(name.startswith("search.") for name in self.weights)

    @property
    def digest(self) -> str:
        """The checksum of everything that decides how the policy plays."""
        return digest_of(self.weights, self.policy if self.is_paper else self.max_turns)

    @property
    def trainings(self) -> list[dict[str, Any] | None]:
        """The settings of each training that shaped the weights, in order. None stands for any that is not recorded."""
        return [*self.training["earlier"], self.training.get("settings")]

    def damaged(self, fault: str) -> DataError:
        """The error for a fault that a policy finds in it."""
        return _damaged(self.path, fault)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write a checkpoint's file. A reader sees the old file or the whole new one."""
    arrays = checkpoint.weights | checkpoint.moments
    content = {**checkpoint.policy, "max_turns": checkpoint.max_turns, "training": checkpoint.training}
    (kind,) = checkpoint.policy
    header = {"version": _VERSIONS[kind], "sha256": digest_of(arrays, content), **content}
    safetensors = require_extra("safetensors.numpy", "train")
    with replacing(path) as file:
        file.write(safetensors.save(arrays, {_KEY: json.dumps(header)}))


def read_checkpoint(given: str | os.PathLike[str]) -> Checkpoint:
    """Read a checkpoint's file, or the policy of a training folder."""
    path = Path(given).expanduser()
    if path.is_dir():
        path /= POLICY_FILE
    if not path.is_file():
        raise DataError(f"There is no checkpoint at {path}. {_REMEDY}")
    safetensors = require_extra("safetensors", "train")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = _read_header(path, file.metadata() or {})
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise DataError(
            f"{path} is damaged, or is not a safetensors file ({error}). Pickles are never loaded. {_REMEDY}"
        ) from error
    return _checked(path, header, arrays)


def _read_header(path: Path, metadata: dict[str, str]) -> dict[str, Any]:
    if _KEY not in metadata:
        raise DataError(f"{path} holds another program's weights, not a shopfloor policy. {_REMEDY}")
    try:
        header: dict[str, Any] = json.loads(metadata[_KEY])
        version = header["version"]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _damaged(path, "its header cannot be read") from error
    require_version(f"The checkpoint {path}", version, CHECKPOINT_VERSION)
    return header


def _checked(path: Path, header: dict[str, Any], arrays: Arrays) -> Checkpoint:
    policy = {kind: header[kind] for kind in _VERSIONS if kind in header}
    content = {**policy, "max_turns": header.get("max_turns"), "training": header.get("training")}
    if header.get("sha256") != digest_of(arrays, content):
        raise _damaged(path, "its checksum does not match")
    weights = {name: arrays.pop(name) for name in list(arrays) if name.partition(".")[0] not in MOMENTS}
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise _damaged(path, "some weights are not finite")
    return upgrade(Checkpoint(policy, weights, header["max_turns"], header["training"], arrays, path))


def upgrade(checkpoint: Checkpoint) -> Checkpoint:
    """A checkpoint of any release, as today's would be written."""
    training = dict(checkpoint.training)
    settings = training.get("settings", {})
    if settings.get("protocol") == "react":
        # Earlier releases took this protocol but trained in the text view, which made it the paper's.
        training["settings"] = settings | {"protocol": "paper"}
    # Of the checkpoint that a training started from, they recorded only the checksum.
    training.setdefault("earlier", [None] if settings.get("init") else [])
    return checkpoint._replace(training=training)


def _damaged(path: Path | None, fault: str) -> DataError:
    return DataError(f"The checkpoint {path} is damaged: {fault}. Copy it again, or train anew.")


def digest_of(arrays: Arrays, content: object) -> str:
    """The checksum of some arrays and some plain JSON values."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()
