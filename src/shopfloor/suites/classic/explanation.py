"""A purchase explained for a person: what was asked and bought, both verdicts, and why they differ."""

from __future__ import annotations

from collections.abc import Iterator

from shopfloor.core.results import CheckRow, CheckTable
from shopfloor.storefront.similarity import similar
from shopfloor.storefront.state import State
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.reward import Match, as_colour, pair_as_text
from shopfloor.suites.classic.storefront import Storefront
from shopfloor.suites.classic.strict import Requirement, StrictVerdict

_TYPE_REASONS = {
    1.0: "WebShop goes by the title's nouns. The strict check goes by the category, which differs.",
    0.5: "WebShop halves the reward: the title shares few nouns with the target's, and the category differs.",
    0.1: "WebShop pays a tenth: the title shares almost no noun with the target's.",
    0.0: "WebShop pays nothing: the title shares no noun with the target's.",
}
# Each by whether WebShop's reward is the one that accepts it.
_ATTRIBUTE_REASONS = {
    True: "WebShop accepts a similar attribute, part of a word, or a denial. The strict check does not.",
    False: "The product spells it otherwise, and only the strict check ignores case and punctuation.",
}
_PRICE_REASONS = {
    True: "WebShop accepts a price that equals the limit.",
    False: "WebShop has a hidden limit, even where the instruction gives none.",
}


def explain(
    shop: Storefront, state: State, verdict: StrictVerdict, match: Match | None
) -> tuple[list[str], CheckTable]:
    """The lines and the table of a `Result`. Without a `match`, the table has only the strict verdict."""
    goal, bought = shop.tasks[state.task], shop.pack.product(state.asin or "")
    chosen = ", ".join(f"{group}: {value}" for group, value in state.options) or "none"
    lines = [
        f"Bought: {bought.asin} {bought.title} (options: {chosen})",
        f"Target: {goal.asin} {shop.pack.product(goal.asin).title}",
        f"Strict verdict: {'passed' if verdict.passed else 'failed'}",
    ]
    columns = ["Check", "Asked", "Bought", "Strict"]
    rows = [CheckRow([each.kind, each.wanted, each.found, _word(each.met)]) for each in verdict.requirements]
    if match:
        columns.insert(3, "WebShop")
        classic = _classic_verdicts(goal, state, verdict, match)
        rows = [
            CheckRow([*row.cells[:3], word, row.cells[3]], why) for row, (word, why) in zip(rows, classic, strict=True)
        ]
        met = [*match.attributes, *match.options, match.within_budget]
        name = "Reward" if shop.reward == "classic" else "WebShop's reward"
        lines.append(f"{name}: {sum(met)} of {len(met)} met x {match.type_factor} = {match.reward:.4g}")
    if shop.reward != "classic":
        lines.append(f"Reward: {state.reward:.4g}")
    return lines, CheckTable(columns, rows)


def _classic_verdicts(goal: Goal, state: State, verdict: StrictVerdict, match: Match) -> Iterator[tuple[str, str]]:
    """For each requirement, WebShop's verdict, and the reason if it is not the strict one."""
    kind, *others, price = verdict.requirements
    factor, count = match.type_factor, len(match.attributes)
    yield "met" if factor == 1 else f"x {factor}", "" if factor == 1 and kind.met else _TYPE_REASONS[factor]
    for strict, met in zip(others[:count], match.attributes, strict=True):
        yield _word(met), "" if met == strict.met else _ATTRIBUTE_REASONS[met]
    for number, (strict, met) in enumerate(zip(others[count:], match.options, strict=True)):
        yield _word(met), "" if met == strict.met else _option_reason(goal, number, state, strict)
    met = match.within_budget
    yield _word(met), "" if met == price.met else _PRICE_REASONS[met]


def _option_reason(goal: Goal, number: int, state: State, strict: Requirement) -> str:
    wanted = goal.options[number]
    compared = as_colour(wanted) if goal.option_names is None else pair_as_text(goal.option_names[number], wanted)
    if strict.met:
        value = as_colour(strict.found)
        shortened = f"shortens the choice to its colour word, {value}. It " if value != strict.found else ""
        return f'WebShop {shortened}compares "{value}" with "{compared}", and its fuzzy match finds them too unlike.'
    group, value = next((group, value) for group, value in state.options if similar(as_colour(value), compared))
    if value == wanted:
        return f'WebShop accepts "{value}" under "{group}". The strict check needs it offered and chosen in its group.'
    if as_colour(value) == compared != value:
        return f'WebShop keeps only the colour word of "{value}", which is {compared}.'
    return f'WebShop\'s fuzzy match takes "{value}" for "{wanted}".'


def _word(met: bool) -> str:
    return "met" if met else "missed"
