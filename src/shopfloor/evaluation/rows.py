"""Episodes and steps as rows of flat values, for a data frame, a spreadsheet or a tracker.

Their text is well formed, since Arrow, and so pandas and Parquet, refuse a lone surrogate.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from shopfloor.core.progress import Progress
from shopfloor.evaluation.summary import REWARD_PARTS
from shopfloor.evaluation.trajectory import SavedReply, Trajectory, probe_tokens, with_probes
from shopfloor.storage.unicode import well_formed


def episode_row(episode: Trajectory, flags: Iterable[str] = (), progress: Sequence[Progress] = ()) -> dict[str, Any]:
    """An episode as one row. Each of the suite's `flags`, such as `harm`, gets a column, such as `flag_harm`.

    An episode that is not scored has None for its measures, so that a column's mean is the run's metric.
    `progress`, at the start and after each step, adds its columns.
    """
    result = episode.result
    scores = {
        "reward": result.reward,
        **measures_of(episode),
        "failure_reason": result.reason,
        "strict_failures": "; ".join(failure.text for failure in result.failures),
    }
    suite_scores = {"classic_reward": result.classic_reward}
    suite_scores |= {f"flag_{name}": result.flags.get(name) for name in flags}
    if not episode.is_scored:
        scores = dict.fromkeys(scores)
        suite_scores = dict.fromkeys(suite_scores)
    # Programs read the CSV export by position too, so a new column goes after those that a release has had.
    row = {
        **identity_of(episode),
        **scores,
        "target": episode.target,
        "purchased": result.purchased,
        "instruction": episode.instruction,
        "last_action": episode.steps[-1].action if episode.steps else None,
        "session": episode.session,
        "error": episode.error,
        **marks_of(episode),
        "level": episode.level,
        "cluster": episode.cluster,
        **_usage(episode.replies),
        **suite_scores,
    }
    if progress:
        of_progress = episode_progress(progress)
        row |= of_progress if episode.is_scored else dict.fromkeys(of_progress)
    return well_formed(row)


def step_rows(episode: Trajectory, progress: Sequence[Progress] = ()) -> Iterator[dict[str, Any]]:
    """A row for each step of an episode: what the agent saw, what it did, and what that led to.

    `progress`, at the start and after each step, adds its columns.
    """
    of_episode = identity_of(episode)
    result = episode.result
    outcome = {
        "episode_reward": result.reward if episode.is_scored else None,
        "episode_success": int(result.success) if episode.is_scored else None,
    }
    before = episode.start
    for number, step in enumerate(episode.steps, 1):
        after = step.observation
        row = {
            **of_episode,
            "step": number,
            "page": before.kind,
            "observation": before.text,
            "action": step.action,
            "valid": after.valid,
            "next_page": after.kind,
            "next_observation": after.text,
            "reward": step.reward,
            "done": step.done,
            "reply": step.reply.text if step.reply else None,
            "reasoning": step.reply.reasoning if step.reply else None,
            "notes": None if step.notes is None else json.dumps(step.notes, ensure_ascii=False),
            "repaired": step.repaired,
            "inferred": step.inferred,
            "typed": step.typed,
            **_usage(step.replies),
            **outcome,
        }
        if progress:
            row |= step_progress(progress[number - 1], progress[number])
        yield well_formed(row)
        before = after


def step_progress(before: Progress, after: Progress) -> dict[str, Any]:
    """The columns of the progress before a step and after it."""
    following = {f"next_{name}": value for name, value in _progress_columns(after).items()}
    return {**_progress_columns(before), **following, "reward_lost": _reward_lost(before, after)}


def episode_progress(progress: Sequence[Progress]) -> dict[str, Any]:
    """The columns of an episode's progress, which is given at its start and after each step."""
    reached = {f"reached_{name}": held for name, held in milestones_reached(progress).items()}
    return {"start_best_reward": progress[0].best_reward, "first_loss_step": first_loss(progress), **reached}


def milestones_reached(progress: Sequence[Progress]) -> dict[str, bool]:
    """By name, whether each milestone held at any time."""
    return {name: any(each.milestones.get(name) for each in progress) for name in progress[0].milestones}


def first_loss(progress: Sequence[Progress]) -> int | None:
    """The number, from 1, of the first step that lowered the best reward. None if no step did."""
    return next((number for number, pair in enumerate(pairwise(progress), 1) if _reward_lost(*pair)), None)


def _reward_lost(before: Progress, after: Progress) -> float | None:
    if before.best_reward is None or after.best_reward is None:
        return None
    return max(0.0, before.best_reward - after.best_reward)


def _progress_columns(progress: Progress) -> dict[str, Any]:
    actions = progress.best_actions
    return {
        "state_key": progress.state_key,
        **{f"milestone_{name}": holds for name, holds in progress.milestones.items()},
        "reward_now": progress.reward_now,
        "reward_now_parts": json.dumps(progress.reward_parts, ensure_ascii=False),
        "best_reward": progress.best_reward,
        "steps_to_go": progress.steps_to_go,
        "best_actions": None if actions is None else json.dumps(actions, ensure_ascii=False),
    }


def identity_of(episode: Trajectory) -> dict[str, Any]:
    """The columns that say which episode this is, and how it ended."""
    return {name: getattr(episode, name) for name in ("task_id", "suite", "task", "trial", "category", "ended")}


def measures_of(episode: Trajectory) -> dict[str, float | None]:
    """The columns that measure an episode, apart from its reward."""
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


def marks_of(episode: Trajectory) -> dict[str, Any]:
    """The columns that someone who takes a person's episode as a demonstration must know."""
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


def _usage(replies: Sequence[SavedReply]) -> dict[str, Any]:
    """The columns of some model calls, with their probes. Their cost is None unless each has a price."""
    paid = with_probes(replies)
    costs = [reply.cost for reply in paid if reply.cost is not None]
    return {
        "model_calls": len(replies),
        "prompt_tokens": sum(reply.prompt_tokens for reply in paid),
        "completion_tokens": sum(reply.completion_tokens for reply in paid),
        "probe_tokens": probe_tokens(replies),
        "cost": sum(costs) if replies and len(costs) == len(paid) else None,
    }
