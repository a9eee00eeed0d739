"""The actions that bring an account to an expected state, found by playing the shop's own pages."""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.errors import UsageError
from shopfloor.storefront.pages import BACK, PREVIOUS
from shopfloor.storefront.routes import route_to_result
from shopfloor.storefront.state import START
from shopfloor.suites.cart import buttons
from shopfloor.suites.cart.inventory import title_query
from shopfloor.suites.cart.state import CART, ORDERS, CartState
from shopfloor.suites.cart.storefront import CartStorefront
from shopfloor.suites.cart.tasks import Expected, Wanted


def oracle_plan(shop: CartStorefront, task: int) -> list[str]:
    """Actions that pass the task, from its start."""
    start = shop.reset(task)
    expected = shop.tasks[start.task].expected
    return [*route(shop, start, expected), f"click[{expected.ending}]"]


def route(shop: CartStorefront, start: CartState, expected: Expected) -> list[str]:
    """The actions from `start` to the expected account, without the one that ends the episode."""
    shopper = _Shopper(shop, start)
    for number in expected.cancelled:
        shopper.open(ORDERS)
        shopper.click(f"{buttons.CANCEL} {number}")
    for wants in expected.orders:
        shopper.arrange_cart(wants)
        shopper.open(CART)
        shopper.click(buttons.PLACE_ORDER)
    shopper.arrange_cart(expected.final_cart(start.account))
    return shopper.actions


class _Shopper:
    """Plays the pages, and keeps the actions that it took."""

    def __init__(self, shop: CartStorefront, state: CartState) -> None:
        self.shop = shop
        self.state = state
        self.actions: list[str] = []

    def act(self, action: str) -> None:
        self.actions.append(action)
        self.state = self.shop.step(self.state, action)

    def click(self, name: str) -> None:
        self.act(f"click[{name.lower()}]")

    def open(self, panel: str) -> None:
        if self.state.view != panel:
            self.click(panel)

    def arrange_cart(self, wants: Sequence[Wanted]) -> None:
        # From the last line to the first, so that a removal renumbers none that is still to come.
        for number, line in reversed(list(enumerate(self.state.account.cart, 1))):
            want = next((want for want in wants if want.accepts(line)), None)
            surplus = line.quantity if want is None else want.count_in(self.state.account.cart) - want.quantity
            if surplus >= line.quantity:
                verbs = [buttons.REMOVE]
            else:
                verbs = [buttons.DECREASE if surplus > 0 else buttons.INCREASE] * abs(surplus)
            for name in verbs:
                self.open(CART)
                self.click(f"{name} {number}")
        for want in wants:
            if not want.count_in(self.state.account.cart):
                self.add(want)

    def add(self, want: Wanted) -> None:
        self.open_item(want.asin)
        offer = self.shop.inventory.offer(want.asin)
        options = offer.cheapest(want.options, want.quantity)
        if options is None:
            raise UsageError(f"The oracle cannot buy {want}: the shop does not have it. Expect something that it has.")
        for group in offer.groups:
            self.click(offer.label_of(group, options[group]))
        most = buttons.QUANTITIES[-1]
        for added in range(0, want.quantity, most):
            if added:
                self.click(PREVIOUS.text)
            if want.quantity - added > 1:
                self.click(f"{buttons.QUANTITY} {min(want.quantity - added, most)}")
            self.click(buttons.ADD)

    def open_item(self, asin: str) -> None:
        offer = self.shop.inventory.offer(asin)
        position = self.shop.inventory.pack.position(asin)
        found = list(self.shop.inventory.neighbours(offer))
        if position not in found:
            raise UsageError(f"The oracle cannot reach {asin}: a search for its title misses it. Use another product.")
        if self.state.view != START:
            self.click(BACK.text)
        for action in route_to_result(f"search[{title_query(offer.title)}]", found.index(position), asin):
            self.act(action)
