"""The classic reward, on the original's dicts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shopfloor.errors import UsageError
from shopfloor.suites.classic.reward import match_purchase
from web_agent_site._dicts import goal_from_dict, product_from_dict, target_from_goal_dict
from web_agent_site._packs import title_nouns

__all__ = ["get_reward"]


def get_reward(
    product: Mapping[str, Any],
    goal: Mapping[str, Any],
    price: float,
    options: Mapping[str, str],
    verbose: bool = False,
) -> float | tuple[float, dict[str, float | bool]]:
    """The reward for buying `product` with `options` at `price`; with `verbose`, the reward and its parts."""
    try:
        wanted, target, bought = goal_from_dict(goal), target_from_goal_dict(goal), product_from_dict(product)
    except KeyError as error:
        raise UsageError(
            f"The product or the goal lacks the key {error}. Take them from env.server.product_item_dict and "
            "env.server.goals."
        ) from error
    match = match_purchase(wanted, target, bought, price, options.values(), title_nouns)
    return (match.reward, match.parts) if verbose else match.reward
