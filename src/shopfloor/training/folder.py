"""A training's folder: the best policy so far, the learning curve, and the state to resume from."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shopfloor.errors import DataError, UsageError
from shopfloor.storage.files import remove_drafts, replacing
from shopfloor.training.checkpoint import POLICY_FILE, Checkpoint, read_checkpoint, write_checkpoint

CURVE_VERSION = 1
CURVE_FILE = "curve.json"
STATE_FILE = "resume.safetensors"
_FILES = (POLICY_FILE, CURVE_FILE, STATE_FILE)

# One evaluation: plain JSON values.
CurvePoint = dict[str, Any]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other trainings out of the folder."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Give --output a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise UsageError(f"Another training is writing to {folder}. Wait for it, or use another --output.") from error
    with lock:
        for name in _FILES:
            remove_drafts(folder / name)
        yield


def saved_state(folder: Path, settings: dict[str, Any], *, resume: bool) -> Checkpoint | None:
    """The state to go on from, or None if the folder holds no training."""
    if not any((folder / name).exists() for name in _FILES):
        return None
    if not resume:
        raise UsageError(f"{folder} already holds a training. Add --resume to continue it, or use another --output.")
    if not (folder / STATE_FILE).is_file():
        raise DataError(f"{folder} has no {STATE_FILE}, so it cannot be resumed. Use --init with another --output.")
    state = read_checkpoint(folder / STATE_FILE)
    if "curve" not in state.training:
        raise DataError(f"{folder / STATE_FILE} holds a policy alone. Use it as --init, with another --output.")
    saved = state.training["settings"]
    changed = [key for key in settings | saved if saved.get(key) != settings.get(key)]
    if "policy" in changed:
        raise UsageError(
            f"The training in {folder} is of the policy {saved.get('policy', 'features')}. To resume it, repeat its "
            "whole command with --resume."
        )
    if changed:
        changes = [f"{key} was {saved.get(key, 'unset')}, not {settings.get(key, 'unset')}" for key in changed]
        raise UsageError(
            f"The training in {folder} has other settings: {'; '.join(changes)}. Repeat them, or use another --output."
        )
    return state


def best_point(curve: list[CurvePoint]) -> CurvePoint:
    """The trained policy that did best on the eval split, by SR and then by Score; of equals, the latest."""
    return max(curve[1:] or curve, key=lambda point: (point["eval_sr"], point["eval_score"], point["update"]))


def save(folder: Path, state: Checkpoint) -> None:
    """Write the state to resume from, the policy if it is the best so far, and the curve.

    The state goes first: the other two files follow from it, and resuming saves it again.
    """
    write_checkpoint(folder / STATE_FILE, state)
    settings = state.training["settings"]
    curve = state.training["curve"]
    best = best_point(curve)
    if best is curve[-1]:
        training = {"settings": settings, "update": best["update"], "earlier": state.training["earlier"]}
        write_checkpoint(folder / POLICY_FILE, state._replace(training=training, moments={}))
    record = {"version": CURVE_VERSION, "settings": settings, "best_update": best["update"], "points": curve}
    with replacing(folder / CURVE_FILE) as file:
        file.write(json.dumps(record, indent=1).encode() + b"\n")
