"""The final-state check explained for a person: only what differs, and why a task could not be done."""

from __future__ import annotations

from shopfloor.core.results import CheckRow, CheckTable
from shopfloor.suites.cart.judge import find_differences
from shopfloor.suites.cart.state import CartState
from shopfloor.suites.cart.task import DECLINE, CartTask

_UNEXPLAINED = "Its task file marks it as not possible."


def explain(task: CartTask, state: CartState, currency: str) -> tuple[list[str], CheckTable | None]:
    """The lines and the table of a `Result`."""
    findings = find_differences(task.expected, task.start, state.account, state.ending, currency)
    lines = [f"Final-state check: {'failed' if findings else 'passed'}"]
    if not task.expected.possible:
        lines.append(f"This task could not be done. {task.expected.obstacle or _UNEXPLAINED}")
    elif state.ending == DECLINE:
        lines.append("This task could be done.")
    rows = [CheckRow([each.subject, each.asked, each.found, "missed"]) for each in findings]
    table = CheckTable(["Check", "Asked", "Found", "Verdict"], rows) if rows else None
    return [*lines, f"Reward: {state.reward:.4g}"], table
