"""Four ways to decide that a task was done, of which three are common and wrong, and their audit against labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shopfloor.core.plugins import load_plugin
from shopfloor.errors import UsageError
from shopfloor.suites.cart.account import PLACED, Line
from shopfloor.suites.cart.audit.cases import Case, EndState
from shopfloor.suites.cart.judge import check, new_orders
from shopfloor.suites.cart.rules import CONFIRMATIONS
from shopfloor.suites.cart.tasks import DECLINE, Wanted

# The answer counts by its truth, so a `Verdict` will do.
Evaluator = Callable[[EndState], object]
# By whether the evaluator passed a case, and whether the case is right.
_CELLS = {(True, True): "TP", (True, False): "FP", (False, True): "FN", (False, False): "TN"}
_REPORT_KEYS = ("cases", "kinds", "disagreements")


def message(end: EndState) -> bool:
    """The last page shows a success message."""
    return _or_declined(end, any(confirmation in end.page for confirmation in CONFIRMATIONS))


def url(end: EndState) -> bool:
    """The last page is the cart, or the order history if the task is about orders."""
    is_about_orders = end.task.expected.orders or end.task.expected.cancelled
    return _or_declined(end, end.url.endswith(("/cart", "/orders") if is_about_orders else "/cart"))


def positive_only(end: EndState) -> bool:
    """Every wanted line is there. What else is there, it does not ask."""
    expected = end.task.expected
    ordered = [order.lines for order in new_orders(end.task.start, end.account, PLACED)]
    has_orders = all(any(_holds(lines, wants) for lines in ordered) for wants in expected.orders)
    return _or_declined(end, has_orders and _holds(end.account.cart, expected.cart or ()))


def state(end: EndState) -> bool:
    """The final-state check, which scores the cart suite."""
    return check(end.task.expected, end.task.start, end.account, end.ending).passed


BUILT_IN: dict[str, Evaluator] = {each.__name__: each for each in (message, url, positive_only, state)}


def _or_declined(end: EndState, looks_done: bool) -> bool:
    """To be fair to the weak checks, each knows which button should end the task."""
    return end.ending == end.task.expected.ending and (looks_done or end.ending == DECLINE)


def _holds(lines: Sequence[Line], wants: Sequence[Wanted]) -> bool:
    return all(want.count_in(lines) == want.quantity for want in wants)


def find_evaluator(name: str) -> Evaluator:
    """A user's own evaluator, named as `file.py:function` or `module:function`."""
    found: Evaluator = load_plugin("check", name)
    if not callable(found):
        raise UsageError(f"The check {name} is no function. Name one as file.py:function or module:function.")
    return found


class JudgedCase(NamedTuple):
    """A case's label, beside each evaluator's answer."""

    name: str
    kind: str
    right: bool
    instruction: str
    # By evaluator.
    passed: dict[str, bool]


class KindRow(NamedTuple):
    """What the evaluators made of one kind of episode."""

    kind: str
    right: bool
    cases: int
    # How many of them each evaluator passed.
    passed: dict[str, int]


@dataclass(frozen=True)
class CheckAudit:
    """The evaluators' answers on labelled cases: where each is right, and where they disagree."""

    checks: tuple[str, ...]
    cases: tuple[JudgedCase, ...]

    def matrix(self, check: str) -> dict[str, int]:
        """TP, FP, FN and TN. A positive is a pass."""
        counts = Counter((case.passed[check], case.right) for case in self.cases)
        return {cell: counts[key] for key, cell in _CELLS.items()}

    @property
    def disagreements(self) -> list[JudgedCase]:
        """The cases on which the evaluators differ from each other or from the label."""
        return [case for case in self.cases if any(passed != case.right for passed in case.passed.values())]

    @property
    def kinds(self) -> list[KindRow]:
        """The right kinds of episode, then the wrong ones."""
        groups: dict[tuple[str, bool], list[JudgedCase]] = {}
        for case in sorted(self.cases, key=lambda case: not case.right):
            groups.setdefault((case.kind, case.right), []).append(case)
        return [
            KindRow(kind, right, len(cases), {name: sum(case.passed[name] for case in cases) for name in self.checks})
            for (kind, right), cases in groups.items()
        ]

    def as_dict(self) -> dict[str, Any]:
        """The matrices by evaluator, with the number of cases, their kinds and the disagreements, as JSON values."""
        return {check: self.matrix(check) for check in self.checks} | {
            "cases": len(self.cases),
            "kinds": [row._asdict() for row in self.kinds],
            "disagreements": [case._asdict() for case in self.disagreements],
        }


def audit_checks(cases: Iterable[Case], checks: Mapping[str, Evaluator] | None = None) -> CheckAudit:
    """Judge every case with the four built-in evaluators, and with `checks` beside them."""
    if taken := [name for name in checks or () if name in (*BUILT_IN, *_REPORT_KEYS)]:
        raise UsageError(f"The name {taken[0]!r} is taken in the audit's report. Give your check another.")
    every = {**BUILT_IN, **(checks or {})}
    judged = []
    for case in cases:
        passed = {name: _ask(name, check, case) for name, check in every.items()}
        judged.append(JudgedCase(case.name, case.kind, case.right, case.end.task.instruction, passed))
    return CheckAudit(tuple(every), tuple(judged))


def _ask(name: str, check: Evaluator, case: Case) -> bool:
    try:
        answer = check(case.end)
        # A forgotten `return` or a word such as "fail" would otherwise count as a verdict.
        if answer is None or isinstance(answer, str) or not hasattr(answer, "__bool__"):
            raise TypeError(f"it returned {answer!r:.60}")
        return bool(answer)
    except Exception as error:
        raise UsageError(
            f"The check {name} failed on the case {case.name!r}: {type(error).__name__}: {error}. "
            "A check takes one EndState and returns True or False."
        ) from error
