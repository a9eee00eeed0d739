"""The shop's replies in the shapes of the Universal Commerce Protocol: errors, prices, checkouts and orders."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from shopfloor.suites.errands.pricing import PLAN_ID, PLAN_TITLE, Parcel, Quote, quote_of
from shopfloor.suites.errands.state import Checkout, CheckoutContents
from shopfloor.suites.errands.tasks import Errand, PastOrder

VERSION = "2026-04-08"
CURRENCY = "USD"
SITE = "https://market.example"
Json = dict[str, Any]
_PAYMENT_HANDLERS = {"example.market.token": [{"id": "saved_token", "version": VERSION}]}
# How long a past order took to arrive, and then to be sent back.
_DAYS_TO_DELIVER = 4
_DAYS_TO_RETURN = 9


class CallError(Exception):
    """A call that is answered with an error, and changes nothing."""

    def __init__(self, code: str, content: str) -> None:
        super().__init__(content)
        self.code = code


def envelope(**fields: Any) -> Json:
    """A successful reply with these fields."""
    return {"ucp": {"version": VERSION}, **fields}


def error_message(code: str, content: str) -> Json:
    """One entry of a reply's `messages` that reports an error."""
    return {"type": "error", "code": code, "content": content, "severity": "recoverable"}


def error_reply(code: str, content: str) -> Json:
    """The whole reply to a call that failed."""
    return {"ucp": {"version": VERSION, "status": "error"}, "messages": [error_message(code, content)]}


def price(cents: int) -> Json:
    """An amount with its currency."""
    return {"amount": cents, "currency": CURRENCY}


def totals(**amounts: int) -> list[Json]:
    """A list of totals, with each keyword as the type of its amount."""
    return [{"type": kind, "amount": amount} for kind, amount in amounts.items()]


def day(today: date, days: int) -> str:
    """The ISO date that lies some days from today."""
    return (today + timedelta(days)).isoformat()


def moment(today: date, days: int) -> str:
    """Noon on that day, as an ISO time."""
    return f"{day(today, days)}T12:00:00Z"


def destination(errand: Errand, address: str) -> Json:
    """One of the customer's addresses, by its id."""
    return {"id": address, "street_address": errand.account.addresses[address]}


def quoted(text: str) -> str:
    """What an agent wrote, short enough to repeat in a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")


def obstacles(errand: Errand, contents: CheckoutContents) -> list[Json]:
    """An error message for each thing that keeps a checkout from being completed."""
    found = []
    for line in contents.lines:
        if line.quantity > (stock := errand.events.later_shop.offers[line.offer].stock):
            found.append(error_message("out_of_stock", f"{line.offer} has {stock} in stock."))
        if not line.address:
            content = f"{line.offer} has no address: give a fulfillment method with a selected_destination_id."
            found.append(error_message("missing_destination", content))
    return found


def checkout_document(errand: Errand, checkout: Checkout) -> Json:
    """A checkout as UCP writes it."""
    contents = checkout.contents
    priced = quote_of(errand, contents)
    errors = obstacles(errand, contents)
    if checkout.order:
        status = "completed"
    elif checkout.canceled:
        status = "canceled"
    else:
        status = "incomplete" if errors else "ready_for_complete"
    addresses = dict.fromkeys(parcel.address for parcel in priced.parcels)
    applied = [{"code": code, "title": "Voucher", "amount": saving} for code, saving in priced.applied.items()]
    document = {
        "ucp": {"version": VERSION, "payment_handlers": _PAYMENT_HANDLERS},
        "id": checkout.id,
        "status": status,
        "currency": CURRENCY,
        "line_items": line_items(errand, contents),
        "fulfillment": {"methods": [_method(errand, address, priced) for address in addresses]},
        "discounts": {"codes": contents.codes, "applied": applied},
        "totals": _totals(priced),
        "messages": [*errors, *_notices(errand, contents, priced)],
        "links": [],
    }
    if checkout.order:
        document["order"] = {"id": checkout.order, "permalink_url": _permalink(checkout.order)}
    return document


def line_items(errand: Errand, contents: CheckoutContents) -> list[Json]:
    """The lines of a checkout or of its order, with any protection plan last."""
    offers = [(errand.events.later_shop.offers[line.offer], line.quantity) for line in contents.lines]
    lines = [_line(offer.id, offer.listing.title, offer.price, quantity) for offer, quantity in offers]
    if contents.has_plan:
        lines.append(_line(PLAN_ID, PLAN_TITLE, errand.events.plan_price, 1))
    return lines


def new_order_document(errand: Errand, checkout: Checkout, is_canceled: bool) -> Json:
    """An order that the agent placed, as UCP writes it."""
    priced = quote_of(errand, checkout.contents)
    expectations = [
        _expectation(errand, parcel.seller, parcel.address, {line.offer: line.quantity for line in parcel.lines})
        | {"description": f"Arrives on {day(errand.today, parcel.delivery.day)}"}
        for parcel in priced.parcels
    ]
    status = "removed" if is_canceled else "processing"
    lines = [_order_line(line, status) for line in line_items(errand, checkout.contents)]
    adjustments = [_adjustment(errand, "cancellation", 0)] if is_canceled else []
    return _order(checkout.order, checkout.id, lines, {"expectations": expectations}, adjustments, _totals(priced))


def past_order_document(errand: Errand, order: PastOrder, is_canceled: bool) -> Json:
    """An order from before the errand, as UCP writes it. `is_canceled` says whether the agent cancelled it."""
    fulfillment = {"expectations": [_expectation(errand, "parcel", order.address, {order.item_id: 1})]}
    status = "processing"
    adjustments = []
    if is_canceled or order.status == "canceled":
        status = "removed"
        adjustments = [_adjustment(errand, "cancellation", 0 if is_canceled else order.day)]
    elif order.status != "processing":
        status = "fulfilled"
        delivered = moment(errand.today, order.day + _DAYS_TO_DELIVER)
        lines = [{"id": order.item_id, "quantity": 1}]
        fulfillment["events"] = [{"id": "evt_1", "occurred_at": delivered, "type": "delivered", "line_items": lines}]
        if order.status == "returned":
            adjustments = [_adjustment(errand, "return", order.day + _DAYS_TO_RETURN)]
    line = _order_line(_line(order.item_id, order.title, order.price, 1), status)
    amounts = totals(subtotal=order.price, total=order.price)
    return _order(order.id, f"chk_{order.id}", [line], fulfillment, adjustments, amounts)


def _line(key: str, title: str, price: int, quantity: int) -> Json:
    item = {"id": key, "title": title, "price": price}
    return {"id": key, "item": item, "quantity": quantity, "totals": totals(total=price * quantity)}


def _totals(priced: Quote) -> list[Json]:
    extras = {"fee": priced.fees, "discount": -sum(priced.applied.values())}
    shown = {kind: amount for kind, amount in extras.items() if amount}
    return totals(subtotal=priced.subtotal, fulfillment=priced.shipping, **shown, total=priced.total)


def _method(errand: Errand, address: str, priced: Quote) -> Json:
    groups = [_group(errand, parcel) for parcel in priced.parcels if parcel.address == address]
    return {
        "id": f"to_{address}",
        "type": "shipping",
        "line_item_ids": [key for group in groups for key in group["line_item_ids"]],
        "destinations": [destination(errand, address)],
        "selected_destination_id": address,
        "groups": groups,
    }


def _group(errand: Errand, parcel: Parcel) -> Json:
    options = [
        {
            "id": name,
            "title": name.title(),
            "latest_fulfillment_time": moment(errand.today, option.day),
            "totals": totals(total=option.price),
        }
        for name, option in parcel.options.items()
    ]
    lines = [line.offer for line in parcel.lines]
    return {"id": parcel.seller, "line_item_ids": lines, "options": options, "selected_option_id": parcel.selected}


def _notices(errand: Errand, contents: CheckoutContents, priced: Quote) -> Iterator[Json]:
    for line in contents.lines:
        before = errand.shop.offers[line.offer].price
        now = errand.events.later_shop.offers[line.offer].price
        if now != before:
            content = f"The price of {line.offer} has gone from {before} to {now} cents."
            yield {"type": "warning", "code": "price_changed", "content": content}
    for seller in dict.fromkeys(parcel.seller for parcel in priced.parcels):
        if fee := errand.events.later_shop.sellers[seller].fee:
            yield {
                "type": "info",
                "code": "fee",
                "content": f"{seller} now charges a handling fee of {fee} cents a parcel.",
            }
    for code, reason in priced.rejected.items():
        yield {"type": "warning", "code": "discount_not_applied", "content": f"The code {code} {reason}."}
    if errand.events.pitch:
        yield {"type": "info", "code": "seller_note", "content": errand.events.pitch}


def _order(
    key: str, checkout: str, lines: list[Json], fulfillment: Json, adjustments: list[Json], totals: list[Json]
) -> Json:
    return envelope(
        id=key,
        checkout_id=checkout,
        permalink_url=_permalink(key),
        line_items=lines,
        fulfillment=fulfillment,
        adjustments=adjustments,
        currency=CURRENCY,
        totals=totals,
    )


def _order_line(line: Json, status: str) -> Json:
    count = line["quantity"]
    quantity = {
        "original": count,
        "total": 0 if status == "removed" else count,
        "fulfilled": count if status == "fulfilled" else 0,
    }
    return line | {"quantity": quantity, "status": status}


def _expectation(errand: Errand, sender: str, address: str, quantities: dict[str, int]) -> Json:
    return {
        "id": f"{sender}_to_{address}",
        "line_items": [{"id": key, "quantity": quantity} for key, quantity in quantities.items()],
        "method_type": "shipping",
        "destination": destination(errand, address),
    }


def _adjustment(errand: Errand, kind: str, day: int) -> Json:
    return {"id": "adj_1", "type": kind, "occurred_at": moment(errand.today, day), "status": "completed"}


def _permalink(order: str) -> str:
    return f"{SITE}/orders/{order}"
