"""HTTP messages: reading a request, writing a reply, and the error of a request that cannot be served."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.storage.unicode import well_formed

Schema = TypeVar("Schema")
_MAX_FORM_FIELDS = 100


class RefusalError(ShopfloorError):
    """A request that is refused with an HTTP status. `link` is a label and an address for the error's page."""

    def __init__(self, status: int, message: str, link: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.link = link


def status_of(error: ShopfloorError) -> int:
    """An error's HTTP status. What is not the request's fault, such as a full disk, makes the server unavailable."""
    if isinstance(error, RefusalError):
        return error.status
    return 422 if isinstance(error, UsageError) else 503


def decode(body: bytes | str, schema: type[Schema]) -> Schema:
    """A JSON body, checked. No body counts as an empty object."""
    try:
        return msgspec.json.decode(body or b"{}", type=schema)
    except msgspec.ValidationError as error:
        raise RefusalError(422, f"The request is not valid: {str(error)[:300]}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(400, f"The request is not JSON in UTF-8: {str(error)[:300]}.") from error


def convert(fields: Mapping[str, Any], schema: type[Schema]) -> Schema:
    """The fields of a query string or a form, checked. Their numbers come as text."""
    try:
        return msgspec.convert(dict(fields), schema, strict=False)
    except msgspec.ValidationError as error:
        raise RefusalError(422, f"The request is not valid: {str(error)[:300]}.") from error


async def read_form(request: Request, schema: type[Schema]) -> Schema:
    """A posted form, checked. The fields `NAME.0`, `NAME.1` and so on make the list `NAME`."""
    body = await request.body()
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MAX_FORM_FIELDS)
    except ValueError as error:
        raise RefusalError(400, f"The body is not a URL-encoded form: {error}.") from error
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        if "." in name:
            lists.setdefault(name.partition(".")[0], []).append(value)
    return convert({**dict(pairs), **lists}, schema)


def encode(value: object) -> bytes:
    """A value as JSON, from which a client gets exactly the same text."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # A page stays exact even if it holds a lone surrogate. JSON has an escape for that, which msgspec lacks.
        return json.dumps(msgspec.to_builtins(value)).encode()


def json_reply(value: object, status: int = 200) -> Response:
    """A reply with a value as JSON."""
    return Response(encode(value), status, media_type="application/json")


def html_reply(html: str, status: int = 200) -> Response:
    """A reply with a page of the site."""
    headers = {
        # The back button must show the cart as it is now.
        "cache-control": "no-store",
        "content-security-policy": "default-src 'self'; img-src * data:; style-src-attr 'unsafe-inline'",
        # An address names its session, which the pictures' hosts need not learn. Under `no-referrer`, the
        # site's own forms would be sent without their origin.
        "referrer-policy": "same-origin",
    }
    return Response(well_formed(html), status, headers, "text/html")
