"""The shop's two actions as tools, for models that call tools."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shopfloor.core.tools import SHOP_TOOLS, Tool, Toolset

__all__ = ["Tool", "Toolset", "action_from_tool_call", "tool_schemas"]


def tool_schemas(style: str = "openai") -> list[dict[str, Any]]:
    """`search` and `click`, for OpenAI's chat completions (`openai`), its `responses`, or `anthropic`'s messages."""
    return SHOP_TOOLS.schemas(style)


def action_from_tool_call(name: str, arguments: str | Mapping[str, Any]) -> str | None:
    """The action that a call stands for, or None if it is not a call of these tools. `arguments` may be JSON text."""
    return SHOP_TOOLS.action(name, arguments)
