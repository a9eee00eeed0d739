"""The cart suite's own blocks. The start, the results, the item and the sub-pages come from the storefront."""

from __future__ import annotations

from collections.abc import Sequence

from shopfloor.core.nodes import BUTTON, PRODUCT, Block, Group, Link, Node
from shopfloor.core.page import Page
from shopfloor.data.money import money
from shopfloor.data.product import Product
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.pages import BACK, PREVIOUS, offer_block
from shopfloor.storefront.state import START, State
from shopfloor.storefront.urls import action_link, picture_path, reported_url
from shopfloor.suites.cart import buttons
from shopfloor.suites.cart.account import PLACED, Line, Order, options_in_words, total_cents
from shopfloor.suites.cart.state import CartState


class CartPage(Page):
    """A page whose clicks are posted, since an address cannot hold a cart."""

    __slots__ = ("_chosen", "state")

    def __init__(self, state: CartState, blocks: list[Block], chosen: Sequence[str] = ()) -> None:
        """`chosen` holds the labels of the options that are chosen."""
        super().__init__(state.view, blocks, has_search_bar=state.view == START)
        self.state = state
        self._chosen = chosen

    @property
    def url(self) -> str:
        if self.kind == self.state.place.view:
            return reported_url(self.state.place)
        return f"{reported_url(State(self.state.task, self.state.session))}/{self.kind}"

    def is_marked(self, node: Node) -> bool:
        return node.text in (self.state.place.visited if node.role == PRODUCT else self._chosen)

    def link(self, node: Node) -> Link:
        return action_link(self.state.session, node)


def _buttons(*names: str) -> list[Node]:
    return [Node(name, BUTTON) for name in names]


TOOLBAR = Block("toolbar", _buttons(buttons.OPEN_CART, buttons.OPEN_ORDERS))
ENDING = Block("ending", _buttons(*buttons.END))
WAY_BACK = Block("navigation", [BACK, PREVIOUS])
_QUANTITIES = _buttons(*buttons.QUANTITY_CHOICES)
_ADD = Group("purchase", _buttons(buttons.ADD))


def message_block(message: str) -> Block:
    """The shop's answer to the last action."""
    return Block("notice", [Node(message, "message")])


def item_block(product: Product, offer: Offer, state: CartState, *, show_attrs: bool) -> Block:
    """A product, with the buttons that choose a quantity and add it."""
    quantity = Group("quantity", [Node(f"Quantity: {state.quantity}", "label"), *_QUANTITIES])
    return offer_block(product, offer, dict(state.place.options), [quantity, _ADD], show_attrs=show_attrs)


def cart_block(cart: Sequence[Line], currency: str) -> Block:
    """The cart's numbered lines and its total, with the buttons that change or order them."""
    children: list[Node | Group] = [Node("Your Cart", "heading")]
    for number, line in enumerate(cart, 1):
        verbs = [buttons.INCREASE, buttons.DECREASE, buttons.REMOVE]
        if line.quantity <= 1:
            verbs.remove(buttons.DECREASE)
        actions = Group("quantity", _buttons(*(f"{verb} {number}" for verb in verbs)))
        label = Node(f"Item {number}", "label")
        children.append(Group("line", [label, *_line_nodes(line, currency), actions], picture_path(line.asin)))
    summary = [_total(cart, currency), *_buttons(buttons.PLACE_ORDER)] if cart else [Node("Your cart is empty.")]
    return Block("cart", [*children, Group("summary", summary)])


def orders_block(orders: Sequence[Order], currency: str) -> Block:
    """The order history, with the newest order first."""
    children: list[Node | Group] = [Node("Your Orders", "heading")]
    for order in reversed(orders):
        cancel = _buttons(f"{buttons.CANCEL} {order.number}") if order.status == PLACED else []
        head = [Node(f"Order {order.number}", "title"), Node(f"Status: {order.status}", "status")]
        lines = [Group("line", _line_nodes(line, currency), picture_path(line.asin)) for line in order.lines]
        children.append(Group("order", [*head, *lines, Group("summary", [_total(order.lines, currency), *cancel])]))
    return Block("orders", children if orders else [*children, Node("You have no orders.")])


def done_blocks(state: CartState) -> list[Block]:
    """The last page, which shows the reward and nothing of what was expected."""
    score = [Node("Your score (min 0.0, max 1.0)"), Node(str(state.reward), "score")]
    return [Block("thanks", [Node("Thank you for shopping with us!", "heading")]), Block("reward", score)]


def _line_nodes(line: Line, currency: str) -> list[Node]:
    return [
        Node(line.title, "title"),
        Node(options_in_words(line.options)),
        Node(f"Quantity: {line.quantity}"),
        Node(f"{money(line.unit_cents, currency)} each", "price"),
    ]


def _total(lines: Sequence[Line], currency: str) -> Node:
    return Node(f"Total: {money(total_cents(lines), currency)}", "total")
