"""Turning a demonstration into advice for whatever page the learner is on.

A demonstrator's own actions cannot be copied. The oracle searches for a title that no agent could know, and never
opens a wrong product, so a copy of it would not learn to turn back. What is kept is the purchase, and the solver
behind `Episode.progress` finds the way to it with the searches that the policy can write.
"""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.core.episode import Episode
from shopfloor.core.nodes import PRODUCT
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.routes import BACK_TO_SEARCH
from shopfloor.storefront.state import ITEM, RESULTS, START, State
from shopfloor.suites.classic.purchases import Purchases
from shopfloor.suites.classic.scorers import Effect, Scorer
from shopfloor.suites.classic.solver import BUY, PREVIOUS, Moves, Solver
from shopfloor.suites.classic.suite import Shop
from shopfloor.training.demonstrations import Purchase
from shopfloor.training.feature_policy.instruction import parse_instruction


class LocatedPurchase(NamedTuple):
    """The solver whose aim is a purchase, and those of the policy's searches that list its product highest."""

    solver: Solver
    searches: list[str]


class _Likeness(Scorer):
    """Pays for the demonstrated product, and more for each demonstrated option. The task's goal plays no part."""

    def __init__(self, shop: Shop, task: int, purchase: Purchase) -> None:
        super().__init__(shop.storefront, task)
        self.target = shop.pack.product(purchase.asin)
        self.position = shop.pack.position(purchase.asin)
        self._names = set(purchase.options)

    def score(self, bought: State) -> float:
        if bought.asin != self.target.asin:
            return 0.0
        shared = self._names.intersection(name for _, name in bought.options)
        return (1 + len(shared)) / (1 + len(self._names))

    def may_earn(self, position: int, reward: float) -> bool:
        return position == self.position

    def effect_in(self, offer: Offer) -> Effect:
        demonstrated = {option for name, option in offer.labels.items() if name in self._names}
        return lambda group, value: (group, value) in demonstrated


def locate_target(shop: Shop, task: int, purchase: Purchase) -> LocatedPurchase:
    """What `advise` needs to lead to a purchase."""
    likeness = _Likeness(shop, task, purchase)
    ranks = {}
    for query in parse_instruction(shop.tasks[task].instruction).queries:
        listed = list(shop.storefront.catalogue.results[query])
        if likeness.position in listed:
            ranks[f"search[{query}]"] = listed.index(likeness.position)
    searches = [search for search, rank in ranks.items() if rank == min(ranks.values())]
    solver = Solver(Purchases(likeness), Moves(searches, can_search_anywhere=False))
    return LocatedPurchase(solver, searches)


def advise(target: LocatedPurchase, episode: Episode[State]) -> list[str]:
    """The actions that lead to the purchase soonest. Once it is out of reach, those that buy any product."""
    state = episode.state
    if actions := target.solver.plan(state, episode.steps_left).actions:
        return list(actions)
    if state.view == START:
        return target.searches or [f"search[{query}]" for query in parse_instruction(episode.instruction).queries]
    if state.view == RESULTS:
        products = [name for name, node in episode.page.targets.items() if node.role == PRODUCT]
        return [f"click[{name}]" for name in products] or [BACK_TO_SEARCH]
    return [BUY if state.view == ITEM else PREVIOUS]
