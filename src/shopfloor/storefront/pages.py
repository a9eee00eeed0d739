"""The nodes of each classic page. Their wording, misspellings included, is what agents were trained on."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache

from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT, Block, Group, Link, Node
from shopfloor.core.page import Page
from shopfloor.data.product import Product, price_label
from shopfloor.storefront.rules import after_click
from shopfloor.storefront.state import START, SUB_PAGES, State
from shopfloor.storefront.urls import picture_path, reported_url, site_path

RESULTS_PER_PAGE = 10
_BACK, _PREVIOUS, _NEXT = (Node(text, BUTTON) for text in ("Back to Search", "< Prev", "Next >"))
WAY_BACK = Group("navigation", [_BACK, _PREVIOUS])
SUB_PAGE_BUTTONS = [Node(name.capitalize(), BUTTON) for name in SUB_PAGES]
BUY = Group("purchase", [Node("Buy Now", BUTTON)])
_SAFE_IN_SCRIPTS = {ord(character): f"\\u{ord(character):04x}" for character in "<>&'"}
_FIRST_LABEL, _LATER_LABEL = Node("Instruction: ", "label"), Node("Instruction:", "label")
_SHOP_NAME = Block("masthead", [Node("WebShop", "heading")])
_SEARCH_FORM = Block("search", [Node("Search", BUTTON)])


class ClassicPage(Page):
    __slots__ = ("state",)

    def __init__(self, state: State, blocks: list[Block]) -> None:
        super().__init__(state.view, blocks, has_search_bar=state.view == START)
        self.state = state

    @property
    def url(self) -> str:
        return reported_url(self.state)

    def is_marked(self, node: Node) -> bool:
        if node.role == PRODUCT:
            return node.text in self.state.visited
        # The original looks for the value in the URL, so a group's name or a quoted search word can mark it too.
        return f'"{node.text}"' in self.url

    def is_chosen(self, node: Node) -> bool:
        return (node.group, node.text) in self.state.options

    def link(self, node: Node) -> Link:
        return Link(site_path(after_click(self.state, node)), "post" if self.has_search_bar else "get")


def _fields(kind: str, *texts: str) -> Group:
    return Group(kind, [Node(text, "field") for text in texts])


_THANKS = Block(
    "thanks",
    [
        Node("Thank you for shopping with us!", "heading"),
        _fields("code", "Your code: ", "None", " (Paste it in your MTurk interface.)"),
    ],
)
# The original's text interface leaves these fields of its template unfilled.
_UNFILLED = Block(
    "unfilled",
    [
        _fields("bought", "attrs", "None", "category", "None", "query", "None", "product category", "None"),
        _fields("target", "Target", "asin", "options", "attrs", "price upper", "instuction text"),
        _fields("target", "category", "product category", "query", "Goal ", "None"),
    ],
)
_NO_DETAILS = Block("unfilled", [_fields("details", "Reward Details ", "None")])


def start_blocks(instruction: str) -> list[Block]:
    return [_SHOP_NAME, Block("instruction", [_FIRST_LABEL, Node(instruction, "instruction")]), _SEARCH_FORM]


@lru_cache(maxsize=512)
def instruction_block(instruction: str) -> Block:
    return Block("instruction", [_LATER_LABEL, Node(instruction, "instruction")])


@lru_cache(maxsize=256)
def pager_block(page_number: int, total: int) -> Block:
    place = Node(f"Page {page_number} (Total results: {total})", "place")
    return Block("navigation", [_BACK, place, _PREVIOUS, _NEXT] if page_number > 1 else [_BACK, place, _NEXT])


def listing_block(asin: str, title: str, prices: list[float]) -> Block:
    nodes = [Node(asin, PRODUCT), Node(title, "title"), Node(price_label(prices), "price")]
    return Block("listing", nodes, picture_path(asin))


def option_groups(product: Product) -> list[Group]:
    return [
        Group("options", [Node(name, "label"), *[Node(value, OPTION, name) for value in values]])
        for name, values in product.options
    ]


def item_block(product: Product, *, show_attrs: bool) -> Block:
    details: list[Node | Group] = [
        *option_groups(product),
        Node(product.title, "title"),
        Node(f"Price: {product.price_label}", "price"),
        Node("Rating: N.A.", "rating"),
        Group("tabs", SUB_PAGE_BUTTONS if show_attrs else SUB_PAGE_BUTTONS[:-1]),
        BUY,
    ]
    return Block("item", [WAY_BACK, Group("product", [Group("details", details)], product.image)])


def sub_page_block(product: Product, view: str) -> Block:
    texts: Sequence[str] = ()
    if view == "description":
        texts = [product.description]
    elif view == "features":
        texts = [f" {bullet}" for bullet in product.bullets]
    elif view == "attributes":
        texts = [*(f" {name}" for name in product.attributes), product.category, product.query, product.category_path]
    return Block("sub-page", [WAY_BACK, Group(view, [Node(text) for text in texts])])


def done_blocks(state: State) -> list[Block]:
    chosen = json.dumps(dict(sorted(state.options))).translate(_SAFE_IN_SCRIPTS)
    bought = _fields("bought", "asin", state.asin or "", "options", chosen)
    return [
        _THANKS,
        Block("receipt", [Node("Purchased", "title"), bought]),
        _UNFILLED,
        _reward_block(str(state.reward)),
        _NO_DETAILS,
    ]


@lru_cache(maxsize=256)
def _reward_block(reward: str) -> Block:
    return Block("reward", [Node("Reward", "title"), Node("Your score (min 0.0, max 1.0)"), Node(reward, "score")])
