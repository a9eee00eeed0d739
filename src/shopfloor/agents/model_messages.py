"""Messages and replies, from our forms to pydantic-ai's and back. This module needs the `llm` extra."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from shopfloor.agents.backend import Message, Reply, Tool, ToolCall
from shopfloor.agents.service import RequestError
from shopfloor.errors import UsageError

_FINISH_REASONS = {"stop": "stop", "length": "length", "tool_call": "tool_calls", "content_filter": "refusal"}
# Google reports these as errors, but they are what the model wrote, and so they spend its turn.
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
_REASONING_COUNTS = ("reasoning_tokens", "thinking_tokens", "thoughts_tokens")
# No service wants these back, and an address may hold a password.
_NOT_KEPT: Any = {0: {"timestamp": True, "usage": True, "provider_url": True, "provider_details": {"timestamp"}}}


def model_messages(messages: Sequence[Message]) -> list[ModelMessage]:
    converted: list[ModelMessage] = []
    tool_names: dict[str, str] = {}
    for given in messages:
        # The `openai` client's own message objects are taken too.
        message = given.model_dump() if hasattr(given, "model_dump") else given
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            converted.append(response := _response(message))
            tool_names |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
            continue
        part: SystemPromptPart | ToolReturnPart | UserPromptPart
        if role == "tool":
            call_id = message["tool_call_id"]
            part = ToolReturnPart(tool_names.get(call_id, ""), _text(content), call_id)
        elif role in ("system", "developer"):
            part = SystemPromptPart(_text(content))
        else:
            part = UserPromptPart(_text(content) if isinstance(content, str) else list(map(_user_content, content)))
        if converted and isinstance(last := converted[-1], ModelRequest):
            last.parts = [*last.parts, part]
        else:
            converted.append(ModelRequest([part]))
    return converted


def tool_definition(tool: Tool) -> ToolDefinition:
    function = tool["function"]
    return ToolDefinition(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=function.get("parameters") or {"type": "object"},
        strict=function.get("strict", False),
    )


def read_reply(response: ModelResponse) -> Reply:
    """Raises `RequestError` for a generation that the service aborted."""
    details, usage = response.provider_details or {}, response.usage
    given_reason = details.get("finish_reason")
    reason = _FINISH_REASONS.get(response.finish_reason or "")
    if reason is None and (given_reason or response.finish_reason) and given_reason not in _BAD_CALLS:
        raise RequestError(f"the generation was aborted, with the finish reason {given_reason!r}")
    calls = tuple(
        ToolCall(
            call.tool_call_id, call.tool_name, call.args if isinstance(call.args, str) else call.args_as_json_str()
        )
        for call in response.tool_calls
    )
    is_plain = all(isinstance(p, TextPart | ToolCallPart) and not (p.id or p.provider_details) for p in response.parts)
    return Reply(
        text="".join(part.content for part in response.parts if isinstance(part, TextPart))
        or str(details.get("refusal") or ""),
        tool_calls=calls,
        finish_reason="tool_calls" if calls and reason == "stop" else reason or "stop",
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        reasoning=response.thinking or "",
        reasoning_tokens=max(usage.details.get(name, 0) for name in _REASONING_COUNTS),
        cached_tokens=usage.cache_read_tokens,
        message=None if is_plain else _saved(response),
    )


def _saved(response: ModelResponse) -> Any:
    return ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude=_NOT_KEPT, exclude_none=True)[0]


def _response(message: Message) -> ModelResponse:
    """An earlier reply: whole if the message shows all of it, and else with its reasoning and the calls that ran."""
    text, reply = _text(message.get("content") or ""), message.get("reply")
    calls = [ToolCall.from_json(call, number) for number, call in enumerate(message.get("tool_calls") or ())]
    if reply is None or reply.message is None:
        parts: list[ModelResponsePart] = [ToolCallPart(call.name, _text(call.arguments), call.id) for call in calls]
        # Services refuse an empty turn.
        return ModelResponse([TextPart(text or "(empty)"), *parts] if text or not parts else parts)
    (response,) = ModelMessagesTypeAdapter.validate_python([reply.message])
    assert isinstance(response, ModelResponse)
    return replace(response, parts=list(_shown_parts(response, text if text != reply.text else None, calls)))


def _shown_parts(response: ModelResponse, new_text: str | None, calls: list[ToolCall]) -> Iterator[ModelResponsePart]:
    listed, own = {call.id for call in calls}, {call.tool_call_id for call in response.tool_calls}
    for part in response.parts:
        if isinstance(part, ToolCallPart) and part.tool_call_id not in listed:
            continue
        if new_text is None or isinstance(part, ThinkingPart):
            yield part
        elif new_text and isinstance(part, TextPart):
            yield replace(part, content=new_text)
            new_text = ""
        elif not isinstance(part, TextPart):
            yield part
    if new_text:
        yield TextPart(new_text)
    yield from (ToolCallPart(call.name, call.arguments, call.id) for call in calls if call.id not in own)


def _text(content: Any) -> str:
    """Text without lone surrogates, which product text may hold, and UTF-8 cannot."""
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _user_content(part: Any) -> UserContent:
    if part["type"] == "text":
        return _text(part["text"])
    if part["type"] != "image_url":
        raise UsageError(f"A message holds a part of type {part['type']!r}. Use text or image_url.")
    url = part["image_url"]["url"]
    return BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)
