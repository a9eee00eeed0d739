"""Where each action leads in the cart suite. Moving about the catalogue is left to the storefront's rules."""

from __future__ import annotations

from shopfloor.core.nodes import BUTTON, Node
from shopfloor.data.money import money
from shopfloor.storefront import rules
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.pages import PREVIOUS
from shopfloor.suites.cart import buttons
from shopfloor.suites.cart.account import (
    CANCELLED,
    FIRST_ORDER_NUMBER,
    MAX_LINES,
    MAX_ORDERS,
    MAX_QUANTITY,
    Account,
    Line,
    Order,
    total_cents,
)
from shopfloor.suites.cart.state import CART, ORDERS, CartState

ADDED = "Added to your cart."
UPDATED = "Your cart is updated."
REMOVED = "Removed from your cart."
ORDERED = "Thank you, your order is placed."
ORDER_CANCELLED = "Your order is cancelled."
CONFIRMATIONS = (ADDED, UPDATED, REMOVED, ORDERED, ORDER_CANCELLED)


def add_line(account: Account, line: Line) -> tuple[Account, str]:
    """The account with one more line or a larger one, and the shop's message."""
    for place, held in enumerate(account.cart):
        if (held.asin, held.options) == (line.asin, line.options):
            changed, message = change_quantity(account, place, line.quantity)
            return changed, ADDED if message == UPDATED else message
    if len(account.cart) >= MAX_LINES:
        return account, f"Nothing was added: a cart holds at most {MAX_LINES} different items."
    return account._replace(cart=(*account.cart, line)), ADDED


def change_quantity(account: Account, place: int, change: int) -> tuple[Account, str]:
    """The account with more or fewer of the cart's line at `place`, and the shop's message."""
    cart = list(account.cart)
    quantity = cart[place].quantity + change
    if quantity > MAX_QUANTITY:
        return account, f"Nothing was added: a cart holds at most {MAX_QUANTITY} of an item."
    cart[place : place + 1] = [cart[place]._replace(quantity=quantity)] if quantity else []
    return account._replace(cart=tuple(cart)), UPDATED if quantity else REMOVED


def place_order(account: Account, currency: str) -> tuple[Account, str]:
    """The account with its cart ordered, and the shop's message."""
    if len(account.orders) >= MAX_ORDERS:
        return account, f"Nothing was ordered: an account holds at most {MAX_ORDERS} orders."
    number = max([order.number for order in account.orders], default=FIRST_ORDER_NUMBER - 1) + 1
    message = f"{ORDERED} Order {number}, total {money(total_cents(account.cart), currency)}."
    return Account((), (*account.orders, Order(number, account.cart))), message


def cancel_order(account: Account, number: int) -> tuple[Account, str]:
    """The account with an order cancelled, and the shop's message."""
    orders = [order._replace(status=CANCELLED) if order.number == number else order for order in account.orders]
    return account._replace(orders=tuple(orders)), f"{ORDER_CANCELLED} Order {number} is not charged."


def after_search(state: CartState, query: str) -> CartState:
    """The first page of results for a query."""
    return CartState(rules.after_search(state.place, query), state.account)


def after_option(state: CartState, offer: Offer, label: str) -> CartState:
    """The item page with one more option chosen. The state holds its value, not its label."""
    group, value = offer.labels[label]
    options = tuple({**dict(state.place.options), group: value}.items())
    return CartState(state.place._replace(options=options), state.account, quantity=state.quantity)


def refused(state: CartState, reason: str) -> CartState:
    """The same page, with the reason why nothing was added."""
    return state._replace(message=f"Nothing was added. {reason}", valid=True)


def after_adding(state: CartState, offer: Offer) -> CartState:
    """The cart with the chosen variant added, or else the item page with the refusal."""
    chosen = dict(state.place.options)
    if reason := offer.refusal(chosen):
        return refused(state, reason)
    return _showing(state, CART, *add_line(state.account, Line.of(offer, chosen, state.quantity)))


def after_click(state: CartState, node: Node, currency: str) -> CartState:
    """The state after a click that needs nothing of the catalogue. An ended episode is not yet scored."""
    if node.role == BUTTON and (after := _after_own_button(state, node.text, currency)) is not None:
        return after
    place = rules.after_click(state.place, node)
    if not place.valid:
        return state._replace(valid=False)
    return CartState(place, state.account, quantity=state.quantity if place.asin == state.place.asin else 1)


def _after_own_button(state: CartState, name: str, currency: str) -> CartState | None:
    if name in buttons.END:
        return state._replace(ending=name.lower(), valid=True)
    if name in (buttons.OPEN_CART, buttons.OPEN_ORDERS):
        return state._replace(panel=name.lower(), message="", valid=True)
    if name == PREVIOUS.text and state.panel:
        return state._replace(panel=None, message="", valid=True)
    if name == buttons.PLACE_ORDER:
        return _showing(state, ORDERS, *place_order(state.account, currency))
    verb, _, number = name.rpartition(" ")
    if verb == buttons.QUANTITY:
        return state._replace(quantity=int(number), message="", valid=True)
    if verb == buttons.CANCEL:
        return _showing(state, ORDERS, *cancel_order(state.account, int(number)))
    if verb in (buttons.INCREASE, buttons.DECREASE, buttons.REMOVE):
        place = int(number) - 1
        change = {buttons.INCREASE: 1, buttons.DECREASE: -1}.get(verb, -state.account.cart[place].quantity)
        return _showing(state, CART, *change_quantity(state.account, place, change))
    return None


def _showing(state: CartState, panel: str, account: Account, message: str) -> CartState:
    return CartState(state.place, account, panel, message=message)
