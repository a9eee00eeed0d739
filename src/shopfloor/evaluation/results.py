"""A run as it stands, finished or not: its episodes, its metrics and what a reader must know about them."""

from __future__ import annotations

import math
import os
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.folder import RUN_VERSION, Header, RunFolder
from shopfloor.evaluation.metrics import compute_metrics
from shopfloor.evaluation.settings import PROMPTED_KINDS
from shopfloor.evaluation.wording import counted, headline

_ORACLE_NOTICE = "The oracle knows how the tasks are made: its results are a ceiling, not an agent's score."
_STATUSES = ((0.7, "success"), (0.4, "partial"), (0.0, "needs_improvement"))


@dataclass(frozen=True)
class Run:
    """A run, with its metrics and trajectories. `evaluate` returns one."""

    folder: RunFolder
    header: Header
    trajectories: Trajectories

    def __repr__(self) -> str:
        measures = ", ".join(f"{label} {value}" for label, value, _ in headline(self.metrics)[:2])
        return f"<Run in {self.path}: {measures}>"

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def complete(self) -> bool:
        """Whether every planned episode is scored."""
        return not self.metrics["missing_trials"]

    @property
    def score(self) -> float | None:
        """The mean reward. An incomplete run has none: see `metrics["bounds"]`."""
        return self.metrics["average_reward"] if self.complete else None

    @property
    def success_rate(self) -> float | None:
        return self.metrics["success_rate"] if self.complete else None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `webshop-results.json`: elizaOS's keys, and ours beside them."""
        header, plan = self.header, self.header.plan
        metrics, status = compute_metrics(self.trajectories.summaries, self.unplayed), "incomplete"
        if metrics["scored_trials"] and not metrics["missing_trials"]:
            status = next(name for least, name in _STATUSES if metrics["success_rate"] >= least)
        return {
            "version": RUN_VERSION,
            **metrics,
            "summary": {"status": status, "timestamp": header.created, "mode": header.settings.agent.kind},
            "complete": not metrics["missing_trials"],
            "notices": self.notices,
            "protocol": {
                "name": header.settings.protocol,
                "overrides": plan.overrides if plan else [],
                "differences": plan.differences if plan else [],
            },
            "settings": self._settings(),
        }

    @property
    def unplayed(self) -> int:
        plan = self.header.plan
        return max(0, plan.task_count * plan.trials - len(self.trajectories)) if plan else 0

    @property
    def notices(self) -> list[str]:
        notices, episodes = standing_notices(self.header), self.trajectories.summaries
        for notice, count in Counter(notice for episode in episodes for notice in episode.notices).items():
            notices.append(f"In {count:,} of {counted(len(episodes), 'episode')}: {notice}")
        if failed := [episode for episode in episodes if not episode.is_scored]:
            notices.append(
                f"Interrupted and not scored: {len(failed):,} of {counted(len(episodes), 'episode')}. "
                f"--resume goes on from each one's last step. The first: {failed[0].error}"
            )
        if any(episode.usage.without_temperature for episode in episodes):
            notices.append(
                "The model refuses the default temperature of 0, so none was sent, and its replies may vary."
            )
        limit = self.header.options.get("max_cost", math.inf)
        if (failed or self.unplayed) and sum(episode.usage.cost for episode in episodes) >= limit:
            notices.append(f"The run stopped at its --max-cost of ${limit:g}. Give --resume a higher one.")
        if self.unplayed:
            notices.append(f"The run is unfinished, with {counted(self.unplayed, 'episode')} left for --resume.")
        return notices

    def _settings(self) -> dict[str, Any]:
        settings, plan, pack = self.header.settings, self.header.plan, self.header.pack
        flat = settings.flat()
        has_none = any(episode.usage.without_temperature for episode in self.trajectories.summaries)
        return {
            **flat,
            "model": settings.agent.model,
            "system_prompt": flat["system_prompt"] if settings.agent.kind in PROMPTED_KINDS else None,
            "temperature": None if has_none else flat["temperature"],
            "sees_hidden_goal": settings.agent.kind == "oracle",
            "services": self.header.services,
            "pack": pack and asdict(pack),
            "tagger": pack and pack.tagger,
            "split": plan and plan.split,
            "trials": plan and plan.trials,
            "shopfloor_version": self.header.shopfloor_version,
        }


def read_run(path: str | os.PathLike[str]) -> Run:
    folder = RunFolder(path)
    return Run(folder, folder.read_header(), folder.read_trajectories())


def standing_notices(header: Header) -> list[str]:
    """What holds of a run before any episode is played."""
    notices = [*header.suite_notices, *(header.plan.notices if header.plan else ())]
    if header.settings.agent.kind == "oracle":
        notices.append(_ORACLE_NOTICE)
    if header.plan and header.plan.overrides:
        notices.append(
            f"This run departs from the {header.settings.protocol} protocol, so it is not comparable with results "
            f"under it: {'; '.join(header.plan.overrides)}."
        )
    return notices
