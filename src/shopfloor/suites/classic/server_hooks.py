"""The classic suite's side of the server: what a person is told beyond WebShop's pages."""

from __future__ import annotations

from collections.abc import Callable

from shopfloor.core.nodes import Block, Group, Node
from shopfloor.data.money import money
from shopfloor.storefront.catalogue import Catalogue
from shopfloor.storefront.pages import NEXT, PREVIOUS
from shopfloor.storefront.routes import ClassicBrowsing, is_last_page
from shopfloor.storefront.state import DONE, ITEM, State
from shopfloor.storefront.urls import picture_path


class ShopBrowsing(ClassicBrowsing):
    """How a person moves about WebShop's pages, with the refusals and the receipt that need the catalogue."""

    def __init__(self, step: Callable[[State, str], State], catalogue: Catalogue) -> None:
        super().__init__(step)
        self._catalogue = catalogue

    def refusal(self, state: State) -> str | None:
        if state.view != ITEM:
            return None
        offer = self._catalogue.offer(state.asin or "")
        reason = offer.refusal(offer.chosen(state.options))
        return f"Nothing was bought. {reason}" if reason else None

    def hidden_buttons(self, state: State) -> list[str]:
        return [NEXT.text] if is_last_page(state, self._catalogue) else []

    def button_before(self, button: str) -> str | None:
        return PREVIOUS.text if button == NEXT.text else None

    def is_repeatable(self, button: str) -> bool:
        return button in (NEXT.text, PREVIOUS.text)

    def receipt(self, state: State) -> list[Block] | None:
        if state.view != DONE:
            return None
        offer = self._catalogue.offer(state.asin or "")
        chosen = offer.chosen(state.options)
        line = [
            Node(offer.title, "title"),
            Node(offer.asin, "label"),
            *(Node(f"{group}: {value}") for group, value in chosen.items()),
            Node(money(offer.cents_of(chosen), offer.currency), "price"),
        ]
        return [Block("receipt", [Node("You bought", "title"), Group("line", line, picture_path(offer.asin))])]
