"""The products and order lines that one generated task draws."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from shopfloor.errors import UsageError
from shopfloor.suites.cart.account import Line
from shopfloor.suites.cart.scales import is_surely_absent, share_scale
from shopfloor.suites.classic.similarity import similar

_MOST_DRAWS = 300


class Offer(NamedTuple):
    """A product as the cart suite sells it."""

    asin: str
    title: str
    cents: int
    # The groups in which a buyer must choose, each with its values.
    groups: Mapping[str, Sequence[str]]

    def line(self, options: Mapping[str, str], quantity: int) -> Line:
        return Line(self.asin, self.title, tuple(sorted(options.items())), quantity, self.cents)


class Stock(Protocol):
    def __len__(self) -> int: ...
    def offer_at(self, position: int) -> Offer: ...
    def offer(self, asin: str) -> Offer: ...
    def is_nameable(self, offer: Offer) -> bool:
        """Whether its title alone tells a shopper which product is meant, and finds it."""

    def neighbours(self, offer: Offer) -> Sequence[int]:
        """The positions of the products that a search for its title lists."""


class Sampler:
    """Gives each product at most once."""

    def __init__(self, stock: Stock, rng: random.Random) -> None:
        self._stock = stock
        self._rng = rng
        self._positions = rng.sample(range(len(stock)), min(len(stock), _MOST_DRAWS))

    def line(self, quantity: int = 1, prefer: Sequence[Callable[[Offer], bool]] = ()) -> Line:
        """A line of a fresh product: one that meets the earliest preference that the pack allows."""
        for position in self._positions:
            offer = self._stock.offer_at(position)
            if offer.cents and (not prefer or prefer[0](offer)) and self._stock.is_nameable(offer):
                self._positions.remove(position)
                return offer.line({name: self._rng.choice(values) for name, values in offer.groups.items()}, quantity)
        if prefer:
            return self.line(quantity, prefer[1:])
        raise UsageError(
            "This pack has too few products for cart tasks, which need seven with a price and a title of their own. "
            "Use a larger pack, or a task file."
        )

    def variant(self, line: Line) -> Line | None:
        """The line with one option changed to another that is offered."""
        groups = self._stock.offer(line.asin).groups
        others = [(name, value) for name, chosen in line.options for value in groups[name] if value != chosen]
        return _with_option(line, *self._rng.choice(others)) if others else None

    def not_offered(self, line: Line) -> Line | None:
        """The line with a value that other products offer, and that this one surely does not, under any name."""
        offer = self._stock.offer(line.asin)
        said = [offer.title, *chain.from_iterable(offer.groups.values())]
        names = [name for name, values in offer.groups.items() if share_scale(values)]
        for position in chain(self._stock.neighbours(offer), self._positions) if names else ():
            groups = self._stock.offer_at(position).groups
            lent = [(name, value) for name in names for value in groups.get(name, ())]
            for name, value in self._rng.sample(lent, len(lent)):
                if is_surely_absent(value, offer.groups[name], said) and not similar(offer.title, value):
                    return _with_option(line, name, value)
        return None


def has_scale(offer: Offer) -> bool:
    return any(map(share_scale, offer.groups.values()))


def has_alternatives(offer: Offer) -> bool:
    return any(len(values) > 1 for values in offer.groups.values())


def _with_option(line: Line, name: str, value: str) -> Line:
    return line._replace(options=tuple({**dict(line.options), name: value}.items()))
