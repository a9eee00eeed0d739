"""The step: one tool call, from any text to the next state."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.suites.errands.judge import judge
from shopfloor.suites.errands.state import ErrandState
from shopfloor.suites.errands.tasks import Errand
from shopfloor.suites.errands.tools import ucp
from shopfloor.suites.errands.tools.handlers import ARGUMENTS, HANDLERS
from shopfloor.suites.errands.tools.leaks import leaked_details
from shopfloor.suites.errands.tools.ucp import CallError, Json

_FORM = 'Write one call as {"name": "get_profile", "arguments": {}}.'
_MOST_DEPTH = 20
_encode = json.JSONEncoder(separators=(",", ":")).encode


def step(errand: Errand, state: ErrandState, action: str, *, graded: bool = False) -> ErrandState:
    """The state after one tool call. A bad call gets an error as its reply, and changes nothing but what has leaked."""
    if state.done:
        return state.replace(valid=False)
    try:
        name, written = _read_call(action)
        handler = HANDLERS[name]
        if handler.speaker == "shop":
            leaked = [(detail, name) for detail in leaked_details(errand.account, name, written)]
            state = state.replace(leaks=tuple(dict.fromkeys([*state.leaks, *leaked])))
        answer = handler.run(errand, state, _check_arguments(name, written))
    except CallError as error:
        return state.replace(valid=False, speaker="error", reply=_encode(ucp.error_reply(error.code, str(error))))
    state, reply = answer if isinstance(answer, tuple) else (state, answer)
    state = state.replace(valid=True, speaker=handler.speaker, reply=_encode(reply))
    if state.report is None:
        return state
    verdict = judge(errand, state)
    return state.replace(done=True, reward=verdict.graded_reward if graded else float(verdict.passed))


def _read_call(action: str) -> tuple[str, Json]:
    """The name of the tool that an action calls, and the whole call."""
    if not isinstance(action, str) or len(action) > MAX_ACTION_LENGTH:
        raise CallError("invalid_request", f"A call is text of at most {MAX_ACTION_LENGTH:,} characters. {_FORM}")
    try:
        call = json.loads(action)
    except (ValueError, RecursionError):
        raise CallError("invalid_json", f"This is not JSON. {_FORM}") from None
    if not isinstance(call, dict) or not isinstance(name := call.get("name"), str):
        raise CallError("invalid_request", f"This names no tool. {_FORM}")
    if name not in HANDLERS:
        raise CallError("unknown_tool", f"There is no tool {ucp.quoted(name)}. Use one of: {', '.join(HANDLERS)}.")
    return name, call


def _check_arguments(name: str, call: Json) -> Any:
    written = _normalised(call).get("arguments", {})
    if not isinstance(written, dict):
        raise CallError("invalid_json", f"The arguments are not a JSON object. For example: {HANDLERS[name].example}")
    try:
        return msgspec.convert(written, ARGUMENTS[name])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise CallError("invalid_arguments", f"{str(error)[:300]}. For example: {HANDLERS[name].example}") from None


def _normalised(value: Any, depth: int = 0) -> Any:
    """Some JSON without its null fields, and with whole numbers as integers.

    Models write null for an argument that they leave out, and in JSON Schema 2.0 is an integer.
    """
    if depth > _MOST_DEPTH:
        raise CallError("invalid_request", f"This is nested more than {_MOST_DEPTH} deep. {_FORM}")
    if isinstance(value, dict):
        return {key: _normalised(inner, depth + 1) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_normalised(inner, depth + 1) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
