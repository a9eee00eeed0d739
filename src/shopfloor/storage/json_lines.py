"""Lines of JSON, by msgspec where it can and otherwise by the standard library.

msgspec is several times faster, but refuses lone surrogates, which agents do write, and `NaN`.
"""

from __future__ import annotations

import codecs
import json
from typing import TypeVar

import msgspec

Value = TypeVar("Value")

_ENCODER = msgspec.json.Encoder(enc_hook=repr)
_JSON_ESCAPES = "shopfloor.json_escapes"


def encode_json(value: object) -> bytes:
    """A value as one line of JSON. It is ASCII, so a reader needs no encoding and finds no line break within it."""
    try:
        data = _ENCODER.encode(value)
    except (UnicodeEncodeError, TypeError):
        return json.dumps(msgspec.to_builtins(value, enc_hook=repr), default=repr, separators=(",", ":")).encode()
    return data if data.isascii() else data.decode().encode("ascii", _JSON_ESCAPES)


def decode_json(line: bytes, kind: type[Value]) -> Value:
    """The value of type `kind` that a line of JSON holds."""
    try:
        return msgspec.json.decode(line, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(line), kind)


def _escape(error: UnicodeError) -> tuple[str, int]:
    """The JSON escapes of some characters beyond ASCII, and the place after them."""
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_JSON_ESCAPES, _escape)
