"""The strict reward: a purchase passes only if its type, every attribute, every option and its price are right."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from shopfloor.core.checks import Check
from shopfloor.data.product import Product
from shopfloor.search.analyzer import analyze
from shopfloor.storefront.offers import listed_value
from shopfloor.suites.classic.goals import Goal

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"[,;:.!?](?:\s|$)")
_DENIED_BEFORE = ("no", "non", "not", "never", "without", "t")  # The last is what is left of "isn't".
# A path of fewer parts, such as "Electronics › Accessories", holds too many kinds of product to name one.
_TELLING_DEPTH = 3
_PART_NAMES = {"r_type": "type", "r_att": "attribute", "r_option": "option", "r_price": "price"}


@dataclass(frozen=True, slots=True)
class Verdict:
    """The strict checks of a purchase: its `type`, each `attribute`, each `option` and its `price`, in this order."""

    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(check.passed for check in self.checks)

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that did not pass."""
        return tuple([check for check in self.checks if not check.passed])

    @property
    def graded(self) -> float:
        """The share of attributes, options and price that are right; 0 for another type. It is 1 only for a pass."""
        is_right_type, *others = [check.passed for check in self.checks]
        return sum(others) / len(others) if is_right_type else 0.0

    @property
    def parts(self) -> dict[str, float]:
        """The share passed of each kind of check, under the names of the classic reward's parts."""
        parts = {}
        for name, kind in _PART_NAMES.items():
            if passed := [check.passed for check in self.checks if check.kind == kind]:
                parts[name] = sum(passed) / len(passed)
        return parts


NO_PURCHASE = Verdict((Check("purchase", "nothing was bought", "", passed=False),))


def judge_purchase(goal: Goal, target: Product, bought: Product, price: float, chosen: Mapping[str, str]) -> Verdict:
    """The verdict on a purchase with a `chosen` value in each option group. `target` is the goal's own product."""
    checks = [_judge_type(goal, target, bought)]
    for wanted in goal.attributes:
        is_stated = states_attribute(bought, wanted)
        checks.append(Check("attribute", wanted, "stated" if is_stated else "not stated", is_stated))
    checks += judge_options(goal, bought, chosen)
    limit = f"lower than ${goal.price_cap:.2f}" if goal.has_price_cap else "no limit"
    checks.append(Check("price", limit, f"${price:.2f}", price < goal.price_cap or not goal.has_price_cap))
    return Verdict(tuple(checks))


def _judge_type(goal: Goal, target: Product, bought: Product) -> Check:
    """The check of the type. If it fails, it names both products in the shortest way that tells them apart."""
    passed = is_same_type(bought, target, goal.instruction)
    for name in (_kind, _category, _category_and_search):
        if passed or name(target) != name(bought):
            return Check("type", name(target), name(bought), passed)
    return Check("type", f"{_category(target)}, as {target.asin}", f"{_category(bought)}, as {bought.asin}", passed)


def is_same_type(bought: Product, target: Product, instruction: str) -> bool:
    """Whether the catalogue files the purchase with the target, or under the very kind that the instruction names."""
    if bought.asin == target.asin:
        return True
    path = _path(bought)
    same_query = bool(target.query) and bought.query == target.query
    if path == _path(target):
        return len(path) >= _TELLING_DEPTH or same_query
    # Synthetic instructions name the target's query, even where the target itself is filed elsewhere.
    named = set(analyze(target.query)) if same_query and target.query in instruction.lower() else set()
    return bool(named) and named <= set(analyze(" ".join(path).lower()))


def states_attribute(product: Product, wanted: str) -> bool:
    """Whether the product lists the attribute, or its text says it in whole words and does not deny it."""
    if wanted in product.attributes:
        return True
    phrase = _words(wanted)
    if not phrase:
        return False
    if phrase in map(_words, product.attributes):
        return True
    longest = max(phrase.split(" "), key=len)
    texts = [text for text in (product.title, *product.bullets, product.description) if longest in text.casefold()]
    if not texts:
        return False
    denials = "".join(f"(?<! {word})" for word in _DENIED_BEFORE)
    said = re.compile(f"{denials} {re.escape(phrase)} (?!free )")
    return any(said.search(f" {_words(clause)} ") for text in texts for clause in _SENTENCE_END.split(text))


def judge_options(goal: Goal, bought: Product, chosen: Mapping[str, str]) -> list[Check]:
    """A check for each option that the goal wants."""
    groups = dict(bought.options)
    spare = [group for group in groups if group not in (goal.option_names or ())]
    checks = []
    for name, wanted in zip(goal.option_names or [None] * len(goal.options), goal.options, strict=True):
        # Human goals name no group, and another product may call it otherwise: "flavor" for "flavor name".
        places = [name] if name in groups else spare
        value = listed_value(wanted, [value for place in places for value in groups[place]])
        # An address can name any value for any group, so a choice counts only in a group that offers it.
        offering = [place for place in places if value in groups[place]]
        met_in = [place for place in offering if chosen.get(place) == value][:1]
        found = ", ".join([chosen[place] for place in met_in or offering or places if place in chosen])
        if name is not None:
            # One choice cannot stand for two of the goal's groups.
            spare = [group for group in spare if group not in met_in]
        asked = wanted if name is None else f"{name} = {wanted}"
        checks.append(Check("option", asked, found or "none chosen", bool(met_in)))
    return checks


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))


def _kind(product: Product) -> str:
    return " › ".join(_path(product)[-2:]) or product.query


def _category(product: Product) -> str:
    return " › ".join(_path(product)) or "no category"


def _category_and_search(product: Product) -> str:
    search = f'the search "{product.query}"' if product.query else "no search"
    return f"{_category(product)}, under {search}"


def _path(product: Product) -> list[str]:
    return [part.strip() for part in product.category_path.split("›") if part.strip()]
