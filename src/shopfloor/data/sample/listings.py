"""Draws the sample's products and their decoys."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shopfloor.data.sample import phrases
from shopfloor.data.sample.departments import Department, Kind

_MOST_COMBINATIONS = 36
# A goal's price cap is at most 40 dollars above its product's price.
_BEYOND_ANY_CAP_CENTS = 4500


@dataclass(frozen=True)
class Listing:
    """A product before it is written out. Its first attribute is the one in its title."""

    department: Department
    kind: Kind
    brand: str
    series: str
    uses: tuple[str, ...]
    attributes: tuple[str, ...]
    options: dict[str, tuple[str, ...]]
    cents: tuple[int, ...]
    # Templates, so that a decoy reads like the product it imitates.
    description: str
    bullets: tuple[str, ...]

    @property
    def title(self) -> str:
        uses = " and ".join(self.uses)
        return f"{self.brand} {self.series} {self.attributes[0].title()} {self.kind.name} for {uses}"

    @property
    def nouns(self) -> tuple[str, ...]:
        return tuple(word.lower() for word in (self.brand, self.series, *self.kind.name.split(), *self.uses))

    def record(self, asin: str) -> dict[str, Any]:
        """The product as WebShop's product file holds it."""
        names = {"brand": self.brand, "series": self.series, "kind": self.kind.name.lower()}
        subjects = (*self.attributes, "")
        groups = {name: [{"value": value, "image": None} for value in values] for name, values in self.options.items()}
        return {
            "asin": asin,
            "name": self.title,
            "full_description": self.description.format(attributes=in_words(self.attributes), **names),
            "small_description": [
                bullet.format(attribute=subject.capitalize(), **names)
                for bullet, subject in zip(self.bullets, subjects, strict=True)
            ],
            "pricing": " - ".join(f"${cents // 100}.{cents % 100:02}" for cents in self.cents),
            "images": [],
            "product_category": f"{self.department.name} › {self.kind.aisle} › {self.kind.plural.title()}",
            "category": self.department.category,
            "query": self.kind.plural,
            "customization_options": groups or "",
        }


def in_words(items: Sequence[str]) -> str:
    """Join as in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def draw_listing(rng: random.Random, department: Department, kind: Kind, series: str) -> Listing:
    attributes = tuple(rng.sample(kind.attributes, rng.randint(2, 4)))
    options = _draw_options(rng, kind)
    low = rng.randint(*kind.dollars) * 100 + rng.choice((0, 49, 50, 95, 99))
    has_price_range = bool(options) and rng.random() < 0.35
    return Listing(
        department=department,
        kind=kind,
        brand=rng.choice(department.brands),
        series=series,
        uses=tuple(rng.sample(department.uses, 2)),
        attributes=attributes,
        options=options,
        cents=(low, low + rng.randint(2, 15) * 100) if has_price_range else (low,),
        description=f"{rng.choice(phrases.DESCRIPTIONS)} {rng.choice(phrases.CLOSINGS)}".strip(),
        bullets=(*rng.sample(phrases.BULLETS, len(attributes)), rng.choice(phrases.LAST_BULLETS)),
    )


def _draw_options(rng: random.Random, kind: Kind) -> dict[str, tuple[str, ...]]:
    if rng.random() < 0.12:
        return {}
    options: dict[str, tuple[str, ...]] = {}
    combinations = 1
    for group in kind.groups:
        if options and rng.random() < 0.2:
            continue
        count = min(rng.randint(2, 4), len(group.staples) + len(group.extras))
        if combinations * count > _MOST_COMBINATIONS:
            continue
        extras = rng.sample(group.extras, count - len(group.staples))
        options[group.name] = (*group.staples, *sorted(extras, key=group.extras.index))
        combinations *= count
    return options


def draw_decoy(rng: random.Random, original: Listing) -> Listing:
    """A copy that differs in one way: the attribute in its title, a missing option value, or a higher price."""
    flaw = rng.choice(("attribute", "price", "option") if original.options else ("attribute", "price"))
    if flaw == "attribute":
        other = rng.choice([each for each in original.kind.attributes if each not in original.attributes])
        return replace(original, attributes=(other, *original.attributes[1:]))
    if flaw == "price":
        rise = original.cents[-1] - original.cents[0] + _BEYOND_ANY_CAP_CENTS
        return replace(original, cents=tuple(cents + rise for cents in original.cents))
    name = rng.choice(list(original.options))
    missing = rng.choice(original.options[name])
    remaining = tuple(value for value in original.options[name] if value != missing)
    return replace(original, options={**original.options, name: remaining})
