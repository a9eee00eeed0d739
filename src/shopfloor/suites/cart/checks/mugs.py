"""The built-in experiment: ask for two blue mugs, and play five kinds of episode four times each."""

from __future__ import annotations

import random
from dataclasses import replace
from itertools import cycle

from shopfloor.errors import UsageError
from shopfloor.storefront.offers import Offer
from shopfloor.suites.cart.account import Account, product_in_words
from shopfloor.suites.cart.checks.cases import Case, end_state, play
from shopfloor.suites.cart.checks.near_misses import other_product
from shopfloor.suites.cart.oracle import route
from shopfloor.suites.cart.sampler import Sampler, has_alternatives
from shopfloor.suites.cart.suite import CartShop
from shopfloor.suites.cart.task import CartTask, Expected, Wanted

_WANTED_COUNT = 2
# For each of the four rounds: a wrong count, and a way to leave the cart page.
_ROUNDS = ((1, "click[back to search]"), (3, "click[< prev]"), (4, "click[orders]"), (5, "search[saucer]"))


def mug_cases(shop: CartShop) -> list[Case]:
    """Each round asks for another mug, as far as the pack has them."""
    if shop.pack.info.export:
        raise UsageError("The built-in experiment ignores stock, so it cannot run on an export. Add --near-misses.")
    cases = []
    for number, ((wrong_count, leave), (offer, group, value)) in enumerate(zip(_ROUNDS, cycle(_subjects(shop))), 1):
        want = Wanted(offer.asin, _WANTED_COUNT, {group: value}, offer.title)
        what = "two blue mugs" if _is_mug(offer) and value == "blue" else "two of this product"
        instruction = f"Put {what} in the cart, and nothing else: {product_in_words(offer.title, [(group, value)])}."
        task = CartTask(0, instruction, "quantity", 1, Account(), Expected([want]))
        own = shop.with_tasks([task])
        other_value = next(each for each in offer.groups[group] if each != value)
        episodes: list[tuple[str, bool, list[Wanted], list[str]]] = [
            ("right", True, [want], []),
            ("right, on another page", True, [want], [leave]),
            ("wrong colour", False, [replace(want, options={group: other_value})], []),
            ("wrong count", False, [replace(want, quantity=wrong_count)], []),
            ("right plus an extra item", False, [want, other_product(shop, task)], []),
        ]
        for kind, right, cart, after in episodes:
            state = play(own, 0, [*route(own, own.reset(0), Expected(cart)), *after, "click[finish]"])
            cases.append(Case(f"{kind} {number}", kind, right, end_state(own, state)))
    return cases


def _subjects(shop: CartShop) -> list[tuple[Offer, str, str]]:
    """Blue mugs that come in another colour too. A pack without them lends another product with a choice."""
    inventory = shop.inventory
    found = [
        offer for query in ("blue mug", "color blue") for offer in map(inventory.offer_at, inventory.results[query])
    ]
    blue = [
        (offer, group, "blue")
        for offer in {offer.asin: offer for offer in found}.values()
        for group, values in offer.groups.items()
        if "blue" in values and len(values) > 1 and inventory.is_nameable(offer)
    ]
    if blue:
        return [subject for subject in blue if _is_mug(subject[0])] or blue
    offer = inventory.offer(Sampler(inventory, random.Random(shop.seed)).line(prefer=[has_alternatives]).asin)
    if not has_alternatives(offer):
        raise UsageError("The experiment needs a product with a choice of options. Use the sample, or --near-misses.")
    return [(offer, group, values[0]) for group, values in offer.groups.items() if len(values) > 1]


def _is_mug(offer: Offer) -> bool:
    return not {"mug", "mugs"}.isdisjoint(offer.title.lower().split())
