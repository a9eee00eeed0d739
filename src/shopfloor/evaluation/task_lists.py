"""The lists of tasks that a user hands to a run."""

from __future__ import annotations

import re
from pathlib import Path

from shopfloor.errors import DataError
from shopfloor.storage.text import read_text

_INDEX = re.compile(r"(?:webshop_)?([0-9]{1,18})(?:_\w+)?")
_SEPARATORS = re.compile(r"""[\s,;\[\]"']+""")
_HEADER = re.compile(r"(?:tasks?|ind(?:ex|ices)|task_(?:id|index))", re.IGNORECASE)


def holds_indices(text: str) -> bool:
    """Whether a `--tasks` file is a list of indices, and not a file of cart tasks."""
    return not any("{" in line.partition("#")[0] for line in text.splitlines())


def read_indices(path: Path) -> list[int]:
    """Indices or task ids, in a JSON list or separated by spaces, commas or lines. `#` starts a comment."""
    lines: dict[int, int] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        for word in filter(None, _SEPARATORS.split(line.partition("#")[0])):
            if not lines and _HEADER.fullmatch(word):
                continue
            found = _INDEX.fullmatch(word)
            if not found or ("_" in word and not word.startswith("webshop_")):
                raise DataError(
                    f"{path}, line {number}: {word[:40]!r} is not a task index. List whole numbers, such as "
                    "[0, 5, 7] or one a line. A file of cart tasks needs --suite cart."
                )
            if (index := int(found[1])) in lines:
                raise DataError(
                    f"{path}, line {number}: task {index} is already on line {lines[index]}. List each task once, "
                    "and repeat them with --trials."
                )
            lines[index] = number
    if not lines:
        raise DataError(f"{path} lists no tasks. List their indices, such as [0, 5, 7] or one a line.")
    return list(lines)
