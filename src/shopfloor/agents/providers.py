"""The model services: where each is, and where its key comes from."""

from __future__ import annotations

import os
from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    hosted: str
    address_variable: str
    key_variables: tuple[str, ...]
    # The client library, and the version that it adds to the address. People used to OpenAI's write that too.
    library: str = "openai"
    version: str = ""

    def address(self, base_url: str | None) -> str:
        address = base_url or os.environ.get(self.address_variable) or self.hosted
        return address.rstrip("/").removesuffix(self.version)


_OPENAI = Provider("OpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
PROVIDERS = {
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "anthropic": Provider(
        "Anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",), "anthropic", "/v1"
    ),
    "google": Provider(
        "Google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "google.genai",
        "/v1beta",
    ),
    "openrouter": Provider(
        "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", ("OPENROUTER_API_KEY",)
    ),
}
