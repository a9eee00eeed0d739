"""The original's environments. Importing this registers them with the old `gym`, whenever that is imported."""

from typing import TYPE_CHECKING, Any

from shopfloor.integrations.import_hooks import when_imported
from web_agent_site._old_gym import register_envs
from web_agent_site.envs.web_agent_text_env import WebAgentTextEnv

if TYPE_CHECKING:
    from web_agent_site.envs.web_agent_site_env import WebAgentSiteEnv

__all__ = ["WebAgentSiteEnv", "WebAgentTextEnv"]

when_imported("gym", register_envs)


def __getattr__(name: str) -> Any:
    if name != "WebAgentSiteEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from web_agent_site.envs.web_agent_site_env import WebAgentSiteEnv

    return WebAgentSiteEnv
