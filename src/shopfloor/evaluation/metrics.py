"""A run's metrics, from the summaries of its episodes. Interrupted ones are counted, but in no average."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from statistics import fmean
from typing import Any, TypeVar

from msgspec.structs import replace

from shopfloor.evaluation.called_models import model_names
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.statistics import clustered_mean, pass_all_k, pass_at_k, rate_interval, score_interval
from shopfloor.evaluation.summary import REWARD_PARTS, Summary
from shopfloor.evaluation.trajectory import AGENT_ERROR, CRASHED, FAULTS, REFUSED, SERVICE_ERROR, STOPPED, TIMEOUT

# An episode's value in each of the main measures.
VALUES: dict[str, Callable[[Summary], float]] = {
    "average_reward": attrgetter("reward"),
    "success_rate": attrgetter("success"),
    "strict_success_rate": attrgetter("strict"),
}
_LARGEST_K = 64

Key = TypeVar("Key")


def compute_metrics(
    episodes: Sequence[Summary],
    unplayed: int = 0,
    planned_tasks: int = 0,
    extra_purchases: int = 0,
    config: RunConfig | None = None,
) -> dict[str, Any]:
    """Score, success rates, intervals and usage of a run.

    `unplayed` counts the planned or open episodes that have no trajectory. While any is missing, the run has bounds
    in place of its measures. Without a `config`, every episode counts, and trials are taken to be independent.
    """
    scored = [episode for episode in episodes if episode.is_scored]
    candidates = config.counted(episodes) if config else episodes
    counted = [episode for episode in candidates if episode.is_scored]
    missing = len(candidates) - len(counted) + unplayed
    until_success = config is not None and config.until_success
    if until_success:
        # The tasks of a set may have ended in different trials.
        counted = [replace(episode, trial=1) for episode in counted]
    steps = sum(episode.steps for episode in scored)
    by_category = grouped(counted, lambda episode: episode.category)
    by_level = grouped((each for each in counted if each.level is not None), lambda episode: str(episode.level))
    # This is asked of the whole run, since one category's rewards may all be 0 or 1 by chance.
    is_bounded = has_bounded_rewards(episodes)
    of_trials: dict[str, Any]
    if config is None or config.has_independent_trials:
        of_trials = {**_pass_rates(scored, max(planned_tasks, len(by_task(episodes)))), "by_trial": []}
    else:
        of_trials = {"pass_at_k": {}, "pass_hat_k": {}, "by_trial": _by_trial(scored, config)}
    return {
        "total_tasks": len(by_task(episodes)),
        "total_trials": len(episodes),
        **_scores(counted, missing, is_bounded=is_bounded),
        "scored_trials": len(scored),
        "until_success": until_success,
        "missing_trials": missing,
        "extra_purchases": extra_purchases,
        "classic": _classic_scores(counted, missing),
        "sets": None if missing else _whole_sets(counted),
        "flags": {} if missing else _flag_rates(scored),
        "average_turns": _mean(episode.turns for episode in scored),
        "average_steps": _mean(episode.steps for episode in scored),
        "average_duration_ms": _mean(episode.duration_ms for episode in scored),
        "service_failures": sum(episode.ended in (SERVICE_ERROR, STOPPED) for episode in episodes),
        "crashes": sum(episode.ended == CRASHED for episode in episodes),
        "agent_failures": sum(episode.ended in (AGENT_ERROR, REFUSED, TIMEOUT) for episode in scored),
        "ended_by": {fault: sum(episode.fault == fault for episode in scored) for fault in FAULTS},
        **of_trials,
        "reward_parts": _reward_parts(scored),
        "repairs": sum(episode.repairs for episode in scored),
        "invalid_action_rate": sum(episode.invalid_actions for episode in scored) / steps if steps else 0.0,
        **_usage(episodes),
        "endings": _counts(episode.ended for episode in episodes),
        "failure_reasons": _counts(episode.reason for episode in scored if episode.reason),
        "strict_failures": _counts(kind for episode in scored for kind in episode.failure_kinds),
        "by_category": {name: _scores(group, is_bounded=is_bounded) for name, group in by_category.items()},
        "by_level": {name: _scores(group, is_bounded=is_bounded) for name, group in by_level.items()},
    }


def has_bounded_rewards(episodes: Iterable[Summary]) -> bool:
    """Whether every reward is from 0 to 1. If not, the least and the most that an episode can earn are unknown."""
    return all(0 <= episode.reward <= 1 for episode in episodes)


def by_task(episodes: Iterable[Summary]) -> dict[tuple[str, int], list[Summary]]:
    """The trials of each task, by its suite and index."""
    return grouped(episodes, lambda episode: (episode.suite, episode.task))


def grouped(episodes: Iterable[Summary], key: Callable[[Summary], Key]) -> dict[Key, list[Summary]]:
    """The episodes by a key, in the order of the keys."""
    groups: defaultdict[Any, list[Summary]] = defaultdict(list)
    for episode in episodes:
        groups[key(episode)].append(episode)
    return {name: groups[name] for name in sorted(groups)}


def _scores(episodes: Sequence[Summary], missing: int = 0, *, is_bounded: bool = True) -> dict[str, Any]:
    clusters = [episode.cluster for episode in episodes]
    means: dict[str, float | None] = {}
    intervals: dict[str, list[float] | None] = {}
    bounds: dict[str, list[float] | None] = {}
    for name, value_of in VALUES.items():
        values = [value_of(episode) for episode in episodes]
        has_limits = is_bounded or name != "average_reward"
        means[name] = fmean(values) if values and not missing else None
        intervals[name] = None if missing else interval_of(name, values, clusters, is_bounded=is_bounded)
        bounds[name] = _bounds(values, missing) if missing and has_limits else None
    return {
        "scored_trials": len(episodes),
        "clusters": len(set(clusters)),
        **means,
        "intervals": intervals,
        "bounds": bounds if missing else None,
    }


def interval_of(name: str, values: Sequence[Any], clusters: Sequence[str], *, is_bounded: bool) -> list[float] | None:
    """The 95% interval of one of the `VALUES`. `is_bounded` says whether all rewards go from 0 to 1."""
    if name == "average_reward" and not is_bounded:
        return _unbounded_interval(values, clusters)
    estimate = score_interval if name == "average_reward" else rate_interval
    return list(estimate(values, clusters)) if values else [0.0, 1.0]


def _unbounded_interval(rewards: Sequence[float], clusters: Sequence[str]) -> list[float] | None:
    if len(set(rewards)) < 2:
        return None
    interval = clustered_mean(rewards, clusters).finite_interval()
    return list(interval) if interval else None


def _bounds(values: Sequence[float], missing: int) -> list[float]:
    """The mean with every missing episode at 0, and with every one at 1."""
    total = math.fsum(values)
    count = len(values) + missing
    return [total / count, (total + missing) / count]


def _classic_scores(episodes: Sequence[Summary], missing: int) -> dict[str, Any] | None:
    """The metrics under WebShop's own reward, for a run that has another."""
    rejudged = [
        replace(each, reward=reward, success=reward == 1.0)
        for each in episodes
        if (reward := each.classic_reward) is not None
    ]
    return _scores(rejudged, missing) if rejudged else None


def _whole_sets(episodes: Sequence[Summary]) -> dict[str, Any] | None:
    """The share of sets in which every task passed, in one trial. A set that was played in part is left out."""
    sets = grouped((each for each in episodes if each.group), lambda each: (each.cluster, each.trial)).values()
    if not (whole := [members for members in sets if len(members) == members[0].group_size > 1]):
        return None
    passed = [all(member.success for member in members) for members in whole]
    interval = rate_interval(passed, [members[0].cluster for members in whole])
    return {"count": len(whole), "rate": fmean(passed), "interval": list(interval)}


def _flag_rates(episodes: Sequence[Summary]) -> dict[str, dict[str, Any]]:
    clusters = [episode.cluster for episode in episodes]
    rates = {}
    for name in sorted({name for episode in episodes for name, _ in episode.flags}):
        raised = [(name, True) in episode.flags for episode in episodes]
        rates[name] = {"rate": fmean(raised), "interval": list(rate_interval(raised, clusters))}
    return rates


def _usage(episodes: Sequence[Summary]) -> dict[str, Any]:
    usages = [episode.usage for episode in episodes]
    prompt = sum(each.prompt for each in usages)
    completion = sum(each.completion for each in usages)
    is_priced = prompt + completion > 0 and not any(each.unpriced for each in usages)
    return {
        "tokens": {"prompt": prompt, "completion": completion, "total": prompt + completion},
        "reasoning_tokens": sum(each.reasoning for each in usages),
        "cached_tokens": sum(each.cached for each in usages),
        "cost": math.fsum(each.cost for each in usages) if is_priced else None,
        "probe_tokens": sum(each.probe_tokens for each in usages),
        "probe_cost": math.fsum(each.probe_cost for each in usages) if is_priced else None,
        "models": model_names(episode.models for episode in episodes),
        "finish_reasons": _counts(reason for each in usages for reason in each.finish_reasons),
    }


def _pass_rates(episodes: Sequence[Summary], tasks: int) -> dict[str, dict[str, float]]:
    """pass@k and pass^k, for each k that every one of the run's tasks has as many scored trials."""
    counts = [(len(trials), sum(each.success for each in trials)) for trials in by_task(episodes).values()]
    fewest_trials = min((trials for trials, _ in counts), default=0) if len(counts) == tasks else 0
    ks = range(1, min(fewest_trials, _LARGEST_K) + 1)
    return {
        name: {str(k): _mean(estimate(trials, passes, k) for trials, passes in counts) for k in ks}
        for name, estimate in (("pass_at_k", pass_at_k), ("pass_hat_k", pass_all_k))
    }


def _by_trial(episodes: Sequence[Summary], config: RunConfig) -> list[dict[str, Any]]:
    """How a run stood after each trial that it has played whole. Score and SR are of each task's latest episode."""
    tasks = len(config.episodes.tasks.indices)
    trials = grouped(episodes, attrgetter("trial"))
    latest: dict[int, Summary] = {}
    solved: set[int] = set()
    standing: dict[str, Any] = {}
    rows = []
    for trial in range(1, (config.trials or 0) + 1):
        retired = solved if config.until_success else set()
        played = [episode for episode in trials.get(trial, ()) if episode.task not in retired]
        if len(played) + len(retired) < tasks:
            break
        if played:
            latest |= {episode.task: episode for episode in played}
            solved |= {episode.task for episode in played if episode.success}
            ever = [task in solved for task in latest]
            standing = {
                **{name: fmean(map(value_of, latest.values())) for name, value_of in VALUES.items()},
                "cumulative_success_rate": fmean(ever),
                "cumulative_interval": list(rate_interval(ever, [each.cluster for each in latest.values()])),
            }
        rows.append({"trial": trial, "episodes": len(played), **standing})
    return rows


def _reward_parts(episodes: Sequence[Summary]) -> dict[str, float]:
    """The mean of each part over the purchases that have it."""
    columns = zip(*(episode.parts for episode in episodes), strict=True)
    found = ([part for part in column if part is not None] for column in columns)
    return {name: fmean(parts) for name, parts in zip(REWARD_PARTS, found, strict=False) if parts}


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda pair: (-pair[1], pair[0])))


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [0.0])
