"""Runs the `python` and `sh` examples of each page, in order, unless a comment before one says why not."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, needs, needs_program, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"(?P<skip><!-- not run: .+ -->\n+)?^```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")
DRIVER = """
import json, subprocess, sys
for language, code in json.loads(sys.argv.pop()):
    if language == "python":
        exec(compile(code, "<example>", "exec"), globals())
    else:
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
"""


def examples(page):
    found = EXAMPLE.finditer(page.read_text(encoding="utf-8"))
    return [(m["language"], m["code"]) for m in found if m["language"] in ("python", "sh") and not m["skip"]]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, request, tmp_path):
    code = "".join(code for _, code in examples(page))
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if "small" in code:
        request.getfixturevalue("small")
    if "data import" in code:
        env |= {"SHOPFLOOR_TAGGER": request.getfixturevalue("tagger"), "SHOPFLOOR_HOME": tmp_path / "home"}
    if "shopfloor train" in code:
        needs("torch")
    if "from mcp" in code:
        needs("mcp")
    if "Browser" in code:
        needs_program("chromium")
    run_python("-c", DRIVER, json.dumps(examples(page)), cwd=tmp_path, env=env, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = EXAMPLE.sub("", page.read_text(encoding="utf-8"))
    assert [target for target in LINK.findall(prose) if not (page.parent / target).exists()] == []
