"""What tests of every package share."""

import gzip
import importlib
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
ODD = ROOT / "tests" / "parity" / "odd"
TAGGER = SHARED / "webshop" / "tagger" / "en_core_web_sm-3.3.0"

needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
# Windows has no SIGKILL or SIGHUP, and cannot send Ctrl-C to a single process.
needs_signals = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
START_METHODS = [pytest.param("fork", marks=needs_fork), "spawn"]


def shared(relative=""):
    """A path in ../shared. Without that folder the test is skipped, but in CI it fails."""
    path = SHARED / relative
    if not path.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {path}")
    return path


def recorded(relative):
    """The rows of a recording, such as `reference/episodes`."""
    with gzip.open(recording(relative), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def recording(relative):
    """The file of a recording. Those of the made-up catalogue `odd` are part of the tests."""
    name = f"{relative}.jsonl.gz"
    return ODD.parent / name if relative.startswith("odd/") else shared(f"webshop/{name}")


def run_python(*arguments, env=None, status=0, **options):
    """Run this Python, and require the exit status (None for any failure) and that no traceback is printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        check=False,
        **{"timeout": 300, **options},
    )
    assert done.returncode != 0 if status is None else done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_cli(*arguments, **options):
    """Run `shopfloor` as a user would."""
    return run_python("-m", "shopfloor", *arguments, **options)


def needs(module):
    """Import an optional module. Without it the test is skipped, unless SHOPFLOOR_TESTS_REQUIRE lists it."""
    if module.partition(".")[0] in _required():
        return importlib.import_module(module)
    return pytest.importorskip(module)


def needs_vector_env():
    """Skip where Gymnasium is too old for the vector env."""
    pytest.importorskip("gymnasium", minversion="1.1")


def needs_program(name):
    """The path of a program, on the same terms."""
    if not (path := shutil.which(name)):
        (pytest.fail if name in _required() else pytest.skip)(f"needs {name} on the PATH")
    return path


def _required():
    return os.environ.get("SHOPFLOOR_TESTS_REQUIRE", "").split()
