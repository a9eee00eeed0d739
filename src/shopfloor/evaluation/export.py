"""A run's episodes as training data, or as a table."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from shopfloor.errors import UsageError, require_choice
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.metrics import by_task
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.summary import REWARD_PARTS, Summary
from shopfloor.evaluation.tables import csv_line
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.unicode import well_formed

FILE_NAMES = {"chat": "chat.jsonl", "art": "art.jsonl", "grpo": "grpo.jsonl", "csv": "episodes.csv"}
_PLAY_FIRST = "Play some first, or resume the run."
# Written as escapes, these cannot be taken for the end of a line.
_LINE_SEPARATOR = re.compile("[\x85\u2028\u2029]")


class ExportResult(NamedTuple):
    """Where an export went, and how much it holds."""

    path: str
    lines: int
    episodes: int
    left_out: int
    # How many were left out for each reason.
    reasons: dict[str, int]


def export_run(
    run: Run,
    form: str,
    path: Path | None = None,
    *,
    min_reward: float | None = None,
    per_turn: bool = False,
    retries: bool = False,
) -> ExportResult:
    """Write a run's episodes in one of the formats of `FILE_NAMES`.

    Training data leaves out the episodes that the service failed, those with no step, and unless `retries` is
    set those that were played after their answer was shown. The table has them all.
    """
    require_choice("format", form, FILE_NAMES)
    path = path or run.folder.path / FILE_NAMES[form]
    if per_turn and form != "chat":
        raise UsageError("--per-turn is for --format chat. Leave it out.")
    if retries and form == "csv":
        raise UsageError("--include-retries is for training data, and the table always has them. Leave it out.")
    episodes = run.trajectories
    reasons = {}
    remedy = _PLAY_FIRST
    for reason, keeps, its_remedy in _filters(form, min_reward, retries):
        kept = episodes.where(keeps)
        if len(kept) < len(episodes):
            reasons[reason] = len(episodes) - len(kept)
            remedy = its_remedy
        episodes = kept
    if not episodes:
        raise UsageError(
            f"Of the {len(run.trajectories):,} episodes in {run.folder.path}, none can be exported. {remedy}"
        )
    lines = 0
    with run.folder.creating(path) as file:
        for line in _lines(run, form, episodes, per_turn):
            file.write(line.encode())
            lines += 1
    return ExportResult(str(path), lines, len(episodes), sum(reasons.values()), reasons)


def _filters(
    form: str, min_reward: float | None, retries: bool
) -> Iterator[tuple[str, Callable[[Summary], bool], str]]:
    """Each reason to leave episodes out, with the test of those that stay, and the remedy if none does."""
    if form != "csv":
        yield "interrupted", lambda each: each.is_scored, _PLAY_FIRST
        yield "with no step", lambda each: each.steps > 0, _PLAY_FIRST
    if form != "csv" and not retries:
        remedy = "All are retries, played after the answer was shown. Add --include-retries to export those."
        yield "played after the answer was shown", lambda each: not each.retry, remedy
    if min_reward is not None:
        yield "below --min-reward", lambda each: each.reward >= min_reward, f"Lower --min-reward from {min_reward:g}."


def _lines(run: Run, form: str, episodes: Trajectories, per_turn: bool) -> Iterable[str]:
    if form == "csv":
        return _csv_lines(episodes)
    records: Iterable[dict[str, Any]]
    if form == "grpo":
        records = (_group(run, list(episodes.of(trials))) for trials in by_task(episodes.summaries).values())
    elif form == "art":
        records = (_trajectory(run, episode) for episode in episodes)
    else:
        records = (chat for episode in episodes for chat in _marked_chats(run, episode, per_turn))
    return (_json_line(record) for record in records)


def _json_line(record: dict[str, Any]) -> str:
    line = well_formed(json.dumps(record, ensure_ascii=False))
    return _LINE_SEPARATOR.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def _chats(run: Run, episode: Trajectory, per_turn: bool = False) -> Iterator[dict[str, Any]]:
    """The whole conversation; or each turn's request as it was sent, with its answer."""
    prompting = run.config.episodes.prompting
    decisions = [step.decision for step in episode.steps]
    observed = [episode.start, *(step.observation for step in episode.steps)]
    # A template writes each turn's prompt anew, so its turns form no conversation.
    if per_turn or prompting.template is not None:
        ends = [steps.stop for steps in prompting.turns(observed, decisions)]
    else:
        prompting = replace(prompting, history=None)
        ends = [len(decisions)]
    for end in ends:
        messages = prompting.messages(episode.instruction, observed[:end], decisions[:end])
        yield {"messages": messages, "tools": prompting.tools} if prompting.tools else {"messages": messages}


def _marked_chats(run: Run, episode: Trajectory, per_turn: bool) -> Iterator[dict[str, Any]]:
    """An episode's chats. Only those of a log can have marks, and only they get a key for them."""
    for chat in _chats(run, episode, per_turn):
        yield {**chat, "metadata": _marks(episode)} if run.config.is_log else chat


def _trajectory(run: Run, episode: Trajectory) -> dict[str, Any]:
    agent = run.config.agent
    spec = run.config.episodes.spec
    metadata = {
        **_identity(episode),
        "agent": agent.label,
        "sees_hidden_goal": agent.traits.sees_hidden_goal,
        "protocol": spec.protocol,
        "pack_digest": spec.pack_digest,
        "seed": spec.seed,
        **_marks(episode),
    }
    metrics = {name: float(value) for name, value in _measures(episode).items() if value is not None}
    chat, *later = _chats(run, episode)
    if later:
        chat["additional_histories"] = later
    return {**chat, "reward": episode.result.reward, "metadata": metadata, "metrics": metrics}


def _group(run: Run, trials: Sequence[Trajectory]) -> dict[str, Any]:
    rewards = [episode.result.reward for episode in trials]
    return {
        "task_id": trials[0].task_id,
        "instruction": trials[0].instruction,
        "rewards": rewards,
        "mean_reward": fmean(rewards),
        "trajectories": [_trajectory(run, episode) for episode in trials],
    }


def _identity(episode: Trajectory) -> dict[str, Any]:
    return {name: getattr(episode, name) for name in ("task_id", "suite", "task", "trial", "category", "ended")}


def _marks(episode: Trajectory) -> dict[str, Any]:
    """What someone who takes a person's episode as a demonstration must know. ART and CSV take only flat values."""
    steps = dict(enumerate(episode.steps, 1))
    inferred = [number for number, step in steps.items() if step.inferred]
    typed = {number: step.typed for number, step in steps.items() if step.typed is not None}
    return {
        "retry": episode.retry,
        "inferred_steps": len(inferred),
        "inferred_at": json.dumps(inferred),
        "typed": json.dumps(typed, ensure_ascii=False),
        "closed": episode.closed,
    }


def _measures(episode: Trajectory) -> dict[str, float | None]:
    result = episode.result
    return {
        "success": int(result.success),
        "strict_success": int(result.strict),
        **{name: float(result.parts[name]) if name in result.parts else None for name in REWARD_PARTS},
        "turns": episode.turns,
        "invalid_actions": episode.invalid_actions,
        "tokens": episode.tokens,
        "duration_ms": episode.duration_ms,
    }


def _csv_lines(episodes: Sequence[Trajectory]) -> Iterator[str]:
    for number, episode in enumerate(episodes):
        row = _row(episode)
        if not number:
            # Without the mark, Excel does not read the file as UTF-8.
            yield "\ufeff" + csv_line(row)
        yield csv_line(row.values())


def _row(episode: Trajectory) -> dict[str, Any]:
    result = episode.result
    scores = {"reward": result.reward, **_measures(episode), "failure_reason": result.reason}
    if not episode.is_scored:
        # Blank, so that a column's mean is the run's metric.
        scores = dict.fromkeys(scores)
    return {
        **_identity(episode),
        **scores,
        "strict_failures": "; ".join(failure.text for failure in result.failures) if episode.is_scored else None,
        "target": episode.target,
        "purchased": result.purchased,
        "instruction": episode.instruction,
        "last_action": episode.steps[-1].action if episode.steps else None,
        "session": episode.session,
        "error": episode.error,
        **_marks(episode),
    }
