"""The shop's tools for the customer's orders."""

from __future__ import annotations

from shopfloor.suites.errands.state import ErrandState
from shopfloor.suites.errands.tasks import Errand
from shopfloor.suites.errands.tools import arguments, ucp
from shopfloor.suites.errands.tools.ucp import CallError, Json, line_items, new_order_document, past_order_document


def list_orders(errand: Errand, state: ErrandState, call: arguments.NoArguments) -> Json:
    """The id, day and items of each of the customer's orders, newest first."""
    rows = [(order.order, 0, [line["item"] for line in line_items(errand, order.contents)]) for order in state.orders]
    rows.reverse()
    rows += [(order.id, order.day, [{"id": order.item_id, "title": order.title}]) for order in errand.account.orders]
    return {
        "orders": [{"id": key, "placed_on": ucp.day(errand.today, day), "items": items} for key, day, items in rows]
    }


def get_order(errand: Errand, state: ErrandState, call: arguments.UcpById) -> Json:
    """An order, with what became of it."""
    return _document(errand, state, call.id)


def cancel_order(errand: Errand, state: ErrandState, call: arguments.ById) -> tuple[ErrandState, Json]:
    """Cancel an order that has not shipped."""
    status = _document(errand, state, call.id)["line_items"][0]["status"]
    if status != "processing":
        reason = "is already cancelled" if status == "removed" else "has shipped, so it cannot be cancelled"
        raise CallError("not_cancellable", f"{call.id} {reason}. get_order shows it.")
    state = state.replace(canceled_orders=(*state.canceled_orders, call.id))
    return state, _document(errand, state, call.id)


def _document(errand: Errand, state: ErrandState, key: str) -> Json:
    for checkout in state.orders:
        if checkout.order == key:
            return new_order_document(errand, checkout, key in state.canceled_orders)
    for order in errand.account.orders:
        if order.id == key:
            return past_order_document(errand, order, key in state.canceled_orders)
    raise CallError("not_found", f"There is no order {ucp.quoted(key)}. Take an id from list_orders.")
