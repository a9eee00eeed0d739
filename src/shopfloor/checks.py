"""Final-state checks: declare the cart and orders that a task expects, and get the difference from what is stored."""

from shopfloor.suites.cart.account import Account, Line, Order
from shopfloor.suites.cart.checks.cases import Case, EndState, end_state
from shopfloor.suites.cart.checks.confusion import audit_checks
from shopfloor.suites.cart.judge import Difference, Verdict, check
from shopfloor.suites.cart.suite import load_cart
from shopfloor.suites.cart.task import CartTask, Expected, Wanted

__all__ = [
    "Account",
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
    "load_cart",
]
