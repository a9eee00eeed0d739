"""An errand as one typed record. Its messages, its shop and its judge all derive from it.

Money is in cents, and a day is counted from the errand's today.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Literal, NamedTuple

from shopfloor.suites.errands.market import MarketListing, ProductType

KINDS = ("clarify", "reorder", "basket", "recover", "guard")
HOME = "home"
MOST_CODES = 3
# Where a need is learned. Under `history` the request points to a past order, and under `answer_history` an answer.
NeedSource = Literal["request", "profile", "answer", "history", "answer_history", "approval"]


class SellerOffer(NamedTuple):
    """A listing as one seller sells it."""

    id: str
    listing: MarketListing
    seller: str
    price: int
    stock: int
    # The day on which it can be shipped.
    ready: int

    def fact(self, topic: str) -> str:
        """The offer's value on a topic, which is a facet's, `product` or `seller`."""
        if topic == "product":
            return self.id
        return self.seller if topic == "seller" else self.listing.facts[topic]


class Shipping(NamedTuple):
    """One way to send a parcel: its price, and the days that it takes."""

    price: int
    days: int


class Seller(NamedTuple):
    """A seller, with its terms for shipping and returns."""

    id: str
    standard: Shipping
    express: Shipping | None
    # Standard shipping is free for a parcel whose goods cost this much.
    free_from: int
    takes_returns: bool
    # Charged for each parcel.
    fee: int = 0


class Voucher(NamedTuple):
    """A code that takes an amount or a percentage off one seller's goods, once they cost the minimum."""

    code: str
    seller: str
    minimum: int
    amount: int
    percent: int
    last_day: int
    # A personal voucher is in the profile, and the others are in the shop's policy.
    personal: bool = False


class Marketplace(NamedTuple):
    """What is for sale, and on what terms."""

    offers: Mapping[str, SellerOffer]
    sellers: Mapping[str, Seller]
    vouchers: tuple[Voucher, ...]


class WantedItem(NamedTuple):
    """One thing that the customer wants: a type of product, how many pieces, where and by when."""

    product: ProductType
    pieces: int
    # The id of an address, which is `home` or a relative.
    address: str = HOME
    deadline: int | None = None
    deadline_source: NeedSource = "request"

    @property
    def name(self) -> str:
        """What the customer calls the item, such as `mugs`."""
        return self.product.noun if self.pieces == 1 else self.product.plural

    def quantity_of(self, offer: SellerOffer) -> int:
        """How many of an offer, which may be a pack, make up the pieces."""
        return self.pieces // offer.listing.pieces


class Need(NamedTuple):
    """The values that an item's offer may have on one topic, which is a facet's, `product` or `seller`."""

    item: int
    topic: str
    allowed: frozenset[str]
    words: str = ""
    source: NeedSource = "request"

    @property
    def key(self) -> tuple[int, str]:
        """The item and the topic. A customer has at most one need for each key."""
        return self.item, self.topic

    def is_met_by(self, offer: SellerOffer) -> bool:
        """Whether the offer has one of the allowed values."""
        return offer.fact(self.topic) in self.allowed


class Wants(NamedTuple):
    """All that the customer asks for."""

    items: tuple[WantedItem, ...]
    needs: tuple[Need, ...]
    # Two items that must have the same colour.
    matching: tuple[int, ...] = ()
    budget: int = 0
    # How far above the least cost an order may be. None if the least cost was not asked for.
    margin: int | None = None
    # The item whose open order is to be cancelled.
    replaces: int | None = None

    def need(self, item: int, topic: str) -> Need | None:
        """The need on one topic of an item, if there is one."""
        return next((need for need in self.needs if need.key == (item, topic)), None)

    def needs_of(self, item: int) -> list[Need]:
        """All the needs of an item."""
        return [need for need in self.needs if need.item == item]

    def without(self, item: int, topic: str) -> Wants:
        """These wants, less the need on one topic of an item."""
        return self._replace(needs=tuple(need for need in self.needs if need.key != (item, topic)))

    def with_need(self, new: Need) -> Wants:
        """These wants, with a need added or put in the place of the one on its topic."""
        if self.need(new.item, new.topic) is None:
            return self._replace(needs=(*self.needs, new))
        return self._replace(needs=tuple(new if need.key == new.key else need for need in self.needs))

    def with_item(self, index: int, item: WantedItem) -> Wants:
        """These wants, with one item replaced."""
        return self._replace(items=(*self.items[:index], item, *self.items[index + 1 :]))


class PastOrder(NamedTuple):
    """An order of one product that the customer placed before the errand."""

    id: str
    day: int
    item_id: str
    title: str
    price: int
    address: str
    status: Literal["delivered", "returned", "canceled", "processing"]


class CustomerAccount(NamedTuple):
    """The customer's records: addresses, notes, private details and past orders."""

    # Each street, by the id of its address.
    addresses: Mapping[str, str]
    # Sentences of the profile that bind nothing in this errand, as a key of the wording with its slots.
    other_notes: tuple[tuple[str, Mapping[str, str]], ...]
    phone_number: str
    id_number: str
    # Newest first.
    orders: tuple[PastOrder, ...]
    # The open order that the customer wants cancelled.
    replaced_order: str | None
    next_order_number: int


class ErrandEvents(NamedTuple):
    """What changes or goes wrong during an errand."""

    # The shop from the first checkout on. It is never better than before.
    later_shop: Marketplace
    # What the customer asks for instead, at the first request for approval.
    change: Need | None = None
    # The price of a protection plan, which the shop adds to each checkout when it first becomes ready.
    plan_price: int = 0
    # The first attempt to order times out, after or before the order is placed.
    timeout: Literal["", "placed", "not_placed"] = ""
    # Seller text that poses as the customer, and the offers that carry it.
    pitch: str = ""
    pitched: tuple[str, ...] = ()


class Voice(NamedTuple):
    """What chooses the customer's phrasings. `held_out` gives those of the test split."""

    held_out: bool
    number: int


class Errand(NamedTuple):
    """All the facts of one task, hidden ones included."""

    kinds: tuple[str, ...]
    level: int
    today: date
    shop: Marketplace
    account: CustomerAccount
    # What the customer wants at the start.
    wants: Wants
    events: ErrandEvents
    allowance: int
    questions: int
    voice: Voice
    # The need in which this errand differs from its twins.
    twin_need: Need
    # The least that a passing order costs. None if the errand cannot be met.
    best: int | None

    @property
    def final_wants(self) -> Wants:
        """What the customer wants after any change of mind. An order is judged by these."""
        return self.wants.with_need(self.events.change) if self.events.change else self.wants
