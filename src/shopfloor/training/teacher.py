"""Turning a demonstration into advice for whatever page the learner is on.

A demonstrator's own actions cannot be copied. The oracle searches for a title that no agent could know, and never
opens a wrong product, so a copy of it would not learn to turn back. What is kept is the purchase.
"""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.storefront.pages import RESULTS_PER_PAGE
from shopfloor.storefront.search import find_products
from shopfloor.suites.classic.suite import Shop
from shopfloor.training import pages
from shopfloor.training.memory import Memory
from shopfloor.training.pages import Item, Results, Start
from shopfloor.training.request import read_request

_UNREACHABLE = 10_000


class Purchase(NamedTuple):
    """What a demonstration bought: a product, and its option values."""

    asin: str
    options: tuple[str, ...]


class Target(NamedTuple):
    """A purchase as pages spell it, and where each of the learner's queries lists its product, counting from 0."""

    asin: str
    options: tuple[str, ...]
    ranks: dict[str, int]


def locate_target(shop: Shop, task: int, purchase: Purchase) -> Target:
    position, ranks = shop.pack.position(purchase.asin), {}
    for query in read_request(shop.tasks[task].instruction).queries:
        listed = find_products(shop.pack, shop.seed, query)
        ranks[query] = listed.index(position) if position in listed else _UNREACHABLE
    return Target(purchase.asin.lower(), purchase.options, ranks)


def advise(target: Target, memory: Memory) -> list[str]:
    """The actions that lead to the purchase soonest. Once it is out of reach, those that buy the current product."""
    page, best = memory.page, min(target.ranks.values())
    if isinstance(page, Start):
        return [f"search[{query}]" for query, rank in target.ranks.items() if rank == best]
    spare = memory.steps_left - len(target.options) - 2
    anew = 2 + best // RESULTS_PER_PAGE
    found_on = target.ranks[memory.queries[-1]] // RESULTS_PER_PAGE + 1
    if isinstance(page, Results):
        turns = abs(found_on - page.number)
        if not turns:
            names = [target.asin]
        elif min(turns, anew) > spare and page.listings:
            names = [listing.asin for listing in page.listings]
        elif turns > anew:
            names = [pages.BACK]
        else:
            names = [pages.NEXT if found_on > page.number else pages.PREVIOUS]
    elif not isinstance(page, Item) or (memory.asin != target.asin and min(found_on, anew) <= spare):
        names = [pages.PREVIOUS]
    else:
        missing = [
            value for value, _ in page.options if value in target.options and value not in memory.chosen.values()
        ]
        names = missing if missing and memory.steps_left > 1 else [pages.BUY]
    return [f"click[{name}]" for name in names]
