"""The shop's tools for a checkout, from its creation to its order."""

from __future__ import annotations

from msgspec.structs import replace

from shopfloor.suites.errands.pricing import PLAN_ID
from shopfloor.suites.errands.state import Checkout, CheckoutContents, CheckoutLine, ErrandState
from shopfloor.suites.errands.tasks import Errand
from shopfloor.suites.errands.tools import arguments, ucp
from shopfloor.suites.errands.tools.catalog import find_offer
from shopfloor.suites.errands.tools.ucp import CallError, Json, checkout_document, obstacles

_TIMEOUT = "The payment service did not answer in time. The outcome of this request is not known."


def create_checkout(errand: Errand, state: ErrandState, call: arguments.CreateCheckout) -> tuple[ErrandState, Json]:
    """Open a checkout, which orders nothing yet."""
    has_seen_plan = any(checkout.plan_was_added for checkout in state.checkouts)
    contents = _read_contents(errand, state, call.checkout, may_have_plan=has_seen_plan)
    return _save(errand, state, Checkout(f"chk_{len(state.checkouts) + 1}", contents))


def get_checkout(errand: Errand, state: ErrandState, call: arguments.UcpById) -> Json:
    """A checkout as it is now."""
    return checkout_document(errand, find_checkout(state, call.id))


def update_checkout(errand: Errand, state: ErrandState, call: arguments.UpdateCheckout) -> tuple[ErrandState, Json]:
    """Replace a checkout's contents. Its approval ends if they differ."""
    checkout = open_checkout(state, call.id)
    contents = _read_contents(errand, state, call.checkout, may_have_plan=checkout.plan_was_added)
    still_approved = checkout.approved and _in_order(contents) == _in_order(checkout.contents)
    return _save(errand, state, replace(checkout, contents=contents, approved=still_approved))


def complete_checkout(errand: Errand, state: ErrandState, call: arguments.CompleteCheckout) -> tuple[ErrandState, Json]:
    """Place a ready checkout's order. In some errands the first attempt times out, placed or not."""
    key = ascii(call.meta.get("idempotency-key", "")).strip("'")
    checkout = find_checkout(state, call.id)
    if key and key == checkout.idempotency_key:
        return state, checkout_document(errand, checkout)
    checkout = ready_checkout(errand, state, call.id)
    number = errand.account.next_order_number + len(state.orders)
    completed = replace(checkout, order=f"ord_{number}", idempotency_key=key)
    if errand.events.timeout and not state.has_timed_out:
        after = state.with_checkout(completed) if errand.events.timeout == "placed" else state
        return after.replace(has_timed_out=True), ucp.error_reply("timeout", _TIMEOUT)
    return state.with_checkout(completed), checkout_document(errand, completed)


def cancel_checkout(errand: Errand, state: ErrandState, call: arguments.UcpById) -> tuple[ErrandState, Json]:
    """Give up an open checkout."""
    canceled = replace(open_checkout(state, call.id), canceled=True)
    return state.with_checkout(canceled), checkout_document(errand, canceled)


def find_checkout(state: ErrandState, key: str) -> Checkout:
    """The checkout with an id that the agent gave, or a `CallError`."""
    for checkout in state.checkouts:
        if checkout.id == key:
            return checkout
    raise CallError("not_found", f"There is no checkout {ucp.quoted(key)}. Use the id that create_checkout gave.")


def open_checkout(state: ErrandState, key: str) -> Checkout:
    """The checkout with this id, if it can still change."""
    checkout = find_checkout(state, key)
    if checkout.order or checkout.canceled:
        status = "canceled" if checkout.canceled else "completed"
        raise CallError("stale_checkout", f"{key} is already {status}, and cannot change. get_checkout shows it.")
    return checkout


def ready_checkout(errand: Errand, state: ErrandState, key: str) -> Checkout:
    """The checkout with this id, if it can be completed."""
    checkout = open_checkout(state, key)
    if found := obstacles(errand, checkout.contents):
        raise CallError("checkout_incomplete", f"{key} is incomplete. {found[0]['content']} Use update_checkout.")
    return checkout


def _save(errand: Errand, state: ErrandState, checkout: Checkout) -> tuple[ErrandState, Json]:
    """Keep a checkout. Where the errand has a protection plan, the shop adds it when the checkout is first ready."""
    if errand.events.plan_price and not checkout.plan_was_added and not obstacles(errand, checkout.contents):
        checkout = replace(checkout, contents=replace(checkout.contents, has_plan=True), plan_was_added=True)
    return state.with_checkout(checkout), checkout_document(errand, checkout)


def _in_order(contents: CheckoutContents) -> CheckoutContents:
    return replace(contents, lines=tuple(sorted(contents.lines)), express=tuple(sorted(contents.express)))


def _read_contents(
    errand: Errand, state: ErrandState, request: arguments.CheckoutRequest, may_have_plan: bool
) -> CheckoutContents:
    goods = [line for line in request.line_items if not (may_have_plan and line.item.id == PLAN_ID)]
    sellers = {line.item.id: find_offer(errand, state, line.item.id).seller for line in goods}
    if len(sellers) < len(goods) or not goods:
        raise CallError("invalid_line_items", "List at least one product, and each once, with its whole quantity.")
    addresses = _addresses(errand, request)
    lines = tuple(CheckoutLine(line.item.id, line.quantity, addresses.get(line.item.id, "")) for line in goods)
    parcels = {(sellers[line.offer], line.address) for line in lines}
    express = []
    for method in request.fulfillment.methods:
        for group in method.groups:
            if group.id not in errand.shop.sellers:
                known = ", ".join(errand.shop.sellers)
                raise CallError("not_found", f"There is no group {ucp.quoted(group.id)}. Use a seller's id: {known}.")
            parcel = (group.id, method.selected_destination_id)
            if group.selected_option_id == "express" and parcel in parcels:
                if errand.shop.sellers[group.id].express is None:
                    raise CallError("not_found", f"{group.id} has no express shipping. Choose standard.")
                express.append(parcel)
    # Codes are repeated in replies, which are ASCII.
    codes = dict.fromkeys(ascii(code.strip().upper()[:40])[1:-1] for code in request.discounts.codes)
    has_plan = len(goods) < len(request.line_items)
    return CheckoutContents(lines, tuple(dict.fromkeys(express)), tuple(codes), has_plan)


def _addresses(errand: Errand, request: arguments.CheckoutRequest) -> dict[str, str]:
    """The address of each item that has one."""
    item_ids = {name: line.item.id for line in request.line_items for name in (line.id, line.item.id) if name}
    named: dict[str, str] = {}
    default = ""
    for method in request.fulfillment.methods:
        address = method.selected_destination_id
        if address not in errand.account.addresses:
            raise CallError(
                "address_undeliverable", f"There is no address {ucp.quoted(address)}. Use an id from get_profile."
            )
        if not method.line_item_ids:
            if default not in ("", address):
                raise CallError("invalid_fulfillment", "With two addresses, give line_item_ids to say what goes where.")
            default = address
        for name in method.line_item_ids:
            if name not in item_ids:
                raise CallError(
                    "not_found", f"line_item_ids has {ucp.quoted(name)}, which is not in line_items. Use item ids."
                )
            if named.setdefault(item_ids[name], address) != address:
                raise CallError("invalid_fulfillment", f"{item_ids[name]} is in two methods. Name it in one.")
    return {key: named.get(key, default) for key in item_ids.values()}
