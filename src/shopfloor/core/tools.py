"""A suite's tools, and how a call of one is written as an action."""

from __future__ import annotations

import json
import random
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from shopfloor.core.actions import search_for, split_action
from shopfloor.core.page import Page
from shopfloor.errors import require_choice

_SCHEMA_STYLES = ("openai", "responses", "anthropic")
_WORD = re.compile(r"\w+")
_CALL_START = re.compile(r'\{\s*"(?:name|arguments)"')
_THINK = "You may also reply think[your reasoning], which changes nothing and is answered with OK."


class Tool(NamedTuple):
    """A function that a model may call."""

    name: str
    description: str
    #: A JSON Schema of type object.
    parameters: Mapping[str, Any]


class Call(NamedTuple):
    """One call of a tool."""

    name: str
    arguments: Mapping[str, Any]


class Toolset:
    """Tools with typed JSON arguments. An action is one call, as `{"name": ..., "arguments": {...}}`."""

    # How a model answers, unless the user chooses another style.
    default_style = "tools"

    def __init__(self, *tools: Tool, parallel_calls: bool = False) -> None:
        """With `parallel_calls`, all the calls in a model's reply run, in order. Without it, the first does."""
        self.tools = {tool.name: tool for tool in tools}
        self.parallel_calls = parallel_calls

    @property
    def hint(self) -> str:
        """The form of an action, for a model that writes its actions as text."""
        listed = (f"{name}: {text} Arguments: {json.dumps(schema)}" for name, text, schema in self.tools.values())
        return "\n".join(['An action is {"name": ..., "arguments": {...}}, a call of one of these tools:', *listed])

    @property
    def typing_hint(self) -> str:
        """The form of an action, for a person."""
        return f"Type a tool's name and then its arguments as JSON. The tools are: {', '.join(self.tools)}."

    @property
    def fits_strict_mode(self) -> bool:
        """Whether OpenAI's strict mode takes these tools: every object in them has a fixed set of fields."""
        return all(_is_closed(tool.parameters) for tool in self.tools.values())

    def instructions(self, style: str) -> str:
        """The end of the system prompt, for the style `actions`, `react` or `tools`."""
        if style == "tools":
            return "Act by calling the tools." if self.parallel_calls else "Call exactly one tool in each turn."
        think = f" {_THINK}" if style == "react" else ""
        return f"{self.hint}\nReply with exactly one action and nothing else.{think}"

    def schemas(self, style: str = "openai") -> list[dict[str, Any]]:
        """The tools for OpenAI's chat completions (`openai`), its `responses`, or `anthropic`'s messages."""
        require_choice("tool style", style, _SCHEMA_STYLES)
        schemas = [_schema(tool, style) for tool in self.tools.values()]
        # Only that API is strict unless it is told otherwise.
        if style == "responses" and not self.fits_strict_mode:
            return [{**schema, "strict": False} for schema in schemas]
        return schemas

    def action(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        """The action that a call stands for. A malformed call is passed on, so that the suite can say what is wrong."""
        parsed = _json_object(arguments or {})
        return json.dumps({"name": name, "arguments": arguments if parsed is None else parsed}, ensure_ascii=False)

    def call(self, action: str) -> Call | None:
        """The call that an action stands for, or None if it is not a call of one of these tools."""
        written = _json_object(action) or {}
        name = written.get("name")
        arguments = written.get("arguments", {})
        is_call = isinstance(name, str) and name in self.tools and isinstance(arguments, dict)
        return Call(written["name"], arguments) if is_call else None

    def actions_in(self, text: str) -> list[str]:
        """Each action that is written in a reply."""
        actions = []
        end = 0
        while start := _CALL_START.search(text, end):
            try:
                _, end = json.JSONDecoder().raw_decode(text, start.start())
            except (ValueError, RecursionError):
                break
            if call := self.call(text[start.start() : end]):
                actions.append(json.dumps(call._asdict(), ensure_ascii=False))
        return actions

    def typed_action(self, page: Page, typed: str) -> str:
        """The action for what a person typed, which may be a short form."""
        name, _, arguments = typed.partition(" ")
        return (self.action(name, arguments) if name in self.tools else None) or typed

    def random_action(self, generator: random.Random, observed: str) -> str:
        """A call of any tool, with arguments that are drawn from the words of an observation."""
        tool = generator.choice(list(self.tools.values()))
        arguments = _random_value(tool.parameters, generator, _WORD.findall(observed) or ["none"])
        return json.dumps({"name": tool.name, "arguments": arguments}, ensure_ascii=False)


_MOVE = re.compile(r"\b(search|click|think)\[((?:[^\[\]]|\[[^\[\]]*\])+)\]", re.IGNORECASE)
_VERBS = (
    "There are two actions:\n"
    "search[words] looks for products.\n"
    "click[name] clicks a button, a product id or an option on the current page."
)
_SHOP_INSTRUCTIONS = {
    "actions": f"{_VERBS}\nReply with exactly one action and nothing else, such as search[steel water bottle].",
    "react": (
        f"{_VERBS}\n{_THINK} "
        "Think when you compare results or check a product against the instruction. Reply with exactly one "
        "think, search or click, and nothing else. For a one-litre green steel bottle under 30 dollars, your "
        "replies might be, one a turn:\n"
        "search[green steel bottle one litre]\n"
        "think[The second result is steel and costs 19 dollars. The first is plastic.]\n"
        "click[the second result's id]\n"
        "think[It comes in green and in 1 litre, so I choose both.]\n"
        "click[green]\n"
        "click[1 litre]"
    ),
    "tools": "Call exactly one tool in each turn: search looks for products, and click clicks what the page offers.",
}


class ShopToolset(Toolset):
    """WebShop's two tools. Their actions are written `search[words]` and `click[name]`."""

    default_style = "actions"

    @property
    def hint(self) -> str:
        return "Actions: search[keywords] or click[element]"

    @property
    def typing_hint(self) -> str:
        return "Type search[words] or click[name], or just the words or the name."

    def instructions(self, style: str) -> str:
        return _SHOP_INSTRUCTIONS[style]

    def action(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        """The action that a call stands for, or None if it is not a call of these tools."""
        if not isinstance(name, str) or name not in self.tools:
            return None
        value = (_json_object(arguments) or {}).get(self._parameter(name))
        # Models often send a size such as 7 as a number.
        if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
            return None
        text = str(value).replace("\n", " ")
        return search_for(text) if name == "search" else f"click[{text}]"

    def call(self, action: str) -> Call | None:
        name, argument = split_action(action)
        return Call(name, {self._parameter(name): argument}) if name in self.tools and argument is not None else None

    def actions_in(self, text: str) -> list[str]:
        """Each `search[...]`, `click[...]` and `think[...]`, on one line and with its verb in lower case."""
        return [f"{verb.lower()}[{' '.join(argument.splitlines())}]" for verb, argument in _MOVE.findall(text)]

    def typed_action(self, page: Page, typed: str) -> str:
        """A bare name is a click, and bare words on a page with a search bar are a search."""
        if self.call(typed):
            return typed
        return search_for(typed) if page.has_search_bar and typed.lower() not in page.targets else f"click[{typed}]"

    def _parameter(self, name: str) -> str:
        parameter: str = self.tools[name].parameters["required"][0]
        return parameter


def _one_text(name: str, description: str) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": description}}
    return {"type": "object", "properties": properties, "required": [name], "additionalProperties": False}


SHOP_TOOLS = ShopToolset(
    Tool(
        "search", "Search the shop, and show the first page of results.", _one_text("query", "The words to search for.")
    ),
    Tool(
        "click",
        "Click a button, a product id or an option on the current page.",
        _one_text("target", "The text of what to click, as the page shows it."),
    ),
)


def _json_object(given: str | Mapping[str, Any]) -> dict[str, Any] | None:
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return None
    return dict(parsed) if isinstance(parsed, Mapping) else None


def _schema(tool: Tool, style: str) -> dict[str, Any]:
    # A copy, since callers and client libraries edit the schemas that they are given.
    named = {"name": tool.name, "description": tool.description}
    parameters = json.loads(json.dumps(tool.parameters))
    if style == "anthropic":
        return {**named, "input_schema": parameters}
    function = {**named, "parameters": parameters}
    return {"type": "function", **(function if style == "responses" else {"function": function})}


def _is_closed(schema: Any) -> bool:
    """Whether every object in a JSON Schema requires all its properties and allows no others."""
    if not isinstance(schema, Mapping):
        return False
    properties = schema.get("properties", {})
    kind = schema.get("type", ())
    if "object" in kind or properties:
        requires_all = set(schema.get("required", ())) == set(properties)
        if not requires_all or schema.get("additionalProperties") is not False:
            return False
    elif not schema.keys() & {"type", "anyOf", "$ref"}:
        return False
    parts = [*properties.values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    if "array" in kind:
        parts.append(schema.get("items"))
    return all(map(_is_closed, parts))


def _random_value(schema: Mapping[str, Any], generator: random.Random, words: list[str]) -> Any:
    if "enum" in schema:
        return generator.choice(schema["enum"])
    kind = schema.get("type")
    if kind == "object":
        properties = schema.get("properties", {})
        return {name: _random_value(properties[name], generator, words) for name in schema.get("required", ())}
    if kind == "array":
        return [_random_value(schema.get("items", {}), generator, words)]
    if kind in ("integer", "number"):
        return generator.randint(1, 3)
    return generator.random() < 0.5 if kind == "boolean" else generator.choice(words)
