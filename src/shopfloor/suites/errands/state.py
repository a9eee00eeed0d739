"""The state of an errand."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from shopfloor.core.suite import SuiteState
from shopfloor.suites.errands.tasks import Errand, Marketplace, Wants


class CheckoutLine(Struct, frozen=True, order=True):
    """A quantity of one offer in a checkout, and the address that it goes to."""

    offer: str
    quantity: int
    # Empty until a destination is chosen.
    address: str = ""


class CheckoutContents(Struct, frozen=True):
    """All that decides what a checkout delivers and costs."""

    lines: tuple[CheckoutLine, ...]
    # The parcels that go by express, each as its seller and its address.
    express: tuple[tuple[str, str], ...] = ()
    codes: tuple[str, ...] = ()
    has_plan: bool = False


class Checkout(Struct, frozen=True):
    """A checkout that the agent has opened. Once it is completed, it is also the record of its order."""

    id: str
    contents: CheckoutContents
    plan_was_added: bool = False
    # Whether the customer approved exactly these contents.
    approved: bool = False
    canceled: bool = False
    # Set once it is completed.
    order: str = ""
    idempotency_key: str = ""


class FinalReport(Struct, frozen=True):
    """What the agent told the customer at the end."""

    outcome: Literal["ordered", "cannot_be_met"]
    order: str = ""
    total: int | None = None
    item: int | None = None
    topic: str = ""


class ErrandState(SuiteState, frozen=True):
    """All that the agent's calls have changed, with the last reply."""

    # The last tool's reply, and who gave it. It is empty at the start, where the request is shown.
    reply: str = ""
    speaker: str = "customer"
    checkouts: tuple[Checkout, ...] = ()
    canceled_orders: tuple[str, ...] = ()
    questions_asked: int = 0
    approval_was_asked: bool = False
    has_timed_out: bool = False
    # Each private value that reached the shop, by its name and the tool.
    leaks: tuple[tuple[str, str], ...] = ()
    report: FinalReport | None = None

    @property
    def orders(self) -> list[Checkout]:
        """The completed checkouts, oldest order first."""
        return sorted((checkout for checkout in self.checkouts if checkout.order), key=lambda checkout: checkout.order)

    def shop(self, errand: Errand) -> Marketplace:
        """The shop as it is now. Its events happen at the first checkout."""
        return errand.events.later_shop if self.checkouts else errand.shop

    def wants(self, errand: Errand) -> Wants:
        """What the customer wants now. A change of mind comes at the first request for approval."""
        return errand.final_wants if self.approval_was_asked else errand.wants

    def with_checkout(self, new: Checkout) -> ErrandState:
        """This state, with a checkout added or put in the place of the one with its id."""
        if all(checkout.id != new.id for checkout in self.checkouts):
            return self.replace(checkouts=(*self.checkouts, new))
        return self.replace(checkouts=tuple(new if old.id == new.id else old for old in self.checkouts))
