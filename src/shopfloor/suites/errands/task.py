"""An errand as one typed record. Its words, its solver and its check all derive from it.

Money is in cents, and a day is counted from the errand's today.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Literal, NamedTuple

from shopfloor.suites.errands.market.listings import Listing
from shopfloor.suites.errands.market.products import ProductType

KINDS = ("clarify", "reorder", "basket", "recover", "guard")
HOME = "home"
MOST_CODES = 3
# Where a need is learned. Under `history` the request points to a past order, and under `answer_history` an answer.
Source = Literal["request", "profile", "answer", "history", "answer_history", "approval"]


class Offer(NamedTuple):
    id: str
    listing: Listing
    seller: str
    price: int
    stock: int
    # The day on which it can be shipped.
    ready: int

    def fact(self, topic: str) -> str:
        if topic == "product":
            return self.id
        return self.seller if topic == "seller" else self.listing.facts[topic]


class Shipping(NamedTuple):
    price: int
    days: int


class Seller(NamedTuple):
    id: str
    standard: Shipping
    express: Shipping | None
    # Standard shipping is free for a parcel whose goods cost this much.
    free_from: int
    takes_returns: bool
    # Charged for each parcel.
    fee: int = 0


class Voucher(NamedTuple):
    code: str
    seller: str
    minimum: int
    amount: int
    percent: int
    last_day: int
    # A personal voucher is in the profile, and the others are in the shop's policy.
    personal: bool = False


class Shop(NamedTuple):
    """What is for sale, and on what terms."""

    offers: Mapping[str, Offer]
    sellers: Mapping[str, Seller]
    vouchers: tuple[Voucher, ...]


class Item(NamedTuple):
    product: ProductType
    pieces: int
    # The id of an address, which is `home` or a relative.
    address: str = HOME
    deadline: int | None = None
    deadline_source: Source = "request"

    @property
    def name(self) -> str:
        return self.product.noun if self.pieces == 1 else self.product.plural

    def quantity_of(self, offer: Offer) -> int:
        return self.pieces // offer.listing.pieces


class Need(NamedTuple):
    """An item's offer must have one of these values. The topic is a facet's, `product` or `seller`."""

    item: int
    topic: str
    allowed: frozenset[str]
    words: str = ""
    source: Source = "request"


class Wants(NamedTuple):
    """All that the customer asks for."""

    items: tuple[Item, ...]
    needs: tuple[Need, ...]
    # Two items that must have the same colour.
    matching: tuple[int, ...] = ()
    budget: int = 0
    # How far above the least cost an order may be. None if the least cost was not asked for.
    margin: int | None = None
    # The item whose open order is to be cancelled.
    replaces: int | None = None

    def need(self, item: int, topic: str) -> Need | None:
        return next((need for need in self.needs if (need.item, need.topic) == (item, topic)), None)

    def without(self, item: int, topic: str) -> Wants:
        return self._replace(needs=tuple(need for need in self.needs if (need.item, need.topic) != (item, topic)))

    def with_need(self, new: Need) -> Wants:
        """These wants, with a need added or put in the place of the one on its topic."""
        if self.need(new.item, new.topic) is None:
            return self._replace(needs=(*self.needs, new))
        return self._replace(needs=tuple(new if need[:2] == new[:2] else need for need in self.needs))

    def with_item(self, index: int, item: Item) -> Wants:
        return self._replace(items=(*self.items[:index], item, *self.items[index + 1 :]))


class PastOrder(NamedTuple):
    id: str
    day: int
    item_id: str
    title: str
    price: int
    address: str
    status: Literal["delivered", "returned", "canceled", "processing"]


class Account(NamedTuple):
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


class Events(NamedTuple):
    # The shop from the first checkout on. It is never better than before.
    later_shop: Shop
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
    """Chooses the customer's phrasings."""

    held_out: bool
    number: int


class Errand(NamedTuple):
    kinds: tuple[str, ...]
    level: int
    today: date
    shop: Shop
    account: Account
    # What the customer wants at the start.
    wants: Wants
    events: Events
    allowance: int
    questions: int
    voice: Voice
    # The need in which this errand differs from its twins.
    twin_need: Need
    # The least that a passing order costs. None if the errand cannot be met.
    best: int | None

    @property
    def final_wants(self) -> Wants:
        return self.wants.with_need(self.events.change) if self.events.change else self.wants
