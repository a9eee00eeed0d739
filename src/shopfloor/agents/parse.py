"""Finding the actions in a model's reply. Evaluation and training both read replies here."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.agents.repair import Repairer
from shopfloor.core.tools import SHOP_TOOLS, Toolset

_TAG = r"(?:think|thinking|thoughts?|reason|reasoning|reflection|analysis|scratchpad|inner_monologue)"
# The marks of model families that use no XML tag.
_OPENING = r"(?-i:\[THINK\])|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel\|?>(?:analysis|thought)"
_CLOSING = (
    r"\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|end\|>(?=<\|start\|>)|<\|channel\|>final<\|message\|>"
)
# A block ends at a tag that starts with the same letters, so a block of another kind inside it does not end it.
_REASONING = re.compile(
    rf"<(?:\w{{1,20}}:)?(?=(\w{{4}})){_TAG}>.*?(?:</(?:\w{{1,20}}:)?\1\w*>|\Z)|(?:{_OPENING}).*?(?:{_CLOSING}|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_REASONING_ENDS = re.compile(rf"</(?:\w{{1,20}}:)?{_TAG}>|{_CLOSING}", re.IGNORECASE)
_MADE_UP_PAGE = re.compile(r"\n[*_# ]{0,6}Observation(?: \d+)?[*_]{0,2}:")
_THOUGHT_LINE = re.compile(r"[*_# ]{0,6}Thought(?: \d+)?[*_]{0,2}:|```\w*$", re.IGNORECASE)
_ACTION_LINE = re.compile(
    r"[*_`#> ]{0,9}(?:Action(?: \d+)?[*_]{0,2}:[*_` ]{0,9})?(?:<\w+> ?)?"
    r"(?:\w+ ?\\?\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\w+\(.*\)|\{.*\})(?: ?</\w+>)?[*_`. ]{0,9}",
    re.IGNORECASE,
)


class Reading(NamedTuple):
    """An action of a reply."""

    action: str
    # Whether it differs from what an exact reading gives.
    repaired: bool = False
    # The model's own tool call that it came from.
    call: ToolCall | None = None


def read_reply(
    reply: Reply, style: str, toolset: Toolset = SHOP_TOOLS, clickables: Collection[str] = (), *, repair: bool = True
) -> list[Reading]:
    """The actions to take, in order. There is at most one, unless the toolset has parallel calls.

    A click that names one of `clickables` is never repaired, however odd it looks.
    """
    if reply.finish_reason == "refusal":
        return []
    exact = _read(reply, style, toolset, None)
    if not repair:
        return exact
    repairer = Repairer(toolset, clickables, finished=reply.finish_reason != "length")
    actions = {reading.action for reading in exact}
    return [each._replace(repaired=each.action not in actions) for each in _read(reply, style, toolset, repairer)]


def without_reasoning(text: str) -> str:
    """A reply's text without its blocks of reasoning."""
    # A chat template may open the reasoning in the prompt, so a reply may hold only its end.
    return _REASONING_ENDS.split(_REASONING.sub("\n", text))[-1]


def action_element(text: str) -> str:
    """The content of the last `<action>` element, or nothing."""
    _, opening, content = text.rpartition("</action>")[0].rpartition("<action>")
    return content.strip() if opening else ""


def _read(reply: Reply, style: str, toolset: Toolset, repairer: Repairer | None) -> list[Reading]:
    takes_all = style == "tools" and toolset.parallel_calls
    if style == "tools" and reply.tool_calls:
        calls = _calls(reply.tool_calls, toolset, repairer)
        return calls if takes_all else calls[:1]
    text = _answer(reply)
    if style != "react":
        text = action_element(text) or text
    actions = repairer.actions_in(text) if repairer else toolset.actions_in(text)
    if style != "react":
        actions = [action for action in actions if not action.startswith("think")]
    if repairer and not actions:
        # Some servers turn a call in the text into a tool call, though the request offered no tools.
        return _calls(reply.tool_calls, toolset, repairer)[:1]
    readings = [Reading(action) for action in actions]
    if takes_all:
        return readings
    return readings[:1] if style == "react" else readings[-1:]


def _calls(calls: Sequence[ToolCall], toolset: Toolset, repairer: Repairer | None) -> list[Reading]:
    action_of = repairer.action if repairer else toolset.action
    return [Reading(action, call=call) for call in calls if (action := action_of(call.name, call.arguments))]


def _answer(reply: Reply) -> str:
    """The text without what the model only considers, and without any page that it makes up."""
    text, *made_up = _MADE_UP_PAGE.split(without_reasoning(reply.text), maxsplit=1)
    if reply.finish_reason != "length" or made_up:
        return text
    # Prose that is cut off may be reasoning that the prompt opened, so only an action that stands alone counts.
    lines = [line for line in map(str.strip, text.splitlines()) if line and not _THOUGHT_LINE.match(line)]
    candidates = [action_element(text), *lines] if _REASONING_ENDS.search(reply.text) else lines[:1]
    return next((line for line in candidates if _ACTION_LINE.fullmatch(line)), "")
