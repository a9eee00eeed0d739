"""The report's plots, as bars that the template draws."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from shopfloor.evaluation import display as wording
from shopfloor.evaluation.run import Run

_REWARD_BINS = 5
_MOST_TURN_BINS = 8


class Bar(NamedTuple):
    label: str
    text: str
    # These are shares of the plot's width.
    length: float
    interval: Sequence[float] | None = None


class Plot(NamedTuple):
    title: str
    unit: str
    bars: list[Bar]


def make_plots(run: Run) -> list[Plot]:
    results, scored = run.metrics, [episode for episode in run.trajectories.summaries if episode.is_scored]
    if not scored:
        return []
    plots = [
        _counts("Rewards", _reward_bins([episode.reward for episode in scored])),
        _scores(f"Score {wording.categories(results).title.lower()}", results["by_category"]),
        _counts("Turns used", _turn_bins([episode.turns for episode in scored])),
        _counts(wording.failures(results).title, results["failure_reasons"]),
        _counts(wording.strict_failures(results).title, results["strict_failures"]),
    ]
    return [plot for plot in plots if plot.bars]


def _counts(title: str, counts: Mapping[str, int]) -> Plot:
    most = max(counts.values(), default=1)
    return Plot(title, "episodes", [Bar(name.replace("_", " "), f"{n:,}", n / most) for name, n in counts.items()])


def _scores(title: str, groups: Mapping[str, Any]) -> Plot:
    bars = [
        Bar(
            name or "(none)",
            f"{each['average_reward']:.2f}",
            each["average_reward"],
            each["intervals"]["average_reward"],
        )
        for name, each in groups.items()
    ]
    return Plot(title, "0 to 1, with 95% intervals", bars)


def _reward_bins(rewards: Sequence[float]) -> dict[str, int]:
    """0 and 1 have bins of their own. A reward on the edge of two others is in the higher."""
    between = [f"{n / _REWARD_BINS:.1f} to {(n + 1) / _REWARD_BINS:.1f}" for n in range(_REWARD_BINS)]
    counts = dict.fromkeys(["0", *between, "1"], 0)
    for reward in rewards:
        place = min(int(round(reward * _REWARD_BINS, 9)), _REWARD_BINS - 1)
        counts["0" if reward <= 0 else "1" if reward >= 1 else between[place]] += 1
    return counts


def _turn_bins(turns: Sequence[int]) -> dict[str, int]:
    least, most = min(turns), max(turns)
    width = math.ceil((most - least + 1) / _MOST_TURN_BINS)
    counts = Counter(turn - (turn - least) % width for turn in turns)
    bins = ((first, min(first + width - 1, most)) for first in range(least, most + 1, width))
    return {f"{first} to {last}" if last > first else str(first): counts[first] for first, last in bins}
