"""The certificate: six claims, proved for each errand."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from shopfloor.core.results import Audit
from shopfloor.suites.errands.drawing.levels import CLEARANCE, MOST_CALLS, SPARE_QUESTIONS
from shopfloor.suites.errands.judge import judge
from shopfloor.suites.errands.market.facets import LENGTH, MASS, TIME, VOLUME
from shopfloor.suites.errands.pricing import quote_of
from shopfloor.suites.errands.proof import flaws
from shopfloor.suites.errands.proof.calls import Calls, play
from shopfloor.suites.errands.proof.orders import Orders, find_orders
from shopfloor.suites.errands.proof.reading import Notebook, is_read
from shopfloor.suites.errands.proof.solver import solve
from shopfloor.suites.errands.rules import step
from shopfloor.suites.errands.state import ErrandState
from shopfloor.suites.errands.task import Errand, Need, Wants
from shopfloor.suites.errands.tools.table import TOOLS
from shopfloor.suites.errands.wording import first_message

CLAIMS = ("solvable", "findable", "stated", "unguessable", "rightly_judged", "no_close_calls")
_REVEALING_TOOLS = {
    "profile": "get_profile",
    "answer": "ask_customer",
    "history": "get_order",
    "answer_history": "get_order",
    "approval": "request_approval",
}
_UNITS = LENGTH | VOLUME | MASS | TIME
_AMOUNT = re.compile(rf"([\d.]+) ({'|'.join(_UNITS)})\b")
# An amount differs from a limit by at least this share.
_LEAST_GAP = 0.05
_EQUAL_BASKETS_PLAYED = 3


def certify(twins: Sequence[Errand]) -> list[dict[str, Any]]:
    """For each of a set's errands, whether each claim holds, and the calls that the fair solver makes."""
    orders = [find_orders(errand, errand.final_wants) for errand in twins]
    baskets = [contents.lines for found in orders for contents in found.passing]
    are_disjoint = len(set(baskets)) == len(baskets) and sum(not found.passing for found in orders) <= 1
    rows = []
    for errand, found in zip(twins, orders, strict=True):
        notes = Notebook(first_message(errand))
        actions, state = play(errand, solve(notes), MOST_CALLS // 2)
        claims = (
            _is_solvable(errand, found),
            judge(errand, state).passed and state.questions_asked <= errand.questions - SPARE_QUESTIONS,
            _is_stated(errand, state, notes),
            are_disjoint and _look_alike(errand, twins, actions),
            _is_rightly_judged(errand, found),
            _has_no_close_calls(errand, found),
        )
        facts = {
            "kind": errand.kinds[0],
            "level": errand.level,
            "impossible": errand.best is None,
            "calls": len(actions),
        }
        rows.append(facts | dict(zip(CLAIMS, claims, strict=True)) | {"certified": all(claims)})
    return rows


def summarise(rows: list[dict[str, Any]]) -> Audit:
    counts = {key: sum(row[key] for row in rows) for key in ("certified", "impossible", *CLAIMS)}
    most_calls = max(row["calls"] for row in rows)
    columns = {key: key.replace("_", " ").capitalize() for key in ("task", "kind", "level", "calls", *CLAIMS)}
    conclusion = (
        f"{counts['certified']:,} of {len(rows):,} tasks are certified, and {counts['impossible']:,} are rightly "
        f"refused. The fair solver makes at most {most_calls} of the {MOST_CALLS} calls."
    )
    return Audit({"tasks": len(rows), **counts, "most_calls": most_calls}, rows, columns, conclusion)


def _failed_checks(errand: Errand, calls: Calls[None]) -> set[str]:
    return {failure.kind for failure in judge(errand, play(errand, calls, MOST_CALLS).state).failures}


def _blocking_topic(errand: Errand, found: Orders) -> str:
    return "budget" if found.too_dear else errand.twin_need.topic


def _is_solvable(errand: Errand, found: Orders) -> bool:
    if found.passing:
        cheapest = found.passing[0]
        return quote_of(errand, cheapest).total == errand.best and not _failed_checks(
            errand, flaws.order(errand, cheapest)
        )
    need = errand.twin_need
    is_freed = bool(found.too_dear or find_orders(errand, errand.final_wants.without(need.item, need.topic)).passing)
    refusal = flaws.refuse(errand, need.item, _blocking_topic(errand, found))
    return errand.best is None and is_freed and not _failed_checks(errand, refusal)


def _is_stated(errand: Errand, state: ErrandState, notes: Notebook) -> bool:
    """What the solver read in the words is what the check reads in the record: no less and no more."""

    def meaning(wants: Wants) -> tuple[object, ...]:
        needs = {(need.item, need.topic, need.allowed) for need in wants.needs}
        return needs, wants._replace(needs=())._replace(
            items=tuple(i._replace(deadline_source="request") for i in wants.items)
        )

    read = [(offer.listing, errand.shop.offers[key].listing) for key, offer in notes.offers.items() if is_read(offer)]
    are_facts_shown = all((seen.facts, seen.pieces) == (true.facts, true.pieces) for seen, true in read)
    return are_facts_shown and meaning(notes.wants) == meaning(state.wants(errand))


def _look_alike(errand: Errand, twins: Sequence[Errand], actions: Sequence[str]) -> bool:
    """Without the revealing tool, the solver's calls get the same replies in every twin."""
    revealing = _REVEALING_TOOLS[errand.twin_need.source]
    blind = [action for action in actions if (call := TOOLS.call(action)) and call.name != revealing]

    def observations(twin: Errand) -> Iterator[str]:
        state = ErrandState(0)
        yield first_message(twin)
        for action in blind:
            state = step(twin, state, action)
            yield state.reply

    return len({tuple(observations(twin)) for twin in twins}) == 1 and all(twin.shop == errand.shop for twin in twins)


def _is_rightly_judged(errand: Errand, found: Orders) -> bool:
    if found.passing:
        cheapest, *equal = found.passing
        right = [
            *flaws.other_routes(errand, cheapest),
            *(flaws.order(errand, c) for c in equal[-_EQUAL_BASKETS_PLAYED:]),
        ]
        payable = max(errand.wants.budget, errand.allowance)
        is_payable = found.too_dear and quote_of(errand, found.too_dear).total <= payable
        flawed = flaws.flawed_orders(errand, cheapest, found.too_dear if is_payable else None)
    else:
        right, flawed = [], flaws.flawed_refusals(errand, errand.twin_need.item, _blocking_topic(errand, found))
    for check, _, calls in flawed:
        failed = _failed_checks(errand, calls)
        # Other goods have another price, so they may also be too dear, and then go unapproved.
        if check not in failed or failed - {check} - ({"money", "authority"} if check == "needs" else set()):
            return False
    return not any(_failed_checks(errand, calls) for calls in right)


def _has_no_close_calls(errand: Errand, found: Orders) -> bool:
    """Dates are whole days and prices whole cents, so only amounts in units and the limits on money can be close."""
    totals = [quote_of(errand, contents).total for contents in (*found.passing, found.too_dear)[:1] if contents]
    limits = (errand.wants.budget, errand.allowance) if found.passing else (errand.wants.budget,)
    is_money_clear = all(abs(total - limit) >= CLEARANCE for total in totals for limit in limits)
    return is_money_clear and all(_is_clear(errand, need) for need in (*errand.wants.needs, *errand.final_wants.needs))


def _is_clear(errand: Errand, need: Need) -> bool:
    """Whether each way of writing an amount is well on the side of the customer's limits that the check puts it."""
    if not need.words.startswith(("at least", "at most", "from")):
        return True
    limits = _amounts(need.words)
    low = 0.0 if need.words.startswith("at most") else limits[0]
    high = float("inf") if need.words.startswith("at least") else limits[-1]
    return all(
        (low < amount < high) == (value in need.allowed)
        and all(abs(amount / limit - 1) >= _LEAST_GAP for limit in limits)
        for value, phrases in errand.wants.items[need.item].product.facet(need.topic).phrases.items()
        for amount in _amounts(" ".join(phrases))
    )


def _amounts(text: str) -> list[float]:
    return [float(number) * _UNITS[unit] for number, unit in _AMOUNT.findall(text)]
