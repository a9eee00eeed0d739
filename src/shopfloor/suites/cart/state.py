"""A cart episode, as a small immutable value."""

from __future__ import annotations

import json
from typing import NamedTuple

from shopfloor.errors import UsageError
from shopfloor.storage import documents
from shopfloor.storefront.state import DONE, State
from shopfloor.suites.cart.account import MAX_QUANTITY, Account
from shopfloor.suites.cart.task import ENDINGS

CART_STATE_VERSION = 1
CART, ORDERS = "cart", "orders"


class CartState(NamedTuple):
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
        return self.place.task

    @property
    def session(self) -> str:
        return self.place.session

    @property
    def done(self) -> bool:
        return self.ending is not None

    @property
    def view(self) -> str:
        return DONE if self.done else self.panel or self.place.view

    def to_json(self) -> str:
        nested = {"place": json.loads(self.place.to_json()), "account": self.account.as_dict()}
        return json.dumps({"version": CART_STATE_VERSION, **self._asdict(), **nested})

    @classmethod
    def from_json(cls, text: str | bytes) -> CartState:
        try:
            saved = json.loads(text)
            documents.require_version(saved, CART_STATE_VERSION)
            del saved["version"]
            state = cls(**saved)
            if state.panel not in (None, CART, ORDERS) or state.ending not in (None, *ENDINGS):
                raise ValueError("unknown panel or ending")
            return state._replace(
                place=State.from_json(json.dumps(state.place)),
                account=Account.from_dict(state.account),
                quantity=documents.whole(state.quantity, "quantity", most=MAX_QUANTITY),
                message=documents.text(state.message, "message"),
            )
        except (ValueError, TypeError) as error:
            raise UsageError(f"This cart state cannot be read ({error}). Give what `to_json` wrote.") from error
