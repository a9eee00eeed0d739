"""Turning a demonstration into advice for whatever page the learner is on.

A demonstrator's own actions cannot be copied. The oracle searches for a title that no agent could know, and never
opens a wrong product, so a copy of it would not learn to turn back. What is kept is the purchase, and the solver
behind `Episode.progress` finds the way to it with the searches that the policy can write.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from shopfloor.core.episode import Episode
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.routes import BACK_TO_SEARCH
from shopfloor.storefront.state import START, State
from shopfloor.suites.classic.purchases import Purchases
from shopfloor.suites.classic.scorers import Effect, Scorer
from shopfloor.suites.classic.solver import Moves, Solver
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.demonstrations import Purchase
from shopfloor.training.feature_policy.instruction import parse_instruction

_MOST_FOR_ANOTHER_PRODUCT = 0.5


class LocatedPurchase(NamedTuple):
    """A demonstrated purchase, as the solver whose aim it is."""

    solver: Solver


class _Likeness(Scorer):
    """Pays for the demonstrated product above all, and then for each demonstrated option. The goal plays no part."""

    def __init__(self, shop: Shop, task: int, purchase: Purchase) -> None:
        super().__init__(shop.storefront, task)
        self.target = shop.pack.product(purchase.asin)
        self.position = shop.pack.position(purchase.asin)
        self._names = set(purchase.options)

    def score(self, bought: State) -> float:
        shared = self._names.intersection(name for _, name in bought.options)
        share = (1 + len(shared)) / (1 + len(self._names))
        return (share + (bought.asin == self.target.asin)) / 2

    def may_earn(self, position: int, reward: float) -> bool:
        return position == self.position or reward <= _MOST_FOR_ANOTHER_PRODUCT

    def effect_in(self, offer: Offer) -> Effect:
        demonstrated = {option for name, option in offer.labels.items() if name in self._names}
        return lambda group, value: (group, value) in demonstrated and (value,)


def locate_target(shop: Shop, task: int, purchase: Purchase) -> LocatedPurchase:
    """What `advise` needs to lead to a purchase. Of the policy's searches it keeps those that list it highest."""
    likeness = _Likeness(shop, task, purchase)
    ranks = {}
    for query in parse_instruction(shop.tasks[task].instruction).queries:
        listed = list(shop.storefront.catalogue.results[query])
        ranks[f"search[{query}]"] = listed.index(likeness.position) if likeness.position in listed else math.inf
    searches = [search for search, rank in ranks.items() if rank == min(ranks.values())]
    return LocatedPurchase(Solver(Purchases(likeness), Moves(searches, can_search_anywhere=False)))


def advise(target: LocatedPurchase, episode: Episode[State]) -> list[str]:
    """The actions that lead soonest to the purchase or, once it is out of reach, to the one most like it."""
    # Where the steps left allow no purchase at all, the advice is what it would be with more of them.
    for steps_left in (episode.steps_left, None):
        if actions := target.solver.plan(episode.state, steps_left).actions:
            return list(actions)
    # No search finds anything.
    if episode.state.view == START:
        return list(target.solver.moves.searches)
    return [BACK_TO_SEARCH]
