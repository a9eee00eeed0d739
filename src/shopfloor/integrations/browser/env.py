"""The site in a real browser, as a Gymnasium environment."""

from __future__ import annotations

import io
import math
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.core.suite import SHOP_SETTINGS, Suite
from shopfloor.errors import UsageError, require_choice, require_extra
from shopfloor.integrations.arguments import argument_names
from shopfloor.integrations.browser.driver import Browser
from shopfloor.integrations.gymnasium.env import WebShopEnv
from shopfloor.integrations.infos import step_info
from shopfloor.server import SERVE_MODULES

if TYPE_CHECKING:
    from playwright.sync_api import Page


class PrivateSite:
    """A server for one env, in a thread, with a temporary store."""

    def __init__(self, suite: Suite[Any]) -> None:
        for module in SERVE_MODULES:
            require_extra(module, "browser")
        from shopfloor.server.config import ServerConfig
        from shopfloor.server.episodes import Episodes
        from shopfloor.server.saved import SITE
        from shopfloor.server.serve import BackgroundServer

        with ExitStack() as stack:
            store = Path(stack.enter_context(TemporaryDirectory(prefix="shopfloor-"))) / "store.sqlite"
            # The env counts the steps. The front page would let an agent learn the target.
            settings = ServerConfig(
                suite, store, idle_seconds=math.inf, max_steps=sys.maxsize, front_page=False, store_sessions=True
            )
            self._episodes, self._interface = Episodes(settings), SITE
            stack.enter_context(closing(self._episodes.database.connection))
            self.url = stack.enter_context(closing(BackgroundServer(settings))).url
            self.close = weakref.finalize(self, stack.pop_all().close)

    def state_of(self, session: str) -> Any:
        """The stored state, or None if nothing has happened in the session."""
        saved = self._episodes.store.find(self._interface, session)
        return saved.episode.state if saved else None


class BrowserEnv(WebShopEnv):
    """Observations come from Chromium, and rewards from the state that the site has stored."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        profile: str | os.PathLike[str] | None = None,
        *,
        suite: str | None = None,
        split: str | Iterable[int] | None = None,
        observation_mode: str = "text",
        max_steps: int | None = None,
        render_mode: str | None = None,
        viewport: tuple[int, int] = (1280, 800),
        headless: bool = True,
        outside_pictures: bool = False,
        **shop_settings: Any,
    ) -> None:
        refuse_unknown("argument", shop_settings, [*argument_names(BrowserEnv, WebShopEnv), *SHOP_SETTINGS])
        require_choice("observation mode", observation_mode, ("text", "html", "screenshot"))
        if not isinstance(viewport, tuple | list) or len(viewport) != 2:
            raise UsageError(f"viewport is a width and a height in pixels, not {viewport!r}.")
        width, height = (require_count("Each side of the viewport", side) for side in viewport)
        super().__init__(
            profile, suite=suite, split=split, max_steps=max_steps, render_mode=render_mode, **shop_settings
        )
        self._mode = observation_mode
        if observation_mode == "screenshot":
            self.observation_space = Box(0, 255, (height, width, 3), np.uint8)  # type: ignore[assignment]
        self._resets = 0
        self._session = ""
        self._site = PrivateSite(self.shop)
        self._browser = Browser(
            self._site.url, viewport=(width, height), headless=headless, outside_pictures=outside_pictures
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = super().reset(seed=seed, options=options)
        self._resets += 1
        self._session = f"{self._resets}_fixed_{self.state.task}"
        self._browser.open(f"/{self._session}")
        return self._observe(), info

    def step(self, action: str | Callable[[Page], object]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """An action is `search[words]` or `click[name]`, or a function that is given Playwright's page."""
        episode = self.episode
        accepted = not episode.over and (self._perform(action) if callable(action) else self._browser.act(action))
        observation, reward, terminated, truncated = episode.advance(self._site.state_of(self._session) or self.state)
        info = step_info(episode, observation) | {"valid": accepted and observation.valid}
        return self._observe(), reward, terminated, truncated, info

    def render(self) -> NDArray[np.uint8] | None:
        return self._screenshot() if self.render_mode else None

    def close(self) -> None:
        self._browser.close()
        self._site.close()

    def _perform(self, action: Callable[[Page], object]) -> bool:
        self._browser.run(action)
        self._browser.run(_settle)
        return True

    def _observe(self) -> Any:
        if self._mode == "text":
            return self._browser.read().text
        return self._browser.run(lambda page: page.content()) if self._mode == "html" else self._screenshot()

    def _screenshot(self) -> NDArray[np.uint8]:
        image = require_extra("PIL.Image", "browser").open(
            io.BytesIO(self._browser.run(lambda page: page.screenshot()))
        )
        return np.array(image.convert("RGB"))


def _settle(page: Page) -> None:
    """A click of the mouse returns before the navigation that it causes has begun."""
    page.wait_for_timeout(100)
    page.wait_for_load_state("networkidle")
