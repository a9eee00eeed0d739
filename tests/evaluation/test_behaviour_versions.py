"""A run of another behaviour version is read, but not replayed."""

import re

import pytest

from shopfloor import __version__
from tests.support import run_cli


@pytest.mark.parametrize(
    ("suite", "version", "release"), [("errands", 1, "0.1.0 (commit 8b4f7ec)"), ("cart", 99, __version__)]
)
def test_rescore_and_resume_say_which_release_replays_a_run(tmp_path, suite, version, release):
    run_cli("run", "--suite", suite, "--agent", "oracle", "--max-tasks", 2, "--output", tmp_path)
    header = tmp_path / "run.json"
    header.write_text(re.sub(r'"behaviour_version": \d+', f'"behaviour_version": {version}', header.read_text()))
    for command in (["rescore"], ["run", "--resume"]):
        assert f"use shopfloor {release}." in run_cli(*command, tmp_path, status=2).stderr
    run_cli("report", tmp_path)
