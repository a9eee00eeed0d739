"""The variants of an export's product: which combinations of options are sold, at what price, and how many are left."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

# For a variant that takes any value in many groups.
_MOST_COMBINATIONS = 256

# Each option group's name and its values.
Groups = Sequence[tuple[str, Sequence[str]]]


class Variant(NamedTuple):
    """One combination of options that a shop sells, with its price and its stock."""

    # Its value in each option group. A group that it leaves out may have any value.
    options: tuple[tuple[str, str], ...]
    cents: int
    # None where the shop does not track it.
    stock: int | None = None

    @property
    def in_stock(self) -> bool:
        """Whether at least one is left."""
        return self.stock != 0

    def has(self, quantity: int) -> bool:
        """Whether this many are left."""
        return self.stock is None or self.stock >= quantity


def find_variant(variants: Sequence[Variant], chosen: Mapping[str, str]) -> Variant | None:
    """The variant that a value in every group selects: the first that fits."""
    pairs = set(chosen.items())
    return next((variant for variant in variants if pairs.issuperset(variant.options)), None)


def purchases(
    groups: Groups, variants: Sequence[Variant], asked: Mapping[str, str]
) -> Iterator[tuple[dict[str, str], Variant]]:
    """The ways to buy with the asked options: a value in every group, and the variant in stock that they select."""
    names = [name for name, _ in groups]
    for variant in variants:
        fixed = dict(variant.options)
        is_as_asked = all(fixed.get(name, value) == value for name, value in asked.items())
        if not variant.in_stock or not is_as_asked:
            continue
        fixed.update(asked)
        choices = [[fixed[name]] if name in fixed else values for name, values in groups]
        for combination in islice(product(*choices), _MOST_COMBINATIONS):
            chosen = dict(zip(names, combination, strict=True))
            if len(variant.options) == len(groups) or find_variant(variants, chosen) is variant:
                yield chosen, variant


def suits_tasks(groups: Groups, variants: Sequence[Variant]) -> bool:
    """Whether something is in stock and is not free."""
    return any(variant.cents for _, variant in purchases(groups, variants, {}))


def draw_purchase(groups: Groups, variants: Sequence[Variant], rng: random.Random) -> tuple[dict[str, str], Variant]:
    """A random purchase that is in stock and is not free, of a product that suits tasks."""
    return rng.choice([(chosen, variant) for chosen, variant in purchases(groups, variants, {}) if variant.cents])
