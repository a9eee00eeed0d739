"""The cheapest basket that meets the needs, with shipping, fees and vouchers.

There are millions of baskets, but what a seller charges depends only on its own lot: the offers taken from it. So
each seller's lots are priced, and the sellers are then joined one at a time, by the set of items that is covered.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.suites.errands.tasks import (
    MOST_CODES,
    Marketplace,
    Need,
    Seller,
    SellerOffer,
    Shipping,
    WantedItem,
    Wants,
)

# A day that never comes, and the price of what cannot be had. No voucher brings it down to a real total.
_NEVER = 2 * 10**7
Integers = NDArray[np.int32]


class PricedBasket(NamedTuple):
    """An offer for each item, and what they cost with the best shipping and vouchers."""

    offers: tuple[SellerOffer, ...]
    total: int


class _Lots(NamedTuple):
    """All of one seller's lots, in the order of their sets of items."""

    # For each lot and item, the number of an offer, or -1.
    offers: Integers
    # For each lot, a bit for each item in it.
    sets: Integers
    # Without and with the seller's voucher, for each lot and case.
    costs: Integers


def can_supply(offer: SellerOffer, item: WantedItem, seller: Seller) -> bool:
    """Whether there is enough of an offer, and it could come in time if it were sent alone."""
    fastest = offer.ready + (seller.express or seller.standard).days
    return offer.stock >= item.quantity_of(offer) and (item.deadline is None or fastest <= item.deadline)


def fitting_offers(wants: Wants, shop: Marketplace, index: int) -> list[SellerOffer]:
    """The offers that meet all the needs of one item, and could supply it."""
    item = wants.items[index]
    offers = [offer for offer in shop.offers.values() if offer.listing.product is item.product]
    for need in wants.needs_of(index):
        offers = [offer for offer in offers if need.is_met_by(offer)]
    return [offer for offer in offers if can_supply(offer, item, shop.sellers[offer.seller])]


def cheapest(wants: Wants, shop: Marketplace) -> PricedBasket | None:
    """The cheapest basket that meets the needs, whatever the budget."""
    return cheapest_with_each(wants, shop, [None])[0]


def cheapest_with_each(wants: Wants, shop: Marketplace, extras: Sequence[Need | None]) -> list[PricedBasket | None]:
    """For each of some further needs, the cheapest basket that meets it too. A case is one of them and a colour."""
    fitting = [(index, offer) for index in range(len(wants.items)) for offer in fitting_offers(wants, shop, index)]
    cases = []
    for extra, colour in product(extras, _matching_colours(wants)):
        needs = {need.item: need for need in (extra, *colour) if need}
        meets = [index not in needs or needs[index].is_met_by(offer) for index, offer in fitting]
        # The last entry stands for taking no offer, which every case allows.
        cases.append([*meets, True])
    lots = _price_lots(wants, shop, fitting, np.array(cases).T)
    # The least cost by the most codes, the set of items and the case, from ever more sellers.
    least = [np.full((MOST_CODES + 1, 2 ** len(wants.items), len(cases)), _NEVER, np.int32)]
    least[0][:, 0] = 0
    for own in lots:
        least.append(_with_seller(least[-1], own))
    baskets: list[PricedBasket | None] = []
    for number, totals in enumerate(least[-1][-1, -1].reshape(len(extras), -1)):
        if totals.min() < _NEVER // 2:
            chosen = _trace_back(least, lots, number * len(totals) + int(totals.argmin()))
            baskets.append(PricedBasket(tuple(fitting[offer][1] for offer in chosen), int(totals.min())))
        else:
            baskets.append(None)
    return baskets


def _matching_colours(wants: Wants) -> list[list[Need]]:
    if not wants.matching:
        return [[]]
    colours = wants.items[wants.matching[0]].product.facet("colour").values
    return [[Need(index, "colour", frozenset({colour})) for index in wants.matching] for colour in colours]


def _price_lots(
    wants: Wants, shop: Marketplace, fitting: Sequence[tuple[int, SellerOffer]], allowed: NDArray[np.bool_]
) -> list[_Lots]:
    """Each seller's lots. `allowed` says which offer may be used in which case.

    The arrays by offer end with an entry for no offer, which the index -1 finds.
    """
    items = wants.items
    prices = np.array([*(offer.price * items[index].quantity_of(offer) for index, offer in fitting), 0], np.int32)
    ready = np.array([*(offer.ready for _, offer in fitting), 0], np.int32)
    deadlines = [items[index].deadline for index, _ in fitting]
    due = np.array([_NEVER if day is None else day for day in (*deadlines, None)], np.int32)
    items_by_address: dict[str, list[int]] = {}
    for index, item in enumerate(items):
        items_by_address.setdefault(item.address, []).append(index)
    lots = []
    for seller in shop.sellers.values():
        choices = [[-1] for _ in items]
        for number, (index, offer) in enumerate(fitting):
            if offer.seller == seller.id:
                choices[index].append(number)
        offers = np.fromiter(chain.from_iterable(product(*choices)), np.int32).reshape(-1, len(items))
        sets = (offers >= 0) @ (2 ** np.arange(len(items), dtype=np.int32))
        order = sets.argsort(kind="stable")
        by_item = offers[order].T
        goods = prices[by_item].sum(axis=0, dtype=np.int32)
        costs = goods
        for columns in items_by_address.values():
            parcel = by_item[columns]
            days_left = due[parcel].min(axis=0) - ready[parcel].max(axis=0)
            costs = costs + _delivery(seller, prices[parcel].sum(axis=0), days_left)
        both = np.stack([costs, costs - _saving(shop, seller, goods)]).astype(np.int32)
        usable = np.logical_and.reduce(allowed[by_item])
        lots.append(_Lots(by_item.T, sets[order], np.where(usable, both[:, :, None], np.int32(_NEVER))))
    return lots


def _delivery(seller: Seller, goods: Integers, days_left: Integers) -> Integers:
    """The least that it costs to get each parcel there in time."""
    fast = seller.express or Shipping(_NEVER, 0)
    standard_price = np.where(goods < seller.free_from, seller.standard.price, 0)
    standard = np.where(days_left >= seller.standard.days, standard_price, _NEVER)
    express = np.where(days_left >= fast.days, fast.price, _NEVER)
    costs: Integers = np.where(goods > 0, np.minimum(standard, express) + seller.fee, 0)
    return costs


def _saving(shop: Marketplace, seller: Seller, goods: Integers) -> Integers | int:
    """What the seller's voucher takes off each lot. No seller has two vouchers."""
    for voucher in shop.vouchers:
        if voucher.seller == seller.id and voucher.last_day >= 0:
            return np.where(goods >= voucher.minimum, goods * voucher.percent // 100 + voucher.amount, 0)
    return 0


def _with_seller(least: Integers, lots: _Lots) -> Integers:
    """The least costs once one more seller may supply any part of each set of items."""
    sets, starts = np.unique(lots.sets, return_index=True)
    own = np.minimum.reduceat(lots.costs, starts, axis=1)
    every_set = np.arange(least.shape[1])
    whole, part = np.nonzero(every_set[:, None] & sets == sets)
    rest = least.take(whole ^ sets[part], axis=1)
    own = own.take(part, axis=1)
    with_voucher = rest[:-1] + own[1]
    rest += own[0]
    np.minimum(rest[1:], with_voucher, out=rest[1:])
    joined: Integers = np.minimum.reduceat(rest, whole.searchsorted(every_set), axis=1)
    return joined


def _trace_back(least: Sequence[Integers], lots: Sequence[_Lots], case: int) -> list[int]:
    """The numbers of the offers that give a case's least cost."""
    left = least[0].shape[1] - 1
    codes = MOST_CODES
    chosen = []
    for before, own in zip(least[-2::-1], lots[::-1], strict=True):
        (within,) = np.nonzero(own.sets & left == own.sets)
        others = left ^ own.sets[within]
        uses = (0, 1) if codes else (0,)
        totals = np.array([before[codes - used, others, case] + own.costs[used, within, case] for used in uses])
        used, place = divmod(int(totals.argmin()), len(within))
        chosen += [offer for offer in own.offers[within[place]].tolist() if offer >= 0]
        left ^= int(own.sets[within[place]])
        codes -= used
    return sorted(chosen)


def blocks(wants: Wants, shop: Marketplace, index: int | None, topic: str) -> bool:
    """Whether an errand that cannot be met could be without this need.

    Where no basket meets the needs at any price, the budget is not held against the answer.
    """
    is_too_dear = cheapest(wants, shop) is not None
    if topic == "budget" or index is None:
        return topic == "budget" and is_too_dear
    item = wants.items[index]
    eased = wants.without(index, topic)
    if topic == "date":
        eased = eased.with_item(index, item._replace(deadline=None))
    elif topic == "colour" and index in wants.matching:
        eased = eased._replace(matching=())
    elif topic == "quantity":
        own = {
            key: offer._replace(stock=item.pieces)
            for key, offer in shop.offers.items()
            if offer.listing.product is item.product
        }
        shop = shop._replace(offers={**shop.offers, **own})
    basket = cheapest(eased, shop)
    return basket is not None and (basket.total <= wants.budget or not is_too_dear)
