"""What the shop stores for a customer: a cart and orders. The final-state check reads nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from shopfloor.storage.schemas import Options, Schema, WholeNumber, convert, whole_number
from shopfloor.storefront.offers import Offer

PLACED, CANCELLED = "placed", "cancelled"
FIRST_ORDER_NUMBER = 1001
MAX_QUANTITY = 99
MAX_LINES = 50
MAX_ORDERS = 50

OrderStatus = Literal["placed", "cancelled"]
Quantity = Annotated[float, whole_number(most=MAX_QUANTITY)]


class Line(NamedTuple):
    """So many of one product with one choice of options, in a cart or an order."""

    asin: str
    title: str
    # Each group and its value, sorted by group.
    options: tuple[tuple[str, str], ...]
    quantity: int
    unit_cents: int

    @classmethod
    def of(cls, offer: Offer, options: Mapping[str, str], quantity: int) -> Line:
        """So many of an offer with these options, at the price of their variant."""
        return cls(offer.asin, offer.title, tuple(sorted(options.items())), quantity, offer.cents_of(options))

    @classmethod
    def cheapest(cls, offer: Offer, asked: Mapping[str, str], quantity: int) -> Line | None:
        """The cheapest line in stock that has the asked options, and a value in every other group."""
        options = offer.cheapest(asked, quantity)
        return None if options is None else cls.of(offer, options, quantity)


class Order(NamedTuple):
    """A numbered order, which is `placed` or `cancelled`."""

    number: int
    lines: tuple[Line, ...]
    status: str = PLACED


class Account(NamedTuple):
    """A customer's cart and orders."""

    cart: tuple[Line, ...] = ()
    orders: tuple[Order, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The account as JSON values."""
        orders = [order._asdict() | {"lines": _lines_as_dicts(order.lines)} for order in self.orders]
        return {"cart": _lines_as_dicts(self.cart), "orders": orders}

    @classmethod
    def from_dict(cls, saved: Any) -> Account:
        """The account that `as_dict` gave."""
        account = convert(saved, _SavedAccount, "account")
        orders = [Order(int(order.number), _lines(order.lines), order.status) for order in account.orders or ()]
        return cls(_lines(account.cart or ()), tuple(orders))


class _SavedLine(Schema):
    asin: str
    title: str
    options: Options
    quantity: WholeNumber
    unit_cents: Annotated[float, whole_number(least=0)]


class _SavedOrder(Schema):
    number: WholeNumber
    lines: list[_SavedLine]
    status: OrderStatus


class _SavedAccount(Schema):
    cart: list[_SavedLine] | None = None
    orders: list[_SavedOrder] | None = None


def total_cents(lines: Iterable[Line]) -> int:
    """What the lines cost together."""
    return sum(line.quantity * line.unit_cents for line in lines)


def options_in_words(options: Iterable[tuple[str, str]]) -> str:
    """Options as a page lists them: `color: blue; size: large`."""
    return "; ".join(f"{group}: {value}" for group, value in options)


def product_in_words(name: str, options: Iterable[tuple[str, str]] = ()) -> str:
    """A product as an instruction names it: its title in quotes, and then its options."""
    chosen = options_in_words(options)
    return f'"{" ".join(name.split())}"' + (f" ({chosen})" if chosen else "")


def _lines_as_dicts(lines: Iterable[Line]) -> list[dict[str, Any]]:
    return [line._asdict() | {"options": dict(line.options)} for line in lines]


def _lines(saved: Iterable[_SavedLine]) -> tuple[Line, ...]:
    return tuple(
        Line(line.asin, line.title, tuple(sorted(line.options.items())), int(line.quantity), int(line.unit_cents))
        for line in saved
    )
