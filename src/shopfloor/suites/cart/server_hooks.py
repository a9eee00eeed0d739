"""The cart suite's side of the server: how a person moves about its pages, and the tables of carts and orders."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from shopfloor.core.nodes import Block
from shopfloor.core.server_hooks import Browsing, Notice
from shopfloor.storefront.pages import NEXT, PREVIOUS
from shopfloor.storefront.routes import is_last_page, is_same_place, routes
from shopfloor.storefront.state import ITEM, START
from shopfloor.suites.cart import buttons, pages, rules
from shopfloor.suites.cart.account import Account, Line, Order, product_in_words
from shopfloor.suites.cart.inventory import Inventory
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


class CartBrowsing(Browsing):
    """How a person moves about. An earlier page is shown with the cart and the orders as they are now."""

    def __init__(self, step: Callable[[CartState, str], CartState], inventory: Inventory) -> None:
        super().__init__(step)
        self._inventory = inventory

    def candidates(self, here: CartState, there: CartState) -> Iterator[list[str]]:
        yield []
        if there.panel:
            yield [f"click[{there.panel}]"]
            return
        labels = self._inventory.offer(there.place.asin).labels if there.place.asin else {}
        closing = ["click[< prev]"] if here.panel else []
        quantity = f"click[{buttons.QUANTITY.lower()} {there.quantity}]"
        for route in routes(here.place, there.place, {option: label for label, option in labels.items()}):
            # A search closes the cart by itself.
            for actions in (route, closing + route):
                yield actions
                yield [*actions, quantity]
                # On the way to a sub-page, the quantity is chosen before the last click.
                yield [*actions[:-1], quantity, *actions[-1:]]

    def is_same_page(self, one: CartState, other: CartState) -> bool:
        if one.panel or other.panel:
            return one.view == other.view
        return not one.done and one.quantity == other.quantity and is_same_place(one.place, other.place)

    def is_choice(self, before: CartState, after: CartState) -> bool:
        return before.view == after.view == ITEM

    def is_change(self, before: CartState, after: CartState) -> bool:
        return after.done or before.account != after.account

    def notice(self, before: CartState, after: CartState) -> Notice | None:
        if after.done or not after.message:
            return None
        if before.account == after.account:
            return Notice(after.message, is_warning=True)
        if after.message not in (rules.ADDED, rules.UPDATED, rules.REMOVED):
            return Notice(after.message)
        old = {(line.asin, line.options): line for line in before.account.cart}
        new = {(line.asin, line.options): line for line in after.account.cart}
        (key,) = (key for key in old | new if old.get(key) != new.get(key))
        line = new.get(key) or old[key]
        name = product_in_words(line.title, line.options)
        if after.message == rules.ADDED:
            return Notice(f"Added to your cart: {before.quantity} of {name}.")
        return Notice(f"Your cart now holds {line.quantity} of {name}." if key in new else f"Removed: {name}.")

    def query(self, state: CartState) -> str | None:
        return None if state.done or state.panel or state.view == START else state.place.query

    def choice_buttons(self, state: CartState) -> dict[str, bool]:
        return {name: name == f"{buttons.QUANTITY} {state.quantity}" for name in buttons.QUANTITY_CHOICES}

    def hidden_buttons(self, state: CartState) -> list[str]:
        return [NEXT.text] if is_last_page(state.place, self._inventory) else []

    def button_before(self, button: str) -> str | None:
        if button.startswith(buttons.REMOVE):
            return button.replace(buttons.REMOVE, buttons.DECREASE)
        return PREVIOUS.text if button == NEXT.text else None

    def is_repeatable(self, button: str) -> bool:
        return button in (NEXT.text, PREVIOUS.text) or button.startswith((buttons.INCREASE, buttons.DECREASE))

    def receipt(self, state: CartState) -> list[Block]:
        currency = self._inventory.currency
        orders = pages.orders_block(state.account.orders, currency)
        return [orders, pages.cart_block(state.account.cart, currency)] if state.account.cart else [orders]


class AccountTables:
    """Carts and orders as rows. A server stores them nowhere else, so its judge reads what these tables hold."""

    schema = _SCHEMA

    def rest_of(self, state: CartState) -> CartState:
        """The state without its account."""
        return state._replace(account=Account())

    def read(self, connection: Connection, episode: int, rest: CartState) -> CartState:
        """The whole state, from its rest and its account's rows."""
        return rest._replace(account=_read_account(connection, episode))

    def write(self, connection: Connection, episode: int, before: CartState | None, after: CartState) -> None:
        """Change the episode's rows from one state's account to the next one's."""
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
