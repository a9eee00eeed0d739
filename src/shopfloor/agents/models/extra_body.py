"""`--extra-body`: the fields that a user adds to each request, and those that it may not have."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from shopfloor.core.settings import flag_of
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import note_secrets_in

# The run writes these fields of a request, and reads whole answers.
_OWN_FIELDS = ("model", "messages", "input", "contents", "stream")
# The setting that each field would replace. A dot leads into an object whose fields are merged.
_IN_OPENAI_APIS = {
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "reasoning": "reasoning_effort",
    "reasoning_effort": "reasoning_effort",
    "instructions": "system_prompt",
}
_IN_OTHER_APIS = {
    "anthropic": {
        "temperature": "temperature",
        "max_tokens": "max_tokens",
        "thinking": "reasoning_effort",
        "output_config": "reasoning_effort",
        "system": "system_prompt",
    },
    "google": {
        "generationConfig.temperature": "temperature",
        "generationConfig.maxOutputTokens": "max_tokens",
        "generationConfig.thinkingConfig.thinkingLevel": "reasoning_effort",
        "generationConfig.thinkingConfig.thinkingBudget": "reasoning_effort",
        "systemInstruction": "system_prompt",
    },
    "local": {
        "temperature": "temperature",
        "do_sample": "temperature",
        "max_new_tokens": "max_tokens",
        "chat_template_kwargs.reasoning_effort": "reasoning_effort",
        "chat_template_kwargs.enable_thinking": "reasoning_effort",
    },
}


def read_extra_body(text: str) -> dict[str, Any]:
    """The fields of a JSON object. Its secrets are noted."""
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
    note_secrets_in(body)
    return body


def refuse_replaced_settings(
    body: Mapping[str, Any], provider: str, given: Collection[str], *, has_tools: bool
) -> None:
    """Refuse a field that would replace a given setting, the system prompt or the tools.

    The run would otherwise record something that was not sent.
    """
    if has_tools and "tools" in body:
        raise UsageError("The field tools of --extra-body would replace the suite's tools. Leave that field out.")
    settings = _IN_OTHER_APIS.get(provider, _IN_OPENAI_APIS)
    for path in _field_paths(body):
        setting = settings.get(path)
        if setting == "system_prompt":
            raise UsageError(f"The field {path} of --extra-body would replace --system-prompt. Use only that flag.")
        if setting is not None and setting in given:
            flag = flag_of(setting)
            raise UsageError(f"The field {path} of --extra-body would replace {flag}. Leave out one of them.")


def _field_paths(body: Mapping[str, Any]) -> Iterator[str]:
    for name, value in body.items():
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{path}" for path in _field_paths(value))
