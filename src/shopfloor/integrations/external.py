"""Episodes whose turns another framework drives, under the rules, prompts and limits of `shopfloor run`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.agents.parse import Reading
from shopfloor.agents.prompts import OVER
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.episode import Episode
from shopfloor.evaluation.episode_config import RUN, TASK_SETTINGS, EpisodeConfig
from shopfloor.evaluation.trajectory import Recorder, Trajectory

# The framework keeps the conversation, so no template or limit on the history can apply.
EVALUATOR = RUN._replace(settings=[name for name in RUN.settings if name not in ("prompt_template", "history")])
TRAINER = EVALUATOR._replace(settings=[*EVALUATOR.settings, "progress"])
# For a row or a sample, which names its own task.
ANY_TASK = TRAINER._replace(splits=("all",))
_CHOOSE_TASKS = (*TASK_SETTINGS, "levels", "kinds")
_NOT_RUN = "This call was not run."


def episode_keywords(config: EpisodeConfig) -> dict[str, Any]:
    """The keywords that a row or a sample stores, so that any worker can play its task in the same shop."""
    keywords = {name: value for name, value in config.keywords.items() if name not in _CHOOSE_TASKS}
    return keywords | {"suite": config.spec.suite, "style": config.prompts.style}


def upgrade_keywords(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored keywords of any release, as `episode_keywords` gives them. Some had no effect on an episode."""
    keywords = {name: value for name, value in stored.items() if name not in _CHOOSE_TASKS}
    if not keywords.get("protocol"):
        keywords.pop("allow_other_pack", None)
    return keywords


class ExternalEpisode:
    """An episode that answers each action with the message that `shopfloor run` would send."""

    def __init__(self, config: EpisodeConfig, task: int) -> None:
        self._prompting = config.prompting
        self._recorder = Recorder(Episode(config.suite, task, config.rules))
        self._progress: list[dict[str, Any]] | None = [] if config.progress.in_infos else None
        self._note_progress()

    @property
    def over(self) -> bool:
        """Whether the episode has ended, or has used up its turns."""
        return self._recorder.episode.over

    @property
    def message(self) -> str:
        """What the model is shown now."""
        observation = self._recorder.episode.observation
        return f"{observation.text}\n\n{OVER}" if self.over else self._prompting.page_message(observation)

    @property
    def opening(self) -> list[dict[str, Any]]:
        """The messages of the first request."""
        return self._prompting.messages(self._recorder.episode.instruction, [self._recorder.start], [])

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools of each request, in OpenAI's format. Only the `tools` style has any."""
        return self._prompting.tools

    @property
    def progress_info(self) -> dict[str, Any]:
        """What a trainer's record of the episode gains. It is empty unless `progress` was asked for.

        That key lists the progress at the start and after each `answer` or `act`, as JSON objects.
        """
        return {} if self._progress is None else {"progress": list(self._progress)}

    def read(self, reply: Reply) -> list[Reading]:
        """The actions of a reply to the current page. A reply with none spends a turn."""
        return self._prompting.read(reply, self._recorder.episode.observation) or [Reading(NO_ACTION)]

    def action_of(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """The action that a tool call stands for."""
        return self.read(Reply("", (ToolCall("call", tool, json.dumps(arguments)),)))[0].action

    def answer(self, reply: Reply) -> list[dict[str, Any]]:
        """Run a model's reply, and give the messages that follow it.

        A trainer cannot change what the model wrote, so every tool call gets a result, even if it did not run.
        """
        readings = self.read(reply)
        pages: list[str] = []
        for reading in readings:
            # The reply is recorded once, with its first action.
            self._recorder.step(reading.action, None if pages else reply, reading.repaired)
            pages.append(self.message)
        self._note_progress()
        if not (calls := reply.tool_calls):
            return [{"role": "user", "content": "\n\n".join(pages)}]
        # Calls may be equal, ids and all. If no call held an action, the first one is told so.
        waiting = [(reading.call or calls[0], page) for reading, page in zip(readings, pages, strict=True)]
        results = []
        for call in calls:
            content = _NOT_RUN
            if waiting and waiting[0][0] == call:
                _, content = waiting.pop(0)
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return results

    def act(self, action: str) -> str:
        """Take an action, and give the next message. One after the end does nothing: some frameworks cannot stop."""
        if self.over:
            return OVER
        self._recorder.step(action)
        self._note_progress()
        return self.message

    def trajectory(self) -> Trajectory:
        """The steps so far, with their result."""
        return self._recorder.trajectory()

    def _note_progress(self) -> None:
        if self._progress is not None:
            self._progress.append(self._recorder.episode.progress().to_json())
