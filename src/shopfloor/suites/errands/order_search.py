"""The orders that meet an errand's needs, cheapest first, as the shop's own checkout prices them.

This shares no arithmetic with the generator's search, so that each checks the other.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from math import inf
from typing import NamedTuple

from shopfloor.suites.errands.pricing import best_contents, quote, quote_of
from shopfloor.suites.errands.state import CheckoutContents
from shopfloor.suites.errands.tasks import MOST_CODES, Errand, Marketplace, SellerOffer, Wants


class FoundOrders(NamedTuple):
    """Every passing order, and the cheapest that meets the needs but costs too much."""

    passing: list[CheckoutContents]
    too_dear: CheckoutContents | None


class _Lot(NamedTuple):
    """What is taken from one seller."""

    cost: int
    codes: int
    # A bit for each item in it.
    covered: int
    offers: tuple[tuple[int, str], ...]


def find_orders(errand: Errand, wants: Wants) -> FoundOrders:
    """The orders that meet these wants, in the shop as it is after its events."""
    shop = errand.events.later_shop
    limit = wants.budget
    choices = []
    for index, item in enumerate(wants.items):
        own = [offer for offer in shop.offers.values() if offer.listing.product is item.product]
        in_stock = [offer for offer in own if offer.stock >= item.quantity_of(offer)]
        needs = wants.needs_of(index)
        choices.append([offer for offer in in_stock if all(need.is_met_by(offer) for need in needs)])
    lots = [list(_lots(wants, shop, seller, choices)) for seller in shop.sellers]
    searches = [_cheapest_first(own, len(choices)) for own in _by_colour(wants, shop, lots)]
    passing: dict[CheckoutContents, None] = {}
    for _, chosen in heapq.merge(*searches):
        contents = best_contents([shop.offers[key] for _, key in sorted(chosen)], wants, shop)
        assert contents is not None
        total = quote_of(errand, contents).total
        if total > limit:
            return FoundOrders(list(passing), contents)
        passing[contents] = None
        if wants.margin is not None:
            limit = min(limit, total + wants.margin)
    return FoundOrders(list(passing), None)


def _lots(wants: Wants, shop: Marketplace, seller: str, choices: Sequence[Sequence[SellerOffer]]) -> Iterator[_Lot]:
    """Every lot that one seller can deliver in time, with and without its voucher."""
    options = [[None, *(offer for offer in own if offer.seller == seller)] for own in choices]
    for offers in product(*options):
        taken = {index: offer for index, offer in enumerate(offers) if offer}
        part = wants._replace(items=tuple(wants.items[index] for index in taken))
        if contents := best_contents(list(taken.values()), part, shop):
            priced = quote(contents, shop)
            keys = tuple((index, offer.id) for index, offer in taken.items())
            lot = _Lot(priced.total, len(priced.applied), sum(1 << index for index in taken), keys)
            yield lot
            if priced.applied:
                yield lot._replace(cost=lot.cost + sum(priced.applied.values()), codes=0)


def _by_colour(wants: Wants, shop: Marketplace, lots: list[list[_Lot]]) -> Iterator[list[list[_Lot]]]:
    """The lots that are left under each colour that the matching items may share."""
    if not wants.matching:
        yield lots
        return
    products = [wants.items[index].product for index in wants.matching]
    offers = [offer for offer in shop.offers.values() if offer.listing.product in products]
    for colour in products[0].facet("colour").values:
        others = {offer.id for offer in offers if offer.fact("colour") != colour}
        yield [[lot for lot in own if others.isdisjoint(key for _, key in lot.offers)] for own in lots]


def _cheapest_first(lots: list[list[_Lot]], items: int) -> Iterator[tuple[float, tuple[tuple[int, str], ...]]]:
    """A best-first search for one lot from each seller. A basket comes again with each poorer choice of codes."""
    cheapest: list[dict[tuple[int, int], int]] = [
        {(lot.covered, lot.codes): lot.cost for lot in sorted(own, reverse=True)} for own in lots
    ]

    @cache
    def least(seller: int, left: int, codes: int) -> float:
        if seller == len(lots):
            return inf if left else 0
        return min(
            cost + least(seller + 1, left ^ covered, codes - used)
            for (covered, used), cost in cheapest[seller].items()
            if covered & left == covered and used <= codes
        )

    # Each entry: a lower bound of the total, the next seller, the items and codes left, the cost so far, the offers.
    heap: list[tuple[float, int, int, int, int, tuple[tuple[int, str], ...]]] = [
        (0, 0, (1 << items) - 1, MOST_CODES, 0, ())
    ]
    while heap:
        bound, seller, left, codes, spent, chosen = heapq.heappop(heap)
        if seller == len(lots):
            yield bound, chosen
            continue
        for lot in lots[seller]:
            if lot.covered & left == lot.covered and lot.codes <= codes:
                rest = seller + 1, left ^ lot.covered, codes - lot.codes
                if (bound := spent + lot.cost + least(*rest)) < inf:
                    heapq.heappush(heap, (bound, *rest, spent + lot.cost, chosen + lot.offers))
