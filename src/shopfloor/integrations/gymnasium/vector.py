"""A batch of episodes in one process, in groups that share a task."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from shopfloor.core.page import Page
from shopfloor.core.settings import is_whole_number, refuse_unknown, require_count
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import UsageError, require_choice
from shopfloor.integrations.envs import argument_names, read_options, read_seed
from shopfloor.integrations.gymnasium.env import WebShopEnv, require_vector_support

require_vector_support()
from gymnasium.vector import AutoresetMode  # noqa: E402

_MODES = {mode.value: mode for mode in AutoresetMode}
Info = dict[str, Any]


class WebShopVectorEnv(VectorEnv[tuple[str, ...], Sequence[str], NDArray[Any]]):
    """A batch of environments that step in this process. `gymnasium.make_vec` creates one.

    Args:
        num_envs: The number of environments.
        group_size: How many neighbouring environments draw the same tasks in the same order, as GRPO needs. It must
            divide `num_envs`.
        autoreset_mode: `NextStep`, `SameStep` or `Disabled`. With `Disabled`, a finished environment waits for a reset.
        **settings: The arguments of `WebShopEnv`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        group_size: int = 1,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        refuse_unknown("argument", settings, [*argument_names(WebShopVectorEnv, WebShopEnv), *SHOP_SETTINGS])
        self.num_envs = require_count("num_envs", num_envs)
        self.group_size = require_count("group_size", group_size)
        if num_envs % group_size:
            raise UsageError(f"{num_envs} envs do not make groups of {group_size}. Use a multiple of group_size.")
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = _MODES[require_choice("autoreset mode", mode, _MODES)]
        env = WebShopEnv(**settings)
        self._envs = [copy.copy(env) for _ in range(num_envs)]
        self._ended = [False] * num_envs
        self.config = env.config
        self.shop = env.shop
        self.task_indices = env.task_indices
        self.max_steps = env.max_steps
        self.metadata = {**env.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = env.render_mode
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)

    @property
    def states(self) -> list[Any]:
        """Each env's immutable state."""
        return [env.state for env in self._envs]

    @property
    def pages(self) -> list[Page]:
        """Each env's current page."""
        return [env.page for env in self._envs]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[str, ...], Info]:
        """Start new episodes, in the envs that `options["reset_mask"]` chooses or else in all.

        A seed or a `task_index` is one for all, or a list with one for each group or for each env. One seed gives the
        groups that seed, the next one, and so on.
        """
        asked = read_options(options, "task_index", "reset_mask")
        if is_whole_number(seed):
            first = require_count("A seed", seed, least=0)
            seed = range(first, first + self.num_envs // self.group_size)
        # All is checked first, so that bad input leaves every episode as it was.
        seeds = list(map(read_seed, self._for_each_env("seed", seed)))
        tasks = self._for_each_env("task_index", asked.get("task_index"))
        tasks = [None if task is None else self.config.check_task(task) for task in tasks]
        mask = self._for_each_env("reset_mask", asked.get("reset_mask", True))
        self._align_groups(mask)
        results = []
        for number, env in enumerate(self._envs):
            if mask[number]:
                results.append(env.reset(seed=seeds[number], options={"task_index": tasks[number]}))
                self._ended[number] = False
            else:
                results.append((env.episode.observation.text, {}))
        pages, infos = zip(*results, strict=True)
        return pages, _batched(infos)

    def step(self, actions: Sequence[str]) -> tuple[tuple[str, ...], NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        """Take one action in each env."""
        if isinstance(actions, str) or not hasattr(actions, "__len__") or len(actions) != self.num_envs:
            raise UsageError(f"step takes a list of {self.num_envs} actions, one for each env.")
        results = [self._step_one(number, action) for number, action in enumerate(actions)]
        pages, rewards, terminated, truncated, infos = zip(*results, strict=True)
        return pages, np.array(rewards), np.array(terminated), np.array(truncated), _batched(infos)

    def render(self) -> Any:
        """Each env's page as rich text, if `render_mode` is `ansi`."""
        return tuple(env.render() for env in self._envs)

    def _step_one(self, number: int, action: str) -> tuple[str, float, bool, bool, Info]:
        env = self._envs[number]
        if self._ended[number] and self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._ended[number] = False
            page, info = env.reset()
            return page, 0.0, False, False, info
        page, reward, terminated, truncated, info = env.step(action)
        self._ended[number] = terminated or truncated
        if self._ended[number] and self.autoreset_mode is AutoresetMode.SAME_STEP:
            final = {"final_obs": page, "final_info": info}
            page, info = env.reset()
            info |= final
        return page, reward, terminated, truncated, info

    def _for_each_env(self, name: str, given: Any) -> list[Any]:
        if isinstance(given, str) or not hasattr(given, "__len__"):
            return [given] * self.num_envs
        groups = self.num_envs // self.group_size
        if len(given) not in (groups, self.num_envs):
            raise UsageError(
                f"{name} has {len(given)} entries. Give one value, one for each group ({groups}), "
                f"or one for each env ({self.num_envs})."
            )
        return [value for value in given for _ in range(self.num_envs // len(given))]

    def _align_groups(self, mask: Sequence[bool]) -> None:
        """Members that are reset together draw alike again, however many episodes each has played."""
        for first in range(0, self.num_envs, self.group_size):
            group = slice(first, first + self.group_size)
            leader, *others = self._envs[group]
            if others and all(mask[group]):
                for env in others:
                    env.np_random.bit_generator.state = leader.np_random.bit_generator.state


def _batched(infos: Sequence[Info]) -> Info:
    """Gymnasium's layout: an array for each key, and under `_key` which envs gave it."""
    batch: Info = {}
    examples = {key: value for info in infos for key, value in info.items()}
    for key, example in examples.items():
        if isinstance(example, dict):
            batch[key] = _batched([info.get(key, {}) for info in infos])
        elif isinstance(example, bool | int | float):
            batch[key] = np.array([info.get(key, False) for info in infos])
        else:
            batch[key] = np.fromiter((info.get(key) for info in infos), object, len(infos))
        batch[f"_{key}"] = np.array([key in info for info in infos])
    return batch
