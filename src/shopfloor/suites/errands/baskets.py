"""The delivered cost of every basket that meets the needs, and the cheapest of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.suites.errands.task import MOST_CODES, Item, Need, Offer, Seller, Shipping, Shop, Voucher, Wants

# A day that never comes, and the price of what cannot be had. No voucher brings it down to a real total.
_NEVER = 2 * 10**7
Numbers = NDArray[np.int32]


class Basket(NamedTuple):
    """An offer for each item, and what they cost with the best shipping and vouchers."""

    offers: tuple[Offer, ...]
    total: int


class Grid(NamedTuple):
    """All baskets. `totals` has an axis for each item, along which lie the offers that fit it."""

    fitting: Sequence[Sequence[Offer]]
    totals: Numbers

    def cheapest(self) -> Basket | None:
        if not self.totals.size or self.totals.min() >= _NEVER // 2:
            return None
        place = np.unravel_index(self.totals.argmin(), self.totals.shape)
        offers = tuple(offers[int(index)] for offers, index in zip(self.fitting, place, strict=True))
        return Basket(offers, int(self.totals[place]))

    def meeting(self, need: Need) -> Grid:
        offers = self.fitting[need.item]
        kept = [index for index, offer in enumerate(offers) if offer.fact(need.topic) in need.allowed]
        fitting = [*self.fitting[: need.item], [offers[index] for index in kept], *self.fitting[need.item + 1 :]]
        return Grid(fitting, self.totals.take(kept, axis=need.item))


class _Parcels(NamedTuple):
    """For each seller and basket, what a parcel's goods cost, when they are ready, and when they are due."""

    goods: Numbers
    ready: Numbers
    due: Numbers

    def joined(self, other: _Parcels) -> _Parcels:
        return _Parcels(self.goods + other.goods, np.maximum(self.ready, other.ready), np.minimum(self.due, other.due))


def can_supply(offer: Offer, item: Item, seller: Seller) -> bool:
    """Whether there is enough of an offer, and it could come in time if it were sent alone."""
    fastest = offer.ready + (seller.express or seller.standard).days
    return offer.stock >= item.quantity_of(offer) and (item.deadline is None or fastest <= item.deadline)


def fitting_offers(wants: Wants, shop: Shop, index: int) -> list[Offer]:
    item = wants.items[index]
    offers = [offer for offer in shop.offers.values() if offer.listing.product is item.product]
    for need in wants.needs:
        if need.item == index:
            offers = [offer for offer in offers if offer.fact(need.topic) in need.allowed]
    return [offer for offer in offers if can_supply(offer, item, shop.sellers[offer.seller])]


def cheapest(wants: Wants, shop: Shop) -> Basket | None:
    """The cheapest basket that meets the needs, whatever the budget."""
    return price_all(wants, shop).cheapest()


def price_all(wants: Wants, shop: Shop) -> Grid:
    """Arrays here have an axis for the sellers, and then one for each item."""
    fitting = [fitting_offers(wants, shop, index) for index in range(len(wants.items))]
    if not all(fitting):
        return Grid(fitting, np.zeros([len(offers) for offers in fitting], np.int32))
    sellers = list(shop.sellers.values())

    def along(axis: int, values: Iterable[int]) -> Numbers:
        return np.fromiter(values, np.int32).reshape([-1 if other == axis else 1 for other in range(len(fitting) + 1)])

    positions = {seller.id: position for position, seller in enumerate(sellers)}
    shares = []
    for axis, (item, offers) in enumerate(zip(wants.items, fitting, strict=True), 1):
        sells = along(axis, (positions[offer.seller] for offer in offers)) == along(0, positions.values())
        goods = sells * along(axis, (offer.price * item.quantity_of(offer) for offer in offers))
        due = np.where(sells, np.int32(_NEVER if item.deadline is None else item.deadline), np.int32(_NEVER))
        shares.append(_Parcels(goods, sells * along(axis, (offer.ready for offer in offers)), due))
    addresses = dict.fromkeys(item.address for item in wants.items)
    parcels = [
        reduce(_Parcels.joined, (share for share, item in zip(shares, wants.items, strict=True) if item.address == to))
        for to in addresses
    ]
    totals = reduce(np.add, (_delivered_cost(parcel, sellers) for parcel in parcels))
    totals -= _savings(shop.vouchers, positions, parcels)
    if wants.matching:
        colours = wants.items[wants.matching[0]].product.facet("colour").values
        first, second = (along(i + 1, (colours.index(o.fact("colour")) for o in fitting[i])) for i in wants.matching)
        totals += (first != second)[0] * np.int32(_NEVER)
    return Grid(fitting, totals)


def _delivered_cost(parcels: _Parcels, sellers: Sequence[Seller]) -> Numbers:
    """The goods for one address, and the least that it costs to get them there in time."""
    missing = Shipping(_NEVER, 0)
    terms = np.array([(*s.standard, *(s.express or missing), s.free_from, s.fee) for s in sellers], np.int32)
    price, days, express_price, express_days, free_from, fee = terms.T.reshape(
        -1, len(sellers), *[1] * (parcels.goods.ndim - 1)
    )
    time_left = parcels.due - parcels.ready
    standard = np.where(time_left >= days, (parcels.goods < free_from) * price, _NEVER)
    express = np.where(time_left >= express_days, express_price, _NEVER)
    costs = parcels.goods + (np.minimum(standard, express) + fee) * (parcels.goods > 0)
    total: Numbers = costs.sum(axis=0, dtype=np.int32)
    return total


def _savings(vouchers: Sequence[Voucher], positions: Mapping[str, int], parcels: Sequence[_Parcels]) -> Numbers:
    """What the best vouchers take off each basket. No seller has two."""
    largest: list[Numbers] = [np.zeros((), np.int32)] * MOST_CODES
    for voucher in vouchers:
        if voucher.last_day >= 0:
            goods = reduce(np.add, (parcel.goods[positions[voucher.seller]] for parcel in parcels))
            saving = (goods >= voucher.minimum) * (goods * voucher.percent // 100 + voucher.amount)
            for rank, held in enumerate(largest):
                largest[rank], saving = np.maximum(held, saving), np.minimum(held, saving)
    return reduce(np.add, largest)


def blocks(wants: Wants, shop: Shop, index: int | None, topic: str) -> bool:
    """Whether an errand that cannot be met could be without this need.

    Where no basket meets the needs at any price, the budget is not held against the answer.
    """
    is_too_dear = cheapest(wants, shop) is not None
    if topic == "budget" or index is None:
        return topic == "budget" and is_too_dear
    item, eased = wants.items[index], wants.without(index, topic)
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
