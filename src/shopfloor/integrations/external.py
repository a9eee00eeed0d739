"""Episodes whose turns another framework drives, under the rules, prompts and limits of `shopfloor run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shopfloor.agents.prompts import OVER
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.episode import Episode
from shopfloor.core.settings import refuse_unknown
from shopfloor.core.spec import SHOP_SETTINGS
from shopfloor.core.suite import Suite
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.planning import plan_run
from shopfloor.evaluation.trajectory import Recorder, Trajectory

SETTINGS = (
    "protocol", "split", "max_tasks", "max_turns", "observation_mode", "thoughts", "system_prompt", "allow_other_pack",
    *SHOP_SETTINGS,
)  # fmt: skip


class Setup:
    """A suite, its tasks, its rules and its prompts. `settings` are flags of `shopfloor run`."""

    def __init__(self, style: str | None, **settings: Any) -> None:
        refuse_unknown("argument", settings, SETTINGS)
        # The framework has the agent. The one named here only has to know every suite.
        header = plan_run(RunOptions.from_keywords(agent="random", style=style, **settings))
        assert header.plan is not None
        self.plan, self.pack, self.settings = header.plan, header.pack, header.settings
        self.shop: Suite[Any] = self.settings.shop.open()

    def action_of(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """The action that a tool call stands for. A call that stands for none spends a turn."""
        return self.shop.tools.action(tool, arguments) or NO_ACTION

    @property
    def tasks(self) -> list[int]:
        return [task for task, _ in self.plan.jobs()]


class ExternalEpisode:
    """An episode that answers each action with the message that `shopfloor run` would send."""

    def __init__(self, setup: Setup, task: int) -> None:
        self._prompting = setup.settings.prompting
        self._recorder = Recorder(Episode(setup.shop, task, setup.settings.rules))

    @property
    def over(self) -> bool:
        return self._recorder.episode.over

    @property
    def message(self) -> str:
        """What the model is shown now."""
        observation = self._recorder.episode.observation
        return f"{observation.text}\n\n{OVER}" if self.over else self._prompting.page_message(observation)

    def act(self, action: str) -> str:
        """Some frameworks cannot be told to stop, so an action after the end changes nothing."""
        if self.over:
            return OVER
        self._recorder.step(action)
        return self.message

    def trajectory(self) -> Trajectory:
        return self._recorder.trajectory()
