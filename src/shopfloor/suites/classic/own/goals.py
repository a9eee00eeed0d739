"""A goal that states all that is checked, and its verdict. Any purchase that meets the statement passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shopfloor.data.draws import NO_CAP
from shopfloor.data.money import money
from shopfloor.data.pack import Pack
from shopfloor.data.product import BRAND, CATEGORY, FEATURES, TAGS, Product
from shopfloor.data.variants import purchases
from shopfloor.errors import UsageError
from shopfloor.search.stemmer import stem
from shopfloor.storefront.labels import listed_value, plain_spelling
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.strict import Requirement, StrictVerdict, states_attribute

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
    # A type of product or a product's name. Without one, only the `accepted` products pass.
    kind: str
    accepted: tuple[str, ...]
    wants: tuple[Want, ...]
    max_cents: int | None

    @classmethod
    def of(
        cls, index: int, instruction: str, asins: Sequence[str], kind: str, wants: Sequence[Want], max_cents: int | None
    ) -> OwnGoal:
        """`asins` are the products that pass, or with a `kind` the one that the goal was written for."""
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

    def __init__(self, pack: Pack, seed: int, positions: NDArray[np.int32], make: Callable[[int], OwnGoal]) -> None:
        super().__init__(pack, "human", seed)
        self._products, self._count, self._make = positions, len(positions), make
        self._starts, self._weights = np.arange(self._count + 1), np.ones(self._count, np.int8)
        self.order = np.arange(self._count, dtype=np.uint32)

    def own(self, index: int) -> OwnGoal:
        goal = self[index]
        assert isinstance(goal, OwnGoal)
        return goal

    def _make_goal(self, index: int) -> Goal:
        return self._make(index)

    def _require_some(self) -> None:
        if not self._count:
            raise no_tasks(self._pack)


def no_tasks(pack: Pack) -> UsageError:
    return UsageError(
        f"The pack {pack.name} has no tasks, since each of its products is sold out or free. Check the export's "
        "prices and stock, and import it again."
    )


def judge_own(goal: OwnGoal, bought: Product, chosen: Mapping[str, str], cents: int) -> StrictVerdict:
    is_right = is_kind(bought, goal.kind) if goal.kind else bought.asin in goal.accepted
    limit = "no limit" if goal.max_cents is None else f"at most {money(goal.max_cents, bought.currency)}"
    return StrictVerdict(
        (
            Requirement("type", goal.kind or " or ".join(goal.accepted), is_right, bought.title),
            *[_requirement(want, bought, chosen) for want in goal.wants],
            Requirement(
                "price", limit, goal.max_cents is None or cents <= goal.max_cents, money(cents, bought.currency)
            ),
        )
    )


def _requirement(want: Want, bought: Product, chosen: Mapping[str, str]) -> Requirement:
    met = meets(want, bought, chosen)
    values = [value for name, value in (*chosen.items(), *bought.facts) if same_name(name, want.name)]
    found = ", ".join(values) or ("stated" if met else "not stated")
    return Requirement("option" if want.is_option else "attribute", f"{want.name} = {want.value}", met, found)


def passing_choice(goal: OwnGoal, candidate: Product, cents: int) -> dict[str, str] | None:
    """Options with which buying this product passes, if any do. `cents` is its price if it has no variants."""
    for chosen, price in _purchases(goal, candidate, cents):
        if judge_own(goal, candidate, chosen, price).passed:
            return chosen
    return None


def _purchases(goal: OwnGoal, candidate: Product, cents: int) -> Iterator[tuple[dict[str, str], int]]:
    asked = {
        group: value
        for group, values in candidate.options
        for want in goal.wants
        if same_name(group, want.name) and (value := listed_value(want.value, values)) is not None
    }
    if not candidate.variants:
        yield asked, cents
    for chosen, variant in purchases(candidate.options, candidate.variants, asked):
        yield chosen, variant.cents


def is_kind(bought: Product, kind: str) -> bool:
    """Whether the shop files the product under this kind, or its title calls it that."""
    categories = [value for name, value in bought.facts if name == CATEGORY]
    is_named = bought.title == kind or _stems(bought.title) == _stems(kind) != ()
    return is_named or any(ends_with(text, kind) for text in (name_in(bought.title), *categories))


def name_in(title: str) -> str:
    return _END_OF_NAME.split(title, maxsplit=1)[0]


def ends_with(text: str, ending: str) -> bool:
    """By whole words, whatever their number or hyphens: `Blue T-Shirt` ends with `Tshirts`."""
    words, wanted = _stems(text), "".join(_stems(ending))
    return text == ending or any("".join(words[start:]) == wanted for start in range(len(words)))


def meets(want: Want, bought: Product, chosen: Mapping[str, str]) -> bool:
    """A choice in the wanted group decides. Else the product's facts of that name do, and else its text."""
    for group, values in bought.options:
        if same_name(group, want.name):
            exact = listed_value(want.value, values)
            return chosen.get(group) == exact if exact is not None else _has(want, chosen.get(group, ""))
    stated = [value for name, value in bought.facts if same_name(name, want.name)]
    if any(_has(want, value) for value in stated):
        return True
    if want.value in (YES, NO):
        return not stated and states_attribute(bought, want.name) == (want.value == YES)
    if not is_wordy(want.value) or "size" in want.name or want.name == TAGS or (stated and want.name == BRAND):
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
    return _stems(one.replace("colour", "color")) == _stems(other.replace("colour", "color"))


def _has(want: Want, value: str) -> bool:
    if plain_spelling(value) == plain_spelling(want.value):
        return True
    return any(same_name(want.name, name) for name in _NARROWED) and ends_with(value, want.value)


@lru_cache(maxsize=8192)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, _WORD.findall(text.casefold().replace("_", " "))))
