"""The original's browser environment, on Playwright and the system's Chromium."""

from __future__ import annotations

import secrets
import socket
import time
import warnings
from typing import Any
from urllib.parse import urlsplit

from shopfloor.core.splits import EvaluationProtocol
from shopfloor.errors import UsageError, require_choice
from shopfloor.integrations.browser.driver import Browser
from shopfloor.integrations.browser.env import PrivateSite
from shopfloor.storefront.urls import path_part
from shopfloor.suites.classic.suite import Shop, load
from web_agent_site._notices import notice
from web_agent_site._old_gym import OldGymEnv
from web_agent_site._packs import default_pack
from web_agent_site._settings import choose_protocol, choose_reward, open_shop, wants_progress

_USUAL_SITE = "http://127.0.0.1:3000"


class WebAgentSiteEnv(OldGymEnv):
    """The original's browser environment, which drives Chromium on the shop's site.

    Args:
        observation_mode: `html` or `text`.
        pause: How many seconds to wait after each action.
        render: Whether to open a window.
        session: The session of every reset. `fixed_N` is task N. The default is a random session.
        url: The site's address. The default is port 3000 of this machine, as in the original. If nothing listens there,
            the environment serves its own site.
        outside_pictures: Whether to load product pictures from other hosts.
        reward: The reward of the environment's own site. The default is `SHOPFLOOR_REWARD`, if that is set.
        protocol: The protocol of the environment's own site. The default is `SHOPFLOOR_PROTOCOL`, if that is set.
    """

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
        if wants_progress():
            raise UsageError("Only WebAgentTextEnv gives progress. Unset SHOPFLOOR_PROGRESS, or use that env.")
        reward = choose_reward(reward)
        chosen_protocol = choose_protocol(protocol)
        self._site = None
        if url is None and not _is_served(_USUAL_SITE):
            self._site = PrivateSite(_shop_to_serve(reward, chosen_protocol))
            url = self._site.url
        else:
            if reward not in (None, "classic"):
                notice("A site that is already running keeps its own reward. Start it with `shopfloor serve --reward`.")
            if chosen_protocol:
                notice(
                    "A site that is already running keeps its own goals. Start it with `shopfloor serve --protocol`."
                )
        self._browser = Browser(
            url or _USUAL_SITE, viewport=(1280, 800), headless=not render, outside_pictures=outside_pictures
        )
        self.reset()

    def reset(self) -> tuple[str, None]:
        """Open the start page of the assigned session, or else of a random one."""
        if self.assigned_session is None:
            # The letter keeps a name of digits from being read as a task's number.
            self.session = secrets.token_hex(5) + "s"
        else:
            self.session = str(self.assigned_session)
        self._browser.open(f"/{path_part(self.session)}")
        self.instruction_text = self.get_instruction_text()
        return self.observation, None

    def step(self, action: str) -> tuple[str, float, bool, None]:
        """Take an action. A purchase ends the episode, and so does the action `end`."""
        has_moved = self._browser.act(action)
        score = self._browser.read().score if has_moved else None
        time.sleep(self.pause or 0)
        is_done = score is not None or action == "end"
        return self.observation, float(score or 0), is_done, None

    def get_available_actions(self) -> dict[str, Any]:
        """Whether the page has a search field, and what can be clicked."""
        seen = self._browser.read()
        return {"has_search_bar": seen.has_search_bar, "clickables": seen.clickables}

    def get_instruction_text(self) -> str:
        """The instruction on the page, or else the one that the episode began with."""
        return self._browser.read().instruction_text or self.instruction_text

    def get_reward(self) -> float:
        """The score that the page shows, or else 0."""
        return float(self._browser.read().score or 0)

    @property
    def observation(self) -> str:
        """The page in the env's observation mode."""
        return self._browser.read().text if self.observation_mode == "text" else self.state["html"]

    @property
    def state(self) -> dict[str, str]:
        """The page's address and HTML, and the instruction."""
        url, html = self._browser.run(lambda page: (page.url, page.content()))
        return {"url": url, "html": html, "instruction_text": self.instruction_text}

    def render(self, mode: str = "human") -> None:
        """Do nothing: the window, if the keyword `render` asked for one, is always up to date."""

    def close(self) -> None:
        """Close the browser, and stop the site if it is the env's own."""
        self._browser.close()
        if self._site:
            self._site.close()


def _shop_to_serve(reward: str | None, protocol: EvaluationProtocol | None) -> Shop:
    if protocol is None:
        # Unlike the text env, the site has human goals on the full catalogue.
        return load(default_pack().path, reward=reward)
    if protocol.name == "holdout":
        notice("On the site, the session fixed_N is task N, whether or not the holdout protocol holds that task out.")
    return open_shop(None, None, None, human_goals=None, seed=None, reward=reward, protocol_name=protocol.name)


def _is_served(url: str) -> bool:
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0
