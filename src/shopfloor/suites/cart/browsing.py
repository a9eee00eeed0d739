"""How a person moves about the cart suite's pages, and the confirmations that name what was changed."""

from __future__ import annotations

from collections.abc import Iterator

from shopfloor.core.server_hooks import Browsing, Notice
from shopfloor.storefront.routes import is_same_place, routes
from shopfloor.storefront.state import ITEM, START
from shopfloor.suites.cart import buttons, rules
from shopfloor.suites.cart.account import product_in_words
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.storefront import CartStorefront


class CartBrowsing(Browsing):
    """An earlier page is shown with the cart and the orders as they are now."""

    def __init__(self, shop: CartStorefront) -> None:
        super().__init__(shop.step)
        self._pack = shop.pack

    def candidates(self, here: CartState, there: CartState) -> Iterator[list[str]]:
        yield []
        if there.panel:
            yield [f"click[{there.panel}]"]
            return
        labels = buttons.option_labels(self._pack.product(there.place.asin)) if there.place.asin else {}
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
        old, new = ({(line.asin, line.options): line for line in state.account.cart} for state in (before, after))
        (key,) = (key for key in old | new if old.get(key) != new.get(key))
        line = new.get(key) or old[key]
        name = product_in_words(line.title, line.options)
        if after.message == rules.ADDED:
            return Notice(f"Added to your cart: {before.quantity} of {name}.")
        return Notice(f"Your cart now holds {line.quantity} of {name}." if key in new else f"Removed: {name}.")

    def query(self, state: CartState) -> str | None:
        return None if state.done or state.panel or state.view == START else state.place.query

    def chosen_buttons(self, state: CartState) -> list[str]:
        return [f"{buttons.QUANTITY} {state.quantity}"]
