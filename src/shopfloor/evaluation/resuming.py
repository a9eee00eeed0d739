"""What a resumed run takes over from its folder, and what it may change."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.folder import HEADER_FILE, Header, RunFolder
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.settings import describe_changes
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.trajectory import TIMEOUT


def resumed_options(options: RunOptions, folder: RunFolder) -> RunOptions:
    """The options that were given, and else the saved ones."""
    saved = folder.read_header()
    if saved.plan is None:
        raise UsageError(f"{folder.path} is a log, which has no tasks to resume. Use another folder.")
    # In version 1 models had limits by default. Those that have decided results still hold.
    agent = saved.settings.agent
    limits = {"max_tokens": agent.max_tokens, "timeout": saved.settings.timeout_ms if agent.kind == "local" else None}
    try:
        return RunOptions.from_keywords(**limits | saved.options | options.keywords())
    except UsageError as error:
        raise DataError(f"The options in {folder.path / HEADER_FILE} are damaged ({error}). Restore it.") from error


def refuse_changes(saved: Header, asked: Header, kept: Iterable[Summary], path: Path) -> None:
    before, after = _deciding(saved), _deciding(asked)
    # More time changes no episode that has ended within the old limit.
    has_grown = (after["timeout_ms"] or math.inf) > (before["timeout_ms"] or math.inf)
    if has_grown and all(episode.ended != TIMEOUT for episode in kept):
        before["timeout_ms"] = after["timeout_ms"]
    if changes := describe_changes(before, after):
        raise UsageError(
            f"The run in {path} cannot be resumed with changed settings: {'; '.join(changes)}. Leave those flags out "
            "to keep the saved settings, or start a new run in another folder."
        )


def _deciding(header: Header) -> dict[str, Any]:
    plan = header.plan
    assert plan is not None
    tasks = f"{plan.task_count:,} tasks, list {hashlib.sha256(json.dumps(plan.spans).encode()).hexdigest()[:6]}"
    return {**header.settings.flat(), "tasks": tasks, "trials": plan.trials}
