import os

import pytest

from tests.agents.services import Service


@pytest.fixture
def service(monkeypatch):
    """The loopback service. No key, address or proxy of the person who runs the tests is used."""
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OPENROUTER_", "ELIZA_")
        ) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("shopfloor.agents.models.service._FIRST_WAIT", 0.01)
    started = Service()
    yield started
    started.close()
