"""The text environment, with the two changes that webshop-minimal makes to it."""

from __future__ import annotations

from typing import Any

from web_agent_site._notices import watch_module
from web_agent_site.envs import web_agent_text_env

__all__ = ["SimServer", "WebAgentTextEnv"]


class SimServer(web_agent_text_env.SimServer):
    """The drop-in's server, on the profile that `init_basedir` picked."""


class WebAgentTextEnv(web_agent_text_env.WebAgentTextEnv):
    """The drop-in's text environment, as RAGEN and ROLL subclass it."""

    _server_class = SimServer

    def step(self, action: str) -> tuple[str, float, bool, Any]:
        """Take an action. On a purchase, the info holds the reward's parts."""
        page, reward, done, info = super().step(action)
        if done:
            info = self.server.user_sessions[self.session]["verbose_info"] | (info or {})
        return page, reward, done, info


watch_module(__name__)
