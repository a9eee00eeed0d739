"""The shop as a task for Inspect: `inspect eval shopfloor/webshop`."""

from __future__ import annotations

from dataclasses import asdict
from functools import lru_cache
from typing import Any

from shopfloor.agents.backend import Reply, without_none
from shopfloor.agents.model_agent import action_in_reply
from shopfloor.core.actions import NO_ACTION
from shopfloor.errors import UsageError, require_extra
from shopfloor.integrations.hosted import HostedEpisode, Setup, action_of
from shopfloor.tools import tool_schemas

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
) -> Task:
    """WebShop. The arguments are flags of `shopfloor run`, but `style` is `tools` unless the protocol is `react`."""
    settings = without_none(locals())
    settings.setdefault("style", "react" if protocol == "react" else "tools")
    # Inspect's command line cuts a value at its commas.
    if isinstance(system_prompt, list):
        settings["system_prompt"] = ",".join(map(str, system_prompt))
    setup = Setup(**settings)
    settings["profile"] = setup.settings.shop.profile
    return Task(
        dataset=[_sample(setup, index) for index in setup.tasks],
        setup=_enter_shop(settings, setup.pack.digest),
        solver=shopper(),
        scorer=shop_score(),
        version=setup.shop.behaviour_version,
        metadata={"pack": asdict(setup.pack), "overrides": setup.plan.overrides, "differences": setup.plan.differences},
    )


@solver
def shopper() -> Solver:
    """Ask the model until it has bought or used up its turns. A reply with no action in it spends a turn."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        style = _saved(state.store)["settings"]["style"]
        while not (state.completed or _replay(state.store).over):
            taken = len(_saved(state.store)["actions"])
            state = await generate(state, tool_calls="single")
            if state.output.stop_reason == "model_length":
                break
            if len(_saved(state.store)["actions"]) == taken:
                text = "" if state.output.message.tool_calls else state.output.completion
                state.messages.append(ChatMessageUser(content=_act(action_in_reply(Reply(text), style) or NO_ACTION)))
        return state

    return solve


def shop_tools() -> list[Tool]:
    """`search` and `click` in the running sample's shop, for a solver or an agent of your own."""

    async def search(query: str) -> str:
        return _act(action_of("search", query=query))

    async def click(target: str) -> str:
        return _act(action_of("click", target=target))

    functions = {"search": search, "click": click}
    return [
        # Inspect would cut a page off at 16 kB, and its buttons with it.
        ToolDef(
            functions[each["name"]], each["name"], each["description"], ToolParams(**each["parameters"]), max_output=0
        ).as_tool()
        for each in tool_schemas("responses")
    ]


@scorer(metrics={"*": [mean(), stderr(cluster="cluster")]})
def shop_score() -> Scorer:
    """The shop's `reward`, its `success` and the `strict` verdict. Their means are Score, SR and strict SR."""

    async def score(state: TaskState, target: Target) -> Score:
        episode = _replay(state.store).trajectory()
        result = episode.result
        return Score(
            value={"reward": result.reward, "success": float(result.success), "strict": float(result.strict)},
            answer=result.purchased,
            explanation="\n".join(result.explanation) or "The episode was not finished.",
            metadata={"turns": episode.turns, "failure": result.reason, "parts": result.parts},
        )

    return score


@solver
def _enter_shop(settings: dict[str, Any], pack_digest: str) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        saved = {"version": _STORE_VERSION, "settings": settings, "pack_digest": pack_digest, "actions": []}
        state.store.set(_KEY, {**saved, "task": state.metadata["task_index"]})
        if settings["style"] == "tools":
            state.tools = shop_tools()
        return state

    return solve


def _sample(setup: Setup, index: int) -> Sample:
    facts, system = setup.shop.describe(index), setup.settings.prompting.system
    messages: list[ChatMessage] = [ChatMessageSystem(content=system)] if system else []
    return Sample(
        input=[*messages, ChatMessageUser(content=HostedEpisode(setup, index).message)],
        target=facts.target or "",
        id=facts.id,
        # Tasks that ask for one product are not independent.
        metadata={"task_index": index, "category": facts.category, "cluster": facts.cluster},
    )


def _act(action: str) -> str:
    message, saved = _replay(store()).act(action), _saved(store())
    store().set(_KEY, {**saved, "actions": [*saved["actions"], action]})
    return message


def _replay(kept: Store) -> HostedEpisode:
    saved = _saved(kept)
    setup = _setup(**saved["settings"])
    if setup.pack.digest != saved["pack_digest"]:
        raise UsageError(
            f"The pack {setup.pack.name} is not the one that this sample was played on. Put that one back."
        )
    episode = HostedEpisode(setup, saved["task"])
    for action in saved["actions"]:
        episode.act(action)
    return episode


def _saved(kept: Store) -> dict[str, Any]:
    saved: dict[str, Any] | None = kept.get(_KEY)
    if saved is None:
        raise UsageError("This sample is not in the shop. Use this solver, tool or scorer with shopfloor/webshop.")
    if saved["version"] > _STORE_VERSION:
        raise UsageError("This sample was played by a newer shopfloor. Upgrade shopfloor.")
    return saved


_setup = lru_cache(maxsize=8)(Setup)
