"""Turning a demonstration into advice for whatever page the learner is on.

A demonstrator's own actions cannot be copied. The oracle searches for a title that no agent could know, and never
opens a wrong product, so a copy of it would not learn to turn back. What is kept is the purchase.
"""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.search import find_products
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.demonstrations import Purchase
from shopfloor.training.feature_policy import pages
from shopfloor.training.feature_policy.instruction import parse_instruction
from shopfloor.training.feature_policy.memory import EpisodeMemory
from shopfloor.training.feature_policy.pages import SeenItem, SeenResults, SeenStart

_UNREACHABLE = 10_000


class LocatedPurchase(NamedTuple):
    """A purchase as pages spell it, and where each of the learner's queries lists its product, counting from 0."""

    asin: str
    options: tuple[str, ...]
    ranks: dict[str, int]


def locate_target(shop: Shop, task: int, purchase: Purchase) -> LocatedPurchase:
    """Where each query that the policy can write lists the purchased product."""
    position = shop.pack.position(purchase.asin)
    ranks = {}
    for query in parse_instruction(shop.tasks[task].instruction).queries:
        listed = find_products(shop.pack, shop.spec.seed, query)
        ranks[query] = listed.index(position) if position in listed else _UNREACHABLE
    return LocatedPurchase(purchase.asin.lower(), purchase.options, ranks)


def advise(target: LocatedPurchase, memory: EpisodeMemory) -> list[str]:
    """The actions that lead to the purchase soonest. Once it is out of reach, those that buy the current product."""
    if isinstance(memory.page, SeenStart):
        best_rank = min(target.ranks.values())
        return [f"search[{query}]" for query, rank in target.ranks.items() if rank == best_rank]
    return [f"click[{name}]" for name in _advised_clicks(target, memory)]


def _advised_clicks(target: LocatedPurchase, memory: EpisodeMemory) -> list[str]:
    page = memory.page
    # The steps that are left beside those that open the product, choose its options and buy it.
    spare_steps = memory.steps_left - len(target.options) - 2
    steps_by_new_search = 2 + min(target.ranks.values()) // RESULTS_PER_PAGE
    target_page = target.ranks[memory.queries[-1]] // RESULTS_PER_PAGE + 1
    if isinstance(page, SeenResults):
        steps_by_paging = abs(target_page - page.number)
        if steps_by_paging == 0:
            return [target.asin]
        if min(steps_by_paging, steps_by_new_search) > spare_steps and page.listings:
            return [listing.asin for listing in page.listings]
        if steps_by_paging > steps_by_new_search:
            return [pages.BACK]
        return [pages.NEXT if target_page > page.number else pages.PREVIOUS]
    is_within_reach = min(target_page, steps_by_new_search) <= spare_steps
    if not isinstance(page, SeenItem) or (memory.asin != target.asin and is_within_reach):
        return [pages.PREVIOUS]
    missing = [value for value, _ in page.options if value in target.options and value not in memory.chosen.values()]
    return missing if missing and memory.steps_left > 1 else [pages.BUY]
