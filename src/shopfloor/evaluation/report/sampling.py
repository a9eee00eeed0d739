"""Which episodes of a long run the report lists, and which it plays again for their progress."""

from __future__ import annotations

import random
from collections.abc import Sequence

from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.metrics import grouped
from shopfloor.evaluation.summary import Summary

_FEWEST = 1000
_MOST = 5000
# Of trajectories on disk. More would make the report slow to open.
_BYTES = 30_000_000
# Progress takes some milliseconds for each new task. A share among 1,000 is within about 3 points of the whole run's.
_MOST_COUNTED = 1000
_MOST_FURTHER_FAILURES = 500


def listed_episodes(trajectories: Trajectories, limit: int | None = None) -> Trajectories:
    """The episodes that a report lists.

    The outcomes share the places equally, so that a rare failure is listed. Each is drawn evenly from the run.
    """
    episodes = trajectories.summaries
    if limit is None:
        fitting = _BYTES * len(episodes) // max(1, sum(episode.size for episode in episodes))
        limit = max(_FEWEST, min(fitting, _MOST))
    outcomes = sorted(grouped(episodes, lambda episode: (episode.ended, episode.reason or "")).values(), key=len)
    chosen: list[Summary] = []
    for number, members in enumerate(outcomes):
        # The rarest come first, and leave the places that they do not need to the others.
        chosen += _spread(members, (limit - len(chosen)) // (len(outcomes) - number))
    return trajectories.of(sorted(chosen, key=lambda episode: episode.key))


def replayed_episodes(scored: Sequence[Summary], listed: Sequence[Summary]) -> tuple[list[Summary], list[Summary]]:
    """The episodes that a report plays again: those whose milestones it counts, and further failures that it lists.

    Of a long run the first are a random sample, which is always the same.
    """
    counted = random.Random(0).sample(scored, min(len(scored), _MOST_COUNTED))
    keys = {episode.key for episode in counted}
    failures = [episode for episode in listed if not episode.success and episode.key not in keys]
    return counted, _spread(failures, _MOST_FURTHER_FAILURES)


def _spread(episodes: Sequence[Summary], count: int) -> list[Summary]:
    count = min(count, len(episodes))
    return [episodes[(2 * place + 1) * len(episodes) // (2 * count)] for place in range(count)]
