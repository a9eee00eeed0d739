"""Carts and orders as rows. They are stored nowhere else, so a final-state check judges what these tables hold."""

from __future__ import annotations

import json
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from shopfloor.suites.cart.account import Account, Line, Order

_LINE = "asin, title, options, quantity, unit_cents"


def read_account(connection: Connection, episode: int) -> Account:
    cart = connection.execute(f"SELECT {_LINE} FROM cart_lines WHERE episode = ? ORDER BY position", (episode,))
    orders = connection.execute("SELECT number, status FROM orders WHERE episode = ? ORDER BY position", (episode,))
    ordered = f"SELECT {_LINE} FROM order_lines WHERE episode = ? AND order_number = ? ORDER BY position"
    return Account(
        tuple(map(_line, cart)),
        tuple(
            Order(number, tuple(map(_line, connection.execute(ordered, (episode, number)))), status)
            for number, status in orders
        ),
    )


def write_account(connection: Connection, episode: int, before: Account, after: Account) -> None:
    if after.cart != before.cart:
        connection.execute("DELETE FROM cart_lines WHERE episode = ?", (episode,))
        connection.executemany("INSERT INTO cart_lines VALUES (?, ?, ?, ?, ?, ?, ?)", _rows(after.cart, episode))
    if after.orders != before.orders:
        connection.execute("DELETE FROM orders WHERE episode = ?", (episode,))
        for position, order in enumerate(after.orders):
            lines = _rows(order.lines, episode, order.number)
            connection.execute(
                "INSERT INTO orders VALUES (?, ?, ?, ?)", (episode, order.number, position, order.status)
            )
            connection.executemany("INSERT INTO order_lines VALUES (?, ?, ?, ?, ?, ?, ?, ?)", lines)


def _rows(lines: Sequence[Line], *owner: int) -> list[tuple[Any, ...]]:
    return [
        (*owner, position, line.asin, json.dumps(line.title), json.dumps(line.options), line.quantity, line.unit_cents)
        for position, line in enumerate(lines)
    ]


def _line(row: tuple[Any, ...]) -> Line:
    asin, title, options, quantity, unit_cents = row
    return Line(asin, json.loads(title), tuple(map(tuple, json.loads(options))), quantity, unit_cents)
