"""Drawing a shop's charges and its events, and keeping those under which the cheapest basket is hardest to find."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from shopfloor.suites.errands.baskets import Grid, price_all
from shopfloor.suites.errands.drawing.levels import CLEARANCE, MARGIN, Plan
from shopfloor.suites.errands.drawing.needs import DeadEndError, Draft
from shopfloor.suites.errands.drawing.shop import draw_charges, draw_vouchers
from shopfloor.suites.errands.task import Offer, Seller, Shop

_TRIES = 5
# In a rise, the percentage that is added to a price.
_RISES = range(50, 90)


class Terms(NamedTuple):
    """The shop before and after its events, and in the later one each twin's baskets and least cost."""

    shop: Shop
    later_shop: Shop
    grids: list[Grid]
    costs: list[int | None]


def draw_terms(
    generator: random.Random, plan: Plan, draft: Draft, sellers: Mapping[str, Seller], needs_gap: bool
) -> Terms:
    """With `needs_gap`, a budget must fit between the dearest twin and the others."""
    tried = []
    for _ in range(_TRIES if plan.asks_least_cost and plan.items > 1 else 1):
        with suppress(DeadEndError):
            terms = _draw(generator, plan, draft, sellers)
            *_, second, dearest = sorted(filter(None, terms.costs))
            if not needs_gap or dearest - second >= 3 * CLEARANCE:
                tried.append(terms)
    if not tried:
        raise DeadEndError
    return max(tried, key=lambda terms: sum(map(_difficulty, terms.grids)))


def price_twins(draft: Draft, shop: Shop) -> tuple[list[Grid], list[int | None]]:
    grid = price_all(draft.wants.with_need(draft.change) if draft.change else draft.wants, shop)
    grids = [grid.meeting(need) for need in draft.twin_needs]
    baskets = [grid.cheapest() for grid in grids]
    if any((basket is None) != (twin == draft.impossible) for twin, basket in enumerate(baskets)):
        raise DeadEndError
    # A rise can reach a threshold and so lower a total, which nobody could be expected to look for.
    if any(offer.price != draft.offers[offer.id].price for basket in baskets if basket for offer in basket.offers):
        raise DeadEndError
    return grids, [basket.total if basket else None for basket in baskets]


def _draw(generator: random.Random, plan: Plan, draft: Draft, sellers: Mapping[str, Seller]) -> Terms:
    items = draft.wants.items
    spend = sum(item.product.price * item.pieces for item in items) // len(items)
    vouchers = draw_vouchers(generator, sellers, plan.sizes.vouchers, spend, len(items))
    shop = Shop(draft.offers, draw_charges(generator, sellers, spend, len(items)), vouchers)
    grids, costs = price_twins(draft, shop)
    later_shop = _worsen(generator, plan, shop, grids)
    if later_shop is not shop:
        grids, costs = price_twins(draft, later_shop)
    return Terms(shop, later_shop, grids, costs)


def _worsen(generator: random.Random, plan: Plan, shop: Shop, grids: Sequence[Grid]) -> Shop:
    """The shop after its events, which strike what the twins would best have bought."""
    planned = [(grid, basket) for grid in grids if (basket := grid.cheapest())]
    for event, item in zip(
        sorted(plan.events & {"stock", "price"}), generator.sample(range(plan.items), plan.items), strict=False
    ):
        struck = [basket.offers[item] for grid, basket in planned if len(grid.fitting[item]) > 1]
        if not struck:
            raise DeadEndError
        rise = generator.choice(_RISES)
        changed = {offer.id: offer._replace(stock=0) if event == "stock" else _dearer(offer, rise) for offer in struck}
        shop = shop._replace(offers={**shop.offers, **changed})
    if "fee" in plan.events:
        name = Counter(offer.seller for _, basket in planned for offer in basket.offers).most_common(1)[0][0]
        charging = shop.sellers[name]._replace(fee=generator.randrange(450, 1000, 50))
        shop = shop._replace(sellers={**shop.sellers, name: charging})
    return shop


def _dearer(offer: Offer, percent: int) -> Offer:
    return offer._replace(price=offer.price + offer.price * percent // 1000 * 10)


def _difficulty(grid: Grid) -> float:
    """How badly a rule of thumb does: start from the lowest prices or from one seller, then swap one item at a time."""
    best = grid.cheapest()
    if best is None:
        return 0.0
    rankings = [
        sorted(enumerate(offers), key=lambda pair: pair[1].price / pair[1].listing.pieces) for offers in grid.fitting
    ]
    misses = []
    for seller in ("", *dict.fromkeys(offer.seller for offers in grid.fitting for offer in offers)):
        place = [next((i for i, offer in ranked if offer.seller == seller), ranked[0][0]) for ranked in rankings]
        if not seller:
            misses.append(grid.totals[tuple(place)] > best.total + MARGIN)
        for axis in range(len(place)):
            swaps: tuple[int | slice, ...] = (*place[:axis], slice(None), *place[axis + 1 :])
            place[axis] = int(grid.totals[swaps].argmin())
        misses.append(grid.totals[tuple(place)] > best.total + MARGIN)
    return float(sum(misses) / len(misses) + all(misses))
