"""The cart suite's buttons, and the names under which option values can be clicked beside them."""

from __future__ import annotations

from collections.abc import Mapping

from shopfloor.data.product import Product
from shopfloor.storefront.labels import label_options
from shopfloor.storefront.state import SUB_PAGES

BACK, PREVIOUS = "Back to Search", "< Prev"
OPEN_CART, OPEN_ORDERS = "Cart", "Orders"
ADD, PLACE_ORDER = "Add to Cart", "Place Order"
END = ("Finish", "Cannot Be Done")
# These are followed by a number.
QUANTITY, INCREASE, DECREASE, REMOVE, CANCEL = "Qty", "Increase Item", "Decrease Item", "Remove Item", "Cancel Order"
QUANTITIES = range(1, 6)

_ON_ITEM_PAGE = (
    BACK,
    PREVIOUS,
    OPEN_CART,
    OPEN_ORDERS,
    ADD,
    *END,
    *SUB_PAGES,
    *(f"{QUANTITY} {n}" for n in QUANTITIES),
)
_TAKEN = frozenset(map(str.lower, _ON_ITEM_PAGE))


def option_labels(product: Product) -> Mapping[str, tuple[str, str]]:
    """By the name to click, each group and value."""
    return label_options(product.options, _TAKEN)
