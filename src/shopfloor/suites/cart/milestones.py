"""How far a cart episode has come."""

from __future__ import annotations

from itertools import chain

from shopfloor.storefront.pages import on_page
from shopfloor.storefront.state import RESULTS
from shopfloor.suites.cart.account import PLACED, Line
from shopfloor.suites.cart.judge import check, new_orders
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.storefront import CartStorefront


def milestones(shop: CartStorefront, state: CartState) -> dict[str, bool]:
    """Each implies those before it. The first four are of any line to be added, and hold if there is none."""
    task = shop.tasks[state.task]
    inventory = shop.inventory
    place = state.place
    expected = chain(task.expected.cart or (), *task.expected.orders)
    wants = [want for want in expected if not want.count_in(task.start.cart)]
    wanted_products = {want.asin for want in wants}
    ordered = [line for order in new_orders(task.start, state.account, PLACED) for line in order.lines]

    is_added = not wants or any(want.count_in([*state.account.cart, *ordered]) for want in wants)
    is_configured = is_added
    if not is_added and place.asin in wanted_products:
        offer = inventory.offer(place.asin or "")
        chosen = dict(place.options)
        is_configured = not offer.refusal(chosen) and any(want.accepts(Line.of(offer, chosen, 1)) for want in wants)
    is_open = is_configured or place.asin in wanted_products
    is_listed = is_open
    if not is_open and place.view == RESULTS:
        listed = on_page(inventory.results[place.query], place.page_number)
        is_listed = not wanted_products.isdisjoint(map(inventory.pack.asin_at, listed))
    return {
        "listed": is_listed,
        "open": is_open,
        "configured": is_configured,
        "added": is_added,
        "complete": check(task.expected, task.start, state.account, task.expected.ending).passed,
        "finished": state.reward == 1,
    }
