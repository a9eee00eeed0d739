"""Lines of JSON, by msgspec where it can and otherwise by the standard library.

msgspec is several times faster, but refuses lone surrogates, which agents do write, and `NaN`.
"""

from __future__ import annotations

import codecs
import json
from typing import Any, TypeVar

import msgspec

Value = TypeVar("Value")

_ENCODER = msgspec.json.Encoder(enc_hook=repr)


def encode_json(value: object) -> bytes:
    """In ASCII, so that a reader needs no encoding and finds no line break but the line's end."""
    try:
        data = _ENCODER.encode(value)
    except (UnicodeEncodeError, TypeError):
        return json.dumps(msgspec.to_builtins(value, enc_hook=repr), default=repr, separators=(",", ":")).encode()
    return data if data.isascii() else data.decode().encode("ascii", "shopfloor.json")


def decode_json(line: bytes, kind: type[Value]) -> Value:
    try:
        return msgspec.json.decode(line, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(line), kind)


def _escape(error: Any) -> tuple[str, int]:
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error("shopfloor.json", _escape)
