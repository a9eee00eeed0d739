"""A transport for the official clients that reaches a plain HTTP server with one write and, as a rule, one read.

The stock one makes more system calls, and after each a thread queues for the interpreter behind all the others.
"""

from __future__ import annotations

import socket
import time
from contextlib import suppress
from types import ModuleType
from typing import Any

import httptools

_RECEIVE_BYTES = 1 << 16
# A firewall may forget an idle connection without a word.
_IDLE_SECONDS = 5.0


class PlainTransport:
    """Keeps one connection, for one thread at a time. `http` is the client's own HTTP package."""

    def __init__(self, http: ModuleType) -> None:
        self._http = http
        self._kept: socket.socket | None = None
        self._kept_until = 0.0
        self._stock: Any = None

    def handle_request(self, request: Any) -> Any:
        if self._stock is None:
            try:
                return self._ask(request)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade):
                # The stock parser forgives more, such as a gateway's doubled Content-Length.
                self._stock = self._http.HTTPTransport()
        return self._stock.handle_request(request)

    def close(self) -> None:
        for held in filter(None, (self._kept, self._stock)):
            held.close()
        self._kept = None

    def _ask(self, request: Any) -> Any:
        http, message, seconds = self._http, self._message(request), request.extensions["timeout"]["read"]
        if time.monotonic() > self._kept_until:
            self.close()
        # An interrupted request must not leave its answer for the next one.
        kept, self._kept = self._kept, None
        try:
            # The server may have closed the kept connection since.
            answer = kept and self._exchange(kept, message, seconds)
            answer = answer or self._exchange(self._connect(request.url, seconds), message, seconds)
        except TimeoutError as error:
            raise http.ReadTimeout(str(error)) from error
        except OSError as error:
            raise http.ReadError(str(error)) from error
        if answer is None:
            raise http.ReadError("the connection was closed without an answer")
        return http.Response(answer.status, headers=answer.headers, stream=http.ByteStream(bytes(answer.body)))

    def _message(self, request: Any) -> bytes:
        lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        lines += map(b": ".join, request.headers.raw)
        head = b"\r\n".join(lines)
        if head.count(b"\r") + head.count(b"\n") != 2 * (len(lines) - 1):
            raise self._http.LocalProtocolError("a header holds a line break")
        return b"%s\r\n\r\n%s" % (head, request.read())

    def _connect(self, url: Any, seconds: float | None) -> socket.socket:
        try:
            connection = socket.create_connection((url.raw_host.decode(), url.port or 80), seconds)
        except TimeoutError:
            raise
        except OSError as error:
            raise self._http.ConnectError(str(error)) from error
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _exchange(self, connection: socket.socket, message: bytes, seconds: float | None) -> _Answer | None:
        try:
            if connection.gettimeout() != seconds:
                connection.settimeout(seconds)
            # A server that refuses a request may answer before it has read all of it.
            with suppress(ConnectionError):
                connection.sendall(message)
            answer = _receive(connection)
            if answer and answer.keeps_connection:
                self._kept, self._kept_until = connection, time.monotonic() + _IDLE_SECONDS
            return answer
        finally:
            if self._kept is None:
                connection.close()


class _Answer:
    """Filled in by the parser, which calls the `on_` methods."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.body = bytearray()
        self.is_whole = self.keeps_connection = False
        self.parser = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        self.status, self.keeps_connection = self.parser.get_status_code(), self.parser.should_keep_alive()

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.is_whole = self.status >= 200
        if not self.is_whole:
            self.status, self.headers = 0, []

    @property
    def ends_with_connection(self) -> bool:
        names = {name.lower() for name, _ in self.headers}
        return bool(self.status) and names.isdisjoint((b"content-length", b"transfer-encoding"))


def _receive(connection: socket.socket) -> _Answer | None:
    """None if the connection ends before the first byte."""
    try:
        part = connection.recv(_RECEIVE_BYTES)
    except ConnectionError:
        return None
    if not part:
        return None
    answer = _Answer()
    while part:
        answer.parser.feed_data(part)
        if answer.is_whole:
            return answer
        part = connection.recv(_RECEIVE_BYTES)
    if not answer.ends_with_connection:
        raise ConnectionError("the answer was cut off")
    return answer
