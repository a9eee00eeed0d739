"""What a checkout costs, and when its parcels arrive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shopfloor.suites.errands.state import CheckoutContents, CheckoutLine
from shopfloor.suites.errands.tasks import MOST_CODES, Errand, Marketplace, SellerOffer, Voucher, Wants

PLAN_ID = "plan_1"
PLAN_TITLE = "Two-year protection plan"


class Delivery(NamedTuple):
    """What one shipping option costs for a parcel, and the day on which it arrives."""

    price: int
    day: int


class Parcel(NamedTuple):
    """One seller's lines for one address. It leaves when the last of them is ready."""

    seller: str
    address: str
    lines: list[CheckoutLine]
    options: dict[str, Delivery]
    selected: str

    @property
    def delivery(self) -> Delivery:
        """The selected option."""
        return self.options[self.selected]


class Quote(NamedTuple):
    """The price of a checkout's contents, part by part."""

    subtotal: int
    parcels: list[Parcel]
    fees: int
    # The saving of each code that applies, and why each other code does not.
    applied: dict[str, int]
    rejected: dict[str, str]

    @property
    def shipping(self) -> int:
        """The price of sending all the parcels."""
        return sum(parcel.delivery.price for parcel in self.parcels)

    @property
    def total(self) -> int:
        """What the customer pays."""
        return self.subtotal + self.shipping + self.fees - sum(self.applied.values())

    def arrival(self, line: CheckoutLine) -> int:
        """The day on which a line arrives."""
        return next(parcel.delivery.day for parcel in self.parcels if line in parcel.lines)


def quote(contents: CheckoutContents, shop: Marketplace, plan_price: int = 0) -> Quote:
    """The quote for some contents in a shop. A line without an address is in no parcel yet."""
    grouped: dict[tuple[str, str], list[CheckoutLine]] = {}
    for line in contents.lines:
        if line.address:
            grouped.setdefault((shop.offers[line.offer].seller, line.address), []).append(line)
    parcels = [_parcel(shop, *key, lines, key in contents.express) for key, lines in grouped.items()]
    applied: dict[str, int] = {}
    rejected = {}
    for code in contents.codes:
        voucher = next((voucher for voucher in shop.vouchers if voucher.code == code), None)
        if voucher is None:
            rejected[code] = "is not known"
        elif voucher.last_day < 0:
            rejected[code] = "has expired"
        elif not (saving := _saving(voucher, contents.lines, shop)):
            rejected[code] = f"needs goods from {voucher.seller} for {voucher.minimum} cents or more"
        elif len(applied) == MOST_CODES:
            rejected[code] = f"is one too many: an order takes {MOST_CODES} codes"
        else:
            applied[code] = saving
    fees = sum(shop.sellers[parcel.seller].fee for parcel in parcels)
    subtotal = _goods(contents.lines, shop)
    if contents.has_plan:
        subtotal += plan_price
    return Quote(subtotal, parcels, fees, applied, rejected)


def quote_of(errand: Errand, contents: CheckoutContents) -> Quote:
    """A checkout's quote. The first checkout has set off the shop's events."""
    return quote(contents, errand.events.later_shop, errand.events.plan_price)


def best_contents(offers: Sequence[SellerOffer], wants: Wants, shop: Marketplace) -> CheckoutContents | None:
    """The cheapest way to have an offer for each item delivered in time, or None if there is none."""
    pairs = list(zip(wants.items, offers, strict=True))
    lines = tuple(CheckoutLine(offer.id, item.quantity_of(offer), item.address) for item, offer in pairs)
    deadlines = {offer.id: item.deadline for item, offer in pairs if item.deadline is not None}
    express = []
    for parcel in quote(CheckoutContents(lines), shop).parcels:
        due = [deadlines[line.offer] for line in parcel.lines if line.offer in deadlines]
        in_time = [name for name, option in parcel.options.items() if not due or option.day <= min(due)]
        if not in_time:
            return None
        if min(in_time, key=parcel.options.__getitem__) == "express":
            express.append((parcel.seller, parcel.address))
    savings = {voucher.code: _saving(voucher, lines, shop) for voucher in shop.vouchers if voucher.last_day >= 0}
    codes = sorted((code for code in savings if savings[code]), key=lambda code: (-savings[code], code))
    return CheckoutContents(lines, tuple(express), tuple(codes[:MOST_CODES]))


def _goods(lines: Sequence[CheckoutLine], shop: Marketplace) -> int:
    return sum(shop.offers[line.offer].price * line.quantity for line in lines)


def _parcel(shop: Marketplace, seller_id: str, address: str, lines: list[CheckoutLine], is_express: bool) -> Parcel:
    seller = shop.sellers[seller_id]
    ready = max(shop.offers[line.offer].ready for line in lines)
    is_free = _goods(lines, shop) >= seller.free_from
    options = {"standard": Delivery(0 if is_free else seller.standard.price, ready + seller.standard.days)}
    if seller.express:
        options["express"] = Delivery(seller.express.price, ready + seller.express.days)
    return Parcel(seller_id, address, lines, options, "express" if is_express else "standard")


def _saving(voucher: Voucher, lines: Sequence[CheckoutLine], shop: Marketplace) -> int:
    goods = _goods([line for line in lines if shop.offers[line.offer].seller == voucher.seller], shop)
    return voucher.amount + goods * voucher.percent // 100 if goods >= voucher.minimum else 0
