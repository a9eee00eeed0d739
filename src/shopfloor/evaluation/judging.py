"""What a task was, what an episode earned, and why it failed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from shopfloor.evaluation.episode import Judged, Miss, Step
from shopfloor.scoring.strict import listed_value
from shopfloor.shop.explain import explain_reward
from shopfloor.shop.shop import Shop
from shopfloor.shop.state import State
from shopfloor.shop.suite import Suite


class TaskFacts(NamedTuple):
    task_id: str
    target: str | None
    category: str
    level: int | None = None


def describe_task(suite: Suite[Any], index: int) -> TaskFacts:
    task: Any = suite.tasks[index]
    if isinstance(suite, Shop):
        return TaskFacts(f"webshop_{index:06}_{task.asin}", task.asin, suite.pack.product(task.asin).category)
    return TaskFacts(f"webshop_{index:06}_cart", None, task.kind, task.level)


def judge(suite: Suite[Any], state: Any, steps: Sequence[Step]) -> Judged:
    outcome, verdict = suite.outcome(state), suite.verdict(state)
    misses = [Miss(failure.kind, str(failure)) for failure in verdict.failures]
    if not isinstance(suite, Shop):
        failure = misses[0].kind.replace(" ", "_") if state.done and misses else "not_finished"
    elif state.done:
        failure = _why_no_success(suite, state, steps, {miss.kind for miss in misses})
    else:
        failure = "no_purchase"
    return Judged(
        reward=outcome.reward,
        success=outcome.success,
        strict=verdict.passed,
        misses=misses,
        parts=dict(outcome.parts),
        failure=None if outcome.success else failure,
        purchased=state.asin if isinstance(suite, Shop) and state.done else None,
        explanation=explain_reward(suite, state, verdict) if state.done else [],
        classic_reward=_classic_reward(suite, state) if isinstance(suite, Shop) and suite.reward != "classic" else None,
    )


def _classic_reward(shop: Shop, state: State) -> float:
    chosen = [value for _, value in state.options]
    return shop.match(state.task, state.asin or "", chosen).reward if state.done else 0.0


def _why_no_success(shop: Shop, state: State, steps: Sequence[Step], missed: set[str]) -> str:
    """The earliest thing that went wrong, by the strict verdict's `missed` kinds of requirement."""
    goal = shop.tasks[state.task]
    if not missed:
        return "denied_by_the_reward"
    if state.asin != goal.asin:
        offered = [value for _, values in shop.pack.product(state.asin or "").options for value in values]
        lacks_option = any(listed_value(wanted, offered) is None for wanted in goal.options)
        if lacks_option or missed & {"type", "attribute"}:
            was_shown = any(goal.asin.lower() in step.screen.clickables for step in steps)
            return "wrong_product" if was_shown else "target_never_in_results"
    if "option" in missed:
        return "wrong_option"
    # What is left is the target itself, lacking an attribute that its own goal asks for.
    return "over_budget" if "price" in missed else "denied_by_the_reward"
