"""The classic suite's audits: what each task allows and states, and how often each reward misjudges a purchase."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from typing import Any

from shopfloor.core.results import Audit
from shopfloor.data.product import Product
from shopfloor.storage.caches import Memo
from shopfloor.storefront.offers import listed_value
from shopfloor.storefront.search import search_audit, search_report
from shopfloor.storefront.state import ITEM, State
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.reward import has_attribute, match_options
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import judge_options, judge_purchase, states_attribute

# Up to this size every product is tried. Beyond it, those that the instruction or the target's title finds.
EXHAUSTIVE_PRODUCTS = 5_000
_CACHED = 1024
_EXAMPLES = 3
_WORD = re.compile(r"[^\W_]+")
# `32gb` is `32 gb`, and `6x9` is `6 by 9`.
_PIECE = re.compile(r"[^\W\d_]{2,}|\d+(?:\.\d+)?")
# Close enough for `gray` and `grey`, and for a plural.
_LEAST_LIKENESS = 0.75


def audit_tasks(shop: Storefront, tasks: Iterable[int]) -> Audit:
    """For each of WebShop's goals: its best score, its target's rank, and what its instruction leaves out."""
    rows = list(map(_TaskAuditor(shop).row, tasks))
    audit = search_audit(rows, every_product_tried=len(shop.pack) <= EXHAUSTIVE_PRODUCTS)
    counts = unstated_summary(rows)
    return Audit(
        audit.summary | counts,
        rows,
        audit.columns | {"stated": "All stated"},
        f"{audit.conclusion} In {counts['unstated']:,}, a wanted option or attribute shares no word with the "
        f"instruction; {counts['unstated_by_spelling']:,} of those may differ only in spelling.",
    )


def audit_own_tasks(shop: Storefront, oracle_scores: Audit) -> Audit:
    """The audit of a user's own goals: the oracle's score in each, and its product's rank."""
    rows = []
    for row in oracle_scores.tasks:
        goal = shop.tasks[row["task"]]
        rows.append(row | {"asin": goal.asin} | search_report(shop.pack, goal.instruction, [goal.asin]))
    return search_audit(rows)


class _TaskAuditor:
    """Finds a task's best purchase under the shop's reward, and scores it by clicking."""

    def __init__(self, shop: Storefront) -> None:
        self._shop = shop
        self._is_classic = shop.judge.reward == "classic"
        self._choices = Memo(self._clickable_options, _CACHED)
        self._catalogue = list(shop.pack) if len(shop.pack) <= EXHAUSTIVE_PRODUCTS else None
        self._holders = Memo(self._find_holders, _CACHED)

    def row(self, task: int) -> dict[str, Any]:
        goal = self._shop.tasks[task]
        target = self._shop.pack.product(goal.asin)
        best = self._buy(goal, target)
        if best.reward < 1:
            requirements = len(goal.attributes) + len(goal.options) + 1
            for product in self._rivals(goal, target):
                lacking = sum(not self._has(product, wanted) for wanted in goal.attributes)
                if (requirements - lacking) / requirements > best.reward:
                    best = max(best, self._buy(goal, product), key=lambda state: state.reward)
        purchase = {"best_score": best.reward, "best_asin": best.asin, "best_options": dict(best.options)}
        found = search_report(self._shop.pack, goal.instruction, [goal.asin])
        stated = unstated_report(goal.instruction, goal.options, goal.attributes)
        return {"task": task, "asin": goal.asin} | purchase | found | stated

    def _rivals(self, goal: Goal, target: Product) -> Sequence[Product]:
        return self._catalogue or [
            *self._shop.catalogue.search(goal.instruction),
            *self._shop.catalogue.search(target.title),
        ]

    def _has(self, product: Product, wanted: str) -> bool:
        return product.asin in self._holders[wanted] if self._catalogue else self._reads(product, wanted)

    def _find_holders(self, wanted: str) -> set[str]:
        return {product.asin for product in self._catalogue or () if self._reads(product, wanted)}

    def _reads(self, product: Product, wanted: str) -> bool:
        return has_attribute(product, wanted) if self._is_classic else states_attribute(product, wanted)

    def _buy(self, goal: Goal, product: Product) -> State:
        # For each set of wanted options that can be met together, values that meet it.
        routes: dict[frozenset[int], tuple[str, ...]] = {frozenset(): ()}
        for group, values in self._choices[product.asin].items():
            # Of values that meet the same wants, one that the goal names is kept.
            named_last = sorted(values, key=goal.options.__contains__)
            useful = {self._met(goal, product, group, value): value for value in named_last}
            longer = {met | more: (*chosen, value) for met, chosen in routes.items() for more, value in useful.items()}
            routes = longer | routes
        state = State(goal.index, "audit", ITEM, asin=product.asin)
        for name in (*routes[max(routes, key=len)], "buy now"):
            state = self._shop.step(state, f"click[{name}]")
        return state

    def _met(self, goal: Goal, product: Product, group: str, value: str) -> frozenset[int]:
        if self._is_classic:
            flags: Iterable[bool] = match_options([value], goal.options, goal.option_names)
        else:
            flags = [check.passed for check in judge_options(goal, product, {group: value})]
        return frozenset(number for number, met in enumerate(flags) if met)

    def _clickable_options(self, asin: str) -> dict[str, list[str]]:
        """By group, the values that a click does choose: not those that are named like a button or a later group's."""
        item = State(0, "audit", ITEM, asin=asin)
        groups: dict[str, list[str]] = {}
        for name in self._shop.pages[item].clickables:
            if name != "buy now":
                for group, value in self._shop.step(item, f"click[{name}]").options:
                    groups.setdefault(group, []).append(value)
        return groups


def unstated_report(instruction: str, options: Iterable[str], attributes: Iterable[str]) -> dict[str, Any]:
    """The wanted options and attributes that share no word with the instruction. An agent meets them only by luck.

    `stated` is `yes` if there are none, `spelling` if each is near a word of the instruction, and else `no`.
    """
    text = instruction.casefold()
    missing = {
        "unstated_options": [each for each in options if not _shares_a_word(each.casefold(), text)],
        "unstated_attributes": [each for each in attributes if not _shares_a_word(each.casefold(), text)],
    }
    near = [_is_near(each.casefold(), text) for wanted in missing.values() for each in wanted]
    if not near:
        return {"stated": "yes", **missing}
    return {"stated": "spelling" if all(near) else "no", **missing}


def unstated_summary(rows: Sequence[dict[str, Any]]) -> dict[str, int]:
    """The counts of tasks, from rows that each have an `unstated_report`."""
    return {
        "unstated": sum(row["stated"] != "yes" for row in rows),
        "unstated_option": sum(bool(row["unstated_options"]) for row in rows),
        "unstated_attribute": sum(bool(row["unstated_attributes"]) for row in rows),
        "unstated_by_spelling": sum(row["stated"] == "spelling" for row in rows),
    }


def _shares_a_word(wanted: str, instruction: str) -> bool:
    words = _WORD.findall(wanted)
    return not set(words).isdisjoint(_WORD.findall(instruction)) if words else wanted in instruction


def _is_near(wanted: str, instruction: str) -> bool:
    stated = _PIECE.findall(instruction)
    pieces = _PIECE.findall(wanted)
    if not set(pieces).isdisjoint(stated):
        return True
    # `light weight` is near `lightweight`. Numbers are equal or different, and so are short words.
    words = [word for word in (*pieces, "".join(pieces)) if word.isalpha() and len(word) > 3]
    return any(
        get_close_matches(word, [each for each in stated if each[0] == word[0]], 1, _LEAST_LIKENESS) for word in words
    )


@dataclass
class _RewardFaults:
    exact_denied: int = 0
    wrong_option_accepted: int = 0
    goals_accepting_wrong_option: int = 0
    examples: dict[str, list[dict[str, Any]]] = field(
        default_factory=lambda: {"exact_denied": [], "wrong_option_accepted": []}
    )

    def add(self, goal: Goal, exact_score: float, exact: Mapping[str, str], accepted: list[dict[str, str]]) -> None:
        self.exact_denied += exact_score < 1
        self.wrong_option_accepted += len(accepted)
        self.goals_accepting_wrong_option += bool(accepted)
        about = {"task": goal.index, "asin": goal.asin, "wanted": list(goal.options)}
        if exact_score < 1:
            self._note("exact_denied", about | {"chosen": list(exact.values()), "score": exact_score})
        if accepted:
            self._note("wrong_option_accepted", about | {"chosen": list(accepted[0].values())})

    def _note(self, fault: str, example: dict[str, Any]) -> None:
        if len(self.examples[fault]) < _EXAMPLES:
            self.examples[fault].append(example)


def audit_rewards(shop: Storefront, tasks: Iterable[int]) -> dict[str, Any]:
    """The faults of both rewards, from buying each target with the options asked for, and with each one changed."""
    classic = _RewardFaults()
    strict = _RewardFaults()
    exact_purchases = wrong_purchases = 0
    for task in tasks:
        goal = shop.tasks[task]
        target = shop.pack.product(goal.asin)
        exact = _exact_options(goal, target)
        wrong = list(_one_option_changed(target, exact))
        exact_purchases += 1
        wrong_purchases += len(wrong)
        accepted = [chosen for chosen in wrong if all(match_options(chosen.values(), goal.options, goal.option_names))]
        classic.add(goal, shop.judge.match(task, goal.asin, exact.values()).reward, exact, accepted)
        accepted = [chosen for chosen in wrong if all(check.passed for check in judge_options(goal, target, chosen))]
        verdict = judge_purchase(goal, target, target, shop.catalogue.price(goal.asin), exact)
        strict.add(goal, float(verdict.passed), exact, accepted)
    totals = {"exact_purchases": exact_purchases, "wrong_option_purchases": wrong_purchases}
    return totals | {"classic": asdict(classic), "strict": asdict(strict)}


def _exact_options(goal: Goal, target: Product) -> dict[str, str]:
    if goal.option_names is not None:
        return dict(zip(goal.option_names, goal.options, strict=True))
    exact: dict[str, str] = {}
    for wanted in goal.options:
        for name, values in target.options:
            if name not in exact and (value := listed_value(wanted, values)) is not None:
                exact[name] = value
                break
    return exact


def _one_option_changed(target: Product, exact: dict[str, str]) -> Iterator[dict[str, str]]:
    for name, values in target.options:
        if name in exact:
            yield from (exact | {name: value} for value in dict.fromkeys(values) if value != exact[name])
