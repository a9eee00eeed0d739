"""Reading JSON that people write. Each error names the place, the value and what belongs there."""

from __future__ import annotations

import json
import reprlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from shopfloor.errors import DataError, UsageError
from shopfloor.storage.text import TextFile


@contextmanager
def reading(file: TextFile, key: str, version: int) -> Iterator[list[tuple[str, Any]]]:
    """The entries of a file `{"version": ..., key: [...]}`, each with its place. Errors in the block name the file."""
    try:
        document = json.loads(file.text, object_pairs_hook=_without_repeats)
        require_version(document, version)
        entries = items(fields(document, "the file", required=("version", key))[key], key)
        if not entries:
            raise UsageError(f"{key} is empty. Add at least one.")
        yield entries
    except UsageError as error:
        raise DataError(f"In {file.name}, {error}") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file.name} is not valid JSON ({error}). Fix it, and save it as UTF-8.") from error


def require_version(document: Any, newest: int) -> None:
    if not isinstance(document, dict) or "version" not in document:
        raise UsageError(f'there is no version. Write one JSON object that starts with "version": {newest}.')
    if whole(document["version"], "version") > newest:
        raise UsageError(f"version {document['version']} is newer than this shopfloor reads. Upgrade shopfloor.")


def fields(value: Any, where: str, required: Collection[str] = (), optional: Collection[str] = ()) -> dict[str, Any]:
    """An object's fields. A null counts as left out, and an unknown key is refused, since it may be a misspelling."""
    if not isinstance(value, dict):
        refuse(value, where, "an object")
    known = [*required, *optional]
    if unknown := [key for key in value if key not in known]:
        raise UsageError(f"{where} has the unknown key {reprlib.repr(unknown[0])}. Use: {', '.join(known)}.")
    if missing := [key for key in required if value.get(key) is None]:
        raise UsageError(f"{where} lacks {missing[0]!r}. Add it.")
    return {key: each for key, each in value.items() if each is not None}


def items(value: Any, where: str, most: int | None = None) -> list[tuple[str, Any]]:
    if not isinstance(value, list):
        refuse(value, where, "a list")
    if most is not None and len(value) > most:
        raise UsageError(f"{where} has {len(value)} entries. Use at most {most}.")
    return [(f"{where}[{number}]", each) for number, each in enumerate(value)]


def text(value: Any, where: str) -> str:
    return value if isinstance(value, str) else refuse(value, where, "a text in quotes")


def texts(value: Any, where: str) -> dict[str, str]:
    if not isinstance(value, dict):
        refuse(value, where, 'an object such as {"color": "blue"}')
    return {key: text(each, f"{where}.{key}") for key, each in value.items()}


def whole(value: Any, where: str, least: int = 1, most: int = 10**15) -> int:
    if type(value) not in (int, float) or not least <= value <= most or value % 1:
        refuse(value, where, f"a whole number from {least}" + (f" to {most}" if most < 10**15 else ""))
    return int(value)


def flag(value: Any, where: str) -> bool:
    return value if isinstance(value, bool) else refuse(value, where, "true or false")


def choice(value: Any, where: str, allowed: Collection[str]) -> str:
    return (
        value if isinstance(value, str) and value in allowed else refuse(value, where, f"one of: {', '.join(allowed)}")
    )


def refuse(value: Any, where: str, wanted: str) -> NoReturn:
    raise UsageError(f"{where} is {reprlib.repr(value)}. Use {wanted}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise UsageError(f"one object has the key {reprlib.repr(key)} twice. Keep one.")
    return unique
