"""What each task allows at best, whether its instruction states it all, and whether a search finds the target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from shopfloor.core.results import Audit
from shopfloor.data.product import Product
from shopfloor.storage.caches import Memo
from shopfloor.storefront.audit import search_audit, search_report
from shopfloor.storefront.state import ITEM, State
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.reward import has_attribute, match_options
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import judge_options, states_attribute
from shopfloor.suites.classic.unstated import unstated_report, unstated_summary

# Up to this size every product is tried. Beyond it, those that the instruction or the target's title finds.
EXHAUSTIVE_PRODUCTS = 5_000
_CACHED = 1024


def audit_tasks(shop: Storefront, tasks: Iterable[int]) -> Audit:
    rows = list(map(_Purchases(shop).row, tasks))
    audit = search_audit(rows, every_product_tried=len(shop.pack) <= EXHAUSTIVE_PRODUCTS)
    counts = unstated_summary(rows)
    return Audit(
        audit.summary | counts,
        rows,
        audit.columns | {"stated": "All stated"},
        f"{audit.conclusion} In {counts['unstated']:,}, a wanted option or attribute shares no word with the "
        f"instruction; {counts['unstated_by_spelling']:,} of those may differ only in spelling.",
    )


class _Purchases:
    """Finds a task's best purchase under the shop's reward, and scores it by clicking."""

    def __init__(self, shop: Storefront) -> None:
        self._shop = shop
        self._is_classic = shop.reward == "classic"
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
        return self._catalogue or [*self._shop.search(goal.instruction), *self._shop.search(target.title)]

    def _has(self, product: Product, wanted: str) -> bool:
        return product.asin in self._holders[wanted] if self._catalogue else self._reads(product, wanted)

    def _find_holders(self, wanted: str) -> set[str]:
        return {product.asin for product in self._catalogue or () if self._reads(product, wanted)}

    def _reads(self, product: Product, wanted: str) -> bool:
        return (has_attribute if self._is_classic else states_attribute)(product, wanted)

    def _buy(self, goal: Goal, product: Product) -> State:
        # For each set of wanted options that can be met together, values that meet it.
        routes: dict[frozenset[int], tuple[str, ...]] = {frozenset(): ()}
        for group, values in self._choices[product.asin].items():
            # Of values that meet the same wants, one that the goal names is kept.
            useful = {self._met(goal, product, group, v): v for v in sorted(values, key=goal.options.__contains__)}
            routes = {met | more: (*chosen, v) for met, chosen in routes.items() for more, v in useful.items()} | routes
        state = State(goal.index, "audit", ITEM, asin=product.asin)
        for name in (*routes[max(routes, key=len)], "buy now"):
            state = self._shop.step(state, f"click[{name}]")
        return state

    def _met(self, goal: Goal, product: Product, group: str, value: str) -> frozenset[int]:
        if self._is_classic:
            flags: Iterable[bool] = match_options([value], goal.options, goal.option_names)
        else:
            flags = [each.met for each in judge_options(goal, product, {group: value})]
        return frozenset(number for number, met in enumerate(flags) if met)

    def _clickable_options(self, asin: str) -> dict[str, list[str]]:
        """By group, the values that a click does choose: not those that are named like a button or a later group's."""
        item = State(0, "audit", ITEM, asin=asin)
        groups: dict[str, list[str]] = {}
        for name in self._shop.page(item).clickables:
            if name != "buy now":
                for group, value in self._shop.step(item, f"click[{name}]").options:
                    groups.setdefault(group, []).append(value)
        return groups
