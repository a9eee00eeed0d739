"""A run as one HTML file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec

from shopfloor.agents.models.backend import Reply
from shopfloor.agents.models.calls import ModelCall
from shopfloor.core.results import REQUEST_HEADING, Result
from shopfloor.evaluation import display
from shopfloor.evaluation.metrics import has_bounded_rewards
from shopfloor.evaluation.report.invalid_actions import invalid_actions_table
from shopfloor.evaluation.report.milestones import RunProgress, run_progress
from shopfloor.evaluation.report.people import people_table, person_behind
from shopfloor.evaluation.report.sampling import listed_episodes
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.trajectory import Step, Trajectory
from shopfloor.storage.unicode import well_formed

REPORT_FILE = "report.html"
_REWARD_BINS = 5
_MOST_TURN_BINS = 8
# Whole requests repeat the episode at every turn, and would make the report slow to open.
_LONGEST_REQUEST = 1000


def write_report(
    run: Run,
    path: Path | None,
    max_episodes: int | None = None,
    *,
    progress: bool | None = None,
    profile: str | None = None,
) -> Path:
    """Write a run's report, by default into its folder, and give the file's path.

    `progress` asks for that of every episode, or of none. By default it is shown where it can be had, and is sampled
    in a long run. `profile` names a copy of the run's pack.
    """
    path = path or run.folder.path / REPORT_FILE
    results = run.metrics
    shown = listed_episodes(run.trajectories, max_episodes)
    replayed = run_progress(run, shown, progress, profile)
    script = _source("browser.js")
    style = _source("report.css")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    html = environment.from_string(_source("report.html")).render(
        title=run.name,
        description=display.describe_run(run.header, run.models),
        results=results,
        headline=display.headline(results),
        charts=_charts(run, replayed),
        progress_notice=replayed.notice,
        tables=[display.overview(results), display.pass_rates(results), display.by_trial(results)],
        groups=[display.categories(results), display.levels(results), people_table(run)],
        invalid_actions=invalid_actions_table(run.trajectories),
        settings=display.settings_table(results),
        shown=len(shown),
        # With no `<` in it, no text can end the element that holds it.
        episodes=json.dumps(_browsable(shown, replayed), separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        style=style,
        policy=f"default-src 'none'; img-src data:; script-src '{_digest(script)}'; style-src '{_digest(style)}'",
    )
    with run.folder.creating(path) as file:
        file.write(well_formed(html).encode())
    return path


def _source(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


# The charts.


class Bar(NamedTuple):
    """One bar of a chart, with its label and its value in print."""

    label: str
    text: str
    # These are shares of the chart's width.
    length: float
    interval: Sequence[float] | None = None


class BarChart(NamedTuple):
    """A chart of horizontal bars, which the template draws."""

    title: str
    unit: str
    bars: list[Bar]


def _charts(run: Run, progress: RunProgress) -> list[BarChart]:
    results = run.metrics
    scored = [episode for episode in run.trajectories.summaries if episode.is_scored]
    if not scored:
        return []
    rewards = [episode.reward for episode in scored]
    unit = "scored episodes only" if results["missing_trials"] else "episodes"
    if run.config.until_success:
        unit += ", of all trials"
    if has_bounded_rewards(run.trajectories.summaries):
        by_category = f"Score {display.categories(results).title.lower()}"
        charts = [
            _count_chart("Rewards", unit, _reward_bins(rewards)),
            _score_chart(by_category, results["by_category"]),
        ]
    else:
        # A bar from 0 to 1 cannot show such a Score, so it is left to the table of categories.
        charts = [_count_chart("Rewards", unit, _unbounded_reward_bins(rewards))]
    charts += [
        _milestone_chart(progress, unit, len(scored)),
        _count_chart("Turns used", unit, _turn_bins([episode.turns for episode in scored])),
        _count_chart(display.failures(results).title, unit, results["failure_reasons"]),
        _count_chart(display.strict_failures(results).title, unit, results["strict_failures"]),
    ]
    return [chart for chart in charts if chart.bars]


def _count_chart(title: str, unit: str, counts: Mapping[str, int]) -> BarChart:
    most = max(counts.values(), default=1)
    return BarChart(title, unit, [Bar(name.replace("_", " "), f"{n:,}", n / most) for name, n in counts.items()])


def _milestone_chart(progress: RunProgress, unit: str, scored: int) -> BarChart:
    among = f"of {progress.counted:,}"
    if progress.counted < scored:
        among += f" drawn at random from {scored:,}"
    bars = [Bar(name, f"{count:,}", count / progress.counted) for name, count in progress.reached.items()]
    return BarChart("Milestones reached", f"{unit}, {among}", bars)


def _score_chart(title: str, groups: Mapping[str, Any]) -> BarChart:
    bars = [
        Bar(
            name or "(none)",
            f"{each['average_reward']:.2f}",
            each["average_reward"],
            each["intervals"]["average_reward"],
        )
        for name, each in groups.items()
    ]
    return BarChart(title, "0 to 1, with 95% intervals", bars)


def _reward_bins(rewards: Sequence[float]) -> dict[str, int]:
    """Counts of rewards from 0 to 1, where 0 and 1 have bins of their own."""
    between = [reward for reward in rewards if 0 < reward < 1]
    return {"0": rewards.count(0), **_equal_bins(between, 0, 1, ".1f"), "1": rewards.count(1)}


def _unbounded_reward_bins(rewards: Sequence[float]) -> dict[str, int]:
    """Counts of any rewards: of each value if there are few, or else of equal parts of their range."""
    counts = Counter(rewards)
    if len(counts) <= _REWARD_BINS:
        return {str(reward): counts[reward] for reward in sorted(counts)}
    return _equal_bins(rewards, min(rewards), max(rewards), ".12g")


def _equal_bins(values: Sequence[float], least: float, most: float, form: str) -> dict[str, int]:
    """Counts by bin, with each edge printed in `form`. A value on the edge of two bins is in the higher."""
    width = (most - least) / _REWARD_BINS
    edges = [format(round(least + number * width, 9), form) for number in range(_REWARD_BINS + 1)]
    labels = [f"{low} to {high}" for low, high in pairwise(edges)]
    counts = dict.fromkeys(labels, 0)
    for value in values:
        place = int(round((value - least) / width, 9))
        counts[labels[min(place, _REWARD_BINS - 1)]] += 1
    return counts


def _turn_bins(turns: Sequence[int]) -> dict[str, int]:
    least = min(turns)
    most = max(turns)
    width = math.ceil((most - least + 1) / _MOST_TURN_BINS)
    counts = Counter(turn - (turn - least) % width for turn in turns)
    bins = {}
    for first in range(least, most + 1, width):
        last = min(first + width - 1, most)
        label = f"{first} to {last}" if last > first else str(first)
        bins[label] = counts[first]
    return bins


# The data of the episode browser.


def _browsable(episodes: Sequence[Trajectory], progress: RunProgress) -> dict[str, Any]:
    """The episodes as the browser's script reads them.

    Each page's text is stored once, since most are seen many times.
    """
    pages: dict[str, int] = {}

    def stored(text: str) -> int:
        return pages.setdefault(text, len(pages))

    listed = []
    for episode in episodes:
        shown = _episode(episode, stored)
        if loss := progress.losses.get((episode.task, episode.trial)):
            shown["steps"][loss.step - 1]["loss"] = [loss.before, loss.after]
        elif progress.losses and (episode.task, episode.trial) not in progress.losses:
            shown["not_replayed"] = True
        listed.append(shown)
    return {"episodes": listed, "pages": list(pages)}


def _episode(episode: Trajectory, stored: Callable[[str], int]) -> dict[str, Any]:
    *calls_of_steps, closing_calls = episode.model_calls()
    return {
        **_facts(episode),
        "start": stored(episode.start.text),
        "is_conversation": not episode.start.clickables,
        "steps": [_step(step, calls, stored) for step, calls in zip(episode.steps, calls_of_steps, strict=True)],
        "closing_calls": [_call(call, stored) for call in closing_calls],
    }


def _facts(episode: Trajectory) -> dict[str, Any]:
    # An episode that is not scored has no verdict yet, whatever its last state would get.
    result = episode.result if episode.is_scored else Result(0.0, success=False)
    outcome = (result.reason or "success") if episode.is_scored else f"not scored: {episode.ended}"
    person = person_behind(episode)
    return {
        **{name: getattr(episode, name) for name in ("task_id", "task", "trial", "instruction", "category", "turns")},
        "level": "" if episode.level is None else str(episode.level),
        "request": _request(episode.instruction),
        "reward": result.reward if episode.is_scored else None,
        "outcome": outcome.replace("_", " "),
        "failed": episode.is_scored and not result.success,
        "person": person,
        # A person's session is the address of their task, which a report that is passed on must not give away.
        "session": None if person else episode.session,
        "retry": episode.retry,
        "strict": result.strict,
        "ended": episode.ended.replace("_", " "),
        "error": episode.error,
        "tokens": episode.tokens,
        "misses": [failure.text for failure in result.failures],
        "table": msgspec.to_builtins(result.table),
        "explanation": result.explanation,
    }


def _request(instruction: str) -> str | None:
    """The request, if the instruction has something else before it."""
    return instruction.partition(REQUEST_HEADING)[2] or None


def _step(step: Step, calls: Sequence[ModelCall], stored: Callable[[str], int]) -> dict[str, Any]:
    page = step.observation
    shown: dict[str, Any] = {"action": step.action, "valid": page.valid, "kind": page.kind, "page": stored(page.text)}
    if step.inferred:
        shown["inferred"] = True
    if step.typed is not None and step.action != f"search[{step.typed}]":
        shown["typed"] = step.typed
    if reply := step.reply:
        shown |= {"reply": _reply_text(reply.restored()), "finish": reply.finish_reason}
    if calls:
        shown["calls"] = [_call(call, stored) for call in calls]
    if step.notes is not None:
        shown["notes"] = _as_text(step.notes)
    return shown


def _call(call: ModelCall, stored: Callable[[str], int]) -> dict[str, Any]:
    reply = call.reply
    request = _as_text(call.messages[-1].get("content") or "") if call.messages else ""
    if len(request) > _LONGEST_REQUEST:
        request = f"…{request[-_LONGEST_REQUEST:]}"
    return {
        "model": call.model,
        "request": stored(request),
        "reply": _reply_text(reply),
        "finish": reply.finish_reason,
        "tokens": reply.prompt_tokens + reply.completion_tokens,
        "discarded": call.discarded,
    }


def _reply_text(reply: Reply) -> str:
    calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
    return "\n".join([reply.text, *calls]).strip()


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
