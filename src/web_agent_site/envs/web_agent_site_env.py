"""The original's browser environment, on Playwright and the system's Chromium."""

from __future__ import annotations

import secrets
import socket
import time
import warnings
from typing import Any
from urllib.parse import urlsplit

from shopfloor.errors import require_choice
from shopfloor.integrations.browser.driver import Browser
from shopfloor.integrations.browser.env import PrivateSite
from shopfloor.storefront.urls import path_part
from shopfloor.suites.classic.suite import load
from web_agent_site._notices import notice
from web_agent_site._old_gym import OldGymEnv
from web_agent_site._packs import default_pack
from web_agent_site._settings import choose_protocol, choose_reward

_USUAL_SITE = "http://127.0.0.1:3000"


class WebAgentSiteEnv(OldGymEnv):
    """Browses the site at `url`. Without one, that on port 3000, as the original does; or else it serves its own."""

    def __init__(
        self,
        observation_mode: str = "html",
        *,
        pause: float | None = None,
        render: bool = False,
        session: int | str | None = None,
        url: str | None = None,
        outside_pictures: bool = False,
        reward: str | None = None,
        protocol: str | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            warnings.warn(f"WebAgentSiteEnv ignores these keywords: {', '.join(unknown)}.", stacklevel=2)
        self.observation_mode = require_choice("observation mode", observation_mode, ("html", "text"))
        self.pause = pause
        self.assigned_session = session
        self._site = None
        if url is None and not _is_served(_USUAL_SITE):
            self._site = PrivateSite(load(default_pack().path, reward=choose_reward(reward)))
            url = self._site.url
        elif choose_reward(reward) != "classic":
            notice("A site that is already running keeps its own reward. Start it with `shopfloor serve --reward`.")
        if choose_protocol(protocol):
            notice("WebAgentSiteEnv follows no protocol: the site decides its goals.")
        self._browser = Browser(
            url or _USUAL_SITE, viewport=(1280, 800), headless=not render, outside_pictures=outside_pictures
        )
        self.reset()

    def reset(self) -> tuple[str, None]:
        self.session = secrets.token_hex(5) + "s" if self.assigned_session is None else str(self.assigned_session)
        self._browser.open(f"/{path_part(self.session)}")
        self.instruction_text = self.get_instruction_text()
        return self.observation, None

    def step(self, action: str) -> tuple[str, float, bool, None]:
        has_moved = self._browser.act(action)
        score = self._browser.read().score if has_moved else None
        time.sleep(self.pause or 0)
        return self.observation, float(score or 0), score is not None or action == "end", None

    def get_available_actions(self) -> dict[str, Any]:
        seen = self._browser.read()
        return {"has_search_bar": seen.has_search_bar, "clickables": seen.clickables}

    def get_instruction_text(self) -> str:
        return self._browser.read().instruction_text or self.instruction_text

    def get_reward(self) -> float:
        return float(self._browser.read().score or 0)

    @property
    def observation(self) -> str:
        return self._browser.read().text if self.observation_mode == "text" else self.state["html"]

    @property
    def state(self) -> dict[str, str]:
        url, html = self._browser.run(lambda page: (page.url, page.content()))
        return {"url": url, "html": html, "instruction_text": self.instruction_text}

    def render(self, mode: str = "human") -> None:
        """The window, if the keyword `render` asked for one, is always up to date."""

    def close(self) -> None:
        self._browser.close()
        if self._site:
            self._site.close()


def _is_served(url: str) -> bool:
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0
