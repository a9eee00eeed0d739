"""Goals of a user's own, and their verdict. Each states all that is checked, and any purchase that meets it passes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.core.checks import Check
from shopfloor.data.draws import NO_CAP
from shopfloor.data.money import money
from shopfloor.data.product import BRAND, FEATURES, TAGS, Product
from shopfloor.storefront.offers import Offer, listed_value, plain_spelling
from shopfloor.storefront.scales import read_size
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.product_words import SIZE, ends_with, is_kind, plain_labels, relabelled, stems
from shopfloor.suites.classic.strict import Verdict, states_attribute

YES, NO = "yes", "no"
# What a task of level 2 has its shopper compare.
CHEAPEST, DEAREST = "cheapest", "dearest in budget"
LARGEST, SECOND_CHOICE, OTHER_BRAND = "largest size", "second choice", "other brand"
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

    # A type of product or, if it `is_named`, a whole title. Without one, only the `accepted` products pass.
    kind: str
    accepted: tuple[str, ...]
    wants: tuple[Want, ...]
    # The budget. Where the cheapest is asked for, it is the lowest price, which the instruction does not give.
    max_cents: int | None
    # Where the dearest within the budget is asked for, its price.
    min_cents: int = 0
    is_named: bool = False
    excluded_brand: str = ""
    comparison: str = ""
    # None for the task of a file.
    level: int | None = None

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
    wants = goal.wants
    # A generated instruction is in a shopper's words, which no product's own labels and spellings may defeat.
    if goal.level is not None:
        labels = plain_labels(bought)
        chosen = {labels.get(group, group): value for group, value in chosen.items()}
        bought = relabelled(bought)
        wants = tuple(as_listed(want, bought, chosen.get(SIZE, "")) for want in wants)
    checks = [Check("type", goal.kind or " or ".join(goal.accepted), bought.title, is_right_product(goal, bought))]
    checks += [_check(want, bought, chosen) for want in wants]
    if goal.excluded_brand:
        brand = _check(Want(BRAND, goal.excluded_brand), bought, chosen)
        checks.append(Check("attribute", f"brand is not {goal.excluded_brand}", brand.found, not brand.passed))
    return Verdict((*checks, _price_check(goal, cents, bought.currency)))


def is_right_product(goal: OwnGoal, bought: Product) -> bool:
    """Whether a product is of the type that the goal asks for, whatever its options."""
    if goal.is_named:
        return plain_spelling(bought.title) == plain_spelling(goal.kind)
    return is_kind(bought, goal.kind) if goal.kind else bought.asin in goal.accepted


def _price_check(goal: OwnGoal, cents: int, currency: str) -> Check:
    paid = money(cents, currency)
    if goal.max_cents is None:
        return Check("price", "no limit", paid, passed=True)
    if goal.comparison == DEAREST:
        expected = f"the highest within the budget, {money(goal.min_cents, currency)}"
        return Check("price", expected, paid, goal.min_cents <= cents <= goal.max_cents)
    bound = "the lowest," if goal.comparison == CHEAPEST else "at most"
    return Check("price", f"{bound} {money(goal.max_cents, currency)}", paid, cents <= goal.max_cents)


def as_listed(want: Want, product: Product, chosen_size: str = "") -> Want:
    """The want with a size as this product spells it, such as `medium` for `m`. Of two spellings, the chosen one."""
    size = read_size(want.value) if want.name == SIZE else None
    if size is not None and read_size(chosen_size) == size:
        return want._replace(value=chosen_size)
    listed = [*dict(product.options).get(SIZE, ()), *(value.lower() for name, value in product.facts if name == SIZE)]
    if size is None or want.value in listed:
        return want
    return want._replace(value=next((value for value in listed if read_size(value) == size), want.value))


def _check(want: Want, bought: Product, chosen: Mapping[str, str]) -> Check:
    passed = meets(want, bought, chosen)
    values = [value for name, value in (*chosen.items(), *bought.facts) if same_name(name, want.name)]
    found = ", ".join(values) or ("stated" if passed else "not stated")
    return Check("option" if want.is_option else "attribute", f"{want.name} = {want.value}", found, passed)


def passing_choice(goal: OwnGoal, product: Product, offer: Offer) -> dict[str, str] | None:
    """Options with which buying this product passes, if any do."""
    labels = {} if goal.level is None else plain_labels(product)
    asked = {}
    for group, values in product.options:
        for want in goal.wants:
            is_its_group = same_name(labels.get(group, group), want.name)
            if is_its_group and (value := listed_value(want.value, values)) is not None:
                asked[group] = value
    for required, variant in offer.purchases(asked):
        chosen = asked | required
        if judge_own(goal, product, chosen, variant.cents).passed:
            return chosen
    return None


def may_meet_a_want(goal: OwnGoal, product: Product) -> Callable[[str], bool]:
    """A test of a product's option values. `judge_own` treats all that fail it alike, apart from their price."""
    wants = [*goal.wants, *(as_listed(want, relabelled(product)) for want in goal.wants)]
    wants.append(Want(BRAND, goal.excluded_brand))
    sizes = [size for want in goal.wants if want.name == SIZE and (size := read_size(want.value)) is not None]

    def may_meet(value: str) -> bool:
        if sizes and read_size(value) in sizes:
            return True
        return any(_has(want, value) or listed_value(want.value, [value]) is not None for want in wants)

    return may_meet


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
    return stems(one.replace("colour", "color")) == stems(other.replace("colour", "color"))


def _has(want: Want, value: str) -> bool:
    if plain_spelling(value) == plain_spelling(want.value):
        return True
    return any(same_name(want.name, name) for name in _NARROWED) and ends_with(value, want.value)
