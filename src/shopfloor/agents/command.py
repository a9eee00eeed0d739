"""The command line of an agent that is a program of its own. No shell reads it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shopfloor.errors import UsageError
from shopfloor.storage.redaction import redacted_words

# Each is written as {name} in a command, and is SHOPFLOOR_NAME in the program's environment.
PLACEHOLDERS = ("prompt", "prompt_file", "mcp_url", "mcp_config")
_PLACEHOLDER = re.compile(rf"(?<!\$)\{{({'|'.join(PLACEHOLDERS)})\}}")
_WHOLE_PROMPT = re.compile(r"(--?[\w-]+=)?\{prompt\}")
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_ON_WINDOWS = os.name == "nt"
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".ps1", ".bat", ".cmd", ".jar")


def read_command(command: str) -> tuple[str, ...]:
    """The words of a command, as a POSIX shell splits them. The program starts elsewhere, so paths become absolute."""
    try:
        words = tuple(map(_anchored, _split(command)))
    except ValueError as error:
        raise UsageError(f"--command cannot be split into words ({error}). Check its quotes.") from error
    if not words or not shutil.which(words[0]):
        raise UsageError(
            f"--command cannot start: {public_command(words[:1]) or 'nothing'} is not a program on the PATH or an "
            "executable file. Start the command with a program, such as python, or with env to set a variable."
        )
    if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
        raise UsageError(f"--command is run without a shell, so {operator} does nothing. Put it in a script.")
    if any("prompt" in _PLACEHOLDER.findall(word) and not _WHOLE_PROMPT.fullmatch(word) for word in words):
        raise UsageError(
            "{prompt} must be a whole argument of --command, so that a task's text is never read as code. "
            'In a shell\'s script, use "$SHOPFLOOR_PROMPT". To add words of your own, use --system-prompt.'
        )
    return words


def fill_placeholders(words: tuple[str, ...], values: Mapping[str, str]) -> list[str]:
    """The words of a command, with each of the `PLACEHOLDERS` replaced by its value."""
    return [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in words]


def public_command(words: tuple[str, ...]) -> str:
    """The command as a run records it, without what looks like a key."""
    return shlex.join(redacted_words(words))


def scripts_of(words: tuple[str, ...]) -> list[Path]:
    """The files of code that a command names. Its other files may be logs, which change as it runs."""
    paths = [Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)]  # noqa: PTH113, PTH117
    return [path for path in paths if path.suffix in _SCRIPT_SUFFIXES or _starts_with_shebang(path)]


def _starts_with_shebang(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == b"#!"
    return False


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if _ON_WINDOWS:
        # There a backslash separates folders, and escapes nothing.
        lexer.escape = ""
    return list(lexer)


def _anchored(word: str) -> str:
    """A word that is written as a path, and names something here, as an absolute path."""
    flag = ""
    value = word
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        flag = name + equals
    path = os.path.expanduser(value)  # noqa: PTH111 - Path.expanduser raises for a word such as ~3
    # A bare name, such as `run` or `exec`, is more likely a subcommand than the folder of that name.
    is_path = any(mark in value for mark in ("/", os.sep, "."))
    return f"{flag}{Path(path).absolute()}" if is_path and os.path.exists(path) else word  # noqa: PTH110
