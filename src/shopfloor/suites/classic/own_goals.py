"""Goals of a user's own, and their verdict. Each states all that is checked, and any purchase that meets it passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.checks import Check
from shopfloor.data.draws import NO_CAP
from shopfloor.data.money import money
from shopfloor.data.product import BRAND, CATEGORY, FEATURES, TAGS, Product
from shopfloor.search.stemmer import stem
from shopfloor.storefront.offers import Offer, listed_value, plain_spelling
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.strict import Verdict, states_attribute

YES, NO = "yes", "no"
_WORD = re.compile(r"\w+")
# What follows one of these in a title only qualifies the product: a "Strap for Bags" is no bag.
_END_OF_NAME = re.compile(r"\s(?:with|for|in|by|[-–—|])\s|[,:(]", re.IGNORECASE)
# "Navy blue" is blue and "full-grain leather" is leather, but "x-large" is not large.
_NARROWED = ("color", "material", "fabric")


class Want(NamedTuple):
    """A fact or an option that a purchase must have, such as `("color", "blue")`."""

    name: str
    value: str
    is_option: bool = False


@dataclass(frozen=True, slots=True)
class OwnGoal(Goal):
    """A goal that names a kind of product or the accepted ones, with the facts, options and price that it wants."""

    # A type of product or a product's name. Without one, only the `accepted` products pass.
    kind: str
    accepted: tuple[str, ...]
    wants: tuple[Want, ...]
    max_cents: int | None

    @classmethod
    def of(
        cls, index: int, instruction: str, asins: Sequence[str], kind: str, wants: Sequence[Want], max_cents: int | None
    ) -> OwnGoal:
        """A goal of these parts. `asins` are the products that pass or, with a `kind`, the one it was written for."""
        options = [want for want in wants if want.is_option]
        return cls(
            index,
            instruction,
            asins[0],
            attributes=tuple(want.value for want in wants if not want.is_option),
            options=tuple(want.value for want in options),
            option_names=tuple(want.name for want in options),
            price_cap=NO_CAP if max_cents is None else max_cents / 100,
            weight=1.0,
            kind=kind,
            accepted=() if kind else tuple(asins),
            wants=tuple(wants),
            max_cents=max_cents,
        )


class OwnGoals(Goals):
    """Equally weighted goals in a given order, each made on demand. `positions` holds each one's product."""

    are_own = True

    def __init__(self, positions: NDArray[np.int32], make: Callable[[int], OwnGoal]) -> None:
        super().__init__(positions, np.arange(len(positions) + 1), np.ones(len(positions), np.int8))
        self._make = make

    def _make_goal(self, index: int) -> OwnGoal:
        return self._make(index)


def judge_own(goal: OwnGoal, bought: Product, chosen: Mapping[str, str], cents: int) -> Verdict:
    """The verdict on a purchase with these options, at this price."""
    is_right = is_kind(bought, goal.kind) if goal.kind else bought.asin in goal.accepted
    limit = "no limit" if goal.max_cents is None else f"at most {money(goal.max_cents, bought.currency)}"
    is_affordable = goal.max_cents is None or cents <= goal.max_cents
    return Verdict(
        (
            Check("type", goal.kind or " or ".join(goal.accepted), bought.title, is_right),
            *[_check(want, bought, chosen) for want in goal.wants],
            Check("price", limit, money(cents, bought.currency), is_affordable),
        )
    )


def _check(want: Want, bought: Product, chosen: Mapping[str, str]) -> Check:
    passed = meets(want, bought, chosen)
    values = [value for name, value in (*chosen.items(), *bought.facts) if same_name(name, want.name)]
    found = ", ".join(values) or ("stated" if passed else "not stated")
    return Check("option" if want.is_option else "attribute", f"{want.name} = {want.value}", found, passed)


def passing_choice(goal: OwnGoal, product: Product, offer: Offer) -> dict[str, str] | None:
    """Options with which buying this product passes, if any do."""
    asked = {}
    for group, values in product.options:
        for want in goal.wants:
            if same_name(group, want.name) and (value := listed_value(want.value, values)) is not None:
                asked[group] = value
    for required, variant in offer.purchases(asked):
        chosen = asked | required
        if judge_own(goal, product, chosen, variant.cents).passed:
            return chosen
    return None


def is_kind(bought: Product, kind: str) -> bool:
    """Whether the shop files the product under this kind, or its title calls it that."""
    categories = [value for name, value in bought.facts if name == CATEGORY]
    is_named = bought.title == kind or _stems(bought.title) == _stems(kind) != ()
    return is_named or any(ends_with(text, kind) for text in (name_in(bought.title), *categories))


def name_in(title: str) -> str:
    """The part of a title that says what the product is."""
    return _END_OF_NAME.split(title, maxsplit=1)[0]


def ends_with(text: str, ending: str) -> bool:
    """Whether a text ends with these words, whatever their number or hyphens: `Blue T-Shirt` ends with `Tshirts`."""
    words = _stems(text)
    wanted = "".join(_stems(ending))
    return text == ending or any("".join(words[start:]) == wanted for start in range(len(words)))


def meets(want: Want, bought: Product, chosen: Mapping[str, str]) -> bool:
    """Whether a purchase has what is wanted: by its choice in that group, else by its facts, else by its text."""
    for group, values in bought.options:
        if same_name(group, want.name):
            exact = listed_value(want.value, values)
            return chosen.get(group) == exact if exact is not None else _has(want, chosen.get(group, ""))
    stated = [value for name, value in bought.facts if same_name(name, want.name)]
    if any(_has(want, value) for value in stated):
        return True
    if want.value in (YES, NO):
        return not stated and states_attribute(bought, want.name) == (want.value == YES)
    needs_a_field = "size" in want.name or want.name == TAGS or (stated and want.name == BRAND)
    if needs_a_field or not is_wordy(want.value):
        return False
    if listed_value(want.value, [value for _, values in bought.options for value in values]) is not None:
        return listed_value(want.value, chosen.values()) is not None
    # No list of features is complete. Any other fact that the product states outranks its description.
    if stated and not want.name.startswith(FEATURES):
        bought = bought._replace(description="", bullets=())
    return states_attribute(bought, want.value)


def is_wordy(value: str) -> bool:
    """Whether a text that holds this value would mean it, unlike `m` or `10`."""
    return sum(map(str.isalpha, value)) >= 3


def same_name(one: str, other: str) -> bool:
    """Whether two names of a fact or a group differ only in case, number or the spelling of colour."""
    return _stems(one.replace("colour", "color")) == _stems(other.replace("colour", "color"))


def _has(want: Want, value: str) -> bool:
    if plain_spelling(value) == plain_spelling(want.value):
        return True
    return any(same_name(want.name, name) for name in _NARROWED) and ends_with(value, want.value)


@lru_cache(maxsize=8192)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _WORD.findall(text.casefold().replace("_", " "))))
