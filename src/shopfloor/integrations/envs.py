"""What every env shares: the arguments of its constructor and its reset, and the info beside a page."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shopfloor.core.episode import Episode
from shopfloor.core.page import Page, PageView
from shopfloor.core.progress import Progress
from shopfloor.core.settings import refuse_unknown, require_count
from shopfloor.errors import UsageError

if TYPE_CHECKING:
    from numpy.random import Generator

    from shopfloor.evaluation.episode_config import ProgressConfig


def read_options(options: object, *allowed: str) -> Mapping[str, Any]:
    """The `options` of a reset."""
    if not isinstance(options, Mapping | None):
        raise UsageError(f"options is a dict, such as {{'task_index': 0}}, not {options!r}.")
    refuse_unknown("option", options or (), allowed)
    return options or {}


def argument_names(*functions: Callable[..., Any]) -> list[str]:
    """The names that these functions take by keyword."""
    parameters = (each for function in functions for each in inspect.signature(function).parameters.values())
    return list(dict.fromkeys(each.name for each in parameters if each.kind != each.VAR_KEYWORD))


def read_seed(seed: object) -> int | None:
    """The `seed` of a reset."""
    return None if seed is None else require_count("A seed", seed, least=0)


def draw_task(tasks: Sequence[int], generator: Generator) -> int:
    """The task of a reset that names none. Each is as likely as another."""
    return tasks[int(generator.integers(len(tasks)))]


def available_actions(page: Page | PageView) -> dict[str, Any]:
    """What a page offers, as the original's dict. Its printed form goes into prompts, so the order of keys counts."""
    return {"has_search_bar": page.has_search_bar, "clickables": list(page.clickables)}


def ending_info(episode: Episode[Any]) -> dict[str, Any]:
    """The `success` and `reward_parts` of an episode, once it is over. A truncated one has no success and no parts."""
    if not episode.over:
        return {}
    outcome = episode.suite.outcome(episode.state)
    return {"success": outcome.success, "reward_parts": dict(outcome.parts)}


def progress_before(config: ProgressConfig, episode: Episode[Any]) -> Progress | None:
    """The progress before a step, where shaping will need it."""
    return episode.progress() if config.shapes else None


def progress_at_start(config: ProgressConfig, episode: Episode[Any]) -> dict[str, Any]:
    """What the progress settings add to the info of a reset."""
    return config.info(episode.progress()) if config.in_infos else {}


def with_progress(
    config: ProgressConfig, before: Progress | None, episode: Episode[Any], reward: float, info: dict[str, Any]
) -> tuple[float, dict[str, Any]]:
    """The reward and the info of the step that the episode has just taken, under the progress settings."""
    if not config.is_wanted:
        return reward, info
    after = episode.progress()
    return config.shaped(reward, before, after), info | config.info(after, reward)


def step_info(episode: Episode[Any], observation: PageView) -> dict[str, Any]:
    """The info of a reset or a step in Gymnasium. It holds plain JSON values, made anew each time."""
    return {
        "task_index": episode.task,
        "instruction": episode.instruction,
        "available_actions": available_actions(observation),
        "valid": observation.valid,
        **ending_info(episode),
    }
