"""One request to a model, through pydantic-ai's direct API. This module needs the `llm` extra."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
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
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from shopfloor.agents.errors import SetupError
from shopfloor.agents.models.backend import (
    Message,
    Reply,
    SamplingParams,
    Tool,
    ToolCall,
    stated_cost,
    still_reasons,
    without_none,
)
from shopfloor.agents.models.service import RequestError
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import redacted
from shopfloor.storage.unicode import well_formed

# Gives the model for a request's parameters, and for whether it has tools.
ModelChooser = Callable[[SamplingParams, bool], Model]

# Tags that no reply holds: reasoning that a server leaves in the text is to stay there, and go back as it came.
_NO_THINKING_TAGS: Any = {"thinking_tags": ("\0<think>", "\0</think>")}

# Anthropic's API needs a limit, and reasoning counts towards it.
_ANTHROPIC_MAX_TOKENS = 32_000
# `Service` keeps the time. With a limit of their own, the libraries neither give up first nor insist on streaming.
_LIBRARY_SECONDS = 86_400
_SAMPLING_FIELDS = ("temperature", "top_p", "top_k")
# What other servers call the finish reasons of OpenAI's format.
_FINISH_SYNONYMS = {
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_length", "repetition"), "length"),
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


_FINISH_REASONS = {"stop": "stop", "length": "length", "tool_call": "tool_calls", "content_filter": "refusal"}
# Google reports these as errors, but they are what the model wrote, and so they spend its turn.
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
_REASONING_COUNTS = ("reasoning_tokens", "thinking_tokens", "thoughts_tokens")
# No service wants these back, and an address may hold a password.
_NOT_KEPT: Any = {0: {"timestamp": True, "usage": True, "provider_url": True, "provider_details": {"timestamp"}}}


class ModelClient:
    """A model with its connections, for one event loop. It makes a single attempt, and raises `RequestError`."""

    def __init__(self, provider: str, name: str, key: str, address: str, is_hosted: bool) -> None:
        self._provider = provider
        self._is_anthropic_route = name.removeprefix("~").startswith("anthropic/")
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        # The libraries add their paths to the end of an address, so its query is put on each request instead.
        address, _, query = address.partition("?")
        self._http = _RecordingClient(query, limits=limits, timeout=_LIBRARY_SECONDS, follow_redirects=True)
        self._choose_model = _model_chooser(provider, Endpoint(name, key, address, is_hosted, self._http))
        self._unpriced: set[str | None] = set()
        # Held while the server's context is probed. A lock belongs to one event loop, as this client does.
        self.probing = asyncio.Lock()

    async def aclose(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def request(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        """Send one request, and give the model's reply."""
        model = self._choose_model(params, bool(tools))
        self._require_effort_known(model, params.reasoning_effort)
        history = _model_messages(messages)
        parameters = ModelRequestParameters(function_tools=list(map(_tool_definition, tools)))
        exchange = _Exchange()
        _exchange.set(exchange)
        try:
            response = await model_request(
                model, history, model_settings=self._settings(params), model_request_parameters=parameters
            )
        except Exception as error:
            # The libraries raise errors of many types for an answer that they cannot read.
            raise _failure(error, exchange) from None
        if params.temperature is not None and "temperature" not in params.extra and not exchange.has_temperature():
            raise SetupError(f"{model.model_name} takes no temperature with these settings. Leave out --temperature.")
        if _has_signatures(exchange.answer) and not any(call.provider_details for call in response.tool_calls):
            raise SetupError(
                "This server signs its tool calls, and sending the signatures back needs Python 3.11 or later. "
                "Use that, or --style actions."
            )
        return replace(_reply_of(response), raw=exchange.answer, cost=self._cost(response, exchange.answer))

    def takes_seed(self, params: SamplingParams, has_tools: bool) -> bool:
        """Whether the API that serves such a request has a seed. Anthropic's and the Responses API have none."""
        if self._provider == "anthropic" or (self._provider == "openrouter" and self._is_anthropic_route):
            return False
        from pydantic_ai.models.openai import OpenAIResponsesModel

        return not isinstance(self._choose_model(params, has_tools), OpenAIResponsesModel)

    def _require_effort_known(self, model: Model, effort: str | None) -> None:
        """Refuse an effort that the library would leave out, or replace with another, in silence."""
        profile: Any = model.profile
        if effort == "none":
            # Gemini's levels of thinking begin at minimal, and only some of those models take a budget of 0.
            has_levels = profile.get("google_supports_thinking_level") and self._provider == "google"
            has_least_level = has_levels and not profile.get("google_disables_thinking_with_zero_budget")
            if profile.get("thinking_always_enabled") or has_least_level:
                raise still_reasons(model.model_name)
        elif effort and self._provider in ("anthropic", "google") and not profile.get("supports_thinking"):
            raise SetupError(f"{model.model_name} is not known to reason. Leave out --reasoning-effort.")

    def _settings(self, params: SamplingParams) -> Any:
        effort = params.reasoning_effort
        extra = dict(params.extra)
        settings: dict[str, Any] = {
            "temperature": None if params.temperature is None else float(params.temperature),
            "max_tokens": params.max_tokens,
            "top_p": params.top_p,
            "stop_sequences": list(params.stop_sequences) or None,
        }
        if self._provider == "anthropic":
            settings["max_tokens"] = params.max_tokens or _ANTHROPIC_MAX_TOKENS
            # A mark on the last message, which gateways take too. An earlier mark is found again from the next.
            settings["anthropic_cache_messages"] = params.cache or None
        else:
            settings |= {name: getattr(params, name) for name in ("presence_penalty", "frequency_penalty", "seed")}
        if self._provider == "google" and params.seed is not None:
            # Its field is a signed number of 32 bits.
            settings["seed"] = params.seed % 2**31
        if self._provider in ("anthropic", "google"):
            settings |= {"top_k": params.top_k or None, "thinking": False if effort == "none" else effort}
            # The newer version of Anthropic's API refuses these for every model.
            if self._provider == "anthropic" and without_none(settings | extra).keys() & _SAMPLING_FIELDS:
                settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
        else:
            extra = {"top_k": params.top_k or None, **extra}
            # The library's own `thinking` is dropped for a model that it does not know.
            if self._provider == "openrouter":
                settings["openrouter_reasoning"] = effort and {"effort": effort}
                # Other makers cache without being asked.
                settings["openrouter_cache_messages"] = (params.cache and self._is_anthropic_route) or None
            else:
                settings["openai_reasoning_effort"] = effort
        settings = {name: value for name, value in settings.items() if params.extra.get(name, True) is not None}
        # Google's client is made with its extra body.
        extra = {} if self._provider == "google" else without_none(extra)
        return without_none({**settings, "extra_body": extra or None})

    def _cost(self, response: ModelResponse, answer: Any) -> float | None:
        # The library reads only OpenRouter's price, to which it adds what the user's own key was charged upstream.
        if response.usage.cost is not None:
            return float(response.usage.cost)
        if isinstance(answer, dict) and (stated := stated_cost(answer.get("usage"))) is not None:
            return stated
        if not response.model_name or response.model_name in self._unpriced or not response.usage.input_tokens:
            return None
        try:
            return float(response.cost().total_price)
        except (LookupError, ValueError):
            self._unpriced.add(response.model_name)
            return None


# What goes over the wire.


@dataclass
class _Exchange:
    """What went over the wire for one request."""

    request: httpx2.Request | None = None
    response: httpx2.Response | None = None
    answer: Any = None
    failure: Exception | None = None

    def has_temperature(self) -> bool:
        """Whether the request named one. The library leaves it out for a model that it knows to refuse it."""
        assert self.request is not None
        body = json.loads(self.request.content)
        return "temperature" in body.get("generationConfig", body)


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class _RecordingClient(httpx2.AsyncClient):
    """Keeps each exchange, so that a run has the raw answer, and failures are sorted alike for every library."""

    def __init__(self, query: str, **options: Any) -> None:
        super().__init__(**options)
        self._query = query

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self._query:
            request.url = request.url.copy_merge_params(self._query)
        exchange = _exchange.get()
        exchange.request = request
        exchange.response = None
        exchange.answer = None
        try:
            response = await super().send(request, **options)
            await response.aread()
        except httpx2.HTTPError as error:
            exchange.failure = error
            raise
        exchange.response = response
        try:
            exchange.answer = answer = response.json()
        except (ValueError, RecursionError):
            return response
        if not response.is_success or not isinstance(answer, dict):
            return response
        tidy = well_formed(answer)
        if request.url.path.endswith("/chat/completions"):
            _fill_in(tidy)
        return response if tidy == answer else httpx2.Response(200, json=tidy, request=request)


def _fill_in(answer: dict[str, Any]) -> None:
    """Add to a chat completion what the library insists on, and simple servers leave out."""
    if not answer.get("choices"):
        return
    defaults = {"id": "", "object": "chat.completion", "created": 0, "model": ""}
    answer |= defaults | without_none(answer)
    if usage := answer.get("usage"):
        usage |= dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0) | without_none(usage)
    for index, choice in enumerate(answer["choices"]):
        reason = choice.get("finish_reason") or "stop"
        message = choice["message"]
        choice |= {"index": index, "finish_reason": _FINISH_SYNONYMS.get(reason, reason)}
        message["role"] = "assistant"
        for number, written in enumerate(message.get("tool_calls") or ()):
            call = ToolCall.from_json(written, number)
            written |= call.to_json(call.arguments)


def _has_signatures(answer: Any) -> bool:
    if not isinstance(answer, dict):
        return False
    choices = answer.get("choices") or ()
    return any(call.get("extra_content") for choice in choices for call in choice["message"].get("tool_calls") or ())


def _failure(error: Exception, exchange: _Exchange) -> Exception:
    if exchange.request is None:
        cause = redacted(str(error))
        return SetupError(f"The request cannot be made ({cause}). Check --model and the flags that go with it.")
    if (response := exchange.response) is None:
        failure = exchange.failure or error
        return RequestError(repr(failure), reached=not isinstance(failure, httpx2.ConnectError))
    if response.is_error:
        return RequestError(response.text, response.status_code, response.headers)
    # A gateway reports an upstream error with status 200, and with the true status as its code.
    if isinstance(exchange.answer, dict) and isinstance(inner := exchange.answer.get("error"), dict):
        code = inner.get("code")
        return RequestError(json.dumps(inner), code if isinstance(code, int) and 400 <= code < 600 else None)
    return RequestError(f"its answer cannot be read: {response.text}")


# Each provider's model.


class Endpoint(NamedTuple):
    """A model at an address, with the key and the connections that reach it."""

    model: str
    key: str
    address: str
    # Whether the address is the provider's own, and not a compatible server's.
    is_hosted: bool
    http: httpx2.AsyncClient


def _model_chooser(provider: str, endpoint: Endpoint) -> ModelChooser:
    """The provider's models. No client retries by itself, and each is imported only when it is used."""
    choosers = {
        "openai": _openai,
        "openai-responses": _responses,
        "openrouter": _openrouter,
        "anthropic": _anthropic,
        "google": _google,
    }
    return choosers[provider](endpoint)


def _openai_client(endpoint: Endpoint) -> Any:
    from openai import AsyncOpenAI

    return AsyncOpenAI(api_key=endpoint.key, base_url=endpoint.address, http_client=endpoint.http, max_retries=0)


def _openai(endpoint: Endpoint) -> ModelChooser:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=_openai_client(endpoint))
    responses = _responses(endpoint)
    known: Any = provider.model_profile(endpoint.model) or {}
    is_reasoning_model = known.get("openai_supports_reasoning", False)
    # Only the Responses API takes the reasoning of OpenAI's models back.
    if endpoint.is_hosted and is_reasoning_model:
        return responses
    # Some compatible servers ignore the newer name of the limit, and OpenAI's reasoning models refuse the older.
    takes_newer_name = endpoint.is_hosted or is_reasoning_model
    profile = _NO_THINKING_TAGS | {"openai_chat_supports_max_completion_tokens": takes_newer_name}
    chat = OpenAIChatModel(endpoint.model, provider=provider, profile=profile)
    tools_need_responses = known.get("openai_chat_function_tools_require_reasoning_off")
    return lambda params, has_tools: responses(params, has_tools) if has_tools and tools_need_responses else chat


def _responses(endpoint: Endpoint) -> ModelChooser:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel(endpoint.model, provider=OpenAIProvider(openai_client=_openai_client(endpoint)))
    return lambda *_: model


def _openrouter(endpoint: Endpoint) -> ModelChooser:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_openai_client(endpoint))
    try:
        provider.model_profile(endpoint.model)
    except UserError as error:
        raise SetupError(f"{error} Check --model.") from None
    model = OpenRouterModel(endpoint.model, provider=provider, profile=_NO_THINKING_TAGS)
    return lambda *_: model


def _anthropic(endpoint: Endpoint) -> ModelChooser:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.address, http_client=endpoint.http, max_retries=0)
    model = AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=client))
    return lambda *_: model


def _google(endpoint: Endpoint) -> ModelChooser:
    from google.genai import Client
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    # pydantic-ai passes no extra body to Google's client, so each body has a client that is made with it.
    @cache
    def model_with(extra_body: str) -> Model:
        options: Any = {
            "base_url": endpoint.address,
            "httpx_async_client": endpoint.http,
            "retry_options": {"attempts": 1},
            "extra_body": json.loads(extra_body) or None,
        }
        client = Client(vertexai=False, api_key=endpoint.key, http_options=options)
        return GoogleModel(endpoint.model, provider=GoogleProvider(client=client))

    return lambda params, _: model_with(json.dumps(dict(params.extra)))


# Messages, tools and replies, to and from the library's types.


def _model_messages(messages: Sequence[Message]) -> list[ModelMessage]:
    """Messages in OpenAI's format as the library's, with their text made safe for UTF-8."""
    converted: list[ModelMessage] = []
    tool_names: dict[str, str] = {}
    for given in messages:
        message = well_formed(dict(given))
        role = message["role"]
        content = message.get("content") or ""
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
            part = UserPromptPart(content if isinstance(content, str) else list(map(_user_content, content)))
        if converted and isinstance(last := converted[-1], ModelRequest):
            last.parts = [*last.parts, part]
        else:
            converted.append(ModelRequest([part]))
    return converted


def _tool_definition(tool: Tool) -> ToolDefinition:
    function = well_formed(tool["function"])
    return ToolDefinition(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=function.get("parameters") or {"type": "object"},
        strict=function.get("strict", False),
    )


def _reply_of(response: ModelResponse) -> Reply:
    """The library's response as a `Reply`. Raises `RequestError` for a generation that the service aborted."""
    details = response.provider_details or {}
    usage = response.usage
    given_reason = details.get("finish_reason")
    reason = _FINISH_REASONS.get(response.finish_reason or "")
    has_unknown_reason = reason is None and bool(given_reason or response.finish_reason)
    if has_unknown_reason and given_reason not in _BAD_CALLS:
        raise RequestError(f"the generation was aborted, with the finish reason {given_reason!r}")
    calls = tuple(map(_tool_call, response.tool_calls))
    if calls and reason == "stop":
        reason = "tool_calls"
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    is_plain = all(isinstance(p, TextPart | ToolCallPart) and not (p.id or p.provider_details) for p in response.parts)
    return Reply(
        text=text or str(details.get("refusal") or ""),
        tool_calls=calls,
        finish_reason=reason or "stop",
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        reasoning=response.thinking or "",
        reasoning_tokens=max(usage.details.get(name, 0) for name in _REASONING_COUNTS),
        cached_tokens=usage.cache_read_tokens,
        message=None if is_plain else _saved(response),
    )


def _tool_call(part: ToolCallPart) -> ToolCall:
    arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
    return ToolCall(part.tool_call_id, part.tool_name, arguments)


def _saved(response: ModelResponse) -> Any:
    return ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude=_NOT_KEPT, exclude_none=True)[0]


def _response(message: Message) -> ModelResponse:
    """An earlier reply: whole if the message shows all of it, and else with its reasoning and the calls that ran."""
    text = _text(message.get("content") or "")
    reply = message.get("reply")
    calls = ToolCall.all_of(message)
    if reply is None or reply.message is None:
        parts: list[ModelResponsePart] = [ToolCallPart(call.name, call.arguments, call.id) for call in calls]
        if text:
            parts.insert(0, TextPart(text))
        # Services refuse an empty turn.
        return ModelResponse(parts or [TextPart("(empty)")])
    (response,) = ModelMessagesTypeAdapter.validate_python([reply.message])
    assert isinstance(response, ModelResponse)
    return replace(response, parts=list(_shown_parts(response, text if text != reply.text else None, calls)))


def _shown_parts(
    response: ModelResponse, new_text: str | None, calls: Sequence[ToolCall]
) -> Iterator[ModelResponsePart]:
    listed = {call.id for call in calls}
    own = {call.tool_call_id for call in response.tool_calls}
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
    """A message's content, which is a text or a list of text parts, as one text."""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _user_content(part: Any) -> UserContent:
    if part["type"] == "text":
        return str(part["text"])
    if part["type"] != "image_url":
        raise UsageError(f"A message holds a part of type {part['type']!r}. Use text or image_url.")
    url = part["image_url"]["url"]
    return BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)
