"""A home that is shared and read-only, as on a cluster."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from shopfloor.data.home import pack_path
from tests.support import needs_program

READER = """
import sys, shopfloor
from shopfloor.data import draws
from web_agent_site.envs import WebAgentTextEnv
draws.MAX_GOALS_IN_MEMORY = 1000
print(len(shopfloor.load("small", num_products=100).pack), len(shopfloor.load("sample").pack))
print(len(WebAgentTextEnv("text", sys.argv[1], seed=1).server.goals))
"""


@pytest.fixture
def run_as_reader(small, tmp_path, monkeypatch):
    """Runs Python with `small` in a read-only home, and with the user's own folder under `own`."""
    if sys.platform != "linux":
        pytest.skip("moves the user's folder with XDG_DATA_HOME")
    packs = tmp_path / "home" / "packs"
    packs.mkdir(parents=True)
    shutil.copy(pack_path(small), packs)
    for folder in (packs, packs.parent):
        folder.chmod(0o555)
    monkeypatch.setenv("SHOPFLOOR_HOME", str(packs.parent))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "own"))
    # Root writes anywhere until it gives up that right.
    plain_user = [needs_program("setpriv"), "--bounding-set=-dac_override"] if os.getuid() == 0 else []

    def run(*arguments):
        command = [*plain_user, sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)

    return run


def test_caches_go_to_the_users_own_folder(run_as_reader, small_files, tmp_path):
    moved = shutil.copytree(small_files.products.parent, tmp_path / "data") / small_files.products.name
    assert run_as_reader("-c", READER, moved).stdout.split() == ["100", "600", "6910"]
    caches = {path.name for path in (tmp_path / "own" / "shopfloor" / "cache").iterdir()}
    assert caches == {"packs", "orders-v1", "checksums-v1"}
    assert [path.name for path in (tmp_path / "home").rglob("*")] == ["packs", "small.pack"]


def test_commands_that_read_packs_work(run_as_reader):
    listed = json.loads(run_as_reader("-m", "shopfloor", "data", "list", "--json").stdout)
    assert [pack["name"] for pack in listed] == ["sample", "small"]
    for command in ("data verify small", "data tag small", "run --profile small --mock --max-tasks 2"):
        done = run_as_reader("-m", "shopfloor", *command.split())
        assert done.returncode == 0, done.stderr


def test_an_import_names_the_remedy(run_as_reader, small_files):
    flags = ["--products", small_files.products, "--attributes", small_files.attributes]
    done = run_as_reader("-m", "shopfloor", "data", "import", "mine", *flags)
    assert (done.returncode, "set SHOPFLOOR_HOME" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
