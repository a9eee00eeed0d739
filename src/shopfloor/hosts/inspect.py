"""The public import path of `integrations/inspect.py`: the shop as a task for Inspect."""

from shopfloor.integrations.inspect import shop_score, shop_tools, shopper, webshop

__all__ = ["shop_score", "shop_tools", "shopper", "webshop"]
