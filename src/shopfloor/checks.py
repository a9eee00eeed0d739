"""Final-state checks: declare the cart and orders that a task expects, and get the difference from what is stored.

The cart suite, which is scored by them, and the audit of other checks are here too.
"""

from shopfloor.suites.cart.account import Account, Line, Order
from shopfloor.suites.cart.audit.cases import Case, EndState, end_state, select_cases
from shopfloor.suites.cart.audit.evaluators import audit_checks, find_evaluator
from shopfloor.suites.cart.audit.figure import render_figure
from shopfloor.suites.cart.judge import Difference, Verdict, check
from shopfloor.suites.cart.suite import CartShop, load_cart
from shopfloor.suites.cart.tasks import CartTask, Expected, Wanted

__all__ = [
    "Account",
    "CartShop",
    "CartTask",
    "Case",
    "Difference",
    "EndState",
    "Expected",
    "Line",
    "Order",
    "Verdict",
    "Wanted",
    "audit_checks",
    "check",
    "end_state",
    "find_evaluator",
    "load_cart",
    "render_figure",
    "select_cases",
]
