"""A suite as a task for Inspect: `inspect eval shopfloor/webshop`."""

from __future__ import annotations

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from shopfloor.agents.backend import Reply
from shopfloor.core.spec import ShopSpec
from shopfloor.errors import UsageError, require_extra
from shopfloor.integrations.external import ExternalEpisode, Setup

require_extra("inspect_ai", "inspect")

from inspect_ai import Task, task  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser  # noqa: E402
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr  # noqa: E402
from inspect_ai.solver import Generate, Solver, TaskState, solver  # noqa: E402
from inspect_ai.tool import Tool, ToolDef, ToolParams  # noqa: E402
from inspect_ai.util import Store, store  # noqa: E402

__all__ = ["shop_score", "shop_tools", "shopper", "webshop"]

# A sample's store holds its settings, task and actions. All else is replayed from them, also when a log is rescored.
_KEY = "shopfloor"
_STORE_VERSION = 1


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
    """WebShop. The arguments are flags of `shopfloor run`, but `style` is `tools` unless the protocol is `react`."""
    given = {name: value for name, value in locals().items() if name != "more"} | more
    settings = {name: value for name, value in given.items() if value is not None}
    settings.setdefault("style", "react" if protocol == "react" else "tools")
    # Inspect's command line cuts a value at its commas.
    if isinstance(system_prompt, list):
        settings["system_prompt"] = ",".join(map(str, system_prompt))
    setup = Setup(**settings)
    # A log must open the same shop again, in any folder and environment.
    settings |= {"profile": setup.settings.shop.profile, "suite": setup.shop.name}
    if "task_file" in settings:
        settings["task_file"] = str(Path(settings["task_file"]).absolute())
    pack, plan = setup.pack and asdict(setup.pack), setup.plan
    return Task(
        dataset=[_sample(setup, index) for index in setup.tasks],
        setup=_enter_shop(settings, _digests(setup)),
        solver=shopper(),
        scorer=shop_score(),
        version=setup.shop.behaviour_version,
        metadata={"pack": pack, "overrides": plan.overrides, "differences": plan.differences},
    )


@solver
def shopper() -> Solver:
    """Ask the model until the episode is over. A reply with no action in it spends a turn."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        while not (state.completed or _replay(state.store).over):
            taken = len(_saved(state.store)["actions"])
            state = await generate(state, tool_calls="single")
            if state.output.stop_reason == "model_length":
                break
            if len(_saved(state.store)["actions"]) == taken:
                text = "" if state.output.message.tool_calls else state.output.completion
                reply = Reply(text, finish_reason="length" if state.output.stop_reason == "max_tokens" else "stop")
                pages = [_act(reading.action) for reading in _replay(state.store).read(reply)]
                state.messages.append(ChatMessageUser(content="\n\n".join(pages)))
        return state

    return solve


def shop_tools(suite: str | type | None = None) -> list[Tool]:
    """The tools of the task's suite, for a solver or an agent of your own. By default, `search` and `click`."""
    return [_tool(**schema) for schema in ShopSpec.from_settings(suite=suite).suite_class.tools.schemas("anthropic")]


def _tool(name: str, description: str, input_schema: dict[str, Any]) -> Tool:
    async def call(**kwargs: Any) -> str:
        setup = _setup(**_saved(store())["settings"])
        if name not in setup.shop.tools.tools:
            raise UsageError(f"This task's suite has no tool {name}. Use shop_tools(suite={setup.shop.name!r}).")
        return _act(_replay(store()).action_of(name, kwargs))

    for argument, schema in input_schema.get("properties", {}).items():
        # Inspect refuses an argument that has no description.
        schema.setdefault("description", argument)
    # Inspect would cut a page off at 16 kB, and its buttons with it.
    return ToolDef(call, name, description, ToolParams(**input_schema), max_output=0).as_tool()


@scorer(metrics={"*": [mean(), stderr(cluster="cluster")]})
def shop_score() -> Scorer:
    """The shop's `reward`, its `success` and the `strict` verdict. Their means are Score, SR and strict SR."""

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
        return state

    return solve


def _sample(setup: Setup, index: int) -> Sample:
    facts, system = setup.shop.describe(index), setup.settings.prompting.system
    messages: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
    return Sample(
        input=[*messages, ChatMessageUser(content=ExternalEpisode(setup, index).message)],
        target=facts.target or "",
        id=facts.id,
        # Tasks that ask for one product are not independent.
        metadata={"task_index": index, "category": facts.category, "cluster": facts.cluster},
    )


def _act(action: str) -> str:
    message, saved = _replay(store()).act(action), _saved(store())
    store().set(_KEY, {**saved, "actions": [*saved["actions"], action]})
    return message


def _replay(kept: Store) -> ExternalEpisode:
    saved = _saved(kept)
    setup = _setup(**saved["settings"])
    if any(saved.get(name) != digest for name, digest in _digests(setup).items()):
        raise UsageError("The pack or the task file is not the one that this sample was played on. Put that one back.")
    episode = ExternalEpisode(setup, saved["task"])
    for action in saved["actions"]:
        episode.act(action)
    return episode


def _digests(setup: Setup) -> dict[str, str | None]:
    shop = setup.settings.shop
    return {"pack_digest": shop.pack_digest, "task_file_digest": shop.task_file.sha256 if shop.task_file else None}


def _saved(kept: Store) -> dict[str, Any]:
    saved: dict[str, Any] | None = kept.get(_KEY)
    if saved is None:
        raise UsageError("This sample is not in the shop. Use this solver, tool or scorer with shopfloor/webshop.")
    if saved["version"] > _STORE_VERSION:
        raise UsageError("This sample was played by a newer shopfloor. Upgrade shopfloor.")
    return saved


_setup = lru_cache(maxsize=8)(Setup)
