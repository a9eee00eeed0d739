"""The fair solver. It sees only observations, so it must search, read and ask like any agent.

It knows the generator's grammar, which is how it reads without a model.
"""

from __future__ import annotations

from shopfloor.suites.errands.baskets import Basket, blocks, cheapest
from shopfloor.suites.errands.market.products import ProductType
from shopfloor.suites.errands.pricing import best_contents
from shopfloor.suites.errands.proof.calls import Calls, call, checkout_request, total_of
from shopfloor.suites.errands.proof.reading import Notebook, is_read
from shopfloor.suites.errands.task import HOME, Offer
from shopfloor.suites.errands.tools.arguments import MOST_RESULTS
from shopfloor.suites.errands.tools.ucp import Json


def solve(notes: Notebook) -> Calls[None]:
    notes.read_policy((yield call("get_policy")))
    notes.read_profile((yield call("get_profile")))
    for item in notes.wants.items:
        notes.read_products((yield from search_all(item.product)))
    yield from _ask(notes)
    orders = (yield call("list_orders"))["orders"] if notes.pointers or notes.wants.replaces is not None else []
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
    found: list[Json] = []
    pagination: Json = {"limit": MOST_RESULTS}
    while True:
        page = yield call("search_catalog", catalog={"query": product.noun, "pagination": pagination})
        found += page["products"]
        if not page["pagination"]["has_next_page"]:
            return found
        pagination = {"limit": MOST_RESULTS, "cursor": page["pagination"]["cursor"]}


def look_up(ids: list[str]) -> Calls[list[Json]]:
    found: list[Json] = []
    for start in range(0, len(ids), MOST_RESULTS):
        found += (yield call("lookup_catalog", catalog={"ids": ids[start : start + MOST_RESULTS]}))["products"]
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
    for index, item in enumerate(notes.wants.items):
        settled = {
            topic for place, topic in (*notes.pointers, *(need[:2] for need in notes.wants.needs)) if place == index
        }
        if index in notes.wants.matching:
            settled.add("colour")
        topics = [] if "product" in settled else [topic for topic in item.product.topics if topic not in settled]
        for topic in topics + ["date"] * (item.deadline_source == "answer"):
            notes.hear((yield call("ask_customer", item=item.name, topic=topic))["customer"])


def _find_in_history(notes: Notebook, orders: list[Json], index: int, topic: str) -> Calls[None]:
    product = notes.wants.items[index].product
    name = product.facet("fit").device if topic == "fit" else product.noun
    for row in orders:
        bought = row["items"][0]
        if not bought["title"].partition(", ")[0].endswith(f" {name}"):
            continue
        order = yield call("get_order", id=row["id"])
        if order["adjustments"] or order["fulfillment"]["expectations"][0]["destination"]["id"] != HOME:
            continue
        if topic == "fit":
            notes.settle(index, topic, bought["title"].removesuffix(f" {name}"))
        else:
            notes.read_products((yield from look_up([bought["id"]])))
            notes.settle(index, topic, notes.offers[bought["id"]].fact(topic))
        return


def _might_fit(notes: Notebook, offer: Offer) -> bool:
    known = {"product": offer.id, "seller": offer.seller, **offer.listing.facts}
    needs = (need for need in notes.wants.needs if notes.wants.items[need.item].product is offer.listing.product)
    return offer.stock > 0 and all(known[need.topic] in need.allowed for need in needs if need.topic in known)


def _choose(notes: Notebook) -> Calls[Basket | None]:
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
        elif (
            basket.total <= notes.allowance
            or (reply := (yield call("request_approval", checkout_id=checkout["id"])))["approved"]
        ):
            return checkout
        else:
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
