"""What each product can earn in a task, with every way of choosing its options.

Values that have the same effect are tried once, which keeps the ways few.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shopfloor.core.actions import can_click
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.state import DONE, State
from shopfloor.suites.classic.scorers import Scorer
from shopfloor.suites.classic.storefront import BUTTONS

# Each group and the name that was clicked in it, as in `State.options`.
Options = tuple[tuple[str, str], ...]
# Names of one group that have the same effect on a purchase. None stands for no click in that group.
Alike = tuple[str | None, ...]
_MADE_UP = "made up"
_CACHED_PRODUCTS = 256


class Configuration(NamedTuple):
    """A way to buy a product that earns more than 0: any one of some names in each option group."""

    reward: float
    names: Mapping[str, Alike]


class Purchases:
    """All the purchases of one task, with their rewards, worked out a product at a time."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._shop = scorer.shop
        # By product id, the names that a click can choose, each with its group, in the order of the page.
        self.groups = Memo(self._find_groups, _CACHED_PRODUCTS)
        self._configurations = Memo(self._find_configurations, _CACHED_PRODUCTS)
        # The most that the task's own product earns. It is below 1 where the reward denies the right purchase.
        self.full_reward = self._best_of(scorer.target.asin)

    def can_earn(self, position: int, reward: float) -> bool:
        """Whether some purchase of the product at a position earns at least this much, and more than 0."""
        if not self.scorer.may_earn(position, reward):
            return False
        best = self._best_of(self._shop.pack.asin_at(position))
        return best > 0 and best >= reward

    def ways_to_buy(self, asin: str, options: Options) -> Iterator[tuple[float, list[list[str]]]]:
        """The rewards that clicks on a product's page lead to from these options, the highest first.

        Each comes with the groups that still need a click, as the names that will do in each.
        """
        groups = self.groups[asin]
        clicked = {group: name for group, name in options if groups.get(name) == group}
        # An address can choose a value that no click can. It holds until its group is clicked.
        made_up = tuple([(group, name) for group, name in options if group not in clicked])
        for reward, names in self._configurations[asin, made_up]:
            lacking = [alike for group, alike in names.items() if clicked.get(group) not in alike]
            # No click undoes a choice.
            if (None,) not in lacking:
                yield reward, [[name for name in alike if name is not None] for alike in lacking]

    def _best_of(self, asin: str) -> float:
        configurations = self._configurations[asin, ()]
        return configurations[0].reward if configurations else 0.0

    def _find_groups(self, asin: str) -> dict[str, str]:
        labels = self._shop.catalogue.offer(asin).labels
        names = {name.lower(): name for name in labels}
        return {name: labels[name][0] for click, name in names.items() if click not in BUTTONS and can_click(click)}

    def _find_configurations(self, key: tuple[str, Options]) -> list[Configuration]:
        asin, made_up = key
        offer = self._shop.catalogue.offer(asin)
        choices = self._choices(offer, dict(made_up))
        found = []
        for combination in dict.fromkeys(_combinations(offer, choices)):
            names = dict(zip(choices, combination, strict=True))
            chosen = dict(made_up) | {group: alike[0] for group, alike in names.items() if alike[0] is not None}
            bought = State(self.scorer.goal.index, "", DONE, asin=asin, options=tuple(chosen.items()), done=True)
            if self._shop.can_buy(bought) and (reward := self.scorer.score(bought)):
                found.append(Configuration(reward, names))
        return sorted(found, key=lambda configuration: -configuration.reward)

    def _choices(self, offer: Offer, made_up: Mapping[str, str]) -> dict[str, list[Alike]]:
        """For each group, its names gathered by their effect."""
        effect_of = self.scorer.effect_in(offer)
        in_variants = {option for variant in offer.variants for option in variant.options}
        choices: dict[str, dict[Hashable, list[str | None]]] = {}
        for name, group in self.groups[offer.asin].items():
            if group not in choices:
                is_required = group in offer.groups
                choices[group] = {} if is_required else {_MADE_UP if group in made_up else False: [None]}
            option = offer.labels[name]
            # A value that selects a variant has a price and a stock of its own.
            effect = option if option in in_variants else effect_of(*option)
            choices[group].setdefault(effect, []).append(name)
        return {group: [tuple(alike) for alike in by_effect.values()] for group, by_effect in choices.items()}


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
