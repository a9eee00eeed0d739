"""A cart episode, as a small immutable value."""

from __future__ import annotations

import json
from typing import Any, Literal, NamedTuple

from shopfloor.errors import UsageError
from shopfloor.storage.schemas import Schema, convert
from shopfloor.storage.versions import require_version
from shopfloor.storefront.state import DONE, State
from shopfloor.suites.cart.account import Account, Quantity
from shopfloor.suites.cart.tasks import Ending

CART_STATE_VERSION = 1
CART, ORDERS = "cart", "orders"


class CartState(NamedTuple):
    """Where the shopper is, and what the shop has stored."""

    # Where the shopper is in the catalogue.
    place: State
    # The part that a shop stores.
    account: Account
    # The cart or the order history, when one is open in front of that place.
    panel: str | None = None
    # How many the item page would add.
    quantity: int = 1
    # The shop's answer to the last action.
    message: str = ""
    # The button that ended the episode. The fields above still give the page on which it was clicked.
    ending: str | None = None
    valid: bool = True
    reward: float = 0.0

    @property
    def task(self) -> int:
        """The task's index."""
        return self.place.task

    @property
    def session(self) -> str:
        """The episode's name in URLs."""
        return self.place.session

    @property
    def done(self) -> bool:
        """Whether a button has ended the episode."""
        return self.ending is not None

    @property
    def view(self) -> str:
        """The kind of page that is shown."""
        return DONE if self.done else self.panel or self.place.view

    def to_json(self) -> str:
        """The state as JSON text, with its version."""
        nested = {"place": json.loads(self.place.to_json()), "account": self.account.as_dict()}
        return json.dumps({"version": CART_STATE_VERSION, **self._asdict(), **nested})

    @classmethod
    def from_json(cls, text: str | bytes) -> CartState:
        """The state that `to_json` wrote."""
        try:
            fields = json.loads(text)
            require_version("This state", fields.pop("version"), CART_STATE_VERSION, UsageError)
            saved = convert(fields, _SavedState, "state")
            place = State.from_json(json.dumps(saved.place))
            account = Account.from_dict(saved.account)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UsageError(f"This cart state cannot be read ({error}). Give what `to_json` wrote.") from error
        return cls(
            place, account, saved.panel, int(saved.quantity), saved.message, saved.ending, saved.valid, saved.reward
        )


class _SavedState(Schema):
    place: Any
    account: Any
    panel: Literal["cart", "orders"] | None = None
    quantity: Quantity = 1
    message: str = ""
    ending: Ending | None = None
    valid: bool = True
    reward: float = 0.0
