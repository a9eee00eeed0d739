"""Sphinx's settings for the manual's site. Build it with `python scripts/manual.py`.

The sources are the repository's own files, so a link to an example or to the changelog works in both places. The pages
are plain Markdown, and the hook below adds what only the site can show.
"""

import re
from pathlib import Path

import click

from shopfloor import __version__
from shopfloor.cli import _shopfloor

project = "shopfloor"
author = "The shopfloor contributors"
copyright = author
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**.md", "examples/**"]
exclude_patterns = [".*", "benchmark_results", "build", "src", "tests"]
LANGUAGE_OF_EXAMPLE = {".py": "python", ".jinja": "jinja", ".yaml": "yaml"}
source_suffix = dict.fromkeys([".md", *LANGUAGE_OF_EXAMPLE], "markdown")

myst_heading_anchors = 6
myst_enable_extensions = ["deflist"]
# Smart quotes would turn the two hyphens of a flag into a dash.
smartquotes = False

# Docstrings mark code with single backticks.
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_mock_imports = ["inspect_ai"]
autodoc_preserve_defaults = True
napoleon_use_rtype = False
napoleon_use_ivar = True
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"shopfloor {release}"
html_extra_path = ["index.html"]
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False

SITE_ONLY = re.compile(r"^<!-- site only\n(.*?)^-->$", re.MULTILINE | re.DOTALL)
REPOSITORY_ONLY = re.compile(r"^<!-- repository only -->$.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
SECTION = re.compile(r"^#+ (.+)\n((?:(?!#).*\n)*)", re.MULTILINE)
LISTED_PAGE = re.compile(r"^- \[([^]]+)\]\(([^)#]+)\.md\)", re.MULTILINE)
CODE_OR_PUNCTUATION = re.compile(r"(`[^`]+`)|([\\*_<>\[\]&#])")


class MarkdownHelp(click.HelpFormatter):
    """A formatter that writes a command's `--help` as Markdown."""

    def write_usage(self, prog, args="", prefix=None):
        self.write(f"## {prog}\n\n```text\n{prog} {args}\n```\n")

    def write_heading(self, heading):
        is_topic = heading not in ("Options", "Commands")
        self.write(f"### {heading}\n\n" if is_topic else "")

    def write_text(self, text):
        for paragraph in text.split("\n\n"):
            # With this mark, click keeps the lines of a paragraph as they are.
            is_verbatim = paragraph.startswith("\b\n")
            self.write(f"```text\n{paragraph[2:]}\n```\n\n" if is_verbatim else f"{as_markdown(paragraph)}\n\n")

    def write_dl(self, rows, col_max=30, col_spacing=2):
        for term, meaning in rows:
            if term != "--help":
                self.write(f"`{term}`\n: {as_markdown(meaning)}\n\n")


def as_markdown(text):
    """Plain text on one line, in which only backticks have a meaning."""
    return CODE_OR_PUNCTUATION.sub(lambda found: found[1] or f"\\{found[2]}", " ".join(text.split()))


def help_of(command, name, parent=None):
    """The help of a command and of all its subcommands."""
    context = click.Context(command, parent, name)
    formatter = MarkdownHelp(width=200)
    command.format_help(context, formatter)
    parts = [formatter.getvalue()]
    if isinstance(command, click.Group):
        parts += [help_of(command.get_command(context, each), each, context) for each in command.list_commands(context)]
    return "\n".join(parts)


def navigation(index):
    """The sidebar: a group for each heading of the index, with the pages that are listed under it."""
    trees = []
    for heading, body in SECTION.findall(index):
        if pages := [f"{title} <{page}>" for title, page in LISTED_PAGE.findall(body)]:
            trees.append("\n".join(["```{toctree}", ":hidden:", f":caption: {heading}", "", *pages, "```"]))
    return "\n\n".join(trees)


def adapt_to_site(app, name, source):
    """Turn a file of the repository into a page of the site."""
    text = source[0]
    suffix = Path(app.env.doc2path(name)).suffix
    if suffix in LANGUAGE_OF_EXAMPLE:
        title = f"`{name}{suffix}`"
        source[0] = f"---\norphan: true\n---\n# {title}\n\n`````{LANGUAGE_OF_EXAMPLE[suffix]}\n{text}`````\n"
        return
    text = SITE_ONLY.sub(r"\1", REPOSITORY_ONLY.sub("", text))
    if name == root_doc:
        text += f"\n{navigation(text)}\n"
    if name == "docs/reference/commands":
        text += f"\n{help_of(_shopfloor, 'shopfloor')}"
    source[0] = text


def drop_field_number(app, what, name, member, options, lines):
    """Drop the docstring that Python gives each field of a named tuple."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def plain_signature(app, what, name, member, options, signature, returned):
    """Write a default that a factory makes as an ellipsis, so that Sphinx can parse the signature."""
    return signature and signature.replace("<factory>", "..."), returned


def setup(app):
    app.connect("source-read", adapt_to_site)
    app.connect("autodoc-process-docstring", drop_field_number)
    app.connect("autodoc-process-signature", plain_signature)
