"""The classic pages of products with variants: each shows the price and the stock of what is chosen."""

from __future__ import annotations

from collections.abc import Mapping

from shopfloor.core.nodes import OPTION, PRODUCT, Block, Group, Node
from shopfloor.data.product import Product
from shopfloor.data.variants import find_variant, price_of, refusal
from shopfloor.storefront.labels import label_options
from shopfloor.storefront.pages import BUY, SUB_PAGE_BUTTONS, WAY_BACK, ClassicPage
from shopfloor.storefront.state import SUB_PAGES, State
from shopfloor.storefront.urls import picture_path

_BUTTONS = frozenset({"search", "back to search", "< prev", "buy now", *SUB_PAGES})


class VariantPage(ClassicPage):
    __slots__ = ()

    def is_marked(self, node: Node) -> bool:
        return self.is_chosen(node)


def option_labels(product: Product) -> Mapping[str, tuple[str, str]]:
    """By the name to click, each group and value. WebShop's own products keep the original's names, which may clash."""
    if product.variants:
        return label_options(product.options, _BUTTONS)
    return {value: (group, value) for group, values in product.options for value in values}


def chosen_options(product: Product, state: State) -> dict[str, str]:
    """A state holds the names that were clicked. One that an address has made up is no choice."""
    labels = option_labels(product)
    return {group: labels[name][1] for group, name in state.options if name in labels and labels[name][0] == group}


def listing_block(product: Product) -> Block:
    sold_out = [] if any(variant.in_stock for variant in product.variants) else [Node("Sold out", "status")]
    nodes = [Node(product.asin, PRODUCT), Node(product.title, "title"), Node(product.price_label, "price"), *sold_out]
    return Block("listing", nodes, picture_path(product.asin))


def option_groups(labels: Mapping[str, tuple[str, str]]) -> list[Group]:
    groups: dict[str, list[Node]] = {}
    for label, (group, _) in labels.items():
        groups.setdefault(group, [Node(group, "label")]).append(Node(label, OPTION, group))
    return [Group("options", nodes) for nodes in groups.values()]


def price_nodes(product: Product, chosen: Mapping[str, str]) -> list[Node]:
    """The price, and then whether the choice can be bought."""
    price = price_of(product.options, product.variants, chosen, product.currency)
    variant = find_variant(product.variants, chosen)
    left = "In stock." if variant is None or variant.stock is None else f"{variant.stock} in stock."
    return [
        Node(f"Price: {price}", "price"),
        Node(refusal(product.options, product.variants, chosen) or left, "status"),
    ]


def item_block(product: Product, state: State, *, show_attrs: bool) -> Block:
    details: list[Node | Group] = [
        *option_groups(option_labels(product)),
        Node(product.title, "title"),
        *price_nodes(product, chosen_options(product, state)),
        Group("tabs", SUB_PAGE_BUTTONS if show_attrs else SUB_PAGE_BUTTONS[:-1]),
        BUY,
    ]
    return Block("item", [WAY_BACK, Group("product", [Group("details", details)], product.image)])
