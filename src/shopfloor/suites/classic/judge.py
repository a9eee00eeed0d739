"""The verdict on a classic episode. It shows the hidden goal, so it is for people and never for an agent."""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.core.page import PageView
from shopfloor.core.results import Failure, Outcome, Result
from shopfloor.storefront.labels import listed_value
from shopfloor.storefront.state import State
from shopfloor.suites.classic.explanation import explain
from shopfloor.suites.classic.storefront import Storefront


def outcome_of(shop: Storefront, state: State) -> Outcome:
    if not state.done:
        return Outcome(0.0, False, {})
    scored = shop.match_state(state) if shop.reward == "classic" else shop.verdict(state)
    return Outcome(state.reward, state.reward == 1.0, scored.parts)


def judge(shop: Storefront, state: State) -> Result:
    outcome, verdict = outcome_of(shop, state), shop.verdict(state)
    match = shop.match_state(state) if state.done and shop.has_classic_reward else None
    classic_reward = None
    if shop.reward != "classic" and shop.has_classic_reward:
        classic_reward = match.reward if match else 0.0
    lines, table = explain(shop, state, verdict, match) if state.done else ([], None)
    return Result(
        outcome.reward,
        outcome.success,
        failures=[Failure(failure.kind, str(failure)) for failure in verdict.failures],
        parts=dict(outcome.parts),
        explanation=lines,
        table=table,
        strict_success=verdict.passed,
        purchased=state.asin if state.done else None,
        classic_reward=classic_reward,
    )


def first_mistake(shop: Storefront, state: State, result: Result, observations: Sequence[PageView]) -> str:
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
