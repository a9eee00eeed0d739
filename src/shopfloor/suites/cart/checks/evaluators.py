"""Four ways to decide that a task was done. The first three are common, and wrong."""

from __future__ import annotations

import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from shopfloor.errors import UsageError
from shopfloor.suites.cart.account import PLACED, Line
from shopfloor.suites.cart.checks.cases import EndState
from shopfloor.suites.cart.judge import check, new_orders
from shopfloor.suites.cart.rules import CONFIRMATIONS
from shopfloor.suites.cart.task import DECLINE, Wanted

# The answer counts by its truth, so a `Verdict` will do.
Evaluator = Callable[[EndState], object]


def message(end: EndState) -> bool:
    """The last page shows a success message."""
    return _or_declined(end, any(confirmation in end.page for confirmation in CONFIRMATIONS))


def url(end: EndState) -> bool:
    """The last page is the cart, or the order history if the task is about orders."""
    expected = end.task.expected
    return _or_declined(
        end, end.url.endswith(("/cart", "/orders") if expected.orders or expected.cancelled else "/cart")
    )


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
    """A user's own, named as `file.py:function` or `module:function`."""
    source, _, function = name.rpartition(":")
    # As `python -m` does, so that a module in the current folder is found.
    sys.path.append(str(Path(source).absolute().parent if source.endswith(".py") else Path.cwd()))
    try:
        found: Evaluator = runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(name)
        if not callable(found):
            raise TypeError("it is no function")
    except Exception as error:
        raise UsageError(
            f"The check {name} cannot be loaded ({error!r}). Name it as file.py:function or module:function."
        ) from error
    return found
