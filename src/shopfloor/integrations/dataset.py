"""Tasks as the rows of a trainer's data set. A row says all that its episode needs, so any worker can play it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from shopfloor.errors import UsageError, require_extra
from shopfloor.evaluation.settings import describe_changes
from shopfloor.evaluation.tables import writable
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.external import ExternalEpisode, Setup
from shopfloor.storage.files import replacing

__all__ = ["episode_metrics", "start_episode"]

ROW_VERSION = 1
# Under this name verl finds the agent loop, and SkyRL the env.
_NAME = "shopfloor"
# What chose the tasks, or the agent, is of no use to one task's episode.
_LEFT_OUT = ("agent", "split", "tasks", "max_tasks")
_ROWS_IN_A_GROUP = 2000


def save_setup(setup: Setup) -> str:
    """A setup as JSON text, with what `open_setup` needs to tell that it has found the same shop."""
    options = {name: value for name, value in setup.options.items() if name not in _LEFT_OUT}
    options |= {"suite": setup.shop.name, "style": setup.settings.agent.style}
    return json.dumps({"version": ROW_VERSION, "options": options, "shop": setup.settings.shop.deciding()})


@lru_cache(maxsize=8)
def open_setup(saved: str) -> Setup:
    written = json.loads(saved)
    if written["version"] > ROW_VERSION:
        raise UsageError("These tasks were written by a newer shopfloor. Upgrade shopfloor.")
    setup = Setup(**written["options"])
    if changes := describe_changes(written["shop"], setup.settings.shop.deciding()):
        raise UsageError(
            f"These tasks were written for another shop than this machine has: {'; '.join(changes)}. "
            "Install the same pack and shopfloor here, or write the tasks again."
        )
    return setup


def start_episode(extra_info: Mapping[str, Any]) -> ExternalEpisode:
    """The episode of a row, from its `extra_info`."""
    if not extra_info.get("setup"):
        raise UsageError("This row is no task of a shop. Write the data set with `shopfloor dataset`.")
    return ExternalEpisode(open_setup(extra_info["setup"]), extra_info["index"])


def episode_metrics(trajectory: Trajectory) -> dict[str, float]:
    """What a trainer logs beside the reward."""
    return {
        "success": float(trajectory.result.success),
        "strict_success": float(trajectory.result.strict),
        "turns": float(trajectory.turns),
        "invalid_actions": float(trajectory.invalid_actions),
        "repairs": float(trajectory.repairs),
    }


def write_parquet(setup: Setup, path: Path) -> int:
    """Write a row for each task, with the columns that verl and SkyRL read. Gives the number of rows."""
    arrow, parquet = require_extra("pyarrow", "tables"), require_extra("pyarrow.parquet", "tables")
    saved, tasks = save_setup(setup), setup.tasks
    schema = arrow.Table.from_pylist([_row(setup, saved, tasks[0])]).schema
    with replacing(path) as file, parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, len(tasks), _ROWS_IN_A_GROUP):
            rows = [_row(setup, saved, task) for task in tasks[start : start + _ROWS_IN_A_GROUP]]
            writer.write_table(arrow.Table.from_pylist(rows, schema))
    return len(tasks)


def _row(setup: Setup, saved: str, task: int) -> dict[str, Any]:
    opening = ExternalEpisode(setup, task).opening
    return {
        "data_source": f"{_NAME}/{setup.settings.protocol or setup.shop.name}",
        "agent_name": _NAME,
        "env_class": _NAME,
        "prompt": [{**message, "content": writable(message["content"])} for message in opening],
        # verl wants this column. The episode gives the reward, so there is no answer to compare with.
        "reward_model": {"style": "rule", "ground_truth": ""},
        "extra_info": {"index": task, "task_id": setup.shop.describe(task).id, "setup": saved},
    }
