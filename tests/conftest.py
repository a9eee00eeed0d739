"""Every test runs in a home of the session's own. The packs of real data are built there once, on first use."""

import os
import signal

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import shopfloor
from shopfloor.data.home import pack_path
from shopfloor.data.importer import import_files
from shopfloor.data.webshop_files import SourceFiles
from tests.support import ODD, TAGGER, shared

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# The Hub's client would otherwise call the real Hub beside a test's own server.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# A job in the background ignores Ctrl-C, and so would the commands to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "home"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOPFLOOR_HOME", str(folder))
        # The default would otherwise change once a test has imported `small`.
        patch.setenv("SHOPFLOOR_PROFILE", "sample")
        for name in ("SHOPFLOOR_TAGGER", "SHOPFLOOR_PROTOCOL", "SHOPFLOOR_REWARD"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SHOPFLOOR_PROFILE", raising=False)
    return tmp_path / "home"


@pytest.fixture
def no_default_profile(monkeypatch):
    monkeypatch.delenv("SHOPFLOOR_PROFILE")


@pytest.fixture(scope="session")
def tagger():
    shared("webshop/tagger")
    return TAGGER


@pytest.fixture(scope="session")
def small_files():
    names = ("items_shuffle_1000", "items_ins_v2_1000", "items_human_ins")
    return SourceFiles(*(shared(f"webshop/data/{name}.json.gz") for name in names))


@pytest.fixture(scope="session")
def odd_files():
    return SourceFiles(*(ODD / f"{slot}.json" for slot in SourceFiles._fields))


def imported_once(home, name, files, tagger):
    with FileLock(home / f"{name}.fixture"):
        if not pack_path(name).exists():
            import_files(name, files, tagger=tagger)
    return name


@pytest.fixture(scope="session")
def small(home, small_files, tagger):
    """The profile of the real 1,000 products."""
    return imported_once(home, "small", small_files, tagger)


@pytest.fixture(scope="session")
def odd(home, odd_files, tagger):
    """The profile of the catalogue of awkward records."""
    return imported_once(home, "odd", odd_files, tagger)


@pytest.fixture(scope="session")
def sample_shop(home):
    return shopfloor.load("sample")
