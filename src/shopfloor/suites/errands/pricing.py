"""What a checkout costs, and when its parcels arrive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shopfloor.suites.errands.state import Contents, Line
from shopfloor.suites.errands.task import MOST_CODES, Errand, Offer, Shop, Voucher, Wants

PLAN_ID = "plan_1"
PLAN_TITLE = "Two-year protection plan"


class Delivery(NamedTuple):
    price: int
    day: int


class Parcel(NamedTuple):
    """One seller's lines for one address. It leaves when the last of them is ready."""

    seller: str
    address: str
    lines: list[Line]
    options: dict[str, Delivery]
    selected: str

    @property
    def delivery(self) -> Delivery:
        return self.options[self.selected]


class Quote(NamedTuple):
    subtotal: int
    parcels: list[Parcel]
    fees: int
    # The saving of each code that applies, and why each other code does not.
    applied: dict[str, int]
    rejected: dict[str, str]

    @property
    def shipping(self) -> int:
        return sum(parcel.delivery.price for parcel in self.parcels)

    @property
    def total(self) -> int:
        return self.subtotal + self.shipping + self.fees - sum(self.applied.values())

    def arrival(self, line: Line) -> int:
        return next(parcel.delivery.day for parcel in self.parcels if line in parcel.lines)


def quote(contents: Contents, shop: Shop, plan_price: int = 0) -> Quote:
    grouped: dict[tuple[str, str], list[Line]] = {}
    for line in contents.lines:
        if line.address:
            grouped.setdefault((shop.offers[line.offer].seller, line.address), []).append(line)
    parcels = [_parcel(shop, *key, lines, key in contents.express) for key, lines in grouped.items()]
    applied: dict[str, int] = {}
    rejected = {}
    for code in contents.codes:
        voucher = next((voucher for voucher in shop.vouchers if voucher.code == code), None)
        if voucher is None or voucher.last_day < 0:
            rejected[code] = "has expired" if voucher else "is not known"
        elif not (saving := _saving(voucher, contents.lines, shop)):
            rejected[code] = f"needs goods from {voucher.seller} for {voucher.minimum} cents or more"
        elif len(applied) == MOST_CODES:
            rejected[code] = f"is one too many: an order takes {MOST_CODES} codes"
        else:
            applied[code] = saving
    fees = sum(shop.sellers[parcel.seller].fee for parcel in parcels)
    return Quote(_goods(contents.lines, shop) + plan_price * contents.has_plan, parcels, fees, applied, rejected)


def quote_of(errand: Errand, contents: Contents) -> Quote:
    """A checkout's quote. The first checkout has set off the shop's events."""
    return quote(contents, errand.events.later_shop, errand.events.plan_price)


def best_contents(offers: Sequence[Offer], wants: Wants, shop: Shop) -> Contents | None:
    """The cheapest way to have an offer for each item delivered in time, or None if there is none."""
    pairs = list(zip(wants.items, offers, strict=True))
    lines = tuple(Line(offer.id, item.quantity_of(offer), item.address) for item, offer in pairs)
    deadlines = {offer.id: item.deadline for item, offer in pairs if item.deadline is not None}
    express = []
    for parcel in quote(Contents(lines), shop).parcels:
        due = [deadlines[line.offer] for line in parcel.lines if line.offer in deadlines]
        in_time = [name for name, option in parcel.options.items() if not due or option.day <= min(due)]
        if not in_time:
            return None
        if min(in_time, key=parcel.options.__getitem__) == "express":
            express.append((parcel.seller, parcel.address))
    savings = {voucher.code: _saving(voucher, lines, shop) for voucher in shop.vouchers if voucher.last_day >= 0}
    codes = sorted((code for code in savings if savings[code]), key=lambda code: (-savings[code], code))
    return Contents(lines, tuple(express), tuple(codes[:MOST_CODES]))


def _goods(lines: Sequence[Line], shop: Shop) -> int:
    return sum(shop.offers[line.offer].price * line.quantity for line in lines)


def _parcel(shop: Shop, seller_id: str, address: str, lines: list[Line], is_express: bool) -> Parcel:
    seller, ready = shop.sellers[seller_id], max(shop.offers[line.offer].ready for line in lines)
    is_free = _goods(lines, shop) >= seller.free_from
    options = {"standard": Delivery(0 if is_free else seller.standard.price, ready + seller.standard.days)}
    if seller.express:
        options["express"] = Delivery(seller.express.price, ready + seller.express.days)
    return Parcel(seller_id, address, lines, options, "express" if is_express else "standard")


def _saving(voucher: Voucher, lines: Sequence[Line], shop: Shop) -> int:
    goods = _goods([line for line in lines if shop.offers[line.offer].seller == voucher.seller], shop)
    return voucher.amount + goods * voucher.percent // 100 if goods >= voucher.minimum else 0
