"""Reading an action that is written a little wrongly, where a person would have no doubt about what is meant."""

from __future__ import annotations

import ast
import html
import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from shopfloor.core.actions import MAX_ACTION_LENGTH, split_action
from shopfloor.core.tools import ShopToolset, Toolset

# Each place where a call may start costs a parse, so a reply full of braces must not be tried at all of them.
_MOST_STARTS = 200
_MOST_LAYERS = 8
_NAME_KEYS = ("name", "function_name", "tool_name", "function", "tool", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")

_VERB = r"(?<![^\W_])(?<![^\W_]_)(?P<verb>search|click|think)"
_BRACKETS = re.compile(
    _VERB + r"(?P<gap>[*_`]{0,3}:?[*_`]{0,3} {0,3})(?:"
    r"\[(?:clicked )?button\](?P<marked>[^\[\]\n]+)\[(?:clicked )?button\\?_\]"
    r"|\\\[(?P<escaped>[^\[\]\n]+?)\\?\]"
    r"|\[(?P<plain>(?:[^\[\]]|\[[^\[\]]*\])+)\]"
    r"|[\[［【](?P<wide>[^\[\]［］【】\n]+)[\]］】]"
    r"|\[(?P<unclosed>[^\[\]\n]+)(?=[\s`]*\Z))",
    re.IGNORECASE,
)
_LINE_START = re.compile(r"[\W_]*(?:(?:\w+ )?(?:action|answer)(?: \d+)?[\W_]*)?", re.IGNORECASE)
_XML_CALL = re.compile(r'<(?:function=|invoke name=")([\w.]+)"?>(.*?)(?:</(?:function|invoke)>|(\Z))', re.DOTALL)
_XML_ARGUMENT = re.compile(r'<parameter(?:=| name=")(\w+)"?>([^<]*(?:<(?!/?parameter)[^<]*)*)</parameter>')
_FENCE = re.compile(r"\A```\w*|```\Z")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([!-/:-@\[-`{-~]))")
_ENTITY = re.compile(r"&#?\w+;")
_MARKERS = re.compile(r"\[(?:clicked )?button\](.+)\[(?:clicked )?button_\]")
# Each opening mark with its closing one.
_WRAPPERS = {mark: mark for mark in ("**", "__", "*", "_", "`", '"', "'")}
_WRAPPERS |= {"“": "”", "‘": "’", "«": "»", "[": "]", "<": ">"}
# The file name under which a reply is parsed as Python.
_REPLY_FILE = "<reply>"


class _ActionSpan(NamedTuple):
    """An action, with the place in the text where it is written."""

    start: int
    end: int
    action: str
    # A loose form in the middle of a sentence may be only prose, so it counts only if there is no other action.
    is_clear: bool = True


class Repairer:
    """Reads one reply as `Toolset` does, but leniently. `finished` is false for a reply that was cut off."""

    def __init__(self, toolset: Toolset, clickables: Collection[str], *, finished: bool) -> None:
        self._toolset = toolset
        self._clickables = clickables
        self._finished = finished
        self._has_brackets = isinstance(toolset, ShopToolset)
        self._names = "|".join(map(re.escape, toolset.tools))

    def action(self, name: str, arguments: Any) -> str | None:
        """The action for a tool call whose name or arguments may be slightly off."""
        if not (tool := self._tool(name)):
            return self._toolset.action(name, arguments)
        action = self._toolset.action(tool, self._arguments(tool, arguments))
        return action and self._tidy(action)

    def actions_in(self, text: str) -> list[str]:
        """Each action that is written in a text, in brackets or as a call in JSON, XML or Python."""
        found = [*self._json_calls(text), *self._xml_calls(text), *self._named_calls(text), *self._bracketed(text)]
        outermost: list[_ActionSpan] = []
        for each in sorted(found, key=lambda each: (each.start, -each.end)):
            if not outermost or each.start >= outermost[-1].end:
                outermost.append(each)
        has_clear = any(each.is_clear and not each.action.startswith("think") for each in outermost)
        actions = [each.action for each in outermost if each.is_clear or not has_clear]
        return actions or self._toolset.actions_in(text)

    def _tool(self, name: object) -> str | None:
        """The tool that a name means, whatever its case or its prefix, as in `functions.Search`."""
        if not isinstance(name, str):
            return None
        if name in self._toolset.tools:
            return name
        by_lower_case = {tool.lower(): tool for tool in self._toolset.tools}
        return by_lower_case.get(name.strip().rpartition(".")[2].lower())

    def _arguments(self, tool: str, given: Any) -> Any:
        arguments = given
        # Arguments may have been encoded twice.
        for _ in range(2):
            if isinstance(arguments, str) and isinstance(parsed := _literal(arguments), dict | str):
                arguments = parsed
        schema = self._toolset.tools[tool].parameters
        names = schema.get("required", ())
        if len(names) != 1 or len(schema.get("properties", ())) != 1:
            return arguments if isinstance(arguments, dict) else given
        # A tool with one parameter leaves no doubt about what a lone value is, whatever its name.
        if isinstance(arguments, dict) and len(arguments) == 1:
            (value,) = arguments.values()
        elif isinstance(arguments, str) and self._finished and arguments.strip()[:1] not in ("", "{", '"'):
            value = arguments
        else:
            return arguments if isinstance(arguments, dict) else given
        is_whole_action = isinstance(value, str) and value.startswith(f"{tool}[") and value.endswith("]")
        return {names[0]: value[len(tool) + 1 : -1] if is_whole_action else value}

    def _json_calls(self, text: str) -> Iterator[_ActionSpan]:
        for start in islice(re.finditer(r"""\{\s*["']""", text), _MOST_STARTS):
            written, end = _object_at(text, start.start())
            tool = next(filter(None, (self._tool(written.get(key)) for key in _NAME_KEYS)), None)
            if tool:
                properties = self._toolset.tools[tool].parameters.get("properties", ())
                beside = {key: value for key, value in written.items() if key in properties}
                arguments = next((written[key] for key in _ARGUMENT_KEYS if key in written), beside)
                if action := self.action(tool, arguments):
                    yield _ActionSpan(start.start(), end, action)

    def _xml_calls(self, text: str) -> Iterator[_ActionSpan]:
        for match in _XML_CALL.finditer(text):
            name, body, end_of_text = match.groups()
            is_unclosed = end_of_text is not None
            if (tool := self._tool(name)) and (self._finished or not is_unclosed):
                properties = self._toolset.tools[tool].parameters.get("properties", {})
                arguments = {key: _typed(value, properties.get(key, {})) for key, value in _XML_ARGUMENT.findall(body)}
                if action := self.action(tool, arguments or body.strip()):
                    yield _ActionSpan(*match.span(), action)

    def _named_calls(self, text: str) -> Iterator[_ActionSpan]:
        """`search(query="mug")`, `click(Buy Now)` and `search {"query": "mug"}`."""
        starts = re.finditer(rf"\b({self._names})(?:\(|(?:\[ARGS\]|:)?\s{{0,3}}(\{{))", text, re.IGNORECASE)
        for match in islice(starts, _MOST_STARTS):
            arguments: Any
            if match[2]:
                arguments, end = _object_at(text, match.start(2))
            else:
                arguments, end = _python_arguments(text, match.end())
            is_clear = _starts_line(text, match.start())
            # In a sentence, "search(es)" is not a call.
            is_call = isinstance(arguments, dict) or (is_clear and arguments)
            if end and is_call and (action := self.action(match[1], arguments)):
                yield _ActionSpan(match.start(), end, action, is_clear or bool(match[2]))

    def _bracketed(self, text: str) -> Iterator[_ActionSpan]:
        if not self._has_brackets:
            return
        for match in _BRACKETS.finditer(text):
            form = match.lastgroup or ""
            starts_line = _starts_line(text, match.start())
            argument = " ".join(match[form].splitlines())
            if form == "unclosed":
                argument = argument.removesuffix("</action>")
                if not (self._finished and starts_line):
                    continue
                if argument.count(")") > argument.count("(") or argument.endswith("}"):
                    argument = argument.rstrip()[:-1]
            action = self._tidy(f"{match['verb'].lower()}[{argument}]")
            yield _ActionSpan(*match.span(), action, starts_line or not match["gap"])

    def _tidy(self, action: str) -> str:
        """The action without the padding, quotes, Markdown and escapes around its argument."""
        verb = action.partition("[")[0]
        if not self._has_brackets or verb not in self._toolset.tools:
            return action
        argument = action[len(verb) + 1 : -1]
        label = re.compile(rf"{verb}\[(.+)\]|(?:query|keywords|target)(?: ?=|:) ?(.+)", re.IGNORECASE)
        # `<r>` is the shop's search for random products.
        exact_arguments = self._clickables if verb == "click" else ("<r>",)
        for _ in range(_MOST_LAYERS):
            if argument.lower() in exact_arguments:
                break
            labelled = label.fullmatch(argument)
            argument = (labelled[1] or labelled[2]) if labelled else _unwrapped(argument)
        tidied = f"{verb}[{argument}]"
        return tidied if split_action(tidied) == (verb, argument) else action


def _unwrapped(argument: str) -> str:
    """The argument without its outermost layer, if it has one."""
    if argument != argument.strip():
        return argument.strip()
    plain = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), argument)
    plain = _ENTITY.sub(lambda match: html.unescape(match[0]), plain)
    if plain != argument:
        return plain
    if marked := _MARKERS.fullmatch(argument):
        return marked[1]
    for opening, closing in _WRAPPERS.items():
        inner = argument[len(opening) : -len(closing)]
        # In `"red" or "blue"` the quotes at the ends are not a pair, but in `"12" x 18""` they are.
        is_pair = not re.search(rf"(?:^|\s){re.escape(opening)}\w", inner)
        if inner and argument.startswith(opening) and argument.endswith(closing) and is_pair:
            return inner
    return argument


def _starts_line(text: str, position: int) -> bool:
    """Whether only markup or a label such as `Action:` is on the line before this position."""
    before = text[max(0, position - 40) : position].rpartition("\n")[2]
    return bool(_LINE_START.fullmatch(before))


def _literal(text: str) -> Any:
    """A value in JSON or in Python's notation, or None."""
    text = _FENCE.sub("", text.strip()).strip()
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _python_value(_python_expression(text))


def _python_expression(text: str) -> ast.expr | None:
    if len(text) > MAX_ACTION_LENGTH:
        return None
    try:
        with warnings.catch_warnings():
            # Other threads see this filter too, so it matches only the warnings about a reply's syntax.
            warnings.filterwarnings("ignore", module=_REPLY_FILE)
            return ast.parse(text, _REPLY_FILE, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _python_value(expression: ast.expr | None) -> Any:
    try:
        return expression and json.loads(json.dumps(ast.literal_eval(expression)))
    except (ValueError, TypeError, RecursionError):
        return None


def _object_at(text: str, start: int) -> tuple[dict[str, Any], int]:
    """The object that starts at a brace, and its end; or an empty one and 0."""
    try:
        found, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        end = text.rfind("}", start, start + MAX_ACTION_LENGTH) + 1
        found = _literal(text[start:end])
    return (found, end) if isinstance(found, dict) else ({}, 0)


def _python_arguments(text: str, start: int) -> tuple[Any, int]:
    """What stands in the parentheses that open before `start`, and their end, which is 0 if they never close."""
    line = text[start : start + MAX_ACTION_LENGTH].partition("\n")[0]
    for closing in islice(re.finditer(r"\)", line), _MOST_LAYERS):
        call = _python_expression(f"call({line[: closing.end()]}")
        if not isinstance(call, ast.Call):
            continue
        end = start + closing.end()
        if not call.args:
            return {each.arg or "": _python_value(each.value) for each in call.keywords}, end
        value = _python_value(call.args[0])
        if isinstance(value, dict):
            return value, end
        if isinstance(value, str):
            return {"": value}, end
    bare, closed, _ = line.rpartition(")")
    end = start + len(bare) + 1 if closed else 0
    return bare, end


def _typed(written: str, schema: Mapping[str, Any]) -> Any:
    """An argument in XML, which does not tell text from other values."""
    value = None if schema.get("type", "string") == "string" else _literal(written)
    return written.strip() if value is None else value
