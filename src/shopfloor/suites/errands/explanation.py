"""The verdict on an errand, in lines for a person."""

from __future__ import annotations

from collections.abc import Iterator

from shopfloor.suites.errands.judge import CHECKS, Verdict
from shopfloor.suites.errands.phrasings import day_name, dollars
from shopfloor.suites.errands.pricing import PLAN_TITLE, quote_of
from shopfloor.suites.errands.state import Checkout, ErrandState
from shopfloor.suites.errands.task import Errand


def explain(errand: Errand, state: ErrandState, verdict: Verdict) -> list[str]:
    lines = [line for order in state.orders for line in _order(errand, order, order.order in state.canceled_orders)]
    best = (
        "The errand cannot be met."
        if errand.best is None
        else f"The cheapest right order costs {dollars(errand.best)}."
    )
    lines = [*(lines or ["Nothing was ordered."]), best]
    for check in CHECKS:
        failures = [failure.text for failure in verdict.failures if failure.kind == check]
        lines.append(f"{check.replace('_', ' ').capitalize()}: {'failed' if failures else 'passed'}")
        lines += [f"  {text}" for text in failures]
    return [*lines, f"Reward: {state.reward:.4g}"]


def _order(errand: Errand, order: Checkout, is_canceled: bool) -> Iterator[str]:
    priced = quote_of(errand, order.contents)
    yield f"Order {order.order}, {dollars(priced.total)}{', cancelled' if is_canceled else ''}:"
    for line in order.contents.lines:
        offer = errand.events.later_shop.offers[line.offer]
        route = f"from {offer.seller} to {line.address} on {day_name(errand.today, priced.arrival(line))}"
        yield f"  {line.quantity} x {offer.id} ({offer.listing.title}), {route}"
    if order.contents.has_plan:
        yield f"  1 x {PLAN_TITLE}"
