"""What a report shows of progress: the milestones that episodes reached, and where each first lost reward."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shopfloor.core.progress import Progress
from shopfloor.core.suite import SUITES
from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.replay import ProgressReplay
from shopfloor.evaluation.report.sampling import replayed_episodes
from shopfloor.evaluation.rows import first_loss, milestones_reached
from shopfloor.evaluation.run import Run

_MISSING = "Milestones and the steps that lost reward are not shown."


class Loss(NamedTuple):
    """An episode's first step that lowered the best reward, by its number from 1, with that reward around it."""

    step: int
    before: float | None
    after: float | None


@dataclass
class RunProgress:
    """The progress of a run's episodes, as far as a report shows it."""

    # How many of the `counted` episodes reached each milestone.
    reached: Counter[str] = field(default_factory=Counter)
    counted: int = 0
    # By task and trial, for each episode whose best reward was followed. None is for one that lost nothing.
    losses: dict[tuple[int, int | None], Loss | None] = field(default_factory=dict)
    # Why there is nothing to show.
    notice: str | None = None


def run_progress(run: Run, listed: Trajectories, wanted: bool | None, profile: str | None) -> RunProgress:
    """The progress of a run with these listed episodes. `wanted` asks for all of it, or for none.

    By default a long run is sampled, and a failure only gives a notice unless a `profile` was named.
    """
    if wanted is False:
        if profile:
            raise UsageError("--profile names the pack that progress is worked out on. Drop it, or --no-progress.")
        return RunProgress()
    if wanted or profile:
        return _replayed(run, listed, profile, whole=bool(wanted))
    if run.config.episodes.spec.suite not in SUITES:
        # A run may be someone else's, and its suite is code that the run names.
        return RunProgress(notice=f"{_MISSING} They need the suite's own code, which --progress runs.")
    if run.header.pack is None:
        # Of the built-in suites, only those with a catalogue have milestones.
        return RunProgress()
    try:
        return _replayed(run, listed, None, whole=False)
    except ShopfloorError as error:
        return RunProgress(notice=f"{_MISSING} {error}")


def _replayed(run: Run, listed: Trajectories, profile: str | None, *, whole: bool) -> RunProgress:
    replay = ProgressReplay(run.header, run.path, profile)
    counted = [summary for summary in run.trajectories.summaries if summary.is_scored]
    further = list(listed.summaries)
    if not whole:
        counted, further = replayed_episodes(counted, further)
    counted_keys = {summary.key for summary in counted}
    needed = {summary.key: summary for summary in (*counted, *further)}
    # In the order of their tasks, since the shop keeps what it has found of the latest ones.
    episodes = run.trajectories.of(needed[key] for key in sorted(needed))
    found = RunProgress(counted=len(counted))
    for summary, episode in zip(episodes.summaries, episodes, strict=True):
        progress = replay.of(episode)
        if summary.key in counted_keys:
            found.reached.update({name: int(held) for name, held in milestones_reached(progress).items()})
        if progress[0].best_reward is not None:
            found.losses[episode.task, episode.trial] = _loss(progress)
    return found


def _loss(progress: Sequence[Progress]) -> Loss | None:
    step = first_loss(progress)
    return None if step is None else Loss(step, progress[step - 1].best_reward, progress[step].best_reward)
