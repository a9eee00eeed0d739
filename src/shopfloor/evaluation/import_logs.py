"""Recording the sessions of the original site's logs as a run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shopfloor.core.suite import Suite
from shopfloor.errors import DataError, ShopfloorError, UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.storefront.routes import InferredEpisode


@dataclass
class LogImport:
    """What an import wrote, and what it left out."""

    episodes: int = 0
    purchases: int = 0
    # Those of other splits, or of other kinds.
    in_other_splits: int = 0
    # Each with its `session` and `place`; then the `reason`, or the `logged` reward and the `reward` here.
    skipped: list[dict[str, str]] = field(default_factory=list)
    other_rewards: list[dict[str, str | float]] = field(default_factory=list)


def write_run(shop: Suite[Any], episodes: Sequence[InferredEpisode], output: Path, split: str = "all") -> LogImport:
    """Write the episodes of a split, under the shop's protocol and filter, to a new run at `output`."""
    if RunFolder(output).exists():
        raise UsageError(f"{output} already holds a run. Use another folder, and name all the logs at once.")
    tasks = shop.split(split)
    wanted = tasks if isinstance(tasks, range) else frozenset(tasks)
    imported = LogImport()
    kept = []
    for episode in episodes:
        if episode.task is not None and episode.task not in wanted:
            imported.in_other_splits += 1
        elif episode.task is None or episode.obstacle:
            imported.skipped.append({"session": episode.session, "place": episode.place, "reason": episode.obstacle})
        else:
            kept.append((episode.task, episode))
    if not kept:
        raise _nothing_to_import(shop, imported, split)
    log = RunLog(output, shop)
    for task, episode in kept:
        result = log.record(task, episode.actions, session=episode.session).result
        imported.episodes += 1
        imported.purchases += result.purchased is not None
        # The site logs WebShop's own reward, whichever one this shop pays.
        reward = result.reward if result.classic_reward is None else result.classic_reward
        if episode.logged_reward is not None and not math.isclose(episode.logged_reward, reward, abs_tol=1e-6):
            rewards = {"logged": episode.logged_reward, "reward": reward}
            imported.other_rewards.append({"session": episode.session, "place": episode.place, **rewards})
    return imported


def _nothing_to_import(shop: Suite[Any], imported: LogImport, split: str) -> ShopfloorError:
    if imported.in_other_splits and shop.spec.task_filter:
        return UsageError(
            f"No session that can be played has a task of the {shop.spec.task_filter} in the {split} split. "
            "Use other --kinds, or another --split."
        )
    if imported.in_other_splits:
        return UsageError(f"No session that can be played has a task of the {split} split. Use another --split.")
    first = imported.skipped[0]
    return DataError(
        f"No session can be played on the pack {shop.spec.profile}. The first is at {first['place']}: "
        f"{first['reason']}. Name the site's catalogue with --profile; the published logs need full."
    )
