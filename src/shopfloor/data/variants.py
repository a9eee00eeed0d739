"""The variants of an export's product: which combinations of options are sold, at what price, and how many are left."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from shopfloor.data.money import money

# For a variant that takes any value in many groups.
_MOST_COMBINATIONS = 256

# Each option group's name and its values.
Groups = Sequence[tuple[str, Sequence[str]]]


class Variant(NamedTuple):
    # Its value in each option group. A group that it leaves out may have any value.
    options: tuple[tuple[str, str], ...]
    cents: int
    # None where the shop does not track it.
    stock: int | None = None

    @property
    def in_stock(self) -> bool:
        return self.stock != 0


def find_variant(variants: Sequence[Variant], chosen: Mapping[str, str]) -> Variant | None:
    """The variant that a value in every group selects: the first that fits."""
    pairs = set(chosen.items())
    return next((variant for variant in variants if pairs.issuperset(variant.options)), None)


def purchases(
    groups: Groups, variants: Sequence[Variant], asked: Mapping[str, str]
) -> Iterator[tuple[dict[str, str], Variant]]:
    """The ways to buy with the asked options: a value in every group, and the variant in stock that they select."""
    for variant in variants:
        fixed = dict(variant.options)
        if not variant.in_stock or any(fixed.setdefault(name, value) != value for name, value in asked.items()):
            continue
        choices = [[(name, fixed[name])] if name in fixed else [(name, v) for v in values] for name, values in groups]
        for pairs in islice(product(*choices), _MOST_COMBINATIONS):
            if len(variant.options) == len(groups) or find_variant(variants, dict(pairs)) is variant:
                yield dict(pairs), variant


def suits_tasks(groups: Groups, variants: Sequence[Variant]) -> bool:
    """Whether something is in stock and is not free."""
    return any(variant.cents for _, variant in purchases(groups, variants, {}))


def draw_purchase(groups: Groups, variants: Sequence[Variant], rng: random.Random) -> tuple[dict[str, str], Variant]:
    """Of a product that suits tasks."""
    return rng.choice([(chosen, variant) for chosen, variant in purchases(groups, variants, {}) if variant.cents])


def refusal(groups: Groups, variants: Sequence[Variant], chosen: Mapping[str, str]) -> str:
    """Why these options cannot be bought, in the shop's words. Nothing if they can."""
    if not any(variant.in_stock for variant in variants):
        return "This product is sold out."
    if lacking := [name for name, values in groups if chosen.get(name) not in values]:
        return f"Please choose: {', '.join(lacking)}."
    variant = find_variant(variants, chosen)
    if variant is None:
        return "This combination is not offered."
    return "" if variant.in_stock else "This combination is sold out."


def price_of(groups: Groups, variants: Sequence[Variant], chosen: Mapping[str, str], currency: str) -> str:
    """The chosen variant's price or, until it is chosen, the range of those that the choices leave."""
    variant = find_variant(variants, chosen) if all(name in chosen for name, _ in groups) else None
    left = [variant] if variant else [each for _, each in purchases(groups, variants, chosen)]
    cents = [each.cents for each in left or variants]
    return " to ".join(money(each, currency) for each in sorted({min(cents), max(cents)}))
