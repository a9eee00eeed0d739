"""Listing goals, and the classic reward and its parts, on the original's dicts."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from shopfloor.errors import UsageError
from shopfloor.suites.classic.natural import NaturalGoal, judge_natural
from shopfloor.suites.classic.reward import Match, has_attribute, match_options, match_purchase
from shopfloor.suites.classic.suite import load
from web_agent_site._dicts import described_in_dict, goal_from_dict, target_from_dict
from web_agent_site._goals import GoalDicts, GoalList
from web_agent_site._notices import watch_module
from web_agent_site._products import PricesByAsin, ProductList
from web_agent_site._reward import explaining_missing_keys, title_nouns

__all__ = ["get_attribute_reward", "get_goals", "get_option_reward", "get_reward", "get_type_reward"]


def get_goals(
    all_products: ProductList, product_prices: PricesByAsin, human_goals: bool | int | None = True
) -> GoalList:
    """The goals in catalogue order, before the shuffle."""
    are_unchanged = (
        isinstance(all_products, ProductList)
        and isinstance(product_prices, PricesByAsin)
        and product_prices.shop.pack is all_products.shop.pack
        and not product_prices.edited
    )
    if not are_unchanged:
        raise UsageError(
            "get_goals takes the products and prices of load_products, unchanged. Filter or edit its result instead."
        )
    priced = product_prices.shop
    kind = "human" if human_goals else "synthetic"
    shop = load(priced.pack.path, goals=kind, seed=priced.seed, show_attrs=priced.show_attrs, reward=priced.reward)
    # Raises if the pack has no goals of this kind.
    shop.tasks.check_index(0)
    in_catalogue_order = np.argsort(shop.tasks.order).astype(np.uint32)
    return GoalList(GoalDicts(shop), array("I", in_catalogue_order.tobytes()))


def get_reward(
    product: Any = None,
    goal: Any = None,
    price: Any = None,
    options: Any = None,
    verbose: bool = False,
    *,
    purchased_product: Any = None,
) -> float | tuple[float, dict[str, float | bool]]:
    """The reward for buying `product` with `options` at `price`; with `verbose`, the reward and its parts.

    `purchased_product` is the original's name for `product`.
    """
    product = purchased_product if product is None else product
    if any(argument is None for argument in (product, goal, price, options)):
        raise UsageError("get_reward takes a product, a goal, a price and the chosen options. One of them is None.")
    with explaining_missing_keys():
        wanted = goal_from_dict(goal)
        target = target_from_dict(goal)
        named = target_from_dict(product)
        described = described_in_dict(product)
    if isinstance(wanted, NaturalGoal):
        verdict = judge_natural(wanted, named, options, price)
        return (verdict.graded, dict(verdict.parts)) if verbose else verdict.graded
    # The original looks for attributes in `Title`, and for the type in `name`.
    match = match_purchase(wanted, target, described, price, options.values(), title_nouns)._replace(bought=named)
    return (match.reward, match.parts) if verbose else match.reward


def get_type_reward(purchased_product: Mapping[str, Any], goal: Mapping[str, Any]) -> dict[str, float | bool]:
    """The factor for being the right kind of product, and what decides it."""
    with explaining_missing_keys():
        parts = Match(target_from_dict(purchased_product), target_from_dict(goal), title_nouns, (), (), True).parts
    return {name: parts[name] for name in ("r_type", "query_match", "category_match", "title_score")}


def get_attribute_reward(purchased_product: Mapping[str, Any], goal: Mapping[str, Any]) -> tuple[float | None, int]:
    """The share and the number of the goal's attributes that the product has."""
    with explaining_missing_keys():
        described = described_in_dict(purchased_product)
        wanted = goal["attributes"]
    return _share_and_count([has_attribute(described, attribute) for attribute in wanted])


def get_option_reward(purchased_options: Iterable[str], goal_options: Iterable[Any]) -> tuple[float | None, int]:
    """The share and the number of the wanted options, each a value or a (name, value) pair, that were chosen."""
    chosen = list(purchased_options)
    matched: list[bool] = []
    for wanted in goal_options:
        if isinstance(wanted, str):
            matched += match_options(chosen, [wanted])[:1]
        else:
            matched += match_options(chosen, wanted[1:], wanted[:1])[:1]
    return _share_and_count(matched)


def _share_and_count(matched: list[bool]) -> tuple[float | None, int]:
    count = sum(matched)
    share = count / len(matched) if matched else None
    return share, count


watch_module(__name__)
