"""What every request passes first: who may send it, and the limits on its size and its time."""

from __future__ import annotations

import asyncio
import base64
import hmac
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shopfloor.server.config import (
    BODY_SECONDS,
    MAX_ADDRESS_BYTES,
    MAX_BODY_BYTES,
    MAX_HEADER_BYTES,
    Host,
    ServerConfig,
    is_loopback,
)
from shopfloor.server.messages import RefusalError
from shopfloor.server.site.pages import error_reply

_NO_TOKEN = "This server needs its token: send `Authorization: Bearer TOKEN`, or give it as the password."
_TOO_LARGE = f"A body may have {MAX_BODY_BYTES:,} bytes. Send less at a time."


class Guard:
    """The middleware that checks each request. It reads a body whole, so that no route waits for a slow client."""

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app = app
        self._config = config
        self._token = config.token.encode() if config.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it."""
        answer = self._app
        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            try:
                _check_head(scope)
                self._check_sender(scope, headers)
                if scope["type"] == "http" and (b"content-length" in headers or b"transfer-encoding" in headers):
                    receive = _replaying(await _read_body(receive, headers), receive)
            except RefusalError as error:
                answer = self._refusal(scope, error)
        await answer(scope, receive, send)

    def _refusal(self, scope: Scope, error: RefusalError) -> Response:
        reply = error_reply(self._config, Headers(scope=scope), error)
        # Or else the client could go on sending its body for ever.
        reply.headers["connection"] = "close"
        if scope["type"] == "websocket":
            # uvicorn writes its own.
            del reply.headers["content-length"]
        if error.status == 401:
            reply.headers["www-authenticate"] = 'Basic realm="shopfloor", charset="UTF-8"'
        return reply

    def _check_sender(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").decode("latin-1")
        origin = headers.get(b"origin", b"").decode("latin-1")
        is_open_on_loopback = not (self._token or self._config.is_public)
        # Another site can point its own name at the loopback address, and is then no foreign origin.
        if host and is_open_on_loopback and not is_loopback(Host.read(host).name):
            self._require_allowed("Host", host)
        can_change = scope["type"] == "websocket" or scope["method"] not in ("GET", "HEAD")
        if origin and can_change and origin.partition("://")[2].lower() != host.lower():
            self._require_allowed("Origin", origin)
        if self._token and not hmac.compare_digest(_offered_token(headers), self._token):
            raise RefusalError(401, _NO_TOKEN)

    def _require_allowed(self, header: str, value: str) -> None:
        site = Host.read(value)
        if not any(allowed.covers(site) for allowed in self._config.allowed_hosts):
            raise RefusalError(
                403,
                f"The request's {header}, {value[:100]!r}, is not this server. If it is your proxy or your own page, "
                "start the server with --allow-host and that name.",
            )


def _check_head(scope: Scope) -> None:
    """uvicorn refuses a head that stays unfinished past its limit, but lets one through that arrives at once."""
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_ADDRESS_BYTES:
        raise RefusalError(414, f"An address may have {MAX_ADDRESS_BYTES:,} bytes.")
    if sum([len(name) + len(value) for name, value in scope["headers"]]) > MAX_HEADER_BYTES:
        raise RefusalError(431, f"The headers may have {MAX_HEADER_BYTES:,} bytes.")


async def _read_body(receive: Receive, headers: dict[bytes, bytes]) -> bytes:
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise RefusalError(413, _TOO_LARGE)
    try:
        return await asyncio.wait_for(_gather(receive), BODY_SECONDS)
    except asyncio.TimeoutError as error:
        raise RefusalError(408, f"A body must arrive within {BODY_SECONDS:g} seconds. Send it again.") from error


async def _gather(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusalError(400, "The connection closed before the body was whole.")
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise RefusalError(413, _TOO_LARGE)
        if not message.get("more_body"):
            return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


def _offered_token(headers: dict[bytes, bytes]) -> bytes:
    """Basic authentication serves browsers, and clients in which only the base address can be set."""
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""
