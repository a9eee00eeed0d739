"""The shop as an environment for TRL's `GRPOTrainer`."""

from __future__ import annotations

from typing import Any

from shopfloor.errors import UsageError, require_extra
from shopfloor.integrations.hosted import HostedEpisode, Setup, action_of

__all__ = ["WebShopEnvironment"]


class WebShopEnvironment:
    """Give this class, or a `functools.partial` of it, as `environment_factory`.

    The keywords are flags of `shopfloor run`: `protocol`, `profile`, `goals`, `suite`, `reward`, `seed`, `split`
    (here `train` by default), `max_tasks`, `max_turns`, `observation_mode`, `system_prompt` and `allow_other_pack`.
    """

    # TRL offers every public method but `reset` and `get_reward` to the model, so all else is a property.

    def __init__(self, *, split: str = "train", **settings: Any) -> None:
        self._setup = Setup("tools", split=split, **settings)
        self._episode: HostedEpisode | None = None

    @property
    def dataset(self) -> Any:
        """A `datasets.Dataset` with a row for each task of the split: its `prompt` and its `task_index`."""
        system = self._setup.settings.prompting.system
        # TRL appends what `reset` returns to the last message.
        prompt = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": ""}]
        tasks = self._setup.tasks
        return require_extra("datasets", "trl").Dataset.from_dict(
            {"prompt": [prompt] * len(tasks), "task_index": tasks}
        )

    @property
    def actions(self) -> list[str]:
        """What has reached the shop in this episode."""
        return [step.action for step in self._begun().trajectory().steps]

    @property
    def success(self) -> bool:
        return self._begun().trajectory().result.success

    def reset(self, task_index: int | None = None, **row: Any) -> str:
        """Start the task of a data set's row, and give its first page."""
        if task_index is None:
            # A task drawn here would differ between the rollouts that GRPO compares.
            raise UsageError("Each row needs a task_index. Give this environment's `dataset` as train_dataset.")
        self._episode = HostedEpisode(self._setup, task_index)
        return self._episode.message

    def search(self, query: str) -> str:
        """Search the shop, and show the first page of results.

        Args:
            query: The words to search for.
        """
        return self._begun().act(action_of("search", query=query))

    def click(self, target: str) -> str:
        """Click a button, a product id or an option on the current page.

        Args:
            target: The text of what to click, as the page shows it.
        """
        return self._begun().act(action_of("click", target=target))

    def get_reward(self) -> float:
        """The reward of the purchase, or 0 without one."""
        return self._begun().trajectory().result.reward

    def _begun(self) -> HostedEpisode:
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset(task_index=...) first.")
        return self._episode
