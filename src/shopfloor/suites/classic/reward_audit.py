"""How often each reward denies an exact purchase, and how often it accepts a wrong option."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from shopfloor.data.product import Product
from shopfloor.storefront.labels import listed_value
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.reward import match_options
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import judge_options, judge_purchase

_EXAMPLES = 3


@dataclass
class _Faults:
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
    """Buy each task's target with the options asked for, and then with each of them changed in every way."""
    classic, strict = _Faults(), _Faults()
    exact_purchases = wrong_purchases = 0
    for task in tasks:
        goal = shop.tasks[task]
        target = shop.pack.product(goal.asin)
        exact = _exact_options(goal, target)
        wrong = list(_one_option_changed(target, exact))
        exact_purchases += 1
        wrong_purchases += len(wrong)
        accepted = [chosen for chosen in wrong if all(match_options(chosen.values(), goal.options, goal.option_names))]
        classic.add(goal, shop.match(task, goal.asin, exact.values()).reward, exact, accepted)
        accepted = [chosen for chosen in wrong if all(each.met for each in judge_options(goal, target, chosen))]
        strict.add(
            goal, float(judge_purchase(goal, target, target, shop.price(goal.asin), exact).passed), exact, accepted
        )
    totals = {"exact_purchases": exact_purchases, "wrong_option_purchases": wrong_purchases}
    return totals | {"classic": asdict(classic), "strict": asdict(strict)}


def _exact_options(goal: Goal, target: Product) -> dict[str, str]:
    if goal.option_names is not None:
        return dict(zip(goal.option_names, goal.options, strict=True))
    exact: dict[str, str] = {}
    for wanted in goal.options:
        listings = ((name, listed_value(wanted, values)) for name, values in target.options if name not in exact)
        exact.update([(name, value) for name, value in listings if value is not None][:1])
    return exact


def _one_option_changed(target: Product, exact: dict[str, str]) -> Iterator[dict[str, str]]:
    for name, values in target.options:
        if name in exact:
            yield from (exact | {name: value} for value in dict.fromkeys(values) if value != exact[name])
