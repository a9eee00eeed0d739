"""The verdict on a classic episode. It shows the hidden goal, so it is for people and never for an agent."""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.core.page import Observation
from shopfloor.core.results import Failure, Outcome, Result
from shopfloor.suites.classic.state import State
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import StrictVerdict, listed_value

_TYPE_REASONS = {
    1.0: "it counts as the same kind of product",
    0.5: "its title shares few nouns with the target's, and its category differs",
    0.1: "its title shares almost no noun with the target's",
    0.0: "its title shares no noun with the target's",
}


def outcome_of(shop: Storefront, state: State) -> Outcome:
    if not state.done:
        return Outcome(0.0, False, {})
    scored = shop.match_state(state) if shop.reward == "classic" else shop.verdict(state)
    return Outcome(state.reward, state.reward == 1.0, scored.parts)


def judge(shop: Storefront, state: State) -> Result:
    outcome, verdict = outcome_of(shop, state), shop.verdict(state)
    classic_reward = None
    if shop.reward != "classic":
        classic_reward = shop.match_state(state).reward if state.done else 0.0
    return Result(
        outcome.reward,
        outcome.success,
        failures=[Failure(failure.kind, str(failure)) for failure in verdict.failures],
        parts=dict(outcome.parts),
        explanation=_explain(shop, state, verdict) if state.done else [],
        strict_success=verdict.passed,
        purchased=state.asin if state.done else None,
        classic_reward=classic_reward,
    )


def first_mistake(shop: Storefront, state: State, result: Result, observations: Sequence[Observation]) -> str:
    """The earliest thing that went wrong, by the kinds of requirement that the strict verdict found unmet."""
    if not state.done:
        return "no_purchase"
    goal, missed = shop.tasks[state.task], {failure.kind for failure in result.failures}
    if missed and state.asin != goal.asin:
        offered = [value for _, values in shop.pack.product(state.asin or "").options for value in values]
        lacks_option = any(listed_value(wanted, offered) is None for wanted in goal.options)
        if lacks_option or missed & {"type", "attribute"}:
            was_listed = any(goal.asin.lower() in observation.clickables for observation in observations)
            return "wrong_product" if was_listed else "target_never_in_results"
    if "option" in missed:
        return "wrong_option"
    # What is left is a right purchase that the reward denies, or the target lacking what its own goal asks for.
    return "over_budget" if "price" in missed else "denied_by_the_reward"


def _explain(shop: Storefront, state: State, verdict: StrictVerdict) -> list[str]:
    result = "passed" if verdict.passed else "failed"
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
    return [*lines, *checks, f"Strict verdict: {result}", f"Reward: {state.reward:.4g}"]


def _check_line(met: bool, requirement: str) -> str:
    return f"  {'met   ' if met else 'missed'}  {requirement}"


def _classic_lines(shop: Storefront, state: State) -> list[str]:
    goal = shop.tasks[state.task]
    match = shop.match_state(state)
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
