"""The properties in which listings differ, with the words that listings and customers use for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import sqrt
from typing import NamedTuple

# Each unit's size in the first unit of its table.
LENGTH = {"cm": 1.0, "in": 2.54, "mm": 0.1, "m": 100.0}
VOLUME = {"ml": 1.0, "fl oz": 29.5735, "L": 1000.0}
MASS = {"g": 1.0, "oz": 28.3495, "kg": 1000.0, "lb": 453.592}
TIME = {"hours": 1.0, "minutes": 1 / 60}
# A unit is used only for amounts that people would write in it.
_USUAL_NUMBERS = (0.2, 990)

_SYNONYMS = {
    "blue": ("navy", "cobalt blue"),
    "green": ("emerald", "forest green"),
    "red": ("crimson", "scarlet"),
    "grey": ("slate grey", "ash grey"),
    "linen": ("woven flax",),
    "wool": ("merino", "lambswool"),
    "leather": ("full-grain cowhide",),
    "steel": ("18/8 stainless",),
    "ceramic": ("stoneware", "porcelain"),
    "glass": ("borosilicate",),
    "plastic": ("polypropylene",),
    "wood": ("solid oak", "solid beech"),
    "striped": ("pinstripes",),
    "dotted": ("polka dots",),
    "floral": ("flower print",),
    "plain": ("no pattern",),
    "glossy": ("high-shine finish",),
    "round": ("circular",),
}


class Wish(NamedTuple):
    """What a customer may ask of a facet. The words complete "It must be ..."."""

    allowed: frozenset[str]
    words: str


@dataclass(frozen=True, eq=False)
class Facet:
    """One property of a type of product. It has a few values, and a listing has exactly one of them."""

    topic: str
    # The ways in which a listing states each value.
    phrases: Mapping[str, tuple[str, ...]]
    wishes: tuple[Wish, ...]
    # Text that names a value which the listing does not have.
    mentions: tuple[str, ...] = ()
    # What the product has to fit, such as a phone.
    device: str = ""

    @property
    def values(self) -> list[str]:
        return list(self.phrases)

    def wish_for(self, value: str) -> Wish | None:
        """The wish that only this value meets."""
        return next((wish for wish in self.wishes if wish.allowed == {value}), None)


def choice(topic: str, values: str, wish: str = "{}", forms: Sequence[str] = ("{}",), *mentions: str) -> Facet:
    """A facet with named values, which are comma-separated. A customer wants one, either of two, or all but one."""
    names = values.split(", ")
    phrases = {name: (*(form.format(name) for form in forms), *_SYNONYMS.get(name, ())) for name in names}
    wishes = [Wish(frozenset({name}), wish.format(name)) for name in names]
    wishes += [Wish(frozenset(pair), wish.format(" or ".join(pair))) for pair in combinations(names, 2)]
    wishes += [Wish(frozenset(names) - {name}, f"not {wish.format(name)}") for name in names]
    return Facet(topic, phrases, tuple(wishes), mentions)


def flag(topic: str, wish: str, yes: Sequence[str], no: Sequence[str]) -> Facet:
    return Facet(topic, {"yes": (wish, *yes), "no": tuple(no)}, (Wish(frozenset({"yes"}), wish),))


def fit(device: str, models: str) -> Facet:
    names = models.split(", ")
    phrases = {name: (f"fits the {name} only", f"only for the {name}") for name in names}
    wishes = tuple(Wish(frozenset({name}), f"made for the {name}") for name in names)
    return Facet("fit", phrases, wishes, ("not for the {}", "we also make one for the {}"), device)


def allergens(**sources: str) -> Facet:
    """Each keyword is an allergen, with an ingredient that holds it."""
    phrases: dict[str, tuple[str, ...]] = {"none": ("allergen-free", "no allergens")}
    for name, ingredient in sources.items():
        phrases[name] = (f"contains {name} (no other allergen)", f"made with {ingredient} (no other allergen)")
    wishes = tuple(Wish(frozenset(phrases) - {name}, f"free of {name}") for name in sources)
    return Facet("allergens", phrases, wishes)


def measure(topic: str, units: Mapping[str, float], listed: str, wished: str, amounts: Sequence[int]) -> Facet:
    """A facet with a few amounts. A customer's limit lies halfway between two, so that rounding never matters."""
    phrases = {str(amount): tuple(map(listed.format, _written(amount, units, 3))) for amount in amounts}
    names, wishes = list(phrases), []
    limits = [list(_written(sqrt(low * high), units, 2)) for low, high in pairwise(amounts)]
    for above, written in enumerate(limits, 1):
        wishes += [Wish(frozenset(names[above:]), f"at least {limit} {wished}") for limit in written]
        wishes += [Wish(frozenset(names[:above]), f"at most {limit} {wished}") for limit in written]
    wishes.append(Wish(frozenset(names[1:-1]), f"from {limits[0][0]} to {limits[-1][0]} {wished}"))
    return Facet(topic, phrases, tuple(wishes))


def _written(amount: float, units: Mapping[str, float], digits: int) -> Iterator[str]:
    least, most = _USUAL_NUMBERS
    for position, (unit, size) in enumerate(units.items()):
        if position == 0 or least <= amount / size <= most:
            yield f"{float(f'{amount / size:.{digits}g}'):g} {unit}"
