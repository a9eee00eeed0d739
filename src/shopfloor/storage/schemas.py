"""JSON that people write, checked by msgspec. An error names the place, the value and what belongs there."""

from __future__ import annotations

import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect

from shopfloor.errors import DataError, UsageError
from shopfloor.storage.text import TextFile
from shopfloor.storage.versions import require_version

Value = TypeVar("Value")

_LARGEST_WHOLE_NUMBER = 10**15
# The end of msgspec's message, such as " - at `$.cart[0].quantity`". It gives a mapping's key only as `[...]`.
_PATH = re.compile(r" - at (?:`key` in )?`\$((?:\.\w+|\[\d+\])*)(?:\[\.\.\.\])?`$")
_IN_WORDS = {
    inspect.FloatType: "a number",
    inspect.StrType: "a text in quotes",
    inspect.BoolType: "true or false",
    inspect.ListType: "a list",
}


def whole_number(least: int = 1, most: int = _LARGEST_WHOLE_NUMBER) -> Meta:
    """The constraints of a whole number. They go on a float, since spreadsheets and pandas write 2 as 2.0."""
    end = f" to {most}" if most < _LARGEST_WHOLE_NUMBER else ""
    return Meta(ge=least, le=most, multiple_of=1, description=f"a whole number from {least}{end}")


def at_most(entries: int) -> Meta:
    """The constraint of a list's length."""
    return Meta(max_length=entries, description=f"a list of at most {entries} entries")


WholeNumber = Annotated[float, whole_number()]
Amount = Annotated[float, Meta(ge=0, le=10**12, description="an amount, such as 49.99")]
Options = Annotated[dict[str, str], Meta(description='an object of texts, such as {"color": "blue"}')]


class Schema(msgspec.Struct, forbid_unknown_fields=True):
    """The base of an object's schema. An unknown key is refused, since it may be a misspelling."""


def convert(value: Any, schema: type[Value], where: str) -> Value:
    """A decoded JSON value as an instance of its schema. `where` names it in an error, such as `tasks[3]`."""
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        path = found[1] if (found := _PATH.search(str(error))) else ""
        kind = inspect.type_info(schema)
        for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
            value = value[name or int(index)]
            kind = _part_of(kind, name)
        raise _explained(value, where + path, kind) from error


def invalid(value: Any, where: str, wanted: str) -> UsageError:
    """The error for a value, with what belongs in its place."""
    return UsageError(f"{where} is {reprlib.repr(value)}. Use {wanted}.")


@contextmanager
def file_entries(file: TextFile, key: str, version: int) -> Iterator[list[tuple[str, Any]]]:
    """The entries of a file `{"version": ..., key: [...]}`, each with its place. Errors in the block name the file."""
    try:
        document = _decoded(file)
        if not isinstance(document, dict) or "version" not in document:
            raise UsageError(f'there is no version. Write one JSON object that starts with "version": {version}.')
        written = convert(document["version"], WholeNumber, "version")
        require_version(file.name, int(written), version)
        convert(document, msgspec.defstruct("File", ["version", key], bases=(Schema,)), "the file")
        entries = convert(document[key], list, key)
        if not entries:
            raise UsageError(f"{key} is empty. Add at least one.")
        yield [(f"{key}[{number}]", entry) for number, entry in enumerate(entries)]
    except UsageError as error:
        raise DataError(f"In {file.name}, {error}") from error


def _decoded(file: TextFile) -> Any:
    # msgspec's own decoder would keep the last of two equal keys, and refuse the lone surrogates of product text.
    try:
        return json.loads(file.text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file.name} is not valid JSON ({error}). Fix it, and save it as UTF-8.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(pairs)
    if len(unique) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"one object has the key {reprlib.repr(repeated)} twice")
    return unique


def _part_of(kind: inspect.Type, name: str) -> inspect.Type:
    """The type of an object's field or, with no name, of a list's entries."""
    if isinstance(kind, inspect.StructType):
        return next(field.type for field in kind.fields if field.name == name)
    if isinstance(kind, inspect.ListType):
        return kind.item_type
    if isinstance(kind, inspect.Metadata):
        return _part_of(kind.type, name)
    assert isinstance(kind, inspect.UnionType)
    return _part_of(kind.types[0], name)


def _explained(value: Any, where: str, kind: inspect.Type) -> UsageError:
    """msgspec's message gives neither the value nor the remedy. Of a union, the first type is the one to recommend."""
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(kind, inspect.Metadata) and kind.extra_json_schema:
        return invalid(value, where, kind.extra_json_schema["description"])
    if isinstance(kind, inspect.LiteralType):
        return invalid(value, where, f"one of: {', '.join(map(str, kind.values))}")
    if not isinstance(kind, inspect.StructType):
        return invalid(value, where, _IN_WORDS[type(kind)])
    known = [field.name for field in kind.fields]
    if isinstance(value, dict):
        if unknown := [key for key in value if key not in known]:
            return UsageError(f"{where} has the unknown key {reprlib.repr(unknown[0])}. Use: {', '.join(known)}.")
        if missing := [field.name for field in kind.fields if field.required and field.name not in value]:
            return UsageError(f"{where} lacks {missing[0]!r}. Add it.")
    return invalid(value, where, f"an object with the keys: {', '.join(known)}")
