"""Lines of JSON, by msgspec where it can and otherwise by the standard library.

msgspec is several times faster, but refuses lone surrogates, which agents do write, and `NaN`.
"""

from __future__ import annotations

import json
import re
from typing import TypeVar

import msgspec

Value = TypeVar("Value")

_ENCODER = msgspec.json.Encoder(enc_hook=repr)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")


def encode_json(value: object) -> bytes:
    """A value as one line of JSON. It is ASCII, so a reader needs no encoding and finds no line break within it."""
    try:
        data = _ENCODER.encode(value)
    except (UnicodeEncodeError, TypeError):
        return json.dumps(msgspec.to_builtins(value, enc_hook=repr), default=repr, separators=(",", ":")).encode()
    return data if data.isascii() else _BEYOND_ASCII.sub(_escape, data.decode()).encode()


def decode_json(line: bytes, kind: type[Value]) -> Value:
    """The value of type `kind` that a line of JSON holds."""
    try:
        return msgspec.json.decode(line, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(line), kind)


def _escape(characters: re.Match[str]) -> str:
    return json.dumps(characters.group())[1:-1]
