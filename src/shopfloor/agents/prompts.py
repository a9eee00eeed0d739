"""What a model is told. A run and an export build their conversations here, so the two are the same."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from shopfloor.agents.agent import Decision
from shopfloor.agents.backend import ToolCall
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.suite import Suite
from shopfloor.core.tools import SHOP_TOOLS, Toolset

STYLES = ("actions", "react", "tools")

_REACT_RULES = "You see the first three results only, and cannot page. To search again, first click Back to Search."
_NOT_ACCEPTED = "That was not an action that this page accepts, so nothing changed."


class Observed(Protocol):
    """What an agent was shown in one turn."""

    @property
    def text(self) -> str: ...
    @property
    def clickables(self) -> Sequence[str]: ...
    @property
    def has_search_bar(self) -> bool: ...
    @property
    def valid(self) -> bool: ...


def system_prompt(suite: Suite[Any] | type[Suite[Any]], style: str, view: str, turns: int | None) -> str:
    rules = [part for part in (suite.role, suite.help) if part]
    if view == "react":
        rules.append(_REACT_RULES)
    if turns is not None:
        rules.append(f"You have {turns} turns.")
    return f"{' '.join(rules)}\n\n{suite.tools.instructions(style)}"


def available_actions(observed: Observed) -> list[str]:
    # The search button is listed as clickable, but a click on it does nothing.
    clicks = [f"click[{name}]" for name in observed.clickables if name != "search"]
    return ["search[<query>]", *clicks] if observed.has_search_bar else clicks


@dataclass(frozen=True)
class Prompting:
    system: str
    style: str = "actions"
    view: str = "text"
    # How many earlier turns are sent; None for all.
    history: int | None = None
    toolset: Toolset = SHOP_TOOLS

    @property
    def tools(self) -> list[dict[str, Any]]:
        return self.toolset.schemas() if self.style == "tools" else []

    def messages(
        self, instruction: str, observed: Sequence[Observed], decisions: Sequence[Decision]
    ) -> list[dict[str, Any]]:
        """Each page with the decision made on it. The last page may still be waiting for its own."""
        first = 0 if self.history is None else max(0, len(observed) - 1 - self.history)
        messages: list[dict[str, Any]] = [{"role": "system", "content": self.system}] if self.system else []
        speaker = {"role": "user"}
        for turn in range(first, len(observed)):
            text = self.page_message(observed[turn])
            if turn == first > 0 and instruction not in text:
                text = f"Instruction: {instruction}\n{text}"
            messages.append({**speaker, "content": text})
            if turn < len(decisions):
                messages.append(self._answer(decisions[turn], turn))
                calls = messages[-1].get("tool_calls")
                speaker = {"role": "tool", "tool_call_id": calls[0]["id"]} if calls else {"role": "user"}
        return messages

    def page_message(self, observed: Observed) -> str:
        if self.view == "react":
            return observed.text
        if not (actions := available_actions(observed)):
            return observed.text
        page = f"{observed.text}\n\nAvailable actions: {', '.join(actions)}"
        return page if observed.valid else f"{_NOT_ACCEPTED}\n\n{page}"

    def _answer(self, decision: Decision, turn: int) -> dict[str, Any]:
        action, reply = decision
        if self.style == "tools" and (call := _call_that_ran(self.toolset, decision, turn)):
            function = {"name": call.name, "arguments": call.arguments}
            calls = [{"id": call.id, "type": "function", "function": function}]
            return {"role": "assistant", "content": reply.text if reply else "", "tool_calls": calls}
        # Under ReAct only a reply's first move is run, and the model must not think that the rest was.
        if reply is None or (self.style == "react" and action != NO_ACTION):
            return {"role": "assistant", "content": action}
        # Services refuse a history with an empty turn or a malformed call, so these go back as text.
        written = [reply.text, *(f"{call.name}({call.arguments})" for call in reply.tool_calls)]
        return {"role": "assistant", "content": "\n".join(written).strip() or "(no reply)"}


def _call_that_ran(toolset: Toolset, decision: Decision, turn: int) -> ToolCall | None:
    """The model's own call, or else the one that an action in text stands for."""
    for call in decision.reply.tool_calls if decision.reply else ():
        if toolset.action(call.name, call.arguments) == decision.action:
            return call
    written = toolset.call(decision.action)
    return written and ToolCall(f"call_{turn}", written.name, json.dumps(written.arguments))
