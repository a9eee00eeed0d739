"""The reward of a classic episode, and its explanation, which shows the hidden goal and so is never for an agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from shopfloor.core.checks import Check, failures_of, met_or_missed, table_of
from shopfloor.core.page import PageView
from shopfloor.core.results import CheckRow, CheckTable, Outcome, Result
from shopfloor.errors import UsageError
from shopfloor.storage.caches import Memo
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.offers import listed_value
from shopfloor.storefront.similarity import similar
from shopfloor.storefront.state import DONE, State
from shopfloor.suites.classic.goals import Goal, Goals
from shopfloor.suites.classic.natural import NaturalGoal, judge_natural
from shopfloor.suites.classic.own_goals import CHEAPEST, DEAREST, OwnGoal, judge_own
from shopfloor.suites.classic.reward import Match, as_colour, match_purchase, pair_as_text
from shopfloor.suites.classic.strict import NO_PURCHASE, Verdict, judge_purchase

_CACHED_MATCHES = 64
_TYPE_REASONS = {
    1.0: "WebShop goes by the title's nouns. The strict check goes by how the two are filed, which differs.",
    0.5: "WebShop halves the reward: the title shares few nouns with the target's, and the two are filed apart.",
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


class Judge:
    """Judges purchases from a catalogue against its goals. `reward` is `classic`, `strict` or `strict-graded`."""

    def __init__(self, catalogue: Catalogue, goals: Goals, reward: str) -> None:
        self.reward = reward
        self._catalogue = catalogue
        self._pack = catalogue.pack
        self._goals = goals
        # A purchase is scored in its step, and most interfaces then ask for the reward's parts.
        self._matches = Memo(self._match_purchase, _CACHED_MATCHES)

    def score(self, state: State) -> float:
        """The reward of the purchase that ended an episode."""
        return self._reward_of(self._judgement(state))

    def appraise(self, state: State) -> tuple[float, Mapping[str, Any]]:
        """What `score` gives, with the parts of that reward."""
        judgement = self._judgement(state)
        return self._reward_of(judgement), judgement.parts

    def verdict(self, state: State) -> Verdict:
        """The strict verdict on an episode, whatever the reward. One without a purchase fails."""
        if not _has_bought(state):
            return NO_PURCHASE
        goal = self._goals[state.task]
        bought = self._pack.product(state.asin or "")
        if isinstance(goal, OwnGoal):
            offer = self._catalogue.offer(bought.asin)
            chosen = offer.chosen(state.options)
            return judge_own(goal, bought, chosen, offer.cents_of(chosen))
        price = self._catalogue.price(bought.asin)
        if isinstance(goal, NaturalGoal):
            return judge_natural(goal, bought, dict(state.options), price)
        return judge_purchase(goal, self._pack.product(goal.asin), bought, price, dict(state.options))

    def match(self, task: int, asin: str, chosen: Iterable[str] = ()) -> Match:
        """How buying this product with these option values would meet a task, under WebShop's own reward."""
        if self._goals.are_own:
            raise UsageError(
                "WebShop's classic reward needs WebShop's own goals, and these tasks have only the strict one. Use "
                "`shopfloor audit tasks` to check them."
            )
        goal = self._goals[task]
        pack = self._pack
        price = self._catalogue.price(asin)
        return match_purchase(goal, pack.product(goal.asin), pack.product(asin), price, chosen, pack.nouns)

    def outcome(self, state: State) -> Outcome:
        """A state's reward, with its parts."""
        if not state.done:
            return Outcome(0.0, False, {})
        parts = self._judgement(state).parts if _has_bought(state) else {}
        return Outcome(state.reward, state.reward == 1.0, parts)

    def result(self, state: State) -> Result:
        """A state's outcome, with what it failed and, after a purchase, the explanation."""
        verdict = self.verdict(state)
        has_bought = _has_bought(state)
        match = self._match_of(state) if has_bought and not self._goals.are_own else None
        outcome = self.outcome(state)
        classic_reward = None
        if self.reward != "classic" and not self._goals.are_own:
            classic_reward = match.reward if match else 0.0
        return Result(
            outcome.reward,
            outcome.success,
            failures=failures_of(verdict.checks),
            parts=dict(outcome.parts),
            explanation=self._explanation(state, verdict, match) if has_bought else [],
            table=_table(self._goals[state.task], state, verdict, match) if has_bought else None,
            strict_success=verdict.passed,
            purchased=state.asin if has_bought else None,
            classic_reward=classic_reward,
        )

    def first_mistake(self, state: State, result: Result, views: Sequence[PageView]) -> str:
        """The earliest thing that went wrong, by the kinds of check that the strict verdict failed."""
        if not _has_bought(state):
            return "no_purchase"
        goal = self._goals[state.task]
        missed = {failure.kind for failure in result.failures}
        if isinstance(goal, NaturalGoal):
            if "type" in missed:
                return _product_mistake(goal.accepted, views)
        elif missed and state.asin != goal.asin:
            offered = [value for _, values in self._pack.product(state.asin or "").options for value in values]
            lacks_option = any(listed_value(wanted, offered) is None for wanted in goal.options)
            if lacks_option or missed & {"type", "attribute"}:
                return _product_mistake([goal.asin], views)
        if "option" in missed:
            return "wrong_option"
        if "price" in missed and isinstance(goal, OwnGoal) and goal.comparison in (CHEAPEST, DEAREST):
            return "wrong_price"
        # What is left is a right purchase that the reward denies, or the target lacking what its own goal asks for.
        return "over_budget" if "price" in missed else "denied_by_the_reward"

    def _judgement(self, state: State) -> Match | Verdict:
        """What the shop's reward makes of a purchase."""
        return self._match_of(state) if self.reward == "classic" else self.verdict(state)

    def _reward_of(self, judgement: Match | Verdict) -> float:
        if isinstance(judgement, Match):
            return judgement.reward
        return float(judgement.passed) if self.reward == "strict" else judgement.graded

    def _match_of(self, state: State) -> Match:
        return self._matches[state.task, state.asin or "", state.options]

    def _match_purchase(self, purchase: tuple[int, str, tuple[tuple[str, str], ...]]) -> Match:
        task, asin, options = purchase
        return self.match(task, asin, [value for _, value in options])

    def _explanation(self, state: State, verdict: Verdict, match: Match | None) -> list[str]:
        target = self._pack.product(self._goals[state.task].asin)
        bought = self._pack.product(state.asin or "")
        chosen = ", ".join(f"{group}: {value}" for group, value in state.options) or "none"
        lines = [
            f"Bought: {bought.asin} {bought.title} (options: {chosen})",
            f"Target: {target.asin} {target.title}",
            f"Strict verdict: {'passed' if verdict.passed else 'failed'}",
        ]
        # A subclass of the shop may pay another reward, too.
        pays_match = self.reward == "classic" and match is not None and match.reward == state.reward
        if match:
            met = [*match.attributes, *match.options, match.within_budget]
            name = "Reward" if pays_match else "WebShop's reward"
            lines.append(f"{name}: {sum(met)} of {len(met)} met x {match.type_factor} = {match.reward:.4g}")
        if not pays_match:
            lines.append(f"Reward: {state.reward:.4g}")
        return lines


def _has_bought(state: State) -> bool:
    """A subclass of the shop may end an episode on any page, and so without a purchase."""
    return state.done and state.view == DONE


def _product_mistake(right: Iterable[str], views: Sequence[PageView]) -> str:
    was_listed = any(asin.lower() in view.clickables for asin in right for view in views)
    return "wrong_product" if was_listed else "target_never_in_results"


def _table(goal: Goal, state: State, verdict: Verdict, match: Match | None) -> CheckTable:
    """A row for each check. With a `match`, WebShop's verdict stands before the strict one."""
    table = table_of(verdict.checks, ["Check", "Asked", "Bought", "Strict"])
    if match is None:
        return table
    rows = []
    for row, (word, reason) in zip(table.rows, _classic_verdicts(goal, state, verdict, match), strict=True):
        rows.append(CheckRow([*row.cells[:-1], word, row.cells[-1]], reason))
    return CheckTable([*table.columns[:-1], "WebShop", table.columns[-1]], rows)


def _classic_verdicts(goal: Goal, state: State, verdict: Verdict, match: Match) -> Iterator[tuple[str, str]]:
    """For each check, WebShop's verdict, and the reason if it is not the strict one."""
    kind, *others, price = verdict.checks
    factor = match.type_factor
    if factor == 1:
        yield "met", "" if kind.passed else _TYPE_REASONS[factor]
    else:
        yield f"x {factor}", _TYPE_REASONS[factor]
    count = len(match.attributes)
    for check, met in zip(others[:count], match.attributes, strict=True):
        yield met_or_missed(met), "" if met == check.passed else _ATTRIBUTE_REASONS[met]
    for number, (check, met) in enumerate(zip(others[count:], match.options, strict=True)):
        yield met_or_missed(met), "" if met == check.passed else _option_reason(goal, number, state, check)
    met = match.within_budget
    yield met_or_missed(met), "" if met == price.passed else _PRICE_REASONS[met]


def _option_reason(goal: Goal, number: int, state: State, check: Check) -> str:
    wanted = goal.options[number]
    compared = as_colour(wanted) if goal.option_names is None else pair_as_text(goal.option_names[number], wanted)
    if check.passed:
        value = as_colour(check.found)
        shortened = f"shortens the choice to its colour word, {value}. It " if value != check.found else ""
        return f'WebShop {shortened}compares "{value}" with "{compared}", and its fuzzy match finds them too unlike.'
    group, value = next((group, value) for group, value in state.options if similar(as_colour(value), compared))
    if value == wanted:
        return f'WebShop accepts "{value}" under "{group}". The strict check needs it offered and chosen in its group.'
    if as_colour(value) == compared != value:
        return f'WebShop keeps only the colour word of "{value}", which is {compared}.'
    return f'WebShop\'s fuzzy match takes "{value}" for "{wanted}".'
