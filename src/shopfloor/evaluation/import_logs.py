"""Finding each logged session's task, and recording its episode."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import structs

from shopfloor.core.suite import ShopSpec
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.evaluation.run_log import RunLog
from shopfloor.suites.classic.site_logs import LoggedGoal, LostError, infer_actions, read_sessions
from shopfloor.suites.classic.suite import Shop

# The original draws its price caps anew at each launch, so this ending does not tell a goal.
_PRICE_ENDING = re.compile(r", and price lower than [0-9.]+ dollars$")


@dataclass
class Imported:
    episodes: int = 0
    purchases: int = 0
    in_other_splits: int = 0
    # Each with its `session` and `place`; then the `reason`, or the `logged` reward and the `reward` here.
    skipped: list[dict[str, str]] = field(default_factory=list)
    other_rewards: list[dict[str, str | float]] = field(default_factory=list)


def import_logs(paths: Sequence[Path], output: Path, spec: ShopSpec, split: str = "all") -> Imported:
    """Nothing is written unless every line can be read."""
    if RunFolder(output).exists():
        raise UsageError(f"{output} already holds a run. Use another folder, and name all the logs at once.")
    sessions = read_sessions(paths)
    # The site has that page only if it was started with --attrs.
    show_attrs = spec.show_attrs or any(stop.view == "attributes" for session in sessions for stop in session.stops)
    shop = structs.replace(spec, goals=spec.goals or sessions[0].goal.kind, show_attrs=show_attrs).open()
    assert isinstance(shop, Shop)
    finder, wanted, imported, routes = _TaskFinder(shop), shop.split(split), Imported(), []
    for session in sessions:
        try:
            if (task := finder.find(session.goal)) not in wanted:
                imported.in_other_splits += 1
                continue
            if not (actions := infer_actions(shop, task, session.stops)):
                raise LostError("it never leaves the start page")
            routes.append((session, task, actions))
        except LostError as reason:
            imported.skipped.append({"session": session.name, "place": session.place, "reason": str(reason)})
    if not routes and imported.in_other_splits:
        raise UsageError(f"No session that can be played has a task of the {split} split. Use another --split.")
    if not routes:
        raise DataError(
            f"No session can be played on the pack {shop.pack.name}. The first is at {sessions[0].place}: "
            f"{imported.skipped[0]['reason']}. Name the site's catalogue with --profile; the published logs need full."
        )
    log = RunLog(output, shop)
    for session, task, actions in routes:
        result = log.record(task, actions, session=session.name).result
        imported.episodes += 1
        imported.purchases += result.purchased is not None
        if session.reward is not None and not math.isclose(session.reward, result.reward, abs_tol=1e-6):
            rewards = {"logged": session.reward, "reward": result.reward}
            imported.other_rewards.append({"session": session.name, "place": session.place, **rewards})
    return imported


class _TaskFinder:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self._positions = shop.tasks.product_positions()

    def find(self, logged: LoggedGoal) -> int:
        shop = self._shop
        if logged.asin not in shop.pack:
            raise LostError(f"the pack lacks its goal's product, {logged.asin[:40]}")
        indices: list[int] = np.flatnonzero(self._positions == shop.pack.position(logged.asin)).tolist()
        wording = _wording(logged.instruction)
        goals = [goal for index in indices if _wording((goal := shop.tasks[index]).instruction) == wording]
        if not goals:
            raise LostError(f"no {shop.goals} goal of {logged.asin} has its instruction")
        # Two people may have written the same words for a product, and meant other options.
        return max(goals, key=lambda goal: (goal.options == logged.options, goal.attributes == logged.attributes)).index


def _wording(instruction: str) -> str:
    return " ".join(_PRICE_ENDING.sub("", instruction.strip()).lower().split()).strip(".")
