"""Writes the instructions that ask for a product of the sample."""

from __future__ import annotations

import random
from typing import Any

from shopfloor.data.sample import phrases
from shopfloor.data.sample.listings import Listing, in_words


def synthetic_instruction(rng: random.Random, listing: Listing) -> dict[str, Any]:
    """The keys of an attribute entry that give one goal for each combination of options."""
    # The title's attribute is always wanted, so that a decoy without it is a wrong purchase.
    wanted = list(listing.attributes[: rng.randint(1, 3)])
    return {"instruction": f"Find me {', '.join(wanted)} {listing.kind.plural}", "instruction_attributes": wanted}


def human_style_instruction(rng: random.Random, listing: Listing) -> dict[str, Any]:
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
