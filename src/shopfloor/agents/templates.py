"""A user's own prompt, as a Jinja template that writes the one message of each turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from shopfloor.agents.failures import SetupError
from shopfloor.storage.text import read_text

# A template is saved with its run, and so may come from someone else.
_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class PastTurn(NamedTuple):
    # From 1.
    turn: int
    page: str
    actions: Sequence[str]
    # The action that was taken on the page, the model's text, and whether the action was accepted.
    action: str
    reply: str
    valid: bool


class Variables(NamedTuple):
    """What a template may use."""

    instruction: str
    page: str
    actions: Sequence[str]
    history: Sequence[PastTurn]
    turn: int
    # Whether the last action was accepted.
    valid: bool


def read_template(path: str) -> str:
    """A template's text. One that cannot work is refused here, before the run begins."""
    source = read_text(Path(path).expanduser())
    _compiled(source)
    return source


def render(source: str, variables: Variables) -> str:
    template = _compiled(source)
    try:
        return template.render(variables._asdict())
    except Exception as error:
        raise SetupError(
            f"The prompt template fails in turn {variables.turn} ({error}). Fix the file of --prompt-template. "
            f"Each entry of `history` has: {', '.join(PastTurn._fields)}."
        ) from error


@lru_cache(maxsize=8)
def _compiled(source: str) -> Template:
    try:
        tree, template = _JINJA.parse(source), _JINJA.from_string(source)
    except TemplateSyntaxError as error:
        raise SetupError(f"Line {error.lineno} of the prompt template is not Jinja: {error.message}") from error
    used = meta.find_undeclared_variables(tree)
    if "page" not in used:
        raise SetupError(
            "The prompt template never shows the page. Add {{ page }}, with two braces on each side. "
            "For fixed text, use --system-prompt-file."
        )
    if unknown := sorted(used - {*Variables._fields}):
        raise SetupError(f"The prompt template uses {unknown[0]!r}. Use any of: {', '.join(Variables._fields)}.")
    return template
