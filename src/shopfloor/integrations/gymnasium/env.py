"""The shop as a Gymnasium environment."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, cast

import gymnasium
from gymnasium.spaces import Space

from shopfloor.core.episode import Episode, choose_rules
from shopfloor.core.page import OBSERVATION_MODES, Page
from shopfloor.core.rules import Rules
from shopfloor.core.settings import is_whole_number, refuse_unknown
from shopfloor.core.spec import SHOP_SETTINGS, ShopSpec
from shopfloor.core.suite import SPLITS, Suite
from shopfloor.errors import MissingExtraError, TaskIndexError, UsageError, require_choice
from shopfloor.integrations.arguments import argument_names, read_options, read_seed
from shopfloor.integrations.infos import step_info
from shopfloor.suites.classic.protocols import PROTOCOLS, EvaluationProtocol

_SAMPLES = ("search[blue mug]", "search[shoes]", "click[next >]", "click[< prev]", "click[back to search]")


class AnyString(Space[str]):
    """Every string. A sample is one of a few well-formed actions."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed=seed)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return _SAMPLES[self.np_random.integers(len(_SAMPLES))]

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyString)

    def __repr__(self) -> str:
        return "AnyString()"


# The limit in WebShop's paper.
GYMNASIUM_RULES = Rules(max_steps=100)
_TASKS_LISTED = 8


class WebShopEnv(gymnasium.Env[str, str]):
    """`split` is a split's name or a list of task indices. Other keywords are the settings of `ShopSpec`.

    A `protocol` says what the splits' names mean, and gives the defaults of `profile`, `goals` and `max_steps`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        profile: str | os.PathLike[str] | None = None,
        *,
        suite: str | type | None = None,
        split: str | Iterable[int] = "all",
        protocol: str | None = None,
        observation_mode: str = "text",
        max_steps: int | None = None,
        thoughts: str | None = None,
        render_mode: str | None = None,
        **shop_settings: Any,
    ) -> None:
        refuse_unknown("argument", shop_settings, [*argument_names(WebShopEnv), *SHOP_SETTINGS])
        self.render_mode = render_mode and require_choice("render mode", render_mode, self.metadata["render_modes"])
        spec = ShopSpec.from_settings(suite=suite, profile=profile, **shop_settings)
        preset = None if protocol is None else _protocol(protocol)
        self.shop: Suite[Any] = (preset.preset(spec) if preset else spec).open()
        self.task_indices = _task_indices(self.shop, split, preset)
        defaults = Rules(preset.step_limit) if preset else GYMNASIUM_RULES
        self.rules = choose_rules(self.shop, defaults, max_steps, observation_mode, thoughts)
        self.observation_mode, self.max_steps = self.rules.observation_mode, self.rules.max_steps
        self.observation_space = AnyString()
        self.action_space = AnyString()
        self._episode: Episode[Any] | None = None

    @property
    def episode(self) -> Episode[Any]:
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset() first.")
        return self._episode

    @property
    def state(self) -> Any:
        return self.episode.state

    @property
    def page(self) -> Page:
        return self.episode.page

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start on `options["task_index"]`, or else on a task of the split, each as likely as another."""
        task = self._checked(read_options(options, "task_index").get("task_index"))
        super().reset(seed=read_seed(seed))
        if task is None:
            task = self.task_indices[int(self.np_random.integers(len(self.task_indices)))]
        self._episode = episode = Episode(self.shop, task, self.rules)
        return episode.observation.text, step_info(episode, episode.observation)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Once the episode is over, every action is invalid and earns nothing."""
        observation, reward, terminated, truncated = self.episode.step(action)
        return observation.text, reward, terminated, truncated, step_info(self.episode, observation)

    def render(self) -> Any:
        return self.page.text_rich if self.render_mode else None

    def _checked(self, task: Any) -> int | None:
        if task is None:
            return None
        allowed = self.task_indices
        if not is_whole_number(task) or operator.index(task) not in allowed:
            if isinstance(allowed, range) and allowed.step == 1:
                choice = f"a whole number from {allowed[0]} to {allowed[-1]}"
            else:
                choice = f"one of its {len(allowed)} tasks, such as {', '.join(map(str, allowed[:_TASKS_LISTED]))}"
            raise TaskIndexError(f"There is no task {task!r} in this env's split. Use {choice}.")
        return operator.index(task)


def _protocol(name: str) -> EvaluationProtocol:
    # ReAct's client has a view and a count of steps of its own, which only `shopfloor run` keeps.
    playable = [each.name for each in PROTOCOLS.values() if each.view in OBSERVATION_MODES]
    return PROTOCOLS[require_choice("protocol", name, playable)]


def _task_indices(shop: Any, split: str | Iterable[int], protocol: EvaluationProtocol | None) -> Sequence[int]:
    if isinstance(split, str):
        return protocol.indices(shop.tasks, split) if protocol else cast(Sequence[int], shop.split(split))
    count = len(shop.tasks)
    indices = split if isinstance(split, range) else tuple(split) if isinstance(split, Iterable) else ()
    # A range may hold millions of tasks, and its two ends vouch for the rest.
    to_check = (*indices[:1], *indices[-1:]) if isinstance(indices, range) else indices
    if not indices or not all(is_whole_number(index) and 0 <= index < count for index in to_check):
        raise UsageError(f"A split is one of {', '.join(SPLITS)}, or a list of task indices from 0 to {count - 1}.")
    return indices if isinstance(indices, range) else tuple(map(operator.index, indices))


def require_vector_support() -> None:
    """A single env runs on older releases, which trainers pin."""
    if not hasattr(gymnasium.vector, "AutoresetMode"):
        raise MissingExtraError(
            f"The vector env needs Gymnasium 1.1 or later, not {gymnasium.__version__}. "
            'Run: pip install "gymnasium>=1.1"',
            name="gymnasium",
        )
