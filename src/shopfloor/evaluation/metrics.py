"""A run's metrics, from its episodes alone. Those that the service failed are counted, but in no average."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, TypeVar

from msgspec.structs import replace

from shopfloor.evaluation.statistics import pass_all_k, pass_at_k, rate_interval, score_interval
from shopfloor.evaluation.trajectory import AGENT_ERROR, TIMEOUT, Trajectory

REWARD_PARTS = ("r_type", "r_att", "r_option", "r_price")
_LARGEST_K = 64

Key = TypeVar("Key")


def compute_metrics(episodes: Sequence[Trajectory]) -> dict[str, Any]:
    scored = [episode for episode in episodes if episode.is_scored]
    replies = [reply for episode in episodes for reply in episode.replies]
    prompt, completion = sum(r.prompt_tokens for r in replies), sum(r.completion_tokens for r in replies)
    steps = sum(len(episode.steps) for episode in scored)
    with_level = [episode for episode in scored if episode.level is not None]
    return {
        "total_tasks": len(by_task(episodes)),
        "total_trials": len(episodes),
        **_scores(scored),
        "classic": _classic_scores(scored),
        "average_turns": _mean(episode.turns for episode in scored),
        "average_steps": _mean(len(episode.steps) for episode in scored),
        "average_duration_ms": _mean(episode.duration_ms for episode in scored),
        "service_failures": len(episodes) - len(scored),
        "agent_failures": sum(episode.ended in (AGENT_ERROR, TIMEOUT) for episode in scored),
        "average_reward_with_service_failures_as_zero": _mean(episode.result.reward for episode in episodes),
        **_pass_rates(scored),
        "reward_parts": _reward_parts(scored),
        "invalid_action_rate": sum(episode.invalid_actions for episode in scored) / steps if steps else 0.0,
        "tokens": {"prompt": prompt, "completion": completion, "total": prompt + completion},
        "finish_reasons": _counts(reply.finish_reason for reply in replies),
        "endings": _counts(episode.ended for episode in episodes),
        "failure_reasons": _counts(episode.result.reason for episode in scored if episode.result.reason),
        "strict_failures": _counts(
            kind for each in scored for kind in {failure.kind for failure in each.result.failures}
        ),
        "by_category": {name: _scores(group) for name, group in _grouped(scored, lambda e: e.category).items()},
        "by_level": {name: _scores(group) for name, group in _grouped(with_level, lambda e: str(e.level)).items()},
    }


def by_task(episodes: Iterable[Trajectory]) -> dict[tuple[str, int], list[Trajectory]]:
    return _grouped(episodes, lambda episode: (episode.suite, episode.task))


def _scores(episodes: Sequence[Trajectory]) -> dict[str, Any]:
    clusters, result = [episode.cluster for episode in episodes], [episode.result for episode in episodes]
    rewards = [each.reward for each in result]
    rates = {"success_rate": [each.success for each in result], "strict_success_rate": [each.strict for each in result]}
    intervals = {
        "average_reward": score_interval(rewards, clusters) if episodes else (0.0, 1.0),
        **{name: rate_interval(passed, clusters) if episodes else (0.0, 1.0) for name, passed in rates.items()},
    }
    return {
        "scored_trials": len(episodes),
        "clusters": len(set(clusters)),
        "average_reward": _mean(rewards),
        **{name: _mean(passed) for name, passed in rates.items()},
        "intervals": {name: list(ends) for name, ends in intervals.items()},
    }


def _classic_scores(episodes: Sequence[Trajectory]) -> dict[str, Any] | None:
    """The metrics under WebShop's own reward, for a run that has another."""
    rejudged = [
        replace(each, result=replace(each.result, reward=reward, success=reward == 1.0))
        for each in episodes
        if (reward := each.result.classic_reward) is not None
    ]
    return _scores(rejudged) if rejudged else None


def _pass_rates(episodes: Sequence[Trajectory]) -> dict[str, dict[str, float]]:
    """Each k takes the tasks that have at least k scored trials."""
    counts = [(len(trials), sum(each.result.success for each in trials)) for trials in by_task(episodes).values()]
    ks = range(1, min(max(counts, default=(0, 0))[0], _LARGEST_K) + 1)
    return {
        name: {str(k): _mean(estimate(trials, passes, k) for trials, passes in counts if trials >= k) for k in ks}
        for name, estimate in (("pass_at_k", pass_at_k), ("pass_hat_k", pass_all_k))
    }


def _reward_parts(episodes: Sequence[Trajectory]) -> dict[str, float]:
    """The mean of each part over the purchases that have it."""
    found = {name: [each.result.parts[name] for each in episodes if name in each.result.parts] for name in REWARD_PARTS}
    return {name: _mean(values) for name, values in found.items() if values}


def _grouped(episodes: Iterable[Trajectory], key: Callable[[Trajectory], Key]) -> dict[Key, list[Trajectory]]:
    groups: defaultdict[Any, list[Trajectory]] = defaultdict(list)
    for episode in episodes:
        groups[key(episode)].append(episode)
    return {name: groups[name] for name in sorted(groups)}


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda pair: (-pair[1], pair[0])))


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [0.0])
