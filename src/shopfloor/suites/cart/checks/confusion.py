"""Evaluators against labelled cases: where each is right, and where they disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from shopfloor.errors import UsageError
from shopfloor.suites.cart.checks.cases import Case
from shopfloor.suites.cart.checks.evaluators import BUILT_IN, Evaluator

# By whether the evaluator passed a case, and whether the case is right.
CELLS = {(True, True): "TP", (True, False): "FP", (False, True): "FN", (False, False): "TN"}
_REPORT_KEYS = ("cases", "kinds", "disagreements")


class Judged(NamedTuple):
    name: str
    kind: str
    right: bool
    instruction: str
    # By evaluator.
    passed: dict[str, bool]


class KindRow(NamedTuple):
    kind: str
    right: bool
    cases: int
    # How many of them each evaluator passed.
    passed: dict[str, int]


@dataclass(frozen=True)
class CheckAudit:
    checks: tuple[str, ...]
    cases: tuple[Judged, ...]

    def matrix(self, check: str) -> dict[str, int]:
        """TP, FP, FN and TN. A positive is a pass."""
        counts = Counter((case.passed[check], case.right) for case in self.cases)
        return {cell: counts[key] for key, cell in CELLS.items()}

    @property
    def disagreements(self) -> list[Judged]:
        """The cases on which the evaluators differ from each other or from the label."""
        return [case for case in self.cases if any(passed != case.right for passed in case.passed.values())]

    @property
    def kinds(self) -> list[KindRow]:
        """The right kinds of episode, then the wrong ones."""
        groups: dict[tuple[str, bool], list[Judged]] = {}
        for case in sorted(self.cases, key=lambda case: not case.right):
            groups.setdefault((case.kind, case.right), []).append(case)
        return [
            KindRow(kind, right, len(cases), {name: sum(case.passed[name] for case in cases) for name in self.checks})
            for (kind, right), cases in groups.items()
        ]

    def as_dict(self) -> dict[str, Any]:
        rows = [row._asdict() for row in self.kinds], [case._asdict() for case in self.disagreements]
        matrices = {check: self.matrix(check) for check in self.checks}
        return matrices | dict(zip(_REPORT_KEYS, (len(self.cases), *rows), strict=True))


def audit_checks(cases: Iterable[Case], checks: Mapping[str, Evaluator] | None = None) -> CheckAudit:
    """Judge every case with the four built-in evaluators, and with `checks` beside them."""
    if taken := [name for name in checks or () if name in (*BUILT_IN, *_REPORT_KEYS)]:
        raise UsageError(f"The name {taken[0]!r} is taken in the audit's report. Give your check another.")
    every = {**BUILT_IN, **(checks or {})}
    judged = []
    for case in cases:
        passed = {name: _ask(name, check, case) for name, check in every.items()}
        judged.append(Judged(case.name, case.kind, case.right, case.end.task.instruction, passed))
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
