"""An agent that asks a language model, and reads the action from its reply."""

from __future__ import annotations

from dataclasses import replace

from shopfloor.agents.agent import Decision, Observation
from shopfloor.agents.backend import Backend, Reply, SamplingParams
from shopfloor.agents.prompts import Prompting
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.tools import SHOP_TOOLS, Toolset


class ModelAgent:
    """With `seeded`, each request carries a seed that depends only on the episode and the turn."""

    def __init__(self, backend: Backend, prompting: Prompting, params: SamplingParams, *, seeded: bool = False) -> None:
        self._backend = backend
        self._prompting = prompting
        self._params = params
        self._seeded = seeded

    def act(self, observation: Observation) -> Decision:
        shown = [*(turn.observation for turn in observation.history), observation]
        decisions = [turn.decision for turn in observation.history]
        messages = self._prompting.messages(observation.instruction, shown, decisions)
        params = replace(self._params, seed=observation.seed + observation.turn) if self._seeded else self._params
        reply = self._backend.complete(messages, params, self._prompting.tools)
        return Decision(action_in_reply(reply, self._prompting.style, self._prompting.toolset) or NO_ACTION, reply)


def action_in_reply(reply: Reply, style: str, toolset: Toolset = SHOP_TOOLS) -> str | None:
    if reply.finish_reason == "refusal":
        return None
    if style == "tools" and reply.tool_calls:
        return next(filter(None, (toolset.action(call.name, call.arguments) for call in reply.tool_calls)), None)
    # What a reasoning model only considers is not its answer, nor is an observation that it makes up.
    text = reply.text.rpartition("</think>")[2].partition("<think>")[0].partition("\nObservation:")[0]
    if style == "react":
        return next(iter(toolset.actions_in(text)), None)
    actions = [move for move in toolset.actions_in(action_element(text) or text) if not move.startswith("think")]
    return actions[-1] if actions else None


def action_element(text: str) -> str:
    """The content of the last `<action>` element, or nothing."""
    _, opening, content = text.rpartition("</action>")[0].rpartition("<action>")
    return content.strip() if opening else ""
