"""The products and order lines that one generated task draws."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from itertools import chain

from shopfloor.errors import UsageError
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.scales import is_surely_absent, share_scale
from shopfloor.storefront.similarity import similar
from shopfloor.suites.cart.account import Line
from shopfloor.suites.cart.inventory import Inventory

_MOST_DRAWS = 300


class TooFewProductsError(UsageError):
    """A task needs more products than there are to draw."""


class Sampler:
    """Draws the lines of one task, and gives each product at most once."""

    def __init__(self, inventory: Inventory, rng: random.Random, positions: Sequence[int] | None = None) -> None:
        """`positions` are those of the products to draw from. By default, all."""
        self.inventory = inventory
        self._rng = rng
        positions = range(len(inventory.pack)) if positions is None else positions
        self._positions = rng.sample(positions, min(len(positions), _MOST_DRAWS))

    def line(self, quantity: int = 1, prefer: Sequence[Callable[[Offer], bool]] = ()) -> Line:
        """A line of a fresh product: one that meets the earliest preference that the pack allows."""
        for position in self._positions:
            offer = self.inventory.offer_at(position)
            if offer.cents and (not prefer or prefer[0](offer)) and self.inventory.is_nameable(offer):
                self._positions.remove(position)
                return Line.of(offer, offer.draw_options(self._rng), quantity)
        if prefer:
            return self.line(quantity, prefer[1:])
        raise TooFewProductsError(
            "This pack has too few products for cart tasks, which need seven with a price and a title of their own. "
            "Use a larger pack, or a task file."
        )

    def variant(self, line: Line) -> Line | None:
        """The line with one option changed to another that is offered."""
        offer = self.inventory.offer(line.asin)
        others = [options for options in _one_changed(offer, line) if not offer.refusal(options)]
        return Line.of(offer, self._rng.choice(others), line.quantity) if others else None

    def not_offered(self, line: Line) -> Line | None:
        """The line with options that are sold out or not combined, or a value that this product surely lacks."""
        offer = self.inventory.offer(line.asin)
        if unsold := [each for each in _one_changed(offer, line) if offer.refusal(each)]:
            return Line.of(offer, self._rng.choice(unsold), line.quantity)
        said = [offer.title, *chain.from_iterable(offer.groups.values())]
        names = [name for name, values in offer.groups.items() if share_scale(values)]
        if not names:
            return None
        for position in chain(self.inventory.neighbours(offer), self._positions):
            groups = self.inventory.offer_at(position).groups
            lent = [(name, value) for name in names for value in groups.get(name, ())]
            for name, value in self._rng.sample(lent, len(lent)):
                if is_surely_absent(value, offer.groups[name], said) and not similar(offer.title, value):
                    return _with_option(line, name, value)
        return None


def has_scale(offer: Offer) -> bool:
    """Whether the values of some group can be told apart for certain."""
    return any(map(share_scale, offer.groups.values()))


def can_be_impossible(offer: Offer) -> bool:
    """Whether a product with variants may be asked for in a form that it is not sold in."""
    sold = sum(1 for _ in offer.purchases({}))
    return sold < math.prod(map(len, offer.groups.values())) or has_scale(offer)


def has_alternatives(offer: Offer) -> bool:
    """Whether some group has more than one value."""
    return any(len(values) > 1 for values in offer.groups.values())


def _one_changed(offer: Offer, line: Line) -> list[dict[str, str]]:
    chosen = dict(line.options)
    return [chosen | {name: value} for name in chosen for value in offer.groups[name] if value != chosen[name]]


def _with_option(line: Line, name: str, value: str) -> Line:
    return line._replace(options=tuple({**dict(line.options), name: value}.items()))
