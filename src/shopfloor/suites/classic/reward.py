"""WebShop's own reward, with its known faults: published scores include them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from shopfloor.data.product import Product
from shopfloor.storefront.similarity import similar
from shopfloor.suites.classic.goals import Goal

# The colour words, in the order in which the reward tries them.
_WORDS = """
alabaster apricot aqua ash asphalt azure banana beige black blue blush bordeaux bronze brown burgundy camel camo
caramel champagne charcoal cheetah chestnut chocolate christmas coffee cognac copper coral cranberry cream crystal
dark denim eggplant elephant espresso fuchsia gold granite grape graphite grass gray green grey heather indigo ivory
ivy khaki lavender lemon leopard light lilac lime magenta maroon mauve merlot midnight mint mocha multicolor
mushroom mustard natural navy nude olive orange peach pewter pink plum purple rainbow red rose royal rust sand
sapphire seashell silver skull slate steel stone stonewash sunflower tan taupe teal tiger turquoise violet walnut
wheat white wine yellow
"""
COLOURS = tuple(_WORDS.split())


Nouns = Callable[[Product], Sequence[str]]

_COLOUR_RANKS = {colour: rank for rank, colour in enumerate(COLOURS)}
_TITLE_PIECE = re.compile(r"[^\W\d_]+|\d+|\S")
# A title scores below 0.1 against itself only if a noun occurs in it over ten times. This leaves a wide margin.
_HARMLESS_REPEATS = 5


class Match(NamedTuple):
    """How a purchase meets a goal. The titles' nouns, which may need the tagger, are asked for only when they count."""

    bought: Product
    target: Product
    nouns: Nouns
    # For each of the goal's attributes and options, whether it is matched.
    attributes: tuple[bool, ...]
    options: tuple[bool, ...]
    within_budget: bool

    @property
    def reward(self) -> float:
        """WebShop's reward: the share of requirements met, times the type factor."""
        share = (sum(self.attributes) + sum(self.options) + self.within_budget) / self._requirements
        return share * self.type_factor if share else 0.0

    @property
    def parts(self) -> dict[str, float | bool]:
        """The reward's parts, under the original's names."""
        parts = {
            "r_type": self.type_factor,
            "r_att": sum(self.attributes) / len(self.attributes) if self.attributes else 1.0,
            "w_att": len(self.attributes) / self._requirements,
            "query_match": self.query_match,
            "category_match": self.category_match,
            "title_score": self.title_score,
        }
        if self.options:
            parts["r_option"] = sum(self.options) / len(self.options)
            parts["w_option"] = len(self.options) / self._requirements
        return parts | {"r_price": self.within_budget, "w_price": 1 / self._requirements}

    @property
    def _requirements(self) -> int:
        return len(self.attributes) + len(self.options) + 1

    @property
    def query_match(self) -> bool:
        """Whether both products were collected under one search."""
        return self.bought.query == self.target.query

    @property
    def category_match(self) -> bool:
        """Whether their category paths share two parts."""
        return len(_path_parts(self.bought) & _path_parts(self.target)) >= 2

    @property
    def title_score(self) -> float:
        """The share of the target's title nouns that the bought title has."""
        wanted = self.nouns(self.target)
        if not wanted:
            return 0.2
        title = self.bought.title
        # Capital sigma is the one letter that lower-cases differently in a token than in its title.
        if "Σ" not in title and not any(map(title.lower().__contains__, wanted)):
            return 0.0
        return len(set(self.nouns(self.bought)).intersection(wanted)) / len(wanted)

    @property
    def type_factor(self) -> float:
        """0, 0.1, 0.5 or 1, by how alike the two products are."""
        title = self.bought.title
        if title == self.target.title and self.query_match and not _is_repetitive(title):
            return 1.0
        score = self.title_score
        if score < 0.1:
            return 0.1 if score else 0.0
        return 1.0 if score > 0.2 or self.query_match or self.category_match else 0.5


def match_purchase(
    goal: Goal, target: Product, bought: Product, price: float, chosen: Iterable[str], nouns: Nouns
) -> Match:
    """How a purchase with the `chosen` option values meets a goal. `target` is the goal's own product."""
    return Match(
        bought,
        target,
        nouns,
        tuple([has_attribute(bought, attribute) for attribute in goal.attributes]),
        match_options(chosen, goal.options, goal.option_names),
        price <= goal.price_cap,
    )


def has_attribute(product: Product, wanted: str) -> bool:
    """Whether the product lists a similar attribute, or its text holds this one anywhere."""
    return (
        (wanted in product.attributes and similar(wanted, wanted))
        or wanted in product.title.lower()
        or wanted in " ".join(product.bullets).lower()
        or wanted in product.description.lower()
        or any(map(similar, product.attributes, repeat(wanted)))
    )


def match_options(chosen: Iterable[str], wanted: Sequence[str], names: Sequence[str] | None = None) -> tuple[bool, ...]:
    """For each wanted option, whether a chosen value is like it. Synthetic goals have `names`."""
    bought = [as_colour(value) for value in chosen]
    return tuple([any(map(similar, bought, repeat(text))) for text in wanted_texts(wanted, names)])


def wanted_texts(wanted: Sequence[str], names: Sequence[str] | None) -> list[str]:
    """For each wanted option, the text with which a chosen value is compared."""
    return list(map(as_colour, wanted) if names is None else map(pair_as_text, names, wanted))


def as_colour(text: str) -> str:
    """The first of the colour words that the text holds, or else the text."""
    return next(filter(text.__contains__, COLOURS), text)


def pair_as_text(name: str, value: str) -> str:
    """What the original compares for a synthetic goal's (name, value) pair, which it treats as a string."""
    colours = [word for word in (name, value) if word in _COLOUR_RANKS]
    return min(colours, key=_COLOUR_RANKS.__getitem__) if colours else str((name, value))


def _path_parts(product: Product) -> set[str]:
    return {part.strip() for part in product.category_path.split("›")}


@lru_cache(maxsize=1024)
def _is_repetitive(title: str) -> bool:
    return max(Counter(_TITLE_PIECE.findall(title.lower())).values(), default=0) > _HARMLESS_REPEATS
