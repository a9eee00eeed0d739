"""pydantic-ai's model for each service, over its official client. This module needs the `llm` extra."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model

from shopfloor.agents.backend import SamplingParams
from shopfloor.agents.failures import SetupError

# Gives the model for a request's parameters, and for whether it has tools.
Chooser = Callable[[SamplingParams, bool], Model]

# Tags that no reply holds: reasoning that a server leaves in the text is to stay there, and go back as it came.
_NO_THINKING_TAGS: Any = {"thinking_tags": ("\0<think>", "\0</think>")}


class Endpoint(NamedTuple):
    model: str
    key: str
    address: str
    # Whether the address is the provider's own, and not a compatible server's.
    is_hosted: bool
    http: httpx2.AsyncClient


def model_chooser(provider: str, endpoint: Endpoint) -> Chooser:
    """No client retries by itself, and each is imported only when it is used."""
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


def _openai(endpoint: Endpoint) -> Chooser:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider, responses = OpenAIProvider(openai_client=_openai_client(endpoint)), _responses(endpoint)
    known: Any = provider.model_profile(endpoint.model) or {}
    reasons = known.get("openai_supports_reasoning", False)
    # Only the Responses API takes the reasoning of OpenAI's models back.
    if endpoint.is_hosted and reasons:
        return responses
    # Some compatible servers ignore the newer name of the limit, and OpenAI's reasoning models refuse the older.
    profile = _NO_THINKING_TAGS | {"openai_chat_supports_max_completion_tokens": endpoint.is_hosted or reasons}
    chat = OpenAIChatModel(endpoint.model, provider=provider, profile=profile)
    tools_need_responses = known.get("openai_chat_function_tools_require_reasoning_off")
    return lambda params, has_tools: responses(params, has_tools) if has_tools and tools_need_responses else chat


def _responses(endpoint: Endpoint) -> Chooser:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel(endpoint.model, provider=OpenAIProvider(openai_client=_openai_client(endpoint)))
    return lambda *_: model


def _openrouter(endpoint: Endpoint) -> Chooser:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(openai_client=_openai_client(endpoint))
    try:
        provider.model_profile(endpoint.model)
    except UserError as error:
        raise SetupError(f"{error} Check --model.") from None
    model = OpenRouterModel(endpoint.model, provider=provider, profile=_NO_THINKING_TAGS)
    return lambda *_: model


def _anthropic(endpoint: Endpoint) -> Chooser:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.address, http_client=endpoint.http, max_retries=0)
    model = AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=client))
    return lambda *_: model


def _google(endpoint: Endpoint) -> Chooser:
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
