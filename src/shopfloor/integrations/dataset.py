"""Tasks as the rows of a trainer's data set. A row says all that its episode needs, so any worker can play it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from shopfloor.errors import UsageError, require_extra
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.evaluation.run_config import describe_changes
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.external import ANY_TASK, ExternalEpisode, episode_keywords, upgrade_keywords
from shopfloor.storage.files import replacing
from shopfloor.storage.unicode import well_formed
from shopfloor.storage.versions import require_version

__all__ = ["episode_metrics", "start_episode"]

ROW_VERSION = 1
# Under this name verl finds the agent loop, and SkyRL the env.
_NAME = "shopfloor"
_ROWS_IN_A_GROUP = 2000


def save_config(config: EpisodeConfig) -> str:
    """A config as JSON text, with what `open_config` needs to tell that it has found the same shop."""
    options = episode_keywords(config)
    return json.dumps({"version": ROW_VERSION, "options": options, "shop": config.spec.result_settings()})


@lru_cache(maxsize=8)
def open_config(saved: str) -> EpisodeConfig:
    """The config that `save_config` wrote, if this machine has the same shop."""
    written = json.loads(saved)
    require_version("This data set", written["version"], ROW_VERSION, UsageError)
    config = EpisodeConfig.from_settings(ANY_TASK, **upgrade_keywords(written["options"]))
    if changes := describe_changes(written["shop"], config.spec.result_settings()):
        raise UsageError(
            f"These tasks were written for another shop than this machine has: {'; '.join(changes)}. "
            "Install the same pack and shopfloor here, or write the tasks again."
        )
    return config


def start_episode(extra_info: Mapping[str, Any]) -> ExternalEpisode:
    """The episode of a row, from its `extra_info`."""
    if not extra_info.get("setup"):
        raise UsageError("This row is no task of a shop. Write the data set with `shopfloor dataset`.")
    return ExternalEpisode(open_config(extra_info["setup"]), extra_info["index"])


def episode_metrics(trajectory: Trajectory) -> dict[str, float]:
    """What a trainer logs beside the reward."""
    return {
        "success": float(trajectory.result.success),
        "strict_success": float(trajectory.result.strict),
        "turns": float(trajectory.turns),
        "invalid_actions": float(trajectory.invalid_actions),
        "repairs": float(trajectory.repairs),
    }


def write_parquet(config: EpisodeConfig, path: Path) -> int:
    """Write a row for each task, with the columns that verl and SkyRL read. Gives the number of rows."""
    arrow = require_extra("pyarrow", "tables")
    parquet = require_extra("pyarrow.parquet", "tables")
    saved = save_config(config)
    tasks = config.tasks.indices
    schema = arrow.Table.from_pylist([_row(config, saved, tasks[0])]).schema
    with replacing(path) as file, parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, len(tasks), _ROWS_IN_A_GROUP):
            rows = [_row(config, saved, task) for task in tasks[start : start + _ROWS_IN_A_GROUP]]
            writer.write_table(arrow.Table.from_pylist(rows, schema))
    return len(tasks)


def _row(config: EpisodeConfig, saved: str, task: int) -> dict[str, Any]:
    opening = ExternalEpisode(config, task).opening
    return {
        "data_source": f"{_NAME}/{config.spec.protocol or config.spec.suite}",
        "agent_name": _NAME,
        "env_class": _NAME,
        "prompt": well_formed(opening),
        # verl wants this column. The episode gives the reward, so there is no answer to compare with.
        "reward_model": {"style": "rule", "ground_truth": ""},
        "extra_info": {"index": task, "task_id": config.suite.describe(task).id, "setup": saved},
    }
