"""The names of the cart suite's buttons."""

from __future__ import annotations

from shopfloor.storefront.pages import BACK, PREVIOUS
from shopfloor.storefront.state import SUB_PAGES

OPEN_CART = "Cart"
OPEN_ORDERS = "Orders"
ADD = "Add to Cart"
PLACE_ORDER = "Place Order"
END = ("Finish", "Cannot Be Done")
# These are followed by a number.
QUANTITY = "Qty"
INCREASE = "Increase Item"
DECREASE = "Decrease Item"
REMOVE = "Remove Item"
CANCEL = "Cancel Order"
QUANTITIES = range(1, 6)
QUANTITY_CHOICES = [f"{QUANTITY} {count}" for count in QUANTITIES]

# In lower case, the buttons of the item page, whose names no option may take.
ON_ITEM_PAGE = frozenset(
    name.lower()
    for name in (BACK.text, PREVIOUS.text, OPEN_CART, OPEN_ORDERS, ADD, *END, *SUB_PAGES, *QUANTITY_CHOICES)
)
