"""`shopfloor train --ray`: each batch of rollouts, cut by its tasks and collected on a cluster."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from shopfloor.integrations.ray.cluster import PackOffer, Sent, connect
from shopfloor.training.feature_policy.rollouts import Rollout, RolloutJob, collect


@contextmanager
def ray_collector(address: str) -> Iterator[Callable[[RolloutJob], list[Rollout]]]:
    """A function that gives what `collect` gives, and plays the episodes on the cluster at this address."""
    with connect(address) as cluster:
        offer = cache(partial(PackOffer.make, cluster))

        def collect_on_cluster(job: RolloutJob) -> list[Rollout]:
            size = max(1, math.ceil(len(job.tasks) / cluster.cpus))
            parts = [(first, _part(job, slice(first, first + size))) for first in range(0, len(job.tasks), size)]
            results = cluster.call(partial(_collect, offer(job.shop)), parts)
            by_place = {first: rollouts for (first, _), rollouts in results}
            return [rollout for first, _ in parts for rollout in by_place[first]]

        yield collect_on_cluster


def _part(job: RolloutJob, span: slice) -> RolloutJob:
    tasks = job.tasks[span]
    purchases = job.purchases
    if purchases:
        purchases = {task: purchase for task, purchase in purchases.items() if task in tasks}
    return replace(job, tasks=tasks, purchases=purchases)


def _collect(pack: PackOffer, part: tuple[int, RolloutJob], sent: Sent) -> list[Rollout]:
    _, job = part
    return collect(replace(job, shop=pack.shop_on_node(sent)))
