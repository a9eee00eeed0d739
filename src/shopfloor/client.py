"""A Gymnasium-style client of `shopfloor serve`."""

from shopfloor.integrations.client import RemoteEnv, ServerError

__all__ = ["RemoteEnv", "ServerError"]
