"""An episode's reward, in words. This shows the hidden goal, so it is for people and never for an agent."""

from __future__ import annotations

from typing import Any

from shopfloor.shop.shop import Shop
from shopfloor.shop.state import State
from shopfloor.shop.suite import Suite

SAMPLE_NOTICE = "This is the built-in sample, a generated catalogue: these results are not WebShop scores."
_TYPE_REASONS = {
    1.0: "it counts as the same kind of product",
    0.5: "its title shares few nouns with the target's, and its category differs",
    0.1: "its title shares almost no noun with the target's",
    0.0: "its title shares no noun with the target's",
}


def explain_reward(shop: Suite[Any], state: Any, verdict: Any = None) -> list[str]:
    """Lines that explain the reward of a finished episode, in either suite. `verdict` is its own, if at hand."""
    verdict = shop.verdict(state) if verdict is None else verdict
    result = "passed" if verdict.passed else "failed"
    reward = f"Reward: {state.reward:.4g}"
    if not isinstance(shop, Shop):
        return [f"Final-state check: {result}", *(f"  {failure}" for failure in verdict.failures), reward]
    goal, bought = shop.tasks[state.task], shop.pack.product(state.asin or "")
    chosen = ", ".join(f"{group}: {value}" for group, value in state.options) or "none"
    lines = [
        f"Bought: {bought.asin} {bought.title} (options: {chosen})",
        f"Target: {goal.asin} {shop.pack.product(goal.asin).title}",
    ]
    if shop.reward == "classic":
        strict = ", ".join([result, *(f"missed {failure}" for failure in verdict.failures)])
        return [*lines, *_classic_lines(shop, state), f"Strict verdict: {strict}"]
    checks = [_check_line(each.met, str(each)) for each in verdict.requirements]
    return [*lines, *checks, f"Strict verdict: {result}", reward]


def _check_line(met: bool, requirement: str) -> str:
    return f"  {'met   ' if met else 'missed'}  {requirement}"


def _classic_lines(shop: Shop, state: State) -> list[str]:
    goal = shop.tasks[state.task]
    match = shop.match(state.task, state.asin or "", [value for _, value in state.options])
    cap = f"at most ${goal.price_cap:.2f}" if goal.has_price_cap else "no limit"
    checks = [
        *((met, f"attribute: {name}") for name, met in zip(goal.attributes, match.attributes, strict=True)),
        *((met, f"option: {value}") for value, met in zip(goal.options, match.options, strict=True)),
        (match.within_budget, f"price: ${shop.price(match.bought.asin):.2f}, {cap}"),
    ]
    return [
        *(_check_line(met, requirement) for met, requirement in checks),
        f"Type factor {match.type_factor}: {_TYPE_REASONS[match.type_factor]}.",
        f"Reward: {sum(met for met, _ in checks)} of {len(checks)} met x {match.type_factor} = {state.reward:.4g}",
    ]
