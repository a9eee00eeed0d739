"""The public import path of `integrations/trl.py`: the shop as an environment for TRL's `GRPOTrainer`."""

from shopfloor.integrations.trl import WebShopEnvironment

__all__ = ["WebShopEnvironment"]
