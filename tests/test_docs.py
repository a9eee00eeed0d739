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
LINKING_PAGES = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
# Only the site has the headings of this page, and its build checks the links to them.
GENERATED = ROOT / "docs" / "reference" / "commands.md"
EXAMPLE = re.compile(r"(?P<skip><!-- not run: .+ -->\n+)?^```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
DRIVER = """
import json, shutil, subprocess, sys
for language, code in json.loads(sys.argv.pop()):
    if language == "python":
        exec(compile(code, "<example>", "exec"), globals())
    else:
        subprocess.run([shutil.which("bash"), "-e", "-o", "pipefail", "-c", code], check=True)
"""


def examples(page):
    found = EXAMPLE.finditer(page.read_text(encoding="utf-8"))
    return [(m["language"], m["code"]) for m in found if m["language"] in ("python", "sh") and not m["skip"]]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, request, tmp_path):
    code = "".join(code for _, code in examples(page))
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if any(language == "sh" for language, _ in examples(page)):
        needs_program("bash")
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


def prose(page):
    return EXAMPLE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in HEADING.findall(prose(page))}


def broken_links(page):
    broken = []
    for path, anchor in LINK.findall(prose(page)):
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and target != GENERATED and anchor not in anchors(target)):
            broken.append((path, anchor))
    return broken


@pytest.mark.parametrize("page", LINKING_PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `run` command's flags\n\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("# Top\n[a](#top) [b](other.md#the-run-commands-flags) [c](other.md#comment) [d](#no) [e](no.md)")
    assert broken_links(page) == [("other.md", "comment"), ("", "no"), ("no.md", "")]


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    linked = {(index.parent / path).resolve() for path, _ in LINK.findall(prose(index))}
    assert set(LINKING_PAGES) - linked == {index}
