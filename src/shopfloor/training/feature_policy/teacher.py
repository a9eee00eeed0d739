"""Turning a demonstration into advice for whatever page the learner is on.

A demonstrator's own actions cannot be copied. The oracle searches for a title that no agent could know, and never
opens a wrong product, so a copy of it would not learn to turn back. What is kept is the purchase, and the solver
behind `Episode.progress` finds the way to it with the searches that the policy can write.
"""

from __future__ import annotations

import math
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
    """A demonstrated purchase, as the solver whose aim it is and the reward at which it is made whole."""

    solver: Solver
    full_reward: float


class _Likeness(Scorer):
    """Pays for each demonstrated option, and sends the solver to no other product. The task's goal plays no part."""

    def __init__(self, shop: Shop, task: int, purchase: Purchase) -> None:
        super().__init__(shop.storefront, task)
        self.target = shop.pack.product(purchase.asin)
        self.position = shop.pack.position(purchase.asin)
        self._names = set(purchase.options)

    def score(self, bought: State) -> float:
        shared = self._names.intersection(name for _, name in bought.options)
        return (1 + len(shared)) / (1 + len(self._names))

    def may_earn(self, position: int, reward: float) -> bool:
        return position == self.position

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
    purchases = Purchases(likeness)
    return LocatedPurchase(Solver(purchases, Moves(searches, can_search_anywhere=False)), purchases.full_reward)


def advise(target: LocatedPurchase, episode: Episode[State]) -> list[str]:
    """The actions that lead to the purchase soonest. Once it is out of reach, those that buy the nearest product."""
    state = episode.state
    solver = target.solver
    plan = solver.plan(state, episode.steps_left)
    if plan.actions and plan.reward == target.full_reward:
        return list(plan.actions)
    if state.view == START:
        return list(solver.moves.searches)
    if state.view == RESULTS:
        products = [f"click[{name}]" for name, node in episode.page.targets.items() if node.role == PRODUCT]
        return [action for action in plan.actions if action in products] or products or [BACK_TO_SEARCH]
    if state.view == ITEM:
        return list(solver.plan_on_item(state, episode.steps_left).actions) or [BUY]
    return [PREVIOUS]
