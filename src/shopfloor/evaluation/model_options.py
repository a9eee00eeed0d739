"""From a user's options to the settings of a model and of its connection."""

from __future__ import annotations

import json
import math
import os
from dataclasses import replace
from typing import Any

from shopfloor.agents.backend import DEFAULT_TEMPERATURE, SamplingParams
from shopfloor.agents.bridge import bridge_address
from shopfloor.agents.providers import PROVIDERS
from shopfloor.agents.service import DEFAULT_RETRIES
from shopfloor.errors import UsageError, require_choice
from shopfloor.evaluation.options import RunOptions
from shopfloor.evaluation.settings import AgentSettings, Connection

MODEL_KINDS = (*PROVIDERS, "local")
# The run writes these fields of a request, and reads whole answers.
_OWN_FIELDS = ("model", "messages", "input", "contents", "stream")


def provider_of(model: str, options: RunOptions) -> str:
    if options.provider:
        return require_choice("provider", options.provider, MODEL_KINDS)
    if model.startswith("claude-") and not options.base_url:
        return "anthropic"
    is_compatible = options.base_url or os.environ.get(PROVIDERS["openai"].address_variable)
    return "google" if model.startswith("gemini-") and not is_compatible else "openai"


def with_sampling(agent: AgentSettings, options: RunOptions) -> AgentSettings:
    # Anthropic's newer models refuse a temperature, so none is sent there unless the user names one.
    usual = None if agent.kind == "anthropic" else float(DEFAULT_TEMPERATURE)
    temperature = usual if options.temperature is None else options.temperature
    params = SamplingParams(temperature, options.max_tokens, reasoning_effort=options.reasoning_effort)
    return replace(
        agent,
        temperature=params.temperature,
        max_tokens=params.max_tokens,
        reasoning_effort=params.reasoning_effort,
        extra_body=None if options.extra_body is None else _extra_body(options.extra_body),
    )


def connection_of(kind: str, options: RunOptions) -> Connection:
    address: str | None
    if kind in PROVIDERS:
        address = PROVIDERS[kind].address(options.base_url)
    else:
        address = bridge_address(options.base_url) if kind == "bridge" else None
    return Connection(
        address,
        DEFAULT_RETRIES if options.retries is None else options.retries,
        options.request_timeout,
        math.inf if options.max_cost is None else options.max_cost,
        insists_on_temperature=options.temperature is not None,
        times_models=options.timeout is not None,
    )


def _extra_body(text: str) -> dict[str, Any]:
    advice = """Write it like '{"top_k": 20}', inside quotes that your shell removes."""
    try:
        body = json.loads(text)
        json.dumps(body, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--extra-body is not JSON ({error}). {advice}") from None
    if not isinstance(body, dict):
        raise UsageError(f"--extra-body is not a JSON object. {advice}")
    if own := [name for name in _OWN_FIELDS if name in body]:
        raise UsageError(f"--extra-body cannot set {own[0]!r}, which the run itself decides. Leave that field out.")
    return body
