"""The final-state check: the difference between the account that a task expects and the one that is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shopfloor.core.checks import Check, failures_of, table_of
from shopfloor.core.results import Result
from shopfloor.data.money import DOLLARS, money
from shopfloor.suites.cart.account import (
    CANCELLED,
    PLACED,
    Account,
    Line,
    Order,
    options_in_words,
    total_cents,
)
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.tasks import DECLINE, FINISH, CartTask, Expected, Wanted

MISSING = "missing"
EXTRA = "extra"
WRONG_OPTION = "wrong option"
WRONG_QUANTITY = "wrong quantity"
WRONG_STATUS = "wrong status"
OVER_BUDGET = "over budget"
WRONG_ENDING = "wrong ending"
_UNEXPLAINED = "Its task file marks it as not possible."
_TITLE_LENGTH = 50


class Difference(NamedTuple):
    """One way in which an account, or its ending, is not as expected."""

    kind: str
    # `cart`, `order 1001`, `orders` or `episode`.
    place: str
    detail: str

    @classmethod
    def of(cls, failed: Check) -> Difference:
        """The difference that a failed check words. A place holds no colon."""
        place, _, detail = failed.text.removeprefix(f"{failed.kind} in ").partition(": ")
        return cls(failed.kind, place, detail)

    def __str__(self) -> str:
        return f"{self.kind} in {self.place}: {self.detail}"


@dataclass(frozen=True)
class Verdict:
    """The answer of the final-state check. It is true if it passed."""

    failures: tuple[Difference, ...]

    @property
    def passed(self) -> bool:
        """Whether nothing differs."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join(map(str, self.failures)) or "passed"

    def as_dict(self) -> dict[str, Any]:
        """The verdict as JSON values."""
        failures = [{"kind": failure.kind, "text": str(failure)} for failure in self.failures]
        return {"passed": self.passed, "failures": failures}


def check(
    expected: Expected, start: Account, end: Account, ending: str | None = FINISH, currency: str = DOLLARS
) -> Verdict:
    """The verdict on the account `end`. `ending` is the button that ended the episode, or None if it was cut off."""
    return Verdict(tuple(map(Difference.of, _failed_checks(expected, start, end, ending, currency))))


def judge(task: CartTask, state: CartState, currency: str) -> Result:
    """The result of an episode. Its explanation shows only what differs, and why a task could not be done."""
    failed = _failed_checks(task.expected, task.start, state.account, state.ending, currency)
    if not state.done:
        return Result(0.0, False, failures_of(failed))
    lines = [f"Final-state check: {'failed' if failed else 'passed'}"]
    if not task.expected.possible:
        lines.append(f"This task could not be done. {task.expected.obstacle or _UNEXPLAINED}")
    elif state.ending == DECLINE:
        lines.append("This task could be done.")
    return Result(
        state.reward,
        success=not failed,
        failures=failures_of(failed),
        parts={"kind": task.kind, "level": task.level, "ending": state.ending, "failures": list(map(str, failed))},
        explanation=[*lines, f"Reward: {state.reward:.4g}"],
        table=table_of(failed, ["Check", "Asked", "Found", "Verdict"]) if failed else None,
    )


def _failed_checks(expected: Expected, start: Account, end: Account, ending: str | None, currency: str) -> list[Check]:
    placed = new_orders(start, end, PLACED)
    failed = [
        *_compare_lines(expected.final_cart(start), end.cart),
        *_compare_earlier_orders(expected, start, end),
        *_compare_new_orders(expected.orders, placed),
        *map(_extra_order, new_orders(start, end, CANCELLED)),
    ]
    spent = total_cents([line for order in placed for line in order.lines] if expected.orders else end.cart)
    if expected.budget_cents is not None and spent > expected.budget_cents:
        place = "orders" if expected.orders else "cart"
        limit = f"at most {money(expected.budget_cents, currency)}"
        failed.append(_unequal(OVER_BUDGET, place, "total", limit, money(spent, currency)))
    if ending != expected.ending:
        failed.append(_unequal(WRONG_ENDING, "episode", "ending", expected.ending, ending or "not ended"))
    return failed


def _failed(difference: Difference, subject: str, asked: str, found: str) -> Check:
    """`asked` and `found` name only what differs."""
    return Check(difference.kind, asked, found, passed=False, subject=subject, text=str(difference))


def new_orders(start: Account, end: Account, status: str) -> list[Order]:
    """The orders since the start that now have this status."""
    earlier = {order.number for order in start.orders}
    return [order for order in end.orders if order.number not in earlier and order.status == status]


def _compare_lines(wants: Sequence[Wanted], lines: Sequence[Line], place: str = "cart") -> list[Check]:
    """How the lines differ from exactly these wants, in whatever order either stands."""
    found = []
    unwanted = [line for line in lines if not any(want.accepts(line) for want in wants)]
    for want in wants:
        count = want.count_in(lines)
        subject = _subject(place, want)
        for line in [line for line in unwanted if line.asin == want.asin]:
            if count < want.quantity:
                unwanted.remove(line)
                count += line.quantity
                found.append(_wrong_option(place, want, line))
        if not count:
            found.append(_failed(Difference(MISSING, place, str(want)), subject, _amount(want), "none"))
        elif count != want.quantity:
            difference = Difference(WRONG_QUANTITY, place, f"{count}, expected {want}")
            found.append(_failed(difference, subject, f"quantity: {want.quantity}", f"quantity: {count}"))
    for extra in map(Wanted.like, unwanted):
        found.append(_failed(Difference(EXTRA, place, str(extra)), _subject(place, extra), "none", _amount(extra)))
    return found


def _wrong_option(place: str, want: Wanted, line: Line) -> Check:
    difference = Difference(WRONG_OPTION, place, f"{options_in_words(line.options) or 'no option'}, expected {want}")
    chosen = Wanted.like(line).options
    wrong = {group: value for group, value in want.options.items() if chosen.get(group) != value}
    found = options_in_words((group, chosen.get(group, "none")) for group in wrong)
    return _failed(difference, _subject(place, want), options_in_words(wrong.items()), found)


def _subject(place: str, want: Wanted) -> str:
    name = want.title or want.asin
    return f"{place}: {name if len(name) <= _TITLE_LENGTH else name[:_TITLE_LENGTH] + '…'}"


def _amount(want: Wanted) -> str:
    return options_in_words([("quantity", str(want.quantity)), *want.options.items()])


def _unequal(kind: str, place: str, subject: str, asked: str, found: str) -> Check:
    return _failed(Difference(kind, place, f"{found}, expected {asked}"), subject, asked, found)


def _compare_earlier_orders(expected: Expected, start: Account, end: Account) -> Iterator[Check]:
    now = {order.number: order for order in end.orders}
    for order in start.orders:
        place = f"order {order.number}"
        if order.number not in now:
            yield _failed(Difference(MISSING, "orders", place), place, order.status, "none")
            continue
        status = CANCELLED if order.number in expected.cancelled else order.status
        if now[order.number].status != status:
            yield _unequal(WRONG_STATUS, place, place, status, now[order.number].status)
        yield from _compare_lines([Wanted.like(line) for line in order.lines], now[order.number].lines, place)
    for number in sorted(set(expected.cancelled) - {order.number for order in start.orders}):
        difference = Difference(MISSING, "orders", f"order {number}, which was to be cancelled")
        yield _failed(difference, f"order {number}", CANCELLED, "none")


def _compare_new_orders(expected: Sequence[Sequence[Wanted]], placed: Sequence[Order]) -> Iterator[Check]:
    table = [[_compare_lines(wants, order.lines, f"order {order.number}") for order in placed] for wants in expected]
    exact = _pair_exact(table)
    spare = [column for column in range(len(placed)) if column not in exact]
    for row, wants in enumerate(expected):
        if row in exact.values():
            continue
        if spare:
            _, closest = min((len(table[row][column]), column) for column in spare)
            spare.remove(closest)
            yield from table[row][closest]
        else:
            asked = ", ".join(map(str, wants))
            yield _failed(Difference(MISSING, "orders", f"an order for {asked}"), "new order", asked, "none")
    yield from (_extra_order(placed[column]) for column in spare)


def _extra_order(order: Order) -> Check:
    held = ", ".join(str(Wanted.like(line)) for line in order.lines)
    difference = Difference(EXTRA, "orders", f"{order.status} order {order.number} for {held}")
    return _failed(difference, f"order {order.number}", "none", f"{order.status}, for {held}")


def _pair_exact(table: list[list[list[Check]]]) -> dict[int, int]:
    """As many columns as can be, each with a row that it meets. Open options let one order meet several rows."""
    rows: dict[int, int] = {}

    def seat(row: int, tried: set[int]) -> bool:
        for column, differences in enumerate(table[row]):
            if not differences and column not in tried:
                tried.add(column)
                if column not in rows or seat(rows[column], tried):
                    rows[column] = row
                    return True
        return False

    for row in range(len(table)):
        seat(row, set())
    return rows
