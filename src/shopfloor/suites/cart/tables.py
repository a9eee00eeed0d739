"""Carts and orders as rows. A server stores them nowhere else, so its judge reads what these tables hold."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shopfloor.suites.cart.account import Account, Line, Order
from shopfloor.suites.cart.state import CartState

if TYPE_CHECKING:
    from sqlite3 import Connection

_LINE = "asin, title, options, quantity, unit_cents"
_SCHEMA = """
-- In lines, the title and the options are JSON: product text may hold what UTF-8 cannot.
CREATE TABLE IF NOT EXISTS cart_lines (
    episode    INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    asin       TEXT NOT NULL,
    title      TEXT NOT NULL,
    options    TEXT NOT NULL,
    quantity   INTEGER NOT NULL,
    unit_cents INTEGER NOT NULL,
    PRIMARY KEY (episode, position)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS orders (
    episode  INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    status   TEXT NOT NULL,
    PRIMARY KEY (episode, number)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS order_lines (
    episode      INTEGER NOT NULL,
    order_number INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    asin         TEXT NOT NULL,
    title        TEXT NOT NULL,
    options      TEXT NOT NULL,
    quantity     INTEGER NOT NULL,
    unit_cents   INTEGER NOT NULL,
    PRIMARY KEY (episode, order_number, position),
    FOREIGN KEY (episode, order_number) REFERENCES orders ON DELETE CASCADE
) WITHOUT ROWID;
"""


class AccountTables:
    """The cart suite's `StateTables`."""

    schema = _SCHEMA

    def rest_of(self, state: CartState) -> CartState:
        return state._replace(account=Account())

    def read(self, connection: Connection, episode: int, rest: CartState) -> CartState:
        return rest._replace(account=_read_account(connection, episode))

    def write(self, connection: Connection, episode: int, before: CartState | None, after: CartState) -> None:
        _write_account(connection, episode, before.account if before else Account(), after.account)


def _read_account(connection: Connection, episode: int) -> Account:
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


def _write_account(connection: Connection, episode: int, before: Account, after: Account) -> None:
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
