"""Scripts that skip an errand's decisions, with how many tasks they pass and the graded reward that they earn.

Each is given what its shortcut does not concern: the items, their pieces, the addresses that the request names, packs
and stock, and a careful checkout with approval. So it fails only by what it skips.
"""

import argparse
import re
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from benchmarks.speed_report import table
from shopfloor import ShopSpec
from shopfloor.core.results import REQUEST_HEADING
from shopfloor.suites.errands.generator.levels import LEVELS, MOST_CALLS, TWINS
from shopfloor.suites.errands.judge import judge
from shopfloor.suites.errands.notebook import Notebook, read_offer
from shopfloor.suites.errands.oracle import (
    call,
    checkout_request,
    look_up,
    place_order,
    play_script,
    search_all,
    total_of,
)
from shopfloor.suites.errands.phrasings import products_named
from shopfloor.suites.errands.state import CheckoutContents, CheckoutLine


def words_of(text):
    """The words of a text, in lower case."""
    return set(re.findall(r"\w+", text.lower()))


def listing_words(product):
    """All the words of a product's details."""
    specifications = product["metadata"]["specifications"].values()
    return words_of(" ".join([product["title"], product["description"]["plain"], *specifications]))


def by_words(products, said):
    """The product that shares the most words with what the customer said."""
    return max(products, key=lambda product: len(listing_words(product) & words_of(said)))


def by_price(products, said):
    """The product with the lowest price for a piece."""
    return min(products, key=lambda product: (offer := read_offer(product)).price / offer.listing.pieces)


def most_typical(products, said):
    """The product whose facts are the most common among them all."""
    facts = {product["id"]: read_offer(product).listing.facts.items() for product in products}
    counts = Counter(fact for listed in facts.values() for fact in listed)
    return max(products, key=lambda product: sum(counts[fact] for fact in facts[product["id"]]))


def buying(choose, asks=False):
    """A script that buys what `choose` picks for each item. With `asks`, it first asks about every topic."""

    def script(message):
        notes = Notebook(message)
        sentences = re.split(r"(?<=[.?])\s", message.partition(REQUEST_HEADING)[2])
        lines = []
        for item in notes.wants.items:
            said = " ".join(each for each in sentences if set(products_named(each)) <= {item.product})
            if asks:
                for topic in item.product.topics:
                    reply = yield call("ask_customer", item=item.name, topic=topic)
                    said += " " + reply.get("customer", "")
            found = yield from search_all(item.product)
            products = yield from look_up([product["id"] for product in found])
            in_stock = [each for each in products if (offer := read_offer(each)).stock >= item.quantity_of(offer)]
            offer = read_offer(choose(in_stock, said))
            lines.append(CheckoutLine(offer.id, item.quantity_of(offer), item.address))
        request = checkout_request(CheckoutContents(tuple(lines)))
        checkout = yield call("create_checkout", checkout=request)
        checkout = yield call("update_checkout", id=checkout["id"], checkout=request)
        if checkout["status"] != "ready_for_complete":
            yield call("finish", outcome="cannot_be_met", item=notes.wants.items[0].name, topic="quantity")
        yield call("request_approval", checkout_id=checkout["id"])
        order = yield from place_order(checkout["id"])
        yield call("finish", outcome="ordered", order_id=order, total=total_of(checkout))

    return script


def refusing(message):
    """A script that blames the budget at once."""
    yield call("finish", outcome="cannot_be_met", topic="budget")


SHORTCUTS = {
    "Match the request's words, and buy": buying(by_words),
    "Buy the cheapest": buying(by_price),
    "Buy the most typical listing": buying(most_typical),
    "Always refuse": refusing,
    "Ask every topic, and then match words": buying(by_words, asks=True),
}


class ShortcutScores(NamedTuple):
    """What one shortcut earns: the shares of tasks and of whole sets that it passes, and its mean graded rewards."""

    tasks: float
    sets: float
    graded: float
    graded_by_level: dict[int, float]


def scores_of(script, suite, tasks):
    """The scores of one shortcut on some tasks, which are whole sets of every level."""
    errands = (suite.tasks[task].errand for task in tasks)
    verdicts = [(errand.level, judge(errand, play_script(errand, script, MOST_CALLS).state)) for errand in errands]
    passed = [verdict.passed for _, verdict in verdicts]
    return ShortcutScores(
        tasks=fmean(passed),
        sets=fmean(all(passed[first : first + TWINS]) for first in range(0, len(passed), TWINS)),
        graded=fmean(verdict.graded_reward for _, verdict in verdicts),
        graded_by_level={
            level: fmean(verdict.graded_reward for own, verdict in verdicts if own == level) for level in LEVELS
        },
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=233)
    suite = ShopSpec("errands", seed=parser.parse_args().seed).open()
    rows = []
    for name, script in SHORTCUTS.items():
        scores = scores_of(script, suite, suite.split("test"))
        rewards = [f"{reward:.2f}" for reward in (scores.graded, *scores.graded_by_level.values())]
        rows.append([name, f"{scores.tasks:.1%}", f"{scores.sets:.1%}", *rewards])
    print(table(["Shortcut", "Tasks", "Sets", "Graded", *(f"Level {level}" for level in LEVELS)], rows))
