"""An agent server that speaks elizaOS's benchmark protocol."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from shopfloor.agents.agent import Decision, Observation
from shopfloor.agents.errors import RefusedError, ServiceError, SetupError
from shopfloor.agents.models.backend import Reply, ToolCall, token_count
from shopfloor.agents.models.service import RequestError, Service
from shopfloor.agents.parse import action_element
from shopfloor.agents.prompts import Prompting, available_actions
from shopfloor.core.actions import NO_ACTION
from shopfloor.core.tools import SHOP_TOOLS
from shopfloor.storage.unicode import well_formed

_KEY_ADVICE = "Set ELIZA_BENCH_TOKEN to the agent server's token."
_PAGE_TYPES = {"start": "search", "results": "results", "done": "confirmation", "cart": "cart", "orders": "orders"}
_TOOL_NAMES = ("webshop_action", "benchmark_action")
_SHORT_COMMANDS = {"buy": "click[buy now]", "back": "click[back to search]"}
_SELECT_OPTION = re.compile(r"select_option\[[^,\[\]]*,([^\[\]]+)\]", re.IGNORECASE)
_BUDGET = re.compile(r"price lower than (\d+\.\d+) dollars$")
_TOOL = {
    "type": "function",
    "function": {
        "name": "webshop_action",
        "description": "Take one action in the shop.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string", "description": "search[words] or click[name]"}},
            "required": ["command"],
        },
    },
}


def bridge_address(base_url: str | None) -> str:
    """The agent server's address: the one given, else `ELIZA_BENCH_URL`, else elizaOS's default."""
    return base_url or os.environ.get("ELIZA_BENCH_URL") or "http://localhost:3939"


def page_type(kind: str) -> str:
    """A kind of page under elizaOS's names, where an item and its sub-pages are one."""
    return _PAGE_TYPES.get(kind, "product")


class BridgeAgent:
    """An agent that passes each turn to an elizaOS agent server."""

    def __init__(self, address: str, prompting: Prompting, *, max_retries: int, timeout: float) -> None:
        token = os.environ.get("ELIZA_BENCH_TOKEN", "").strip()
        self._service = Service(address, token, _KEY_ADVICE, max_retries, timeout)
        path, _, query = address.partition("?")
        self._client = httpx.AsyncClient(
            base_url=f"{path.rstrip('/')}/api/benchmark",
            params=query,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            timeout=None,
        )
        self._prompting = prompting

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Keep the connections open for a run, after checking that the server is ready."""
        async with self._client:
            try:
                await self._call("/health", status="ready")
            except (ServiceError, RefusedError) as error:
                raise SetupError(f"The agent server is not ready: {error}. Wait for it, or read its log.") from error
            yield

    async def act(self, observation: Observation) -> Decision:
        """The server's action for this page. An episode's first turn also resets its conversation there."""
        # The server keeps one conversation for each id. A task's own id would name the target.
        task_id = observation.memory.get("task_id")
        if task_id is None:
            task_id = observation.memory["task_id"] = f"webshop_{secrets.token_hex(8)}"
            await self._call("/reset", {"task_id": task_id, "benchmark": "webshop"}, status="ok")
        parts = [self._prompting.system, f"Instruction: {observation.instruction}"]
        text = "\n\n".join([*parts, self._prompting.page_message(observation)])
        answer = await self._call("/message", {"text": text, "context": _context(task_id, observation)})
        command = next((found for found in _commands(answer) if isinstance(found, str) and found.strip()), NO_ACTION)
        usage = answer.get("usage")
        reply = Reply(
            str(answer.get("text") or ""),
            _tool_calls(answer),
            prompt_tokens=token_count(usage, "prompt_tokens") or token_count(usage, "promptTokens"),
            completion_tokens=token_count(usage, "completion_tokens") or token_count(usage, "completionTokens"),
            raw=answer,
        )
        return Decision(_as_action(command.strip()), reply)

    async def _call(self, path: str, body: dict[str, Any] | None = None, status: str | None = None) -> dict[str, Any]:
        async def request() -> dict[str, Any]:
            try:
                response = await self._client.request("POST" if body else "GET", path, json=well_formed(body))
                if response.is_error:
                    raise RequestError(response.text, response.status_code, response.headers)
                answer = well_formed(response.json())
            except (httpx.HTTPError, ValueError, RecursionError) as error:
                raise RequestError(repr(error), reached=not isinstance(error, httpx.ConnectError)) from None
            if not isinstance(answer, dict) or (status and answer.get("status") != status):
                raise RequestError(f"{path} answered {answer!r}")
            return answer

        return await self._service.call(request)


def _context(task_id: str, observation: Observation) -> dict[str, Any]:
    actions = available_actions(observation)
    budget = _BUDGET.search(observation.instruction)
    return {
        "benchmark": "webshop",
        "task_id": task_id,
        "goal": observation.instruction,
        "instruction": observation.instruction,
        "observation": observation.text,
        "actionSpace": actions,
        "available_actions": actions,
        "turn": observation.turn,
        "page": page_type(observation.page.kind),
        "budget": float(budget[1]) if budget else None,
        "tool_choice": "required",
        "tools": [_TOOL],
    }


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None


def _tool_calls(answer: dict[str, Any]) -> tuple[ToolCall, ...]:
    lists = (answer.get("tool_calls"), _field(answer.get("params"), "tool_calls"))
    calls = [call for each in lists if isinstance(each, list) for call in each]
    return tuple(ToolCall.from_json(call, number) for number, call in enumerate(calls))


def _commands(answer: dict[str, Any]) -> Iterator[Any]:
    """Every place that may hold the action, in the order in which they count."""
    for call in _tool_calls(answer):
        if call.name.lower() in _TOOL_NAMES:
            yield from (_field(call.parsed_arguments(), name) for name in ("command", "action"))
    params = answer.get("params")
    text = str(answer.get("text") or "")
    yield _field(_field(params, "BENCHMARK_ACTION"), "command")
    for name in ("WEBSHOP_ACTION", "action"):
        yield from (_field(params, name), _field(_field(params, name), "action"))
    yield action_element(text)
    yield from (move for move in SHOP_TOOLS.actions_in(text) if not move.startswith("think"))
    yield from (found[0] for found in _SELECT_OPTION.finditer(text))
    if text.strip().lower() in _SHORT_COMMANDS:
        yield text


def _as_action(command: str) -> str:
    if option := _SELECT_OPTION.fullmatch(command):
        return f"click[{option[1].strip()}]"
    return _SHORT_COMMANDS.get(command.lower(), command)
