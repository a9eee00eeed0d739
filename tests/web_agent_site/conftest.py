import pytest

from web_agent_site._notices import notice, written_paths


@pytest.fixture(autouse=True)
def on_the_sample(monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "sample")


@pytest.fixture(autouse=True)
def nothing_said_or_written_yet(monkeypatch):
    notice.cache_clear()
    for name in written_paths:
        monkeypatch.setitem(written_paths, name, "")
    for name in ("SHOPFLOOR_REWARD", "SHOPFLOOR_PROTOCOL", "SHOPFLOOR_PROGRESS"):
        monkeypatch.delenv(name, raising=False)
