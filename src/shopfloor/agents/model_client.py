"""One request to a model, through pydantic-ai's direct API. This module needs the `llm` extra."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters

from shopfloor.agents.backend import Message, Reply, SamplingParams, Tool, ToolCall, encodable, without_none
from shopfloor.agents.failures import SetupError
from shopfloor.agents.model_choice import Endpoint, model_chooser
from shopfloor.agents.model_messages import model_messages, read_reply, tool_definition
from shopfloor.agents.service import RequestError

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

# The reply records this, and so does the run.
warnings.filterwarnings("ignore", r"Sampling parameters \['temperature'\]", UserWarning)


@dataclass
class _Exchange:
    """What went over the wire for one request."""

    request: httpx2.Request | None = None
    response: httpx2.Response | None = None
    answer: Any = None
    failure: Exception | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class ModelClient:
    """A model with its connections, for one event loop. It makes a single attempt, and raises `RequestError`."""

    def __init__(self, provider: str, name: str, key: str, address: str, is_hosted: bool) -> None:
        self._provider = provider
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._http = _RecordingClient(limits=limits, timeout=_LIBRARY_SECONDS, follow_redirects=True)
        self._choose_model = model_chooser(provider, Endpoint(name, key, address, is_hosted, self._http))
        self._unpriced: set[str | None] = set()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def request(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        model, history = self._choose_model(params, bool(tools)), model_messages(messages)
        parameters = ModelRequestParameters(function_tools=list(map(tool_definition, tools)))
        _exchange.set(exchange := _Exchange())
        try:
            response = await model_request(
                model, history, model_settings=self._settings(params), model_request_parameters=parameters
            )
        except Exception as error:
            # The libraries raise errors of many types for an answer that they cannot read.
            raise _failure(error, exchange) from None
        assert exchange.request is not None
        sent = exchange.request.content
        # The library leaves out, in silence, what it believes that a model does not take.
        if params.reasoning_effort not in (None, "none") and b'"thinking' not in sent and b'effort"' not in sent:
            raise SetupError(f"{model.model_name} is not known to reason. Leave out --reasoning-effort.")
        if _has_signatures(exchange.answer) and not any(call.provider_details for call in response.tool_calls):
            raise SetupError(
                "This server signs its tool calls, and sending the signatures back needs Python 3.11 or later. "
                "Use that, or --style actions."
            )
        is_left_out = params.temperature is not None and b'"temperature":' not in sent
        return replace(
            read_reply(response),
            raw=exchange.answer,
            cost=self._cost(response),
            without_temperature=is_left_out and "temperature" not in params.extra,
        )

    def _settings(self, params: SamplingParams) -> Any:
        effort, extra = params.reasoning_effort, dict(params.extra)
        settings: dict[str, Any] = {
            "temperature": None if params.temperature is None else float(params.temperature),
            "max_tokens": params.max_tokens,
            "top_p": params.top_p,
            "stop_sequences": list(params.stop_sequences) or None,
        }
        if self._provider == "anthropic":
            settings["max_tokens"] = params.max_tokens or _ANTHROPIC_MAX_TOKENS
        else:
            settings |= {name: getattr(params, name) for name in ("presence_penalty", "frequency_penalty", "seed")}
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
            else:
                settings["openai_reasoning_effort"] = effort
        settings = {name: value for name, value in settings.items() if params.extra.get(name, True) is not None}
        # Google's client is made with its extra body.
        extra = {} if self._provider == "google" else without_none(extra)
        return without_none({**settings, "extra_body": extra or None})

    def _cost(self, response: ModelResponse) -> float | None:
        if response.usage.cost is not None:
            return float(response.usage.cost)
        if not response.model_name or response.model_name in self._unpriced or not response.usage.input_tokens:
            return None
        try:
            return float(response.cost().total_price)
        except (LookupError, ValueError):
            self._unpriced.add(response.model_name)
            return None


class _RecordingClient(httpx2.AsyncClient):
    """Keeps each exchange, so that a run has the raw answer, and failures are sorted alike for every library."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = _exchange.get()
        exchange.request, exchange.response, exchange.answer = request, None, None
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
        tidy = encodable(answer)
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
        reason, message = choice.get("finish_reason") or "stop", choice["message"]
        choice |= {"index": index, "finish_reason": _FINISH_SYNONYMS.get(reason, reason)}
        message["role"] = "assistant"
        for number, written in enumerate(message.get("tool_calls") or ()):
            call = ToolCall.from_json(written, number)
            written |= {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _has_signatures(answer: Any) -> bool:
    choices = answer.get("choices") or () if isinstance(answer, dict) else ()
    return any(call.get("extra_content") for choice in choices for call in choice["message"].get("tool_calls") or ())


def _failure(error: Exception, exchange: _Exchange) -> Exception:
    if exchange.request is None:
        return SetupError(f"The request cannot be made ({error}). Check --model and the flags that go with it.")
    if (response := exchange.response) is None:
        cause = exchange.failure or error
        return RequestError(repr(cause), reached=not isinstance(cause, httpx2.ConnectError))
    if response.is_error:
        return RequestError(response.text, response.status_code, response.headers)
    # A gateway reports an upstream error with status 200, and with the true status as its code.
    if isinstance(exchange.answer, dict) and isinstance(inner := exchange.answer.get("error"), dict):
        code = inner.get("code")
        return RequestError(json.dumps(inner), code if isinstance(code, int) and 400 <= code < 600 else None)
    return RequestError(f"its answer cannot be read: {response.text}")
