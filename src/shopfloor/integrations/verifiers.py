"""A task set, an env and a harness for verifiers: `vf-eval shopfloor-verifiers`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.errors import require_extra
from shopfloor.evaluation.episode_config import EPISODE_SETTINGS, EpisodeConfig
from shopfloor.integrations.dataset import episode_metrics, open_config, save_config
from shopfloor.integrations.external import TRAINER, ExternalEpisode
from shopfloor.storage.unicode import well_formed

require_extra("verifiers.v1", "verifiers")

import openai  # noqa: E402
import pydantic  # noqa: E402
import verifiers.v1 as vf  # noqa: E402
from verifiers.v1.dialects.chat import message_to_wire  # noqa: E402

__all__ = ["ShopEnv", "ShopHarness", "ShopTaskset"]

# Every task set of verifiers already has `system_prompt`, which names a file.
_SETTINGS = [name for name in TRAINER.settings if name != "system_prompt"]
_FIELDS: dict[str, Any] = {
    name: (EPISODE_SETTINGS[name].kind | None, pydantic.Field(None, description=EPISODE_SETTINGS[name].help))
    for name in _SETTINGS
}
_REFUSED_REQUEST = (400, 413, 422)

ShopConfig: Any = pydantic.create_model("ShopConfig", __base__=vf.TasksetConfig, __module__=__name__, **_FIELDS)


class ShopData(vf.TaskData):
    """What verifiers stores of a task, from which any worker can play it."""

    # From `save_config`.
    setup: str
    task_index: int


class ShopTask(vf.Task[ShopData]):
    """A task of the shop. It has no rubric: the env gives the reward, since it has the episode."""


class ShopTaskset(vf.Taskset[ShopTask, ShopConfig]):
    """The tasks of `shopfloor run`, whose flags are this task set's settings."""

    def load(self) -> Iterator[ShopTask]:
        """Each chosen task, with the prompt of its first turn."""
        config = EpisodeConfig.from_settings(TRAINER, **{name: getattr(self.config, name) for name in _SETTINGS})
        saved = save_config(config)
        for task in config.tasks.indices:
            *system, first = well_formed(ExternalEpisode(config, task).opening)
            data = ShopData(
                id=config.suite.describe(task).id,
                system_prompt=system[0]["content"] if system else None,
                prompt=first["content"],
                setup=saved,
                task_index=task,
            )
            yield ShopTask(data, self.config.task)


class ShopHarness(vf.Harness[vf.HarnessConfig]):
    """A harness that asks the model once, with the suite's tools, and leaves the calls to the env to run."""

    APPENDS_SYSTEM_PROMPT = True
    SUPPORTS_RESUME = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    @cached_property
    def _client(self) -> Any:
        # Each request names its rollout's own address and key, and verifiers keeps the time.
        return openai.AsyncOpenAI(api_key="unset", timeout=None)

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: dict[str, str], data: Any
    ) -> Any:
        """Send the conversation so far to the model. This starts no process."""
        system, prompt = self.resolve_prompt(data)
        messages = [{"role": "system", "content": system}] if system else []
        if isinstance(prompt, str):
            messages.append({"role": "user", "content": prompt})
        else:
            messages.extend(map(message_to_wire, prompt))
        tools = open_config(data.setup).prompting.tools if isinstance(data, ShopData) else None
        client = self._client.with_options(base_url=endpoint, api_key=secret)
        try:
            await client.chat.completions.create(model=ctx.model, messages=messages, tools=tools or openai.omit)
        except openai.APIStatusError as error:
            # As in `shopfloor run`, an episode that outgrows the model scores 0. An error would leave it out.
            if error.status_code not in _REFUSED_REQUEST or not trace.num_turns:
                raise
        return vf.ProgramResult(0, "", "")


class ShopEnvConfig(vf.EnvConfig):
    """The settings of `ShopEnv`, which has one player."""

    # The model runs no code, so it needs no sandbox.
    player: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class ShopEnv(vf.Env[ShopEnvConfig]):
    """An env that alternates the model's replies with the shop's answers."""

    async def run(self, task: Any, agents: Any) -> None:
        """Play one task, and record its reward, metrics and actions in the trace."""
        episode = ExternalEpisode(open_config(task.data.setup), task.data.task_index)
        async with agents.player.interaction(task) as interaction:
            trace = interaction.trace
            segment = await interaction.turn()
            while not segment.terminated:
                following = episode.answer(_reply(segment.messages[-1], trace.calls[-1].finish_reason))
                if episode.over:
                    break
                segment = await interaction.turn(well_formed(following))
        trajectory = episode.trajectory()
        trace.record_reward("reward", trajectory.reward)
        trace.record_metrics(episode_metrics(trajectory))
        trace.info["actions"] = well_formed(trajectory.actions)
        trace.info.update(well_formed(episode.progress_info))


def _reply(message: Any, finish_reason: str | None) -> Reply:
    calls = tuple(ToolCall(call.id, call.name, call.arguments) for call in message.tool_calls or ())
    return Reply(message.content or "", calls, finish_reason or "stop")
