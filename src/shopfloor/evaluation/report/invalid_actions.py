"""The actions that pages refused most often, which show what a prompt has failed to teach."""

from __future__ import annotations

from collections import Counter

from shopfloor.core.actions import NO_ACTION
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.tables import ResultTable
from shopfloor.evaluation.trajectory import Step

_MOST_LISTED = 10
_LONGEST_ACTION = 120


def invalid_actions_table(trajectories: Trajectories) -> ResultTable:
    """The table of the commonest invalid actions in the scored episodes, each with the kind of page that refused it."""
    times: Counter[tuple[str, str]] = Counter()
    episodes: Counter[tuple[str, str]] = Counter()
    for episode in trajectories.where(lambda each: each.is_scored and each.invalid_actions):
        pages = [episode.start, *(step.observation for step in episode.steps)]
        refused = [
            (_label(step), page.kind)
            for page, step in zip(pages, episode.steps, strict=False)
            if not step.observation.valid
        ]
        times.update(refused)
        episodes.update(dict.fromkeys(refused, 1))
    total = times.total()
    rows = [
        [*key, f"{count:,}", f"{count / total:.1%}", f"{episodes[key]:,}"]
        for key, count in times.most_common(_MOST_LISTED)
    ]
    columns = ["Action", "On page", "Times", "Share", "Episodes"]
    return ResultTable(f"The commonest invalid actions, of {total:,}", columns, rows)


def _label(step: Step) -> str:
    if step.action == NO_ACTION:
        return "(no action found)"
    if len(step.action) > _LONGEST_ACTION:
        return f"{step.action[:_LONGEST_ACTION]}…"
    return step.action.strip() or "(empty)"
