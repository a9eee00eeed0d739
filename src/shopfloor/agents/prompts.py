"""What a model is told. A run and an export build their conversations here, so the two are the same."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from shopfloor.agents.agent import Decision, Observation, Turn
from shopfloor.agents.errors import SetupError
from shopfloor.agents.models.backend import Reply
from shopfloor.agents.parse import Reading, read_reply
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.suite import Suite
from shopfloor.core.tools import SHOP_TOOLS, Toolset
from shopfloor.storage.text import read_text

STYLES = ("actions", "react", "tools")
OVER = "The episode is over. Take no more actions."

_REACT_RULES = "You see the first three results only, and cannot page. To search again, first click Back to Search."
_NOT_ACCEPTED = "That was not an action that this page accepts, so nothing changed."
# A template is saved with its run, and so may come from someone else.
_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class ObservedPage(Protocol):
    """What an agent was shown in one turn."""

    @property
    def text(self) -> str:
        """The page in the run's observation mode."""

    @property
    def clickables(self) -> Sequence[str]:
        """What `click[...]` may name."""

    @property
    def has_search_bar(self) -> bool:
        """Whether the page takes a search."""

    @property
    def valid(self) -> bool:
        """Whether the last action was accepted."""


def system_prompt(suite: Suite[Any] | type[Suite[Any]], style: str, view: str, turns: int | None) -> str:
    """The built-in system prompt: the suite's role and rules, the limit of turns, and how to write an action."""
    rules = [part for part in (suite.role, suite.help) if part]
    if view == "react":
        rules.append(_REACT_RULES)
    if turns is not None:
        rules.append(f"You have {turns} turns.")
    return f"{' '.join(rules)}\n\n{suite.tools.instructions(style)}"


def available_actions(observed: ObservedPage) -> list[str]:
    """The actions that a page offers, as a model is to write them."""
    # The search button is listed as clickable, but a click on it does nothing.
    clicks = [f"click[{name}]" for name in observed.clickables if name != "search"]
    return ["search[<query>]", *clicks] if observed.has_search_bar else clicks


def _without_reply(message: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in message.items() if key != "reply"}


@dataclass(frozen=True)
class Prompting:
    """How an episode becomes a model's requests, and how its replies become actions."""

    system: str
    style: str = "actions"
    view: str = "text"
    # How many earlier turns are sent; None for all.
    history: int | None = None
    toolset: Toolset = SHOP_TOOLS
    # A Jinja template's text. It writes one message, which takes the place of the conversation.
    template: str | None = None
    repair: bool = True

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools to send with each request, in OpenAI's format. Only the `tools` style has any."""
        return self.toolset.schemas() if self.style == "tools" else []

    def request(self, observation: Observation) -> list[dict[str, Any]]:
        """The messages for a backend. Each earlier answer of the model also has its whole `Reply`, as `reply`."""
        observed = [*(turn.observation for turn in observation.history), observation]
        decisions = [turn.decision for turn in observation.history]
        return self._messages(observation.instruction, observed, decisions)

    def decisions(self, reply: Reply, observed: ObservedPage) -> list[Decision]:
        """A decision for each action in a reply, or one that spends the turn. Only the first keeps the reply."""
        first, *others = self.read(reply, observed) or [Reading(NO_ACTION)]
        later = [Decision(other.action, None, other.repaired) for other in others]
        return [Decision(first.action, reply, first.repaired), *later]

    def pending(self, history: Sequence[Turn]) -> Decision | None:
        """The next call of the model's last reply, if one has not run yet."""
        if self.toolset.parallel_calls:
            for taken, (observed, decision) in enumerate(reversed(history), 1):
                if decision.reply:
                    remaining = self.decisions(decision.reply, observed)[taken:]
                    return remaining[0] if remaining else None
        return None

    def messages(
        self, instruction: str, observed: Sequence[ObservedPage], decisions: Sequence[Decision]
    ) -> list[dict[str, Any]]:
        """Each page with the decision made on it, as plain JSON. The last page may still be waiting for its own."""
        return list(map(_without_reply, self._messages(instruction, observed, decisions)))

    def turns(self, observed: Sequence[ObservedPage], decisions: Sequence[Decision]) -> list[range]:
        """The steps of each of the model's turns. A reply with parallel calls takes a step for each."""
        turns = []
        start = 0
        while start < len(decisions):
            reply = decisions[start].reply
            calls = len(self.read(reply, observed[start])) if reply and self.toolset.parallel_calls else 0
            most = min(len(decisions), start + calls)
            end = start + 1
            while end < most and decisions[end].reply is None:
                end += 1
            turns.append(range(start, end))
            start = end
        return turns

    def page_message(self, observed: ObservedPage) -> str:
        """What the model is told of a page: its text and, but under ReAct's view, its available actions."""
        if self.view == "react":
            return observed.text
        if not (actions := available_actions(observed)):
            return observed.text
        page = f"{observed.text}\n\nAvailable actions: {', '.join(actions)}"
        return page if observed.valid else f"{_NOT_ACCEPTED}\n\n{page}"

    def read(self, reply: Reply, observed: ObservedPage) -> list[Reading]:
        """The actions of a reply to this observation."""
        return read_reply(reply, self.style, self.toolset, observed.clickables, repair=self.repair)

    def _messages(
        self, instruction: str, observed: Sequence[ObservedPage], decisions: Sequence[Decision]
    ) -> list[dict[str, Any]]:
        turns = self.turns(observed, decisions)
        # The step of the page on which the newest turn is taken.
        newest = len(decisions) if len(observed) > len(decisions) else turns[-1].start
        earlier = [steps for steps in turns if steps.start < newest]
        shown = earlier if self.history is None else earlier[max(0, len(earlier) - self.history) :]
        first = shown[0].start if shown else newest
        if self.template is not None:
            text = _render(self.template, _variables(instruction, observed, decisions, range(first, newest)))
            shown = []
        else:
            text = self.page_message(observed[first])
            if first and instruction not in text:
                text = f"Instruction: {instruction}\n{text}"
        messages: list[dict[str, Any]] = [{"role": "system", "content": self.system}] if self.system else []
        messages.append({"role": "user", "content": text})
        for steps in shown:
            answer = self._answer(observed, decisions, steps)
            speakers = [{"role": "tool", "tool_call_id": call["id"]} for call in answer.get("tool_calls", ())]
            pages = [self.page_message(observed[step + 1]) for step in steps]
            messages.append(answer)
            if speakers:
                messages += [{**speaker, "content": page} for speaker, page in zip(speakers, pages, strict=True)]
            else:
                messages.append({"role": "user", "content": "\n\n".join(pages)})
        return messages + [self._answer(observed, decisions, steps) for steps in turns[len(earlier) :]]

    def _answer(self, observed: Sequence[ObservedPage], decisions: Sequence[Decision], steps: range) -> dict[str, Any]:
        action, reply, *_ = decisions[steps.start]
        message = {"role": "assistant", "reply": reply} if reply else {"role": "assistant"}
        if self.style == "tools":
            readings = self.read(reply, observed[steps.start]) if reply and reply.tool_calls else []
            own = dict(zip(steps, readings, strict=False))
            calls = [self._call(decisions[step].action, own.get(step), step) for step in steps]
            if all(calls):
                return {**message, "content": reply.text if reply else "", "tool_calls": calls}
        # Under ReAct only a reply's first move is run, and the model must not think that the rest was.
        if reply is None or (self.style == "react" and action != NO_ACTION):
            return {**message, "content": action}
        # Services refuse a history with an empty turn or a malformed call, so these go back as text.
        written = [reply.text, *(f"{call.name}({call.arguments})" for call in reply.tool_calls)]
        return {**message, "content": "\n".join(written).strip() or "(no reply)"}

    def _call(self, action: str, reading: Reading | None, step: int) -> dict[str, Any] | None:
        """The model's own call if it is well formed, or else the one that the action stands for."""
        own = reading.call if reading and reading.action == action else None
        is_exact = reading is not None and not reading.repaired
        if own and is_exact and own.name and own.parsed_arguments() is not None:
            function = {"name": own.name, "arguments": own.arguments}
        elif written := self.toolset.call(action):
            function = {"name": written.name, "arguments": json.dumps(written.arguments)}
        elif own:
            function = {"name": own.name or "unknown", "arguments": json.dumps({"invalid_json": own.arguments})}
        else:
            return None
        return {"id": own.id if own else f"call_{step}", "type": "function", "function": function}


# A user's own template.


class PastTurn(NamedTuple):
    """An earlier turn, as a template sees it in `history`."""

    # From 1.
    turn: int
    page: str
    actions: Sequence[str]
    # The action that was taken on the page, the model's text, and whether the action was accepted.
    action: str
    reply: str
    valid: bool


class TemplateVariables(NamedTuple):
    """What a template may use."""

    instruction: str
    page: str
    actions: Sequence[str]
    history: Sequence[PastTurn]
    turn: int
    # Whether the last action was accepted.
    valid: bool


def read_template(path: str) -> str:
    """A template's text. One that cannot work is refused here, before the run begins."""
    source = read_text(Path(path).expanduser())
    _compiled(source)
    return source


def _variables(
    instruction: str, observed: Sequence[ObservedPage], decisions: Sequence[Decision], past: range
) -> TemplateVariables:
    history = []
    for step in past:
        action, reply, *_ = decisions[step]
        page = observed[step]
        text = reply.text if reply else action
        history.append(PastTurn(step + 1, page.text, available_actions(page), action, text, observed[step + 1].valid))
    now = observed[past.stop]
    return TemplateVariables(instruction, now.text, available_actions(now), history, past.stop + 1, now.valid)


def _render(source: str, variables: TemplateVariables) -> str:
    template = _compiled(source)
    try:
        return template.render(variables._asdict())
    except Exception as error:
        raise SetupError(
            f"The prompt template fails in turn {variables.turn} ({error}). Fix the file of --prompt-template. "
            f"Each entry of `history` has: {', '.join(PastTurn._fields)}."
        ) from error


@lru_cache(maxsize=8)
def _compiled(source: str) -> Template:
    try:
        tree = _JINJA.parse(source)
        template = _JINJA.from_string(source)
    except TemplateSyntaxError as error:
        raise SetupError(f"Line {error.lineno} of the prompt template is not Jinja: {error.message}") from error
    used = meta.find_undeclared_variables(tree)
    if "page" not in used:
        raise SetupError(
            "The prompt template never shows the page. Add {{ page }}, with two braces on each side. "
            "For fixed text, use --system-prompt-file."
        )
    if unknown := sorted(used - {*TemplateVariables._fields}):
        known = ", ".join(TemplateVariables._fields)
        raise SetupError(f"The prompt template uses {unknown[0]!r}. Use any of: {known}.")
    return template
