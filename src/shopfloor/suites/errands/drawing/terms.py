"""Drawing a shop's charges and its events, such that the lowest prices do not make the cheapest basket."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from shopfloor.suites.errands.baskets import Basket, cheapest_with_each, fitting_offers
from shopfloor.suites.errands.drawing.levels import MARGIN, Plan
from shopfloor.suites.errands.drawing.needs import DeadEndError, Draft
from shopfloor.suites.errands.drawing.shop import draw_charges, draw_vouchers
from shopfloor.suites.errands.pricing import best_contents, quote
from shopfloor.suites.errands.task import Offer, Seller, Shop, Wants

_REDRAWS = 4
# In a rise, the percentage that is added to a price.
_RISES = range(50, 90)


class Terms(NamedTuple):
    """The shop before and after its events, and each twin's least cost in the later one."""

    shop: Shop
    later_shop: Shop
    costs: list[int | None]


def draw_terms(generator: random.Random, plan: Plan, draft: Draft, sellers: Mapping[str, Seller]) -> Terms:
    terms = _draw(generator, plan, draft, sellers)
    for _ in range(_REDRAWS if plan.asks_least_cost and plan.items > 1 else 0):
        if _misleads(draft, terms):
            break
        terms = _draw(generator, plan, draft, sellers)
    return terms


def price_twins(draft: Draft, shop: Shop) -> list[Basket | None]:
    baskets = cheapest_with_each(draft.final_wants, shop, draft.twin_needs)
    if any((basket is None) != (twin == draft.impossible) for twin, basket in enumerate(baskets)):
        raise DeadEndError
    # A rise can reach a threshold and so lower a total, which nobody could be expected to look for.
    if any(offer.price != draft.offers[offer.id].price for basket in baskets if basket for offer in basket.offers):
        raise DeadEndError
    return baskets


def costs_of(baskets: Sequence[Basket | None]) -> list[int | None]:
    return [basket.total if basket else None for basket in baskets]


def _draw(generator: random.Random, plan: Plan, draft: Draft, sellers: Mapping[str, Seller]) -> Terms:
    items = draft.wants.items
    spend = sum(item.product.price * item.pieces for item in items) // len(items)
    vouchers = draw_vouchers(generator, sellers, plan.sizes.vouchers, spend, len(items))
    shop = Shop(draft.offers, draw_charges(generator, sellers, spend, len(items)), vouchers)
    baskets = price_twins(draft, shop)
    later_shop = _worsen(generator, plan, draft, shop, baskets)
    return Terms(shop, later_shop, costs_of(baskets if later_shop is shop else price_twins(draft, later_shop)))


def _worsen(generator: random.Random, plan: Plan, draft: Draft, shop: Shop, baskets: Sequence[Basket | None]) -> Shop:
    """The shop after its events, which strike what the twins would best have bought."""
    planned = [(wants, basket) for wants, basket in zip(draft.final_twins, baskets, strict=True) if basket]
    for event, item in zip(
        sorted(plan.events & {"stock", "price"}), generator.sample(range(plan.items), plan.items), strict=False
    ):
        struck = [basket.offers[item] for wants, basket in planned if len(fitting_offers(wants, shop, item)) > 1]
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


def _misleads(draft: Draft, terms: Terms) -> bool:
    """Whether most twins would pay too much for the lowest price of each item."""
    pairs = zip(draft.final_twins, terms.costs, strict=True)
    misses = [_total_of_lowest_prices(wants, terms.later_shop) > cost + MARGIN for wants, cost in pairs if cost]
    return sum(misses) > len(misses) / 2


def _total_of_lowest_prices(wants: Wants, shop: Shop) -> float:
    fitting = (fitting_offers(wants, shop, index) for index in range(len(wants.items)))
    lowest = [min(offers, key=lambda offer: offer.price / offer.listing.pieces) for offers in fitting]
    contents = best_contents(lowest, wants, shop)
    return quote(contents, shop).total if contents else inf
