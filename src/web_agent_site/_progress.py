"""Progress towards a goal's dict, which may be a caller's own."""

from __future__ import annotations

import copy
import pickle
from functools import lru_cache

import numpy as np

from shopfloor.errors import UsageError
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.judge import Judge
from shopfloor.suites.classic.progress import ShopProgress
from shopfloor.suites.classic.suite import Shop
from web_agent_site._dicts import goal_from_dict, target_from_dict
from web_agent_site._goals import GoalDict
from web_agent_site._reward import explaining_missing_keys

_CACHED_GOALS = 256


class _OneGoal(Goals):
    def __init__(self, goal: Goal, position: int) -> None:
        super().__init__(np.array([position], np.int32), np.arange(2), np.ones(1))
        self._goal = goal

    def _make_goal(self, index: int) -> Goal:
        return self._goal


def progress_towards(shop: Shop, goal: GoalDict) -> ShopProgress:
    """What works out progress in the shop if this goal is its task 0."""
    if shop.pack.info.export:
        raise UsageError("On a shop's own export, progress follows only the goals that it came with. Leave them as is.")
    with explaining_missing_keys():
        wanted = goal_from_dict(goal)
        described = target_from_dict(goal)
    # The judge reads the target from the pack, and the drop-in's reward reads it from the dict.
    target = shop.pack.product(wanted.asin) if wanted.asin in shop.pack else None
    facts = ("title", "query", "category_path")
    if target is None or any(getattr(target, fact) != getattr(described, fact) for fact in facts):
        raise UsageError(
            "Progress needs a goal whose asin, name, query and product_category are those of one of the shop's "
            f"products, and those of {wanted.asin!r} are not. Copy them from env.server.product_item_dict."
        )
    # A natural goal holds dicts, and so is no key as it is.
    return _progress_of_pickled(shop, pickle.dumps(wanted))


@lru_cache(maxsize=_CACHED_GOALS)
def _progress_of_pickled(shop: Shop, pickled: bytes) -> ShopProgress:
    goal: Goal = pickle.loads(pickled)
    storefront = copy.copy(shop.storefront)
    storefront.tasks = _OneGoal(goal, shop.pack.position(goal.asin))
    storefront.judge = Judge(storefront.catalogue, storefront.tasks, shop.reward)
    return ShopProgress(storefront)
