"""The environments' ids in Gymnasium. Their modules load when one is made."""

from __future__ import annotations

from typing import Any

_ENVS = {
    "WebShop-v0": {
        "entry_point": "shopfloor.integrations.gymnasium.env:WebShopEnv",
        "vector_entry_point": "shopfloor.integrations.gymnasium.vector:WebShopVectorEnv",
    },
    "WebShopBrowser-v0": {"entry_point": "shopfloor.integrations.browser.env:BrowserEnv"},
}


def register_envs(gymnasium: Any) -> None:
    """Give Gymnasium the ids that it does not have yet."""
    # A file of the user's may go by the name too, and a reloaded Gymnasium keeps its registry.
    if hasattr(gymnasium, "registry"):
        for name in _ENVS.keys() - gymnasium.registry.keys():
            gymnasium.register(name, **_ENVS[name])
