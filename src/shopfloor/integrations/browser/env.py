"""The site in a real browser, as a Gymnasium environment."""

from __future__ import annotations

import io
import math
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from shopfloor.core.actions import read_action
from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.core.suite import SHOP_SETTINGS, Suite, oracle_actions
from shopfloor.errors import UsageError, require_choice, require_extra
from shopfloor.evaluation.sessions import SITE
from shopfloor.integrations.browser.driver import Browser
from shopfloor.integrations.envs import argument_names, progress_before, step_info, with_progress
from shopfloor.integrations.gymnasium.env import WebShopEnv
from shopfloor.server import SERVE_MODULES
from shopfloor.server.config import ServerConfig

if TYPE_CHECKING:
    from playwright.sync_api import Page

_MODES = ("text", "html", "screenshot")


class PrivateSite:
    """A server for one env, in a thread, with a temporary store."""

    def __init__(self, suite: Suite[Any]) -> None:
        for module in SERVE_MODULES:
            require_extra(module, "browser")
        from shopfloor.server.serve import BackgroundServer
        from shopfloor.server.store import Store

        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="shopfloor-"))
            config = ServerConfig(
                suite,
                Path(folder) / "store.sqlite",
                idle_seconds=math.inf,
                # The env counts the steps.
                max_steps=sys.maxsize,
                # The front page would let an agent learn the target.
                front_page=False,
                store_sessions=True,
            )
            store = stack.enter_context(closing(Store(config)))
            self._find_session = partial(store.find, SITE)
            self.url = stack.enter_context(closing(BackgroundServer(config))).url
            self.close = weakref.finalize(self, stack.pop_all().close)

    def state_of(self, session: str) -> Any:
        """The stored state, or None if nothing has happened in the session."""
        stored = self._find_session(session)
        return stored.episode.state if stored else None


class BrowserEnv(WebShopEnv):
    """The Gymnasium environment `shopfloor:WebShopBrowser-v0`, which drives Chromium on the shop's site.

    Observations come from the browser, and rewards from the state that the site stores. It takes the arguments of
    `WebShopEnv`, with these differences and additions.

    Args:
        observation_mode: `text` (the default), `html`, or `screenshot` for an array of height × width × 3 bytes. You
            must name one if a browser cannot show the protocol's view.
        render_mode: With `rgb_array`, `render` returns a screenshot.
        viewport: The window's width and height in pixels. Widths up to 720 get the phone layout.
        headless: Whether the browser runs without a window.
        outside_pictures: Whether to load product pictures from other hosts. Otherwise placeholders are shown, so
            screenshots are repeatable.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        profile: str | os.PathLike[str] | None = None,
        *,
        suite: str | type | None = None,
        split: str | Iterable[int] | None = None,
        protocol: str | None = None,
        observation_mode: str | None = None,
        max_steps: int | None = None,
        thoughts: str | None = None,
        progress: bool | None = None,
        shaping_discount: float | None = None,
        shaping_decay: float | None = None,
        render_mode: str | None = None,
        viewport: tuple[int, int] = (1280, 800),
        headless: bool = True,
        outside_pictures: bool = False,
        **shop_settings: Any,
    ) -> None:
        refuse_unknown("argument", shop_settings, [*argument_names(BrowserEnv), *SHOP_SETTINGS])
        mode = require_choice("observation mode", "text" if observation_mode is None else observation_mode, _MODES)
        if not isinstance(viewport, tuple | list) or len(viewport) != 2:
            raise UsageError(f"viewport is a width and a height in pixels, not {viewport!r}.")
        width, height = (require_count("Each side of the viewport", side) for side in viewport)
        super().__init__(
            profile,
            suite=suite,
            split=split,
            protocol=protocol,
            # The browser makes the observation, so the episode's own view gives only the infos.
            observation_mode=None if observation_mode is None else "text",
            max_steps=max_steps,
            thoughts=thoughts,
            progress=progress,
            shaping_discount=shaping_discount,
            shaping_decay=shaping_decay,
            render_mode=render_mode,
            **shop_settings,
        )
        if self.rules.observation_mode != "text":
            raise UsageError(
                f"The {protocol} protocol has the view {self.rules.observation_mode}, which a browser cannot show. "
                f"Use WebShop-v0, or depart from the protocol with an observation_mode: {', '.join(_MODES)}."
            )
        self._require_controls()
        self.observation_mode = mode
        if mode == "screenshot":
            self.observation_space = Box(0, 255, (height, width, 3), np.uint8)  # type: ignore[assignment]
        self._resets = 0
        self._session = ""
        self._site = PrivateSite(self.shop)
        self._browser = Browser(
            self._site.url, viewport=(width, height), headless=headless, outside_pictures=outside_pictures
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start a task as `WebShop-v0` does, and open its first page."""
        _, info = super().reset(seed=seed, options=options)
        self._resets += 1
        self._session = f"{self._resets}_fixed_{self.state.task}"
        self._browser.open(f"/{self._session}")
        return self._observe(), info

    def step(self, action: str | Callable[[Page], object]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action: `search[words]`, `click[name]`, or a function that is given Playwright's page."""
        before = progress_before(self.config.progress, self.episode)
        shown, reward, terminated, truncated, info = self._take(action)
        reward, info = with_progress(self.config.progress, before, self.episode, reward, info)
        return shown, reward, terminated, truncated, info

    def _take(self, action: str | Callable[[Page], object]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode = self.episode
        if episode.over or self._is_thought(action):
            # Neither reaches the browser.
            observation, reward, terminated, truncated = episode.step(None if callable(action) else action)
            is_answered = observation.valid and self.observation_mode != "screenshot"
            shown = observation.text if is_answered else self._observe()
            return shown, reward, terminated, truncated, step_info(episode, observation)
        accepted = self._perform(action) if callable(action) else self._browser.act(action)
        observation, reward, terminated, truncated = episode.advance(self._site.state_of(self._session) or self.state)
        if not episode.over and not episode.page.targets:
            raise self._no_control(f"its {episode.page.kind} page has nothing to click")
        info = step_info(episode, observation) | {"valid": accepted and observation.valid}
        return self._observe(), reward, terminated, truncated, info

    def render(self) -> NDArray[np.uint8] | None:
        """A screenshot, if there is a render mode."""
        return self._screenshot() if self.render_mode else None

    def close(self) -> None:
        """Close the browser, and stop the site."""
        self._browser.close()
        self._site.close()

    def _require_controls(self) -> None:
        """Refuse a suite whose pages lack the controls for the oracle's first episode. Every agent would score 0."""
        state = self.shop.reset(0)
        # In a shop, an agent can always go back to this page to search.
        if self.shop.page(state).has_search_bar:
            return
        for number, action in enumerate(oracle_actions(self.shop, 0, self.rules), 1):
            page = self.shop.page(state)
            name, argument = read_action(action)
            has_control = page.has_search_bar if name == "search" else name == "click" and argument in page.targets
            if not has_control:
                raise self._no_control(f"in task 0, the page has no field or button for the oracle's action {number}")
            state = self.shop.step(state, action)

    def _no_control(self, cause: str) -> UsageError:
        return UsageError(
            f"The {self.shop.name} suite cannot be played in a browser: {cause}. Use WebShop-v0, which takes actions "
            "as text."
        )

    def _is_thought(self, action: object) -> bool:
        return self.rules.thoughts != "invalid" and isinstance(action, str) and action.startswith("think[")

    def _perform(self, action: Callable[[Page], object]) -> bool:
        self._browser.run(action)
        self._browser.run(_settle)
        return True

    def _observe(self) -> Any:
        if self.observation_mode == "text":
            return self._browser.read().text
        if self.observation_mode == "html":
            return self._browser.run(lambda page: page.content())
        return self._screenshot()

    def _screenshot(self) -> NDArray[np.uint8]:
        png = self._browser.run(lambda page: page.screenshot())
        image = require_extra("PIL.Image", "browser").open(io.BytesIO(png))
        return np.array(image.convert("RGB"))


def _settle(page: Page) -> None:
    """A click of the mouse returns before the navigation that it causes has begun."""
    page.wait_for_timeout(100)
    page.wait_for_load_state("networkidle")
