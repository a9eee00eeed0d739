"""Checkpoints: safetensors files of arrays and JSON. Reading one runs none of its content."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shopfloor.errors import DataError, require_extra
from shopfloor.storage.files import replacing
from shopfloor.storage.versions import require_version
from shopfloor.training.feature_policy.features import FEATURES
from shopfloor.training.feature_policy.network import SHAPES, Weights

# A change of the features, the queries or the network needs a new version, and the old one must still be played.
CHECKPOINT_VERSION = 1
POLICY_FILE = "policy.safetensors"

_KEY = "shopfloor"
_MAX_BYTES = 64 << 20
_REMEDY = f"Give the {POLICY_FILE} that `shopfloor train` wrote, or its folder."


class Checkpoint(NamedTuple):
    """A policy's weights, with all that is needed to play them or to train them further."""

    weights: Weights
    # The turns that an episode had in training.
    max_turns: int
    # Plain JSON values that say how the weights came about.
    training: dict[str, Any]
    # The optimizer's state, which only the file for resuming holds.
    moments: Weights

    @property
    def digest(self) -> str:
        """The checksum of everything that decides how the policy plays."""
        return _digest(self.weights, self.max_turns)

    @property
    def trainings(self) -> list[dict[str, Any] | None]:
        """The settings of each training that shaped the weights, in order. None stands for any that is not recorded."""
        return [*self.training["earlier"], self.training.get("settings")]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write a checkpoint's file. A reader sees the old file or the whole new one."""
    arrays = checkpoint.weights | checkpoint.moments
    content = {"features": FEATURES, "max_turns": checkpoint.max_turns, "training": checkpoint.training}
    header = {"version": CHECKPOINT_VERSION, "sha256": _digest(arrays, content), **content}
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
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path} is not a shopfloor checkpoint: it is over {_MAX_BYTES >> 20} MiB. {_REMEDY}")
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


def _checked(path: Path, header: dict[str, Any], arrays: Weights) -> Checkpoint:
    content = {key: header.get(key) for key in ("features", "max_turns", "training")}
    if header.get("sha256") != _digest(arrays, content):
        raise _damaged(path, "its checksum does not match")
    weights = {name: arrays.pop(name) for name in SHAPES if name in arrays}
    shapes = {name: array.shape for name, array in weights.items()}
    if content["features"] != list(FEATURES) or shapes != SHAPES:
        raise _damaged(path, "its weights are not those of this network")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise _damaged(path, "some weights are not finite")
    return upgrade(Checkpoint(weights, header["max_turns"], header["training"], moments=arrays))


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


def _damaged(path: Path, fault: str) -> DataError:
    return DataError(f"The checkpoint {path} is damaged: {fault}. Copy it again, or train anew.")


def _digest(arrays: Weights, content: object) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()
