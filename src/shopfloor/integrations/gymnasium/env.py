"""The shop as a Gymnasium environment."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import gymnasium
from gymnasium.spaces import Space

from shopfloor.core.episode import Episode
from shopfloor.core.page import Page
from shopfloor.core.rules import Rules
from shopfloor.core.settings import refuse_unknown
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import MissingExtraError, UsageError, require_choice
from shopfloor.evaluation.episode_config import PROGRESS_SETTINGS, EpisodeConfig, Interface
from shopfloor.integrations.envs import (
    argument_names,
    draw_task,
    progress_at_start,
    progress_before,
    read_options,
    read_seed,
    step_info,
    with_progress,
)

_SAMPLES = ("search[blue mug]", "search[shoes]", "click[next >]", "click[< prev]", "click[back to search]")


class AnyString(Space[str]):
    """The space of all strings. A sample is one of a few well-formed actions."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed=seed)

    @property
    def is_np_flattenable(self) -> bool:
        """False: a string has no fixed size."""
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        """One of a few well-formed actions."""
        return _SAMPLES[self.np_random.integers(len(_SAMPLES))]

    def contains(self, x: Any) -> bool:
        """Whether the value is a string."""
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyString)

    def __repr__(self) -> str:
        return "AnyString()"


# The limit in WebShop's paper.
GYMNASIUM_RULES = Rules(max_steps=100)
GYMNASIUM = Interface(
    (*SHOP_SETTINGS, "split", "observation_mode", "max_steps", "thoughts", *PROGRESS_SETTINGS),
    GYMNASIUM_RULES,
    splits=("train", "all"),
)


class WebShopEnv(gymnasium.Env[str, str]):
    """The Gymnasium environment `shopfloor:WebShop-v0`. Its observations and actions are strings.

    Args:
        profile: A pack's name or path, as for `shopfloor.load`.
        suite: `classic` (the default), `cart`, `errands`, or your own suite.
        split: `train`, `eval`, `test`, `all`, or a list of task indices. Without a split, `reset` draws from `train` if
            there is one, and its option `task_index` may name any task.
        protocol: A protocol's name. It sets the splits, and the defaults of `profile`, `goals`, `observation_mode` and
            `max_steps`. On another pack than its own, it needs `allow_other_pack=True`.
        observation_mode: `text` (the default), `text_rich`, `html` or `url`, and in the classic suite also `react`.
        max_steps: The step limit. Invalid actions count. The default is the protocol's or the suite's, or else 100.
        thoughts: What `think[...]` does: `invalid` (the default), `counted` or `free`. See `shopfloor.Rules`.
        progress: Whether every info has the episode's progress.
        shaping_discount: The discount of your learner. It turns on potential-based shaping of the rewards.
        shaping_decay: The decay of the shaping's potential. The default is 0.9.
        render_mode: With `ansi`, `render` returns the page as rich text.
        **shop_settings: The other settings of `ShopSpec`, such as `goals`, `reward`, `levels` and `kinds`. This `seed`
            fixes the tasks, and the seed of `reset` draws among them.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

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
        **shop_settings: Any,
    ) -> None:
        refuse_unknown("argument", shop_settings, [*argument_names(WebShopEnv), *SHOP_SETTINGS])
        self.render_mode = render_mode and require_choice("render mode", render_mode, self.metadata["render_modes"])
        self.config = EpisodeConfig.from_settings(
            GYMNASIUM,
            suite=suite,
            profile=profile,
            protocol=protocol,
            split=split,
            observation_mode=observation_mode,
            max_steps=max_steps,
            thoughts=thoughts,
            progress=progress,
            shaping_discount=shaping_discount,
            shaping_decay=shaping_decay,
            **shop_settings,
        )
        self.shop = self.config.suite
        self.rules = self.config.rules
        self.task_indices = self.config.tasks.indices
        self.observation_mode = self.rules.observation_mode
        self.max_steps = self.rules.max_steps
        self.observation_space = AnyString()
        self.action_space = AnyString()
        self._episode: Episode[Any] | None = None

    @property
    def episode(self) -> Episode[Any]:
        """The episode that the last reset began."""
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset() first.")
        return self._episode

    @property
    def state(self) -> Any:
        """The episode's immutable state."""
        return self.episode.state

    @property
    def page(self) -> Page:
        """The current page, in all its views."""
        return self.episode.page

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start on `options["task_index"]`, or else on a task of the split, each as likely as another."""
        task = read_options(options, "task_index").get("task_index")
        if task is not None:
            # Before the generator is seeded, so that a refused reset changes nothing.
            self.config.check_task(task)
        super().reset(seed=read_seed(seed))
        if task is None:
            task = draw_task(self.task_indices, self.np_random)
        self._episode = episode = self.config.start(task)
        info = step_info(episode, episode.observation) | progress_at_start(self.config.progress, episode)
        return episode.observation.text, info

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Take an action. Once the episode is over, every action is invalid and earns nothing."""
        episode = self.episode
        before = progress_before(self.config.progress, episode)
        observation, reward, terminated, truncated = episode.step(action)
        reward, info = with_progress(self.config.progress, before, episode, reward, step_info(episode, observation))
        return observation.text, reward, terminated, truncated, info

    def render(self) -> Any:
        """The page as rich text, if `render_mode` is `ansi`."""
        return self.page.text_rich if self.render_mode else None


def require_vector_support() -> None:
    """Refuse a Gymnasium that is too old for the vector env. A single env runs on those, which trainers pin."""
    if not hasattr(gymnasium.vector, "AutoresetMode"):
        raise MissingExtraError(
            f"The vector env needs Gymnasium 1.1 or later, not {gymnasium.__version__}. "
            'Run: pip install "gymnasium>=1.1"',
            name="gymnasium",
        )
