"""What the solver must know of each reward: which products it can rule out, and which option values are alike.

Every reward that the solver reports is the judge's own. These shortcuts only spare it from asking about each purchase.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial

from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer, listed_value
from shopfloor.storefront.similarity import similar
from shopfloor.storefront.state import State
from shopfloor.suites.classic.natural import NaturalGoal
from shopfloor.suites.classic.own_goals import OwnGoal, is_right_product, may_meet_a_want
from shopfloor.suites.classic.reward import Match, as_colour, has_attribute, wanted_texts
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import is_same_type, states_attribute

# Of a group and one of its values. It is equal for values that earn and cost the same, and False for a value that
# is as good as no choice.
Effect = Callable[[str, str], Hashable]
_CACHED_PRODUCTS = 512


class Scorer(ABC):
    """The reward of one task's purchases, from 0 to 1."""

    def __init__(self, shop: Storefront, task: int) -> None:
        self.shop = shop
        self.goal = shop.tasks[task]
        # The product that is meant to be bought.
        self.target = shop.pack.product(self.goal.asin)

    def score(self, bought: State) -> float:
        """The reward of a purchase."""
        return self.shop.judge.score(bought)

    def is_asked_for(self, value: str) -> bool:
        """Whether the goal names this option value itself."""
        return any(listed_value(wanted, [value]) is not None for wanted in self.goal.options)

    @abstractmethod
    def may_earn(self, position: int, reward: float) -> bool:
        """False only if each purchase of the product at a position earns 0, or less than this reward."""

    @abstractmethod
    def effect_in(self, offer: Offer) -> Effect:
        """The effect of each of a product's option values."""


def scorer_of(shop: Storefront, task: int) -> Scorer:
    """The scorer of a task under its shop's reward."""
    goal = shop.tasks[task]
    if isinstance(goal, OwnGoal):
        return _OwnScorer(shop, task)
    if isinstance(goal, NaturalGoal):
        return _NaturalScorer(shop, task)
    return _ClassicScorer(shop, task) if shop.judge.reward == "classic" else _StrictScorer(shop, task)


class _ClassicScorer(Scorer):
    def __init__(self, shop: Storefront, task: int) -> None:
        super().__init__(shop, task)
        # Each by position: whether a product is within the budget, and whether it has each attribute.
        tests: list[Callable[[int], bool]] = [self._is_affordable]
        tests += [partial(self._has, attribute) for attribute in self.goal.attributes]
        self._tests = [Memo(test, _CACHED_PRODUCTS) for test in tests]
        self._type_factors = Memo(self._find_type_factor, _CACHED_PRODUCTS)

    def may_earn(self, position: int, reward: float) -> bool:
        """It supposes that every option is met. The type comes last, since a title's nouns may need the tagger."""
        met = count = len(self._tests) + len(self.goal.options)
        for is_met in self._tests:
            if not is_met[position]:
                met -= 1
                if met / count < reward:
                    return False
        ceiling = met / count * self._type_factors[position]
        return ceiling > 0 and ceiling >= reward

    def effect_in(self, offer: Offer) -> Effect:
        texts = wanted_texts(self.goal.options, self.goal.option_names)

        def options_met(group: str, value: str) -> Hashable:
            compared = as_colour(value)
            met = tuple([similar(compared, text) for text in texts])
            return any(met) and met

        return options_met

    def _is_affordable(self, position: int) -> bool:
        return self.shop.catalogue.prices.at(position) <= self.goal.price_cap

    def _has(self, attribute: str, position: int) -> bool:
        return has_attribute(self.shop.pack.product_at(position), attribute)

    def _find_type_factor(self, position: int) -> float:
        pack = self.shop.pack
        return Match(pack.product_at(position), self.target, pack.nouns, (), (), within_budget=True).type_factor


class _StrictScorer(Scorer):
    def may_earn(self, position: int, reward: float) -> bool:
        goal = self.goal
        product = self.shop.pack.product_at(position)
        if not is_same_type(product, self.target, goal.instruction):
            return False
        needs_every_check = reward == 1 or self.shop.judge.reward == "strict"
        return not needs_every_check or all(states_attribute(product, wanted) for wanted in goal.attributes)

    def effect_in(self, offer: Offer) -> Effect:
        return lambda group, value: self.is_asked_for(value) and (value,)


class _NaturalScorer(Scorer):
    goal: NaturalGoal

    def may_earn(self, position: int, reward: float) -> bool:
        return self.shop.pack.asin_at(position) in self.goal.accepted

    def effect_in(self, offer: Offer) -> Effect:
        accepted = self.goal.accepted.get(offer.asin, {})
        return lambda group, value: value in accepted.get(group, ())


class _OwnScorer(Scorer):
    goal: OwnGoal

    def may_earn(self, position: int, reward: float) -> bool:
        return is_right_product(self.goal, self.shop.pack.product_at(position))

    def effect_in(self, offer: Offer) -> Effect:
        may_meet = may_meet_a_want(self.goal, self.shop.pack.product(offer.asin))
        return lambda group, value: may_meet(value) and (value,)
