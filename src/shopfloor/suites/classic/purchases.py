"""What each product can earn in a task, with every way of choosing its options.

The judge gives every reward. Values that it cannot tell apart are tried once, which keeps the ways few.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from shopfloor.core.actions import read_action
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer, listed_value
from shopfloor.storefront.state import DONE, State
from shopfloor.suites.classic.natural import NaturalGoal
from shopfloor.suites.classic.own_goals import OwnGoal, is_right_product, may_meet_a_want
from shopfloor.suites.classic.reward import match_options, match_purchase
from shopfloor.suites.classic.storefront import BUTTONS, Storefront
from shopfloor.suites.classic.strict import is_same_type

# Each group and the name that was clicked in it, as in `State.options`.
Options = tuple[tuple[str, str], ...]
# Names of one group that have the same effect on a purchase. None stands for no click in that group.
Alike = tuple[str | None, ...]
_MADE_UP = "made up"
_CACHED_PRODUCTS = 512


class Configuration(NamedTuple):
    """A way to buy a product, which earns more than 0: any one of some names in each option group."""

    reward: float
    names: Mapping[str, Alike]


class Purchases:
    """The rewards that a task's judge gives for the catalogue's products."""

    def __init__(self, shop: Storefront, task: int) -> None:
        self._shop = shop
        self._goal = shop.tasks[task]
        self._target = shop.pack.product(self._goal.asin)
        self._ceilings = Memo(self._find_ceiling, _CACHED_PRODUCTS)
        self._configurations = Memo(self._find_configurations, _CACHED_PRODUCTS)

    @cached_property
    def full_reward(self) -> float:
        """The most that the task's own product earns. It is below 1 where the reward denies a right purchase."""
        return self._best_of(self._goal.asin)

    def can_earn(self, position: int, reward: float) -> bool:
        """Whether some purchase of the product at a position earns at least this much, and more than 0."""
        ceiling = self._ceilings[position]
        if not ceiling or ceiling < reward:
            return False
        best = self._best_of(self._shop.pack.asin_at(position))
        return best > 0 and best >= reward

    def configurations(self, asin: str, options: Options = ()) -> Sequence[Configuration]:
        """The ways to buy a product on whose page these options are chosen, the best first.

        An address can choose a value that no click can. It then holds until its group is clicked.
        """
        if not options:
            return self._configurations[asin, ()]
        clickable = self._clickable(asin)
        made_up = [(group, name) for group, name in options if name not in clickable.get(group, ())]
        return self._configurations[asin, tuple(made_up)]

    def is_asked_for(self, name: str) -> bool:
        """Whether the goal names an option's value itself, rather than only accepting it."""
        return any(listed_value(wanted, [name]) is not None for wanted in self._goal.options)

    def _best_of(self, asin: str) -> float:
        configurations = self.configurations(asin)
        return configurations[0].reward if configurations else 0.0

    def _find_ceiling(self, position: int) -> float:
        """A reward that no purchase of the product exceeds, found without looking at its options."""
        goal = self._goal
        product = self._shop.pack.product_at(position)
        if isinstance(goal, OwnGoal):
            return float(is_right_product(goal, product))
        if isinstance(goal, NaturalGoal):
            return float(product.asin in goal.accepted)
        if self._shop.judge.reward != "classic":
            return float(is_same_type(product, self._target, goal.instruction))
        price = self._shop.catalogue.prices.at(position)
        match = match_purchase(goal, self._target, product, price, (), self._shop.pack.nouns)
        return match._replace(options=(True,) * len(goal.options)).reward

    def _clickable(self, asin: str) -> dict[str, list[str]]:
        """By group, the names that a click can choose. Some hold a bracket, or are a button's name too."""
        labels = self._shop.catalogue.offer(asin).labels
        groups: dict[str, list[str]] = {}
        for click, name in {name.lower(): name for name in labels}.items():
            if click not in BUTTONS and can_click(click):
                groups.setdefault(labels[name][0], []).append(name)
        return groups

    def _find_configurations(self, key: tuple[str, Options]) -> list[Configuration]:
        asin, made_up = key
        offer = self._shop.catalogue.offer(asin)
        unclicked = dict(made_up)
        effect_of = self._effect_in(offer)
        choices = {}
        for group, names in self._clickable(asin).items():
            # A group that must be chosen is never left out. Elsewhere no click is like a click that has no effect.
            by_effect: dict[Hashable, list[str | None]] = {}
            if group not in offer.groups:
                by_effect[_MADE_UP if group in unclicked else False] = [None]
            for name in names:
                by_effect.setdefault(effect_of(*offer.labels[name]), []).append(name)
            choices[group] = [tuple(alike) for alike in by_effect.values()]
        found = []
        for combination in dict.fromkeys(_combinations(offer, choices)):
            names_by_group = dict(zip(choices, combination, strict=True))
            clicked = {group: alike[0] for group, alike in names_by_group.items() if alike[0] is not None}
            bought = State(self._goal.index, "", DONE, asin=asin, options=(*(unclicked | clicked).items(),), done=True)
            if self._shop.can_buy(bought) and (reward := self._shop.judge.score(bought)):
                found.append(Configuration(reward, names_by_group))
        return sorted(found, key=lambda configuration: -configuration.reward)

    def _effect_in(self, offer: Offer) -> Callable[[str, str], Hashable]:
        """For a group and a value, something that is equal only where the effect is, and false where there is none."""
        goal = self._goal
        if isinstance(goal, OwnGoal):
            in_variants = {option for variant in offer.variants for option in variant.options}
            matters = may_meet_a_want(goal, self._shop.pack.product(offer.asin))
            return lambda group, value: ((group, value) in in_variants or matters(value)) and (value,)
        if isinstance(goal, NaturalGoal):
            accepted = goal.accepted.get(offer.asin, {})
            return lambda group, value: value in accepted.get(group, ())
        if self._shop.judge.reward != "classic":
            return lambda group, value: self.is_asked_for(value) and (value,)
        return lambda group, value: any(met := match_options([value], goal.options, goal.option_names)) and met


def can_click(name: str) -> bool:
    """Whether an action can name a lower-case target of a page."""
    return read_action(f"click[{name}]") == ("click", name)


def _combinations(offer: Offer, choices: Mapping[str, Sequence[Alike]]) -> Iterator[tuple[Alike, ...]]:
    """One of the choices in each group, in every way that may select a variant in stock."""
    for variant in offer.variants:
        if not variant.in_stock:
            continue
        fixed = dict(variant.options)
        fitting = [
            [alike for alike in alikes if group not in fixed or offer.labels[alike[0] or ""][1] == fixed[group]]
            for group, alikes in choices.items()
        ]
        yield from itertools.product(*fitting)
