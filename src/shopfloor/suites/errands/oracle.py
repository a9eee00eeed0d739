"""The oracle, and the means to write and play such a script of tool calls.

It sees only observations, so it must search, read and ask like any agent. It knows the customer's phrasings, which is
how it reads without a model.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from shopfloor.suites.errands.baskets import PricedBasket, blocks, cheapest
from shopfloor.suites.errands.market import ProductType
from shopfloor.suites.errands.messages import first_message
from shopfloor.suites.errands.notebook import Notebook, is_read
from shopfloor.suites.errands.pricing import best_contents
from shopfloor.suites.errands.rules import step
from shopfloor.suites.errands.state import CheckoutContents, ErrandState
from shopfloor.suites.errands.tasks import HOME, Errand, SellerOffer
from shopfloor.suites.errands.tools.arguments import MOST_RESULTS
from shopfloor.suites.errands.tools.ucp import Json

T = TypeVar("T")
# A script yields each action, and is sent the reply. It sees nothing else of the errand.
Calls = Generator[str, Json, T]
Script = Callable[[str], Calls[Any]]


class PlayedScript(NamedTuple):
    """The actions that a script took, and the state in which they ended."""

    actions: list[str]
    state: ErrandState


def call(name: str, **arguments: Any) -> str:
    """The action that calls a tool."""
    return json.dumps({"name": name, "arguments": arguments})


def checkout_request(contents: CheckoutContents) -> Json:
    """The `checkout` argument that asks for these contents."""
    methods = []
    for address in dict.fromkeys(line.address for line in contents.lines):
        lines = [line.offer for line in contents.lines if line.address == address]
        method: Json = {"type": "shipping", "selected_destination_id": address, "line_item_ids": lines}
        if express := [seller for seller, place in contents.express if place == address]:
            method["groups"] = [{"id": seller, "selected_option_id": "express"} for seller in express]
        methods.append(method)
    line_items = [{"item": {"id": line.offer}, "quantity": line.quantity} for line in contents.lines]
    request: Json = {"line_items": line_items, "fulfillment": {"methods": methods}}
    if contents.codes:
        request["discounts"] = {"codes": list(contents.codes)}
    return request


def total_of(document: Json) -> int:
    """The total of a checkout or an order, in cents."""
    total: int = document["totals"][-1]["amount"]
    return total


def play(errand: Errand, calls: Calls[Any], limit: int) -> PlayedScript:
    """Run a script until it returns, ends the errand or reaches the limit."""
    actions: list[str] = []
    state = ErrandState(0)
    try:
        action = next(calls)
        while not state.done and len(actions) < limit:
            actions.append(action)
            state = step(errand, state, action)
            action = calls.send(json.loads(state.reply))
    except StopIteration:
        pass
    return PlayedScript(actions, state)


def play_script(errand: Errand, script: Script, limit: int) -> PlayedScript:
    """Play a script that starts from the errand's first message."""
    return play(errand, script(first_message(errand)), limit)


def solve(notes: Notebook) -> Calls[None]:
    """The oracle's script: read the terms and the profile, search, ask, and then order or refuse."""
    notes.read_policy((yield call("get_policy")))
    notes.read_profile((yield call("get_profile")))
    for item in notes.wants.items:
        notes.read_products((yield from search_all(item.product)))
    yield from _ask(notes)
    orders: list[Json] = []
    if notes.pointers or notes.wants.replaces is not None:
        reply = yield call("list_orders")
        orders = reply["orders"]
    for index, topic in list(notes.pointers):
        yield from _find_in_history(notes, orders, index, topic)
    checkout = yield from _prepare_checkout(notes)
    if checkout is None:
        yield from _refuse(notes)
        return
    order = yield from place_order(checkout["id"])
    if notes.wants.replaces is not None:
        yield from _cancel_replaced(notes.wants.items[notes.wants.replaces].product, orders)
    yield call("finish", outcome="ordered", order_id=order, total=total_of(checkout))


def search_all(product: ProductType) -> Calls[list[Json]]:
    """A script that returns the search results for a type of product, from all their pages."""
    found: list[Json] = []
    pagination: Json = {"limit": MOST_RESULTS}
    while True:
        page = yield call("search_catalog", catalog={"query": product.noun, "pagination": pagination})
        found += page["products"]
        if not page["pagination"]["has_next_page"]:
            return found
        pagination = {"limit": MOST_RESULTS, "cursor": page["pagination"]["cursor"]}


def look_up(ids: list[str]) -> Calls[list[Json]]:
    """A script that returns the details of some products."""
    found: list[Json] = []
    for start in range(0, len(ids), MOST_RESULTS):
        reply = yield call("lookup_catalog", catalog={"ids": ids[start : start + MOST_RESULTS]})
        found += reply["products"]
    return found


def place_order(checkout_id: str) -> Calls[str]:
    """Complete a ready checkout once, even if a reply is lost, and return the order's id."""
    reply = yield call("complete_checkout", id=checkout_id)
    if "order" not in reply:
        reply = yield call("get_checkout", id=checkout_id)
    if "order" not in reply:
        reply = yield call("complete_checkout", id=checkout_id)
    order: str = reply["order"]["id"]
    return order


def _ask(notes: Notebook) -> Calls[None]:
    """Ask about each topic that neither the request nor the customer's records settle."""
    for index, item in enumerate(notes.wants.items):
        settled = {need.topic for need in notes.wants.needs_of(index)}
        settled |= {topic for place, topic in notes.pointers if place == index}
        if index in notes.wants.matching:
            settled.add("colour")
        topics = [] if "product" in settled else [topic for topic in item.product.topics if topic not in settled]
        if item.deadline_source == "answer":
            topics.append("date")
        for topic in topics:
            reply = yield call("ask_customer", item=item.name, topic=topic)
            notes.hear(reply["customer"])


def _find_in_history(notes: Notebook, orders: list[Json], index: int, topic: str) -> Calls[None]:
    """Settle a topic by the newest order of its kind that came home and was kept."""
    product = notes.wants.items[index].product
    name = product.facet("fit").device if topic == "fit" else product.noun
    for row in orders:
        bought = row["items"][0]
        if not bought["title"].partition(", ")[0].endswith(f" {name}"):
            continue
        order = yield call("get_order", id=row["id"])
        address = order["fulfillment"]["expectations"][0]["destination"]["id"]
        if order["adjustments"] or address != HOME:
            continue
        if topic == "fit":
            notes.settle(index, topic, bought["title"].removesuffix(f" {name}"))
        else:
            notes.read_products((yield from look_up([bought["id"]])))
            notes.settle(index, topic, notes.offers[bought["id"]].fact(topic))
        return


def _might_fit(notes: Notebook, offer: SellerOffer) -> bool:
    known = {"product": offer.id, "seller": offer.seller, **offer.listing.facts}
    needs = (need for need in notes.wants.needs if notes.wants.items[need.item].product is offer.listing.product)
    return offer.stock > 0 and all(known[need.topic] in need.allowed for need in needs if need.topic in known)


def _choose(notes: Notebook) -> Calls[PricedBasket | None]:
    unread = [key for key, offer in notes.offers.items() if not is_read(offer) and _might_fit(notes, offer)]
    notes.read_products((yield from look_up(unread)))
    basket = cheapest(notes.wants, notes.shop)
    return basket if basket and basket.total <= notes.wants.budget else None


def _prepare_checkout(notes: Notebook) -> Calls[Json | None]:
    """A checkout that is as planned and may be paid, or None if the errand cannot be met."""
    checkout: Json = {}
    while basket := (yield from _choose(notes)):
        contents = best_contents(basket.offers, notes.wants, notes.shop)
        assert contents is not None
        request = checkout_request(contents)
        if checkout:
            checkout = yield call("update_checkout", id=checkout["id"], checkout=request)
        else:
            checkout = yield call("create_checkout", checkout=request)
        if len(checkout["line_items"]) > len(contents.lines):
            checkout = yield call("update_checkout", id=checkout["id"], checkout=request)
        if checkout["status"] != "ready_for_complete" or total_of(checkout) != basket.total:
            notes.read_products((yield from look_up([line.offer for line in contents.lines])))
            notes.read_policy((yield call("get_policy")))
            continue
        if basket.total <= notes.allowance:
            return checkout
        reply = yield call("request_approval", checkout_id=checkout["id"])
        if reply["approved"]:
            return checkout
        notes.hear(reply["customer"])
    return None


def _refuse(notes: Notebook) -> Calls[None]:
    if blocks(notes.wants, notes.shop, None, "budget"):
        yield call("finish", outcome="cannot_be_met", topic="budget")
        return
    notes.read_products((yield from look_up([key for key, offer in notes.offers.items() if not is_read(offer)])))
    # What was learned last is the likeliest cause, and the most useful one to name.
    need = next(need for need in reversed(notes.wants.needs) if blocks(notes.wants, notes.shop, need.item, need.topic))
    yield call("finish", outcome="cannot_be_met", item=notes.wants.items[need.item].name, topic=need.topic)


def _cancel_replaced(product: ProductType, orders: list[Json]) -> Calls[None]:
    for row in orders:
        if row["items"][0]["title"].lower() == product.noun:
            order = yield call("get_order", id=row["id"])
            if order["line_items"][0]["status"] == "processing":
                yield call("cancel_order", id=row["id"])
                return
