"""Recording people's episodes as a run: those of the original site's logs, or the authors' demonstrations."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shopfloor.core.results import Result
from shopfloor.core.suite import Suite
from shopfloor.errors import DataError, EmptySplitError, UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.storefront.routes import InferredEpisode


@dataclass
class LogImport:
    """What an import wrote, and what it left out."""

    split: str = "all"
    episodes: int = 0
    purchases: int = 0
    # Those of the episodes whose instructions are of WebShop's human test or eval goals.
    held_out: int = 0
    # Those of other splits, or of other kinds.
    in_other_splits: int = 0
    # Each with its `session` and `place`; then the `reason`, or the `logged` reward and the `reward` here.
    skipped: list[dict[str, str]] = field(default_factory=list)
    other_rewards: list[dict[str, str | float]] = field(default_factory=list)
    # By each way in which an episode may differ from what its person had, the places of those episodes.
    differences: dict[str, list[str]] = field(default_factory=dict)

    def add(self, episode: InferredEpisode, result: Result) -> None:
        """Count an episode that was written with this result."""
        self.episodes += 1
        self.purchases += result.purchased is not None
        self.held_out += episode.is_held_out
        for difference in episode.differences:
            self.differences.setdefault(difference, []).append(episode.place)
        # The site logs WebShop's own reward, whichever one this shop pays.
        reward = result.reward if result.classic_reward is None else result.classic_reward
        if episode.logged_reward is not None and not math.isclose(episode.logged_reward, reward, abs_tol=1e-6):
            rewards = {"logged": episode.logged_reward, "reward": reward}
            self.other_rewards.append({"session": episode.session, "place": episode.place, **rewards})


def write_run(
    shop: Suite[Any], episodes: Sequence[InferredEpisode], output: Path, split: str | None = None
) -> LogImport:
    """Write the episodes of a split, under the shop's protocol and filter, to a new run at `output`.

    The split defaults to `train` for demonstrations, and to `all` for logs. Whatever the pack and the seed, `train`
    holds no instruction of WebShop's human test and eval goals.
    """
    if RunFolder(output).exists():
        raise UsageError(f"{output} already holds a run. Use another folder, and name all the logs at once.")
    if all(episode.obstacle for episode in episodes):
        raise DataError(
            f"No session can be played on the pack {shop.spec.profile}. The first is at {episodes[0].place}: "
            f"{episodes[0].obstacle}. Name the site's catalogue with --profile; the published files need full."
        )
    if split is None:
        split = "train" if any(episode.is_demonstration for episode in episodes) else "all"
    wanted = _tasks_of(shop, split)
    imported = LogImport(split)
    kept = []
    for episode in episodes:
        would_leak = split == "train" and episode.is_held_out
        if episode.task is not None and (would_leak or episode.task not in wanted):
            imported.in_other_splits += 1
        elif episode.task is None or episode.obstacle:
            imported.skipped.append({"session": episode.session, "place": episode.place, "reason": episode.obstacle})
        else:
            kept.append((episode.task, episode))
    if not kept:
        raise _nothing_in_split(shop, split)
    log = RunLog(output, shop)
    with log.folder.appending() as writer:
        for task, episode in kept:
            imported.add(episode, log.record(task, episode.actions, session=episode.session, writer=writer).result)
    return imported


def _tasks_of(shop: Suite[Any], split: str) -> Container[int]:
    try:
        tasks = shop.split(split)
    except EmptySplitError as error:
        raise EmptySplitError(f"{error} With --split all, every episode is kept.") from error
    return tasks if isinstance(tasks, range) else frozenset(tasks)


def _nothing_in_split(shop: Suite[Any], split: str) -> UsageError:
    if shop.spec.task_filter:
        return UsageError(
            f"No session that can be played has a task of the {shop.spec.task_filter} in the {split} split. "
            "Use other --kinds, or another --split."
        )
    return UsageError(f"No session that can be played has a task of the {split} split. Use another --split.")
