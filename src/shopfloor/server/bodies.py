"""Reading requests, and writing replies."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from shopfloor.server.refusal import RefusalError

Model = TypeVar("Model")
_MAX_FORM_FIELDS = 100


def decode(body: bytes | str, model: type[Model]) -> Model:
    """No body counts as an empty object."""
    try:
        return msgspec.json.decode(body or b"{}", type=model)
    except msgspec.ValidationError as error:
        raise RefusalError(422, f"The request is not valid: {str(error)[:300]}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(400, f"The request is not JSON in UTF-8: {str(error)[:300]}.") from error


def convert(fields: Mapping[str, Any], model: type[Model]) -> Model:
    """The fields of a query string or a form, whose numbers come as text."""
    try:
        return msgspec.convert(dict(fields), model, strict=False)
    except msgspec.ValidationError as error:
        raise RefusalError(422, f"The request is not valid: {str(error)[:300]}.") from error


async def read_form(request: Request, model: type[Model]) -> Model:
    try:
        fields = parse_qsl((await request.body()).decode(), keep_blank_values=True, max_num_fields=_MAX_FORM_FIELDS)
    except ValueError as error:
        raise RefusalError(400, f"The body is not a URL-encoded form: {error}.") from error
    return convert(dict(fields), model)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # Product text may hold a lone surrogate, which only an escape can carry.
        return json.dumps(msgspec.to_builtins(value)).encode()


def json_reply(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def html_reply(html: str, status: int = 200) -> Response:
    headers = {
        # The back button must show the cart as it is now.
        "cache-control": "no-store",
        "content-security-policy": "default-src 'self'; img-src * data:; style-src-attr 'unsafe-inline'",
        # An address names its session, which the pictures' hosts need not learn. Under `no-referrer`, the
        # site's own forms would be sent without their origin.
        "referrer-policy": "same-origin",
    }
    return Response(html.encode(errors="xmlcharrefreplace"), status, headers, "text/html")
