"""shopfloor's plugin for verifiers, which finds one only by the name of a top-level package."""

from shopfloor.integrations.verifiers import ShopEnv, ShopHarness, ShopTaskset

__all__ = ["ShopEnv", "ShopHarness", "ShopTaskset"]
