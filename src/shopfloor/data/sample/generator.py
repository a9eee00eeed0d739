"""The sample as the contents of WebShop's three files: products and their decoys, attributes, and instructions."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from shopfloor.data.product import without_slashes
from shopfloor.data.sample import phrases
from shopfloor.data.sample.departments import DEPARTMENTS, Department, ProductKind
from shopfloor.wording import listed

_SEED = 1
# Together two pages of results, so that a search can miss.
_ORIGINALS_PER_KIND = 13
_DECOYS_PER_KIND = 7
_HUMAN_GOALS_PER_PRODUCT = 5
_MOST_COMBINATIONS = 36
# A goal's price cap is at most 40 dollars above its product's price.
_BEYOND_ANY_CAP_CENTS = 4500


class SampleCatalogue(NamedTuple):
    """The JSON contents of the product, attribute and instruction files, and each title's lower-cased nouns."""

    products: list[dict[str, Any]]
    attributes: dict[str, dict[str, Any]]
    instructions: dict[str, list[dict[str, Any]]]
    nouns: dict[str, tuple[str, ...]]


def sample_catalogue() -> SampleCatalogue:
    """Generate the sample. Every call gives the same data, in new objects."""
    rng = random.Random(_SEED)
    products = list(_draw_products(rng))
    rng.shuffle(products)
    # Ids are drawn blind, since search breaks ties by id and a decoy must win some of those.
    numbers = rng.sample(range(16**7), len(products))
    sample = SampleCatalogue([], {}, {}, {})
    for number, (product, has_goals) in zip(numbers, products, strict=True):
        asin = f"SF0{number:07X}"
        sample.products.append(product.record(asin))
        sample.nouns[product.title] = product.nouns
        sample.attributes[asin] = {"attributes": list(product.attributes)}
        if has_goals:
            sample.attributes[asin].update(_synthetic_instruction(rng, product))
            sample.instructions[asin] = [
                _human_style_instruction(rng, product) for _ in range(_HUMAN_GOALS_PER_PRODUCT)
            ]
    return sample


@dataclass(frozen=True)
class SampleProduct:
    """A product before it is written out. Its first attribute is the one in its title."""

    department: Department
    kind: ProductKind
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
        """The product's title."""
        uses = " and ".join(self.uses)
        return f"{self.brand} {self.series} {self.attributes[0].title()} {self.kind.name} for {uses}"

    @property
    def nouns(self) -> tuple[str, ...]:
        """The nouns of the title, in lower case."""
        return tuple(word.lower() for word in (self.brand, self.series, *self.kind.name.split(), *self.uses))

    def record(self, asin: str) -> dict[str, Any]:
        """The product as WebShop's product file holds it."""
        names = {"brand": self.brand, "series": self.series, "kind": self.kind.name.lower()}
        subjects = (*self.attributes, "")
        groups = {name: [{"value": value, "image": None} for value in values] for name, values in self.options.items()}
        return {
            "asin": asin,
            "name": self.title,
            "full_description": self.description.format(attributes=listed(self.attributes), **names),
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


def _draw_products(rng: random.Random) -> Iterator[tuple[SampleProduct, bool]]:
    """Every product, and whether goals ask for it. None asks for a decoy."""
    for department in DEPARTMENTS:
        for kind in department.kinds:
            lines = rng.sample(phrases.SERIES, _ORIGINALS_PER_KIND)
            originals = [_draw_product(rng, department, kind, series) for series in lines]
            for original in originals:
                yield original, True
            for original in originals[:_DECOYS_PER_KIND]:
                yield _draw_decoy(rng, original), False


def _draw_product(rng: random.Random, department: Department, kind: ProductKind, series: str) -> SampleProduct:
    """A random product of this kind and series."""
    attributes = tuple(rng.sample(kind.attributes, rng.randint(2, 4)))
    options = _draw_options(rng, kind)
    low = rng.randint(*kind.dollars) * 100 + rng.choice((0, 49, 50, 95, 99))
    has_price_range = bool(options) and rng.random() < 0.35
    return SampleProduct(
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


def _draw_options(rng: random.Random, kind: ProductKind) -> dict[str, tuple[str, ...]]:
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


def _draw_decoy(rng: random.Random, original: SampleProduct) -> SampleProduct:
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


def _synthetic_instruction(rng: random.Random, product: SampleProduct) -> dict[str, Any]:
    """The keys of an attribute entry that give one goal for each combination of options."""
    # The title's attribute is always wanted, so that a decoy without it is a wrong purchase.
    wanted = list(product.attributes[: rng.randint(1, 3)])
    return {"instruction": f"Find me {', '.join(wanted)} {product.kind.plural}", "instruction_attributes": wanted}


def _human_style_instruction(rng: random.Random, product: SampleProduct) -> dict[str, Any]:
    """An entry of the instruction file: freely phrased, and silent about some option groups."""
    wanted = rng.sample(product.attributes, rng.randint(1, 2))
    chosen = {}
    for name, values in product.options.items():
        if rng.random() < 0.8:
            chosen[name.lower()] = rng.choice(values).lower()
    kind = product.kind.nickname if rng.random() < 0.3 else product.kind.name.lower()
    thing = rng.choice(phrases.THINGS).format(attributes=listed(wanted), kind=kind)
    options = ""
    if chosen:
        options = rng.choice(phrases.OPTION_CLAUSES).format(
            values=listed(list(chosen.values())),
            named=listed([f"the {value} {name}" for name, value in chosen.items()]),
        )
    return {
        "instruction": rng.choice(phrases.REQUESTS).format(thing=f"{_article(thing)} {thing}", options=options),
        "instruction_attributes": wanted,
        # As the item page spells them.
        "instruction_options": [without_slashes(value) for value in chosen.values()],
    }


def _article(phrase: str) -> str:
    return "an" if phrase[0] in "aeiou" and not phrase.startswith("usb") else "a"
