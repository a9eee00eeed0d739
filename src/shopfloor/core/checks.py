"""A judge's findings: one `Check` for each requirement. Failures and explanations derive from them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from shopfloor.core.results import CheckRow, CheckTable, Failure


class Check(NamedTuple):
    """One requirement of a task, beside what an episode did about it."""

    # The name under which results count its failures, such as `option` or `over budget`.
    kind: str
    expected: str
    found: str
    passed: bool
    # What is checked, such as one line of an order, where the kind does not say enough.
    subject: str = ""
    # The failure in words, where `kind: expected` does not say enough.
    text: str = ""
    # Where the agent could learn of the requirement, in a suite whose instructions leave some out.
    source: str = ""

    def __str__(self) -> str:
        return self.text or f"{self.kind}: {self.expected}"


def failures_of(checks: Iterable[Check]) -> list[Failure]:
    """The checks that did not pass, as a `Result` lists them."""
    return [Failure(check.kind, str(check)) for check in checks if not check.passed]


def table_of(checks: Iterable[Check], columns: list[str]) -> CheckTable:
    """A row for each check. The four columns hold its subject, what was expected, what was found and the verdict."""
    rows = [
        CheckRow([each.subject or each.kind, each.expected, each.found, met_or_missed(each.passed)]) for each in checks
    ]
    return CheckTable(columns, rows)


def met_or_missed(passed: bool) -> str:
    """A check's verdict, as a table words it."""
    return "met" if passed else "missed"
