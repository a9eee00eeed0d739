"""What the shop stores for a customer: a cart and orders. The final-state check reads nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from shopfloor.storage import documents

PLACED, CANCELLED = "placed", "cancelled"
FIRST_ORDER_NUMBER = 1001
MAX_QUANTITY = 99
MAX_LINES = 50
MAX_ORDERS = 50


class Line(NamedTuple):
    asin: str
    title: str
    # Each group and its value, sorted by group.
    options: tuple[tuple[str, str], ...]
    quantity: int
    unit_cents: int


class Order(NamedTuple):
    number: int
    lines: tuple[Line, ...]
    status: str = PLACED


class Account(NamedTuple):
    cart: tuple[Line, ...] = ()
    orders: tuple[Order, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        orders = [order._asdict() | {"lines": _lines_as_dicts(order.lines)} for order in self.orders]
        return {"cart": _lines_as_dicts(self.cart), "orders": orders}

    @classmethod
    def from_dict(cls, saved: Any) -> Account:
        """The inverse of `as_dict`."""
        fields = documents.fields(saved, "account", optional=cls._fields)
        orders = []
        for where, entry in documents.items(fields.get("orders", []), "account.orders"):
            order = documents.fields(entry, where, required=Order._fields)
            number = documents.whole(order["number"], f"{where}.number")
            status = documents.choice(order["status"], f"{where}.status", (PLACED, CANCELLED))
            orders.append(Order(number, _lines_from_dicts(order["lines"], f"{where}.lines"), status))
        return cls(_lines_from_dicts(fields.get("cart", []), "account.cart"), tuple(orders))


def total_cents(lines: Iterable[Line]) -> int:
    return sum(line.quantity * line.unit_cents for line in lines)


def options_in_words(options: Iterable[tuple[str, str]]) -> str:
    return "; ".join(f"{group}: {value}" for group, value in options)


def product_in_words(name: str, options: Iterable[tuple[str, str]] = ()) -> str:
    chosen = options_in_words(options)
    return f'"{" ".join(name.split())}"' + (f" ({chosen})" if chosen else "")


def _lines_as_dicts(lines: Iterable[Line]) -> list[dict[str, Any]]:
    return [line._asdict() | {"options": dict(line.options)} for line in lines]


def _lines_from_dicts(saved: Any, place: str) -> tuple[Line, ...]:
    lines = []
    for where, entry in documents.items(saved, place):
        line = documents.fields(entry, where, required=Line._fields)
        lines.append(
            Line(
                documents.text(line["asin"], f"{where}.asin"),
                documents.text(line["title"], f"{where}.title"),
                tuple(sorted(documents.texts(line["options"], f"{where}.options").items())),
                documents.whole(line["quantity"], f"{where}.quantity"),
                documents.whole(line["unit_cents"], f"{where}.unit_cents", least=0),
            )
        )
    return tuple(lines)
