"""What a shop sells of a product: its variants, in cents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from shopfloor.data.variants import Groups, Variant, find_variant, purchases, refusal
from shopfloor.suites.cart.account import Line


class Offer(NamedTuple):
    """A product as the cart suite sells it."""

    asin: str
    title: str
    # Of a product with variants, the highest price.
    cents: int
    # The groups in which a buyer must choose, each with its values.
    groups: Mapping[str, Sequence[str]]
    # Without any, every combination is sold.
    variants: Sequence[Variant] = ()

    @property
    def options(self) -> Groups:
        return list(self.groups.items())

    def line(self, options: Mapping[str, str], quantity: int) -> Line:
        variant = find_variant(self.variants, options)
        cents = variant.cents if variant else self.cents
        return Line(self.asin, self.title, tuple(sorted(options.items())), quantity, cents)

    def refusal(self, chosen: Mapping[str, str]) -> str:
        """Why these options cannot be bought. Nothing if they can."""
        return refusal(self.options, self.variants or [Variant((), self.cents)], chosen)

    def cheapest(self, asked: Mapping[str, str], quantity: int) -> Line | None:
        """The cheapest line in stock that has the asked options, and a value in every other group."""
        sold = purchases(self.options, self.variants or [Variant((), self.cents)], asked)
        enough = [(v.cents, chosen) for chosen, v in sold if v.stock is None or v.stock >= quantity]
        return self.line(min(enough, key=itemgetter(0))[1], quantity) if enough else None
