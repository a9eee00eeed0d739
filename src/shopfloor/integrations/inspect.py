"""A suite as a task for Inspect: `inspect eval shopfloor/webshop`."""

from __future__ import annotations

import json
from dataclasses import asdict
from datetime import date
from functools import lru_cache
from typing import Any

from shopfloor.agents.models.backend import Reply
from shopfloor.core.suite import ShopSpec
from shopfloor.data.verify import PackFacts
from shopfloor.errors import UsageError, require_extra
from shopfloor.evaluation.episode_config import EPISODE_SETTINGS, EpisodeConfig
from shopfloor.integrations.external import (
    ANY_TASK,
    EVALUATOR,
    ExternalEpisode,
    episode_keywords,
    upgrade_keywords,
)
from shopfloor.storage.versions import require_version

require_extra("inspect_ai", "inspect")

from inspect_ai import Task, task  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, Model, get_model  # noqa: E402
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr  # noqa: E402
from inspect_ai.solver import Generate, Solver, TaskState, solver  # noqa: E402
from inspect_ai.tool import Tool, ToolDef, ToolInfo, ToolParams  # noqa: E402
from inspect_ai.util import Store, store  # noqa: E402

__all__ = ["shop_score", "shop_tools", "shopper", "webshop"]

# A sample's store holds its settings, task and actions. All else is replayed from them, also when a log is rescored.
_KEY = "shopfloor"
_STORE_VERSION = 1
# The option that marks a tool which a service would refuse in strict mode.
_NOT_STRICT = "shopfloor_not_strict"


@task
def webshop(
    *,
    protocol: str | None = None,
    profile: str | None = None,
    goals: str | None = None,
    suite: str | None = None,
    reward: str | None = None,
    seed: int | None = None,
    split: str | None = None,
    max_tasks: int | None = None,
    max_turns: int | None = None,
    observation_mode: str | None = None,
    style: str | None = None,
    system_prompt: str | None = None,
    allow_other_pack: bool | None = None,
    **more: Any,
) -> Task:
    """A suite as an Inspect task.

    The arguments are flags of `shopfloor run`, but `style` is `tools` unless the protocol is `react`.
    """
    given = {name: value for name, value in locals().items() if name != "more"} | more
    settings = {name: _as_typed(name, value) for name, value in given.items() if value is not None}
    settings.setdefault("style", "react" if protocol == "react" else "tools")
    config = EpisodeConfig.from_settings(EVALUATOR, **settings)
    pack = config.suite.pack
    return Task(
        dataset=[_sample(config, index) for index in config.tasks.indices],
        setup=_enter_shop(episode_keywords(config), _digests(config)),
        solver=shopper(),
        scorer=shop_score(),
        version=config.suite.behaviour_version,
        metadata={
            "pack": asdict(PackFacts.of(pack)) if pack else None,
            "overrides": list(config.overrides),
            "differences": list(config.differences),
            "notices": [*config.suite.notices, *config.tasks.notices],
        },
    )


def _as_typed(name: str, value: Any) -> Any:
    """A setting as its user typed it. Inspect's command line reads a value as YAML, and cuts text at its commas."""
    if name not in EPISODE_SETTINGS or EPISODE_SETTINGS[name].kind is not str:
        return value
    if isinstance(value, bool | float | dict | date):
        raise UsageError(
            f"{name} is text, but Inspect read it as {value!r}. Put it in quotes that reach Inspect: "
            f"-T '{name}=\"...\"'."
        )
    if not isinstance(value, list | int):
        return value
    parts = [str(part) for part in value] if isinstance(value, list) else [str(value)]
    if name in ("tasks", "split") and all(part.strip().isdecimal() for part in parts):
        return [int(part) for part in parts]
    return ",".join(parts)


@solver
def shopper() -> Solver:
    """The default solver, which asks the model until the episode is over. A reply with no action spends a turn."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        while not (state.completed or _replay(state.store).over):
            taken = len(_saved(state.store)["actions"])
            state = await generate(state, tool_calls="single")
            if state.output.stop_reason == "model_length":
                break
            if len(_saved(state.store)["actions"]) == taken:
                text = "" if state.output.message.tool_calls else state.output.completion
                is_cut_off = state.output.stop_reason == "max_tokens"
                reply = Reply(text, finish_reason="length" if is_cut_off else "stop")
                pages = [_act(reading.action) for reading in _replay(state.store).read(reply)]
                state.messages.append(ChatMessageUser(content="\n\n".join(pages)))
        return state

    return solve


def shop_tools(suite: str | type | None = None) -> list[Tool]:
    """The tools of the task's suite, for a solver or an agent of your own. By default, `search` and `click`."""
    toolset = ShopSpec.from_settings(suite=suite).suite_class.tools
    return [_tool(**schema, strict=toolset.fits_strict_mode) for schema in toolset.schemas("anthropic")]


def _tool(name: str, description: str, input_schema: dict[str, Any], strict: bool) -> Tool:
    async def call(**kwargs: Any) -> str:
        config = _saved_config(_saved(store()))
        if name not in config.suite.tools.tools:
            raise UsageError(f"This task's suite has no tool {name}. Use shop_tools(suite={config.suite.name!r}).")
        return _act(_replay(store()).action_of(name, kwargs))

    for argument, schema in input_schema.get("properties", {}).items():
        # Inspect refuses an argument that has no description.
        schema.setdefault("description", argument)
    options = None if strict else {_NOT_STRICT: True}
    # Inspect would cut a page off at 16 kB, and its buttons with it.
    return ToolDef(call, name, description, ToolParams(**input_schema), max_output=0, options=options).as_tool()


def _allow_optional_fields(model: Model) -> None:
    """Have an OpenAI-compatible provider leave strict mode for requests with a marked tool.

    Inspect has only a switch for the whole model, which other tasks may share. Schemas rewritten for strict mode
    would not do: Inspect checks calls against them, and would refuse every call that leaves a field out.
    """
    provider = model.api
    if not getattr(provider, "strict_tools", False) or "tools_to_openai" in vars(provider):
        return
    if model.model_args.get("strict_tools"):
        raise UsageError("This suite's tools have optional fields, which strict mode refuses. Leave strict_tools out.")
    convert = provider.tools_to_openai

    def tools_to_openai(tools: list[ToolInfo]) -> list[Any]:
        converted: list[Any] = convert(tools)
        if any(_NOT_STRICT in (tool.options or ()) for tool in tools):
            for tool in converted:
                tool["function"]["strict"] = False
        return converted

    provider.tools_to_openai = tools_to_openai


@scorer(metrics={"*": [mean(), stderr(cluster="cluster")]})
def shop_score() -> Scorer:
    """The scorer of `reward`, `success` and the `strict` verdict. Their means are Score, SR and strict SR."""

    async def score(state: TaskState, target: Target) -> Score:
        episode = _replay(state.store).trajectory()
        result = episode.result
        return Score(
            value={"reward": result.reward, "success": float(result.success), "strict": float(result.strict)},
            answer=result.purchased,
            explanation=result.explained() or result.reason,
            metadata={"turns": episode.turns, "failure": result.reason, "parts": result.parts},
        )

    return score


@solver
def _enter_shop(settings: dict[str, Any], digests: dict[str, str | None]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        saved: dict[str, Any] = {"version": _STORE_VERSION, "settings": settings, **digests, "actions": []}
        state.store.set(_KEY, {**saved, "task": state.metadata["task_index"]})
        if settings["style"] == "tools":
            state.tools = shop_tools(settings["suite"])
            if not _saved_config(saved).suite.tools.fits_strict_mode:
                _allow_optional_fields(get_model())
        return state

    return solve


def _sample(config: EpisodeConfig, index: int) -> Sample:
    facts = config.suite.describe(index)
    system = config.prompting.system
    messages: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
    return Sample(
        input=[*messages, ChatMessageUser(content=ExternalEpisode(config, index).message)],
        target=facts.target or "",
        id=facts.id,
        # Tasks that ask for one product are not independent.
        metadata={"task_index": index, "category": facts.category, "cluster": facts.cluster},
    )


def _act(action: str) -> str:
    message = _replay(store()).act(action)
    saved = _saved(store())
    store().set(_KEY, {**saved, "actions": [*saved["actions"], action]})
    return message


def _replay(kept: Store) -> ExternalEpisode:
    saved = _saved(kept)
    config = _saved_config(saved)
    if any(saved.get(name) != digest for name, digest in _digests(config).items()):
        raise UsageError("The pack or the task file is not the one that this sample was played on. Put that one back.")
    episode = ExternalEpisode(config, saved["task"])
    for action in saved["actions"]:
        episode.act(action)
    return episode


def _digests(config: EpisodeConfig) -> dict[str, str | None]:
    shop = config.spec
    return {"pack_digest": shop.pack_digest, "task_file_digest": shop.task_file.sha256 if shop.task_file else None}


def _saved(kept: Store) -> dict[str, Any]:
    saved: dict[str, Any] | None = kept.get(_KEY)
    if saved is None:
        raise UsageError("This sample is not in the shop. Use this solver, tool or scorer with shopfloor/webshop.")
    require_version("This sample", saved["version"], _STORE_VERSION, UsageError)
    return saved


def _saved_config(saved: dict[str, Any]) -> EpisodeConfig:
    return _config_of(json.dumps(_upgrade(saved)))


def _upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """The settings in a sample of any release, as `episode_keywords` gives them."""
    settings = dict(saved["settings"])
    # A file was once stored under the name that the user gave it, whether it held tasks or only listed them.
    file = settings.pop("task_file", None) or settings.get("tasks")
    if saved.get("task_file_digest"):
        settings["task_file"] = file
    return upgrade_keywords(settings)


@lru_cache(maxsize=8)
def _config_of(settings: str) -> EpisodeConfig:
    return EpisodeConfig.from_settings(ANY_TASK, **json.loads(settings))
