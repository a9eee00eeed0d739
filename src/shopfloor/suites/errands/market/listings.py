"""The market: a generated pack of listings, which is the same under every seed."""

from __future__ import annotations

import random
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from shopfloor.suites.errands.market.products import ProductType

LISTINGS_PER_TYPE = 40
PACK_PHRASES = {
    1: ("sold singly", "1 piece"),
    2: ("pack of 2", "set of two", "2 pieces"),
    4: ("pack of 4", "set of four", "4 pieces"),
}
_BRAND_STARTS = ("Ar", "Bel", "Cor", "Dun", "El", "Fen", "Gal", "Hol")
_BRAND_ENDS = ("vano", "mere", "dica", "trel", "wyn")
_FACTS_IN_TITLE = 2
_MENTION_RATE = 0.2


class Listing(NamedTuple):
    """A product. The check reads its facts, and an agent its text, where each fact shows once."""

    product: ProductType
    # A value for each facet, by topic.
    facts: Mapping[str, str]
    pieces: int = 1
    title: str = ""
    specifications: tuple[tuple[str, str], ...] = ()
    bullets: tuple[str, ...] = ()


@cache
def listings_of(product: ProductType) -> tuple[Listing, ...]:
    generator = random.Random(f"market/{product.noun}")
    brands = [start + end for start in _BRAND_STARTS for end in _BRAND_ENDS]
    generator.shuffle(brands)
    # Each value is as common as the others, so that no listing is more typical than the rest.
    columns = {}
    for facet in product.facets:
        values = facet.values * (LISTINGS_PER_TYPE // len(facet.values))
        columns[facet.topic] = generator.sample(values, len(values))
    rows = ({topic: column[row] for topic, column in columns.items()} for row in range(LISTINGS_PER_TYPE))
    return tuple(_write(generator, product, brand, facts) for brand, facts in zip(brands, rows, strict=True))


def _write(generator: random.Random, product: ProductType, brand: str, facts: dict[str, str]) -> Listing:
    stated = [(facet.topic, generator.choice(facet.phrases[facts[facet.topic]])) for facet in product.facets]
    pieces = generator.choice(list(PACK_PHRASES)) if product.in_packs else 1
    if product.in_packs:
        stated.append(("contents", generator.choice(PACK_PHRASES[pieces])))
    generator.shuffle(stated)
    bullets_start = generator.randint(_FACTS_IN_TITLE + 1, len(stated) - 1)
    title = [f"{brand} {product.noun}", *(phrase for _, phrase in stated[:_FACTS_IN_TITLE])]
    bullets = [phrase for _, phrase in stated[bullets_start:]]
    for facet in product.facets:
        if facet.mentions and generator.random() < _MENTION_RATE:
            other = generator.choice([value for value in facet.values if value != facts[facet.topic]])
            mention = generator.choice(facet.mentions).format(other)
            (title if mention.endswith(" look") else bullets).append(mention)
    generator.shuffle(bullets)
    specifications = tuple(stated[_FACTS_IN_TITLE:bullets_start])
    return Listing(product, facts, pieces, ", ".join(title), specifications, tuple(bullets))
