"""Posting JSON through the `openai` or the `anthropic` client, which share one design."""

from __future__ import annotations

import importlib.util
import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Any
from urllib.request import getproxies

import msgspec

from shopfloor.agents.backend import encodable
from shopfloor.agents.service import RequestError


class OfficialClient:
    """Uses the clients' plain `post`: their typed methods walk every message of the history on each call.

    Each request under way has a client to itself, since a client looks through all its connections for each request.
    """

    def __init__(self, library: ModuleType, class_name: str, key: str, address: str) -> None:
        self._library = library
        # The retries are ours, since they must end with the episode's time.
        self._make_client = partial(getattr(library, class_name), api_key=key, base_url=address, max_retries=0)
        # Certificates are slow to load, so the clients share them. Versions differ in their HTTP package.
        http = importlib.import_module(library.DefaultHttpxClient.__mro__[-2].__module__.partition(".")[0])
        self._make_connections = partial(library.DefaultHttpxClient, verify=http.create_ssl_context())
        self._make_mounts = _light_mounts(http, address)
        self._idle = [self._new_client()]
        # The clients take longer to join a path to their address than to read a whole one.
        self._base = str(self._idle[0].base_url).rstrip("/")
        self._takes_bytes = "content" in inspect.signature(self._idle[0].post).parameters
        weakref.finalize(self, _close_all, self._idle)

    def post(self, path: str, body: Mapping[str, Any], seconds: float) -> Any:
        library = self._library
        try:
            with self._borrowed() as client:
                return client.post(self._base + path, cast_to=object, options={"timeout": seconds}, **self._sent(body))
        except library.APIStatusError as error:
            raise RequestError(error.response.text, error.status_code, error.response.headers) from None
        except library.APITimeoutError:
            raise RequestError(f"timeout after {seconds:.3g} s") from None
        except library.APIConnectionError as error:
            cause = error.__cause__ or error
            raise RequestError(str(cause), reached=type(cause).__name__ != "ConnectError") from None
        except UnicodeEncodeError as error:
            if (sendable := encodable(body)) == body:
                raise RequestError(str(error)) from None
            return self.post(path, sendable, seconds)
        except (library.APIError, ValueError) as error:
            raise RequestError(f"its answer cannot be read: {error}") from None

    def _sent(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """The clients' encoder is slow on a long history, but knows more types, such as their own messages."""
        if self._takes_bytes:
            with suppress(TypeError):
                return {"content": msgspec.json.encode(body)}
        return {"body": body}

    def _new_client(self) -> Any:
        return self._make_client(http_client=self._make_connections(mounts=self._make_mounts()))

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)


def _light_mounts(http: ModuleType, address: str) -> Callable[[], dict[str, Any]]:
    """Our transport serves a plain HTTP address. TLS and proxies are left to the client's own."""
    url = http.URL(address)
    if url.scheme != "http" or getproxies().keys() & {"http", "all"} or not importlib.util.find_spec("httptools"):
        return dict
    from shopfloor.agents.plain_transport import PlainTransport

    return lambda: {f"http://{url.netloc.decode()}": PlainTransport(http)}


def _close_all(clients: list[Any]) -> None:
    for client in clients:
        client.close()
