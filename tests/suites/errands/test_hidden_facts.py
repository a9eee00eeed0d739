"""A small classifier that is given only positions, ids, counts and lengths must not find a hidden fact.

A case is a list of candidates, each with its features, and the place of the right one.
"""

import json

import numpy as np
import pytest

from shopfloor import Episode
from shopfloor.suites.errands.oracle import call
from tests.server.serving import SLOW

SETS = 2500 if SLOW else 750
MOST_CANDIDATES = 6
POINTERS = ("history", "answer_history")


def offers_under_stated_needs(errand, index):
    item = errand.wants.items[index]
    stated = [need for need in errand.wants.needs_of(index) if need.source == "request"]
    own = [offer for offer in errand.shop.offers.values() if offer.listing.product is item.product and offer.stock]
    return [offer for offer in own if all(need.is_met_by(offer) for need in stated)]


def order_case(rows, all_rows, right):
    titles = [row["items"][0]["title"] for row in rows]
    features = [
        [all_rows.index(row), int(row["id"][4:]) % 10, int(row["items"][0]["id"][1:]), len(title), titles.count(title)]
        for row, title in zip(rows, titles, strict=True)
    ]
    return features, [row["id"] for row in rows].index(right)


def kept_order_case(errand, need, rows):
    product = errand.wants.items[need.item].product
    noun = product.facet("fit").device if need.topic == "fit" else product.noun
    own = [row for row in rows if row["items"][0]["title"].partition(",")[0].endswith(f" {noun}")]
    kept = {order.id for order in errand.account.orders if (order.status, order.address) == ("delivered", "home")}
    return order_case(own, rows, next(row["id"] for row in own if row["id"] in kept))


def wish_case(errand, need):
    """The candidates are the sets of values that are as large as the one which the customer allows."""
    facet = errand.wants.items[need.item].product.facet(need.topic)
    wishes = [frozenset({value}) for value in facet.values]
    if len(need.allowed) > 1:
        wishes = list(dict.fromkeys(wish.allowed for wish in facet.wishes if len(wish.allowed) == len(need.allowed)))
    offers = offers_under_stated_needs(errand, need.item)
    features = []
    for allowed in wishes:
        places = [place for place, offer in enumerate(offers) if offer.fact(need.topic) in allowed]
        ids = [int(offers[place].id[1:]) for place in places]
        lengths = [len(offers[place].listing.title) for place in places]
        features.append([len(places), min(places, default=0), min(ids, default=0), max(lengths, default=0)])
    return features, wishes.index(need.allowed)


@pytest.fixture(scope="module")
def cases(errands):
    """One twin of each set, since the four together would balance out whatever the generator did."""
    found = {"kept order": [], "open order": [], "wish": []}
    for number, task in enumerate(errands.split("train")[: 4 * SETS : 4]):
        task += number % 4
        errand = errands.tasks[task].errand
        rows = json.loads(Episode(errands, task).step(call("list_orders")).observation.text)["orders"]
        for need in errand.wants.needs:
            if need.source in POINTERS:
                found["kept order"].append(kept_order_case(errand, need, rows))
            if need.source != "request" and need.topic not in ("product", "seller") and need.allowed != {"yes"}:
                found["wish"].append(wish_case(errand, need))
        if errand.account.replaced_order:
            noun = errand.wants.items[errand.wants.replaces].product.noun
            own = [row for row in rows if row["items"][0]["title"].lower() == noun]
            found["open order"].append(order_case(own, rows, errand.account.replaced_order))
    return found


def encoded(features):
    """Each candidate's place, and for each feature its standard score and its rank among the candidates."""
    values = np.array(features, float)
    scores = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    ranks = (values[:, None] > values[None]).sum(axis=1)
    one_hot = np.eye(MOST_CANDIDATES)
    rows = np.hstack([one_hot[: len(values)], scores, one_hot[ranks].reshape(len(values), -1)])
    return np.pad(rows, [(0, MOST_CANDIDATES - len(values)), (0, 0)])


def lead_over_chance(cases):
    """By how many standard deviations a softmax regression beats chance. Each half is guessed from the other."""
    inputs = np.array([encoded(features) for features, _ in cases])
    counts = np.array([len(features) for features, _ in cases])
    right = np.array([place for _, place in cases])
    absent = np.where(np.arange(MOST_CANDIDATES) < counts[:, None], 0, -np.inf)
    is_even = np.arange(len(cases)) % 2 == 0
    hits = 0
    for known in (is_even, ~is_even):
        weights = np.zeros(inputs.shape[2])
        for _ in range(200):
            odds = np.exp(inputs[known] @ weights + absent[known])
            errors = np.eye(MOST_CANDIDATES)[right[known]] - odds / odds.sum(axis=1, keepdims=True)
            weights += 0.2 * np.einsum("nc,ncf->f", errors, inputs[known]) / known.sum()
        hits += ((inputs[~known] @ weights + absent[~known]).argmax(axis=1) == right[~known]).sum()
    chance = 1 / counts
    return (hits - chance.sum()) / np.sqrt((chance * (1 - chance)).sum())


@pytest.mark.parametrize("fact", ["kept order", "open order", "wish"])
def test_a_classifier_picks_the_hidden_fact_no_better_than_chance(cases, fact):
    assert len(cases[fact]) > 100
    assert lead_over_chance(cases[fact]) < 3


def test_the_classifier_finds_a_hint_that_holds_in_a_third_of_the_cases(cases):
    hinted = [(features, right if number % 3 else 2) for number, (features, right) in enumerate(cases["kept order"])]
    assert lead_over_chance(hinted) > 3


def test_the_kept_order_is_at_each_place_about_equally_often(cases):
    shares = np.bincount([right for _, right in cases["kept order"]]) / len(cases["kept order"])
    assert shares == pytest.approx([0.25] * 4, abs=0.07)
