"""What an interface tells of an episode beside its page."""

from __future__ import annotations

from typing import Any

from shopfloor.core.episode import Episode
from shopfloor.core.page import Page, PageView


def available_actions(page: Page | PageView) -> dict[str, Any]:
    """What a page offers, as the original's dict. Its printed form goes into prompts, so the order of keys counts."""
    return {"has_search_bar": page.has_search_bar, "clickables": list(page.clickables)}


def ending_info(episode: Episode[Any]) -> dict[str, Any]:
    """The `success` and `reward_parts` of an episode, once it is over. A truncated one has no success and no parts."""
    if not episode.over:
        return {}
    outcome = episode.suite.outcome(episode.state)
    return {"success": outcome.success, "reward_parts": dict(outcome.parts)}


def step_info(episode: Episode[Any], observation: PageView) -> dict[str, Any]:
    """The info of a reset or a step in Gymnasium. It holds plain JSON values, made anew each time."""
    return {
        "task_index": episode.task,
        "instruction": episode.instruction,
        "available_actions": available_actions(observation),
        "valid": observation.valid,
        **ending_info(episode),
    }
