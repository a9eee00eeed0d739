"""The blocks of a shop's pages. WebShop's wording, misspellings included, is what agents were trained on."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache

from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT, Block, Group, Link, Node
from shopfloor.core.page import Page
from shopfloor.data.product import Product, price_label
from shopfloor.storefront.offers import Offer
from shopfloor.storefront.rules import after_click, chooses_option, with_option
from shopfloor.storefront.state import START, SUB_PAGES, State
from shopfloor.storefront.urls import options_part, picture_path, reported_url, site_path

RESULTS_PER_PAGE = 10
BACK, PREVIOUS, NEXT = (Node(text, BUTTON) for text in ("Back to Search", "< Prev", "Next >"))
BUY = Group("purchase", [Node("Buy Now", BUTTON)])
_WAY_BACK = Group("navigation", [BACK, PREVIOUS])
_SUB_PAGE_BUTTONS = [Node(name.capitalize(), BUTTON) for name in SUB_PAGES]
_SAFE_IN_SCRIPTS = {ord(character): f"\\u{ord(character):04x}" for character in "<>&'"}
_FIRST_LABEL = Node("Instruction: ", "label")
_LATER_LABEL = Node("Instruction:", "label")
_SHOP_NAME = Block("masthead", [Node("WebShop", "heading")])
_SEARCH_FORM = Block("search", [Node("Search", BUTTON)])


class ClassicPage(Page):
    """A page whose address holds its whole state, as in the original."""

    __slots__ = ("_path_stem", "state")

    def __init__(self, state: State, blocks: list[Block]) -> None:
        super().__init__(state.view, blocks, has_search_bar=state.view == START)
        self.state = state
        self._path_stem = ""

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
        if chooses_option(node):
            # A page has dozens of these, and their paths differ from its own only in the last part.
            self._path_stem = self._path_stem or site_path(self.state).rpartition("/")[0]
            return Link(f"{self._path_stem}/{options_part(with_option(self.state.options, node))}")
        return Link(site_path(after_click(self.state, node)), "post" if self.has_search_bar else "get")


class OfferPage(ClassicPage):
    """The item page of an offer, which marks only the options that are in fact chosen."""

    __slots__ = ()

    def is_marked(self, node: Node) -> bool:
        return self.is_chosen(node)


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


def on_page(found: Sequence[int], page_number: int) -> Sequence[int]:
    """Those of a search's results that one page lists."""
    end = page_number * RESULTS_PER_PAGE
    return found[end - RESULTS_PER_PAGE : end]


def start_blocks(instruction: str) -> list[Block]:
    """The start page: the shop's name, the instruction and the search form."""
    return [_SHOP_NAME, Block("instruction", [_FIRST_LABEL, Node(instruction, "instruction")]), _SEARCH_FORM]


@lru_cache(maxsize=512)
def instruction_block(instruction: str) -> Block:
    """The instruction, as every later page repeats it."""
    return Block("instruction", [_LATER_LABEL, Node(instruction, "instruction")])


@lru_cache(maxsize=256)
def pager_block(page_number: int, total: int) -> Block:
    """The number of a page of results, between the buttons that leave it."""
    place = Node(f"Page {page_number} (Total results: {total})", "place")
    return Block("navigation", [BACK, place, PREVIOUS, NEXT] if page_number > 1 else [BACK, place, NEXT])


def listing_block(asin: str, title: str, prices: list[float]) -> Block:
    """A search result, with its price or its range as the original prints it."""
    return offer_listing_block(asin, title, price_label(prices))


def offer_listing_block(asin: str, title: str, price: str, *, is_sold_out: bool = False) -> Block:
    """A search result, with its price in words."""
    nodes = [Node(asin, PRODUCT), Node(title, "title"), Node(price, "price")]
    if is_sold_out:
        nodes.append(Node("Sold out", "status"))
    return Block("listing", nodes, picture_path(asin))


def item_block(product: Product, *, show_attrs: bool) -> Block:
    """A product as the original shows it, whatever is chosen."""
    price = [Node(f"Price: {product.price_label}", "price"), Node("Rating: N.A.", "rating")]
    return _item_block(product, product.options, price, [BUY], show_attrs)


def offer_block(
    product: Product, offer: Offer, chosen: Mapping[str, str], controls: Sequence[Group], *, show_attrs: bool
) -> Block:
    """A product with the price and the stock of the chosen options. `controls` are the buttons that buy it."""
    labels: dict[str, list[str]] = {}
    for label, (group, _) in offer.labels.items():
        labels.setdefault(group, []).append(label)
    price = [Node(f"Price: {offer.price_label(chosen)}", "price")]
    if offer.has_stock:
        price.append(Node(offer.status(chosen), "status"))
    return _item_block(product, list(labels.items()), price, controls, show_attrs)


def _item_block(
    product: Product,
    options: Sequence[tuple[str, Sequence[str]]],
    price: list[Node],
    controls: Sequence[Group],
    show_attrs: bool,
) -> Block:
    details: list[Node | Group] = [
        Group("options", [Node(group, "label"), *[Node(name, OPTION, group) for name in names]])
        for group, names in options
    ]
    tabs = Group("tabs", _SUB_PAGE_BUTTONS if show_attrs else _SUB_PAGE_BUTTONS[:-1])
    details += [Node(product.title, "title"), *price, tabs, *controls]
    return Block("item", [_WAY_BACK, Group("product", [Group("details", details)], product.image)])


def sub_page_block(product: Product, view: str) -> Block:
    """A product's description, features, reviews or attributes. The reviews are always empty."""
    texts: Sequence[str] = ()
    if view == "description":
        texts = [product.description]
    elif view == "features":
        texts = [f" {bullet}" for bullet in product.bullets]
    elif view == "attributes":
        texts = [*(f" {name}" for name in product.attributes), product.category, product.query, product.category_path]
    return Block("sub-page", [_WAY_BACK, Group(view, [Node(text) for text in texts])])


def done_blocks(state: State) -> list[Block]:
    """The page after a purchase, with its reward."""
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
