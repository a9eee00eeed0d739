"""Puts the sample together as the contents of WebShop's three files."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from shopfloor.data.sample import phrases
from shopfloor.data.sample.departments import DEPARTMENTS
from shopfloor.data.sample.goals import human_style_instruction, synthetic_instruction
from shopfloor.data.sample.listings import Listing, draw_decoy, draw_listing

_SEED = 1
# Together two pages of results, so that a search can miss.
_ORIGINALS_PER_KIND = 13
_DECOYS_PER_KIND = 7
_HUMAN_GOALS_PER_PRODUCT = 5


class SampleCatalogue(NamedTuple):
    """The JSON contents of the product, attribute and instruction files, and each title's lower-cased nouns."""

    products: list[dict[str, Any]]
    attributes: dict[str, dict[str, Any]]
    instructions: dict[str, list[dict[str, Any]]]
    nouns: dict[str, tuple[str, ...]]


def sample_catalogue() -> SampleCatalogue:
    """Generate the sample. Every call gives the same data, in new objects."""
    rng = random.Random(_SEED)
    listings = list(_draw_listings(rng))
    rng.shuffle(listings)
    # Ids are drawn blind, since search breaks ties by id and a decoy must win some of those.
    numbers = rng.sample(range(16**7), len(listings))
    sample = SampleCatalogue([], {}, {}, {})
    for number, (listing, has_goals) in zip(numbers, listings, strict=True):
        asin = f"SF0{number:07X}"
        sample.products.append(listing.record(asin))
        sample.nouns[listing.title] = listing.nouns
        sample.attributes[asin] = {"attributes": list(listing.attributes)}
        if has_goals:
            sample.attributes[asin].update(synthetic_instruction(rng, listing))
            sample.instructions[asin] = [human_style_instruction(rng, listing) for _ in range(_HUMAN_GOALS_PER_PRODUCT)]
    return sample


def _draw_listings(rng: random.Random) -> Iterator[tuple[Listing, bool]]:
    """Every listing, and whether goals ask for it. None asks for a decoy."""
    for department in DEPARTMENTS:
        for kind in department.kinds:
            lines = rng.sample(phrases.SERIES, _ORIGINALS_PER_KIND)
            originals = [draw_listing(rng, department, kind, series) for series in lines]
            for original in originals:
                yield original, True
            for original in originals[:_DECOYS_PER_KIND]:
                yield draw_decoy(rng, original), False
