"""The sample as the contents of WebShop's three files: products, attributes and the instructions that ask for them."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from shopfloor.data.sample import phrases
from shopfloor.data.sample.departments import DEPARTMENTS
from shopfloor.data.sample.listings import Listing, draw_decoy, draw_listing, in_words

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
            sample.attributes[asin].update(_synthetic_instruction(rng, listing))
            sample.instructions[asin] = [
                _human_style_instruction(rng, listing) for _ in range(_HUMAN_GOALS_PER_PRODUCT)
            ]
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


def _synthetic_instruction(rng: random.Random, listing: Listing) -> dict[str, Any]:
    """The keys of an attribute entry that give one goal for each combination of options."""
    # The title's attribute is always wanted, so that a decoy without it is a wrong purchase.
    wanted = list(listing.attributes[: rng.randint(1, 3)])
    return {"instruction": f"Find me {', '.join(wanted)} {listing.kind.plural}", "instruction_attributes": wanted}


def _human_style_instruction(rng: random.Random, listing: Listing) -> dict[str, Any]:
    """An entry of the instruction file: freely phrased, and silent about some option groups."""
    wanted = rng.sample(listing.attributes, rng.randint(1, 2))
    chosen = {
        name.lower(): rng.choice(values).lower() for name, values in listing.options.items() if rng.random() < 0.8
    }
    kind = listing.kind.nickname if rng.random() < 0.3 else listing.kind.name.lower()
    thing = rng.choice(phrases.THINGS).format(attributes=in_words(wanted), kind=kind)
    options = ""
    if chosen:
        options = rng.choice(phrases.OPTION_CLAUSES).format(
            values=in_words(list(chosen.values())),
            named=in_words([f"the {value} {name}" for name, value in chosen.items()]),
        )
    return {
        "instruction": rng.choice(phrases.REQUESTS).format(thing=f"{_article(thing)} {thing}", options=options),
        "instruction_attributes": wanted,
        # As the item page spells them.
        "instruction_options": [value.replace("/", " | ") for value in chosen.values()],
    }


def _article(phrase: str) -> str:
    return "an" if phrase[0] in "aeiou" and not phrase.startswith("usb") else "a"
