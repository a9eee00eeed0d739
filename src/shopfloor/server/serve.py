"""Listening on a port, with one worker or several."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import uvicorn
from starlette.applications import Starlette
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from shopfloor.errors import DataError, ShopfloorError
from shopfloor.server.app import create_app
from shopfloor.server.config import MAX_ADDRESS_BYTES, MAX_BODY_BYTES, MAX_HEADER_BYTES, ServerConfig
from shopfloor.server.episodes import Episodes

_BACKLOG = 4096
# Clients think between steps, and would otherwise often find their connection closing under them.
_KEEP_ALIVE_SECONDS = 120
_SHUTDOWN_SECONDS = 5
# A worker that does not answer for this long is replaced. On a busy machine, its start can take a while.
_WORKER_TIMEOUT_SECONDS = 60


def listen(host: str, port: int) -> socket.socket:
    """A socket that listens on this address. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        raise ShopfloorError(f"Cannot listen on {host} port {port}: {error}. Use another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    """The URL at which a socket listens."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def prepare(config: ServerConfig) -> None:
    """Make the store, and raise now what would stop a worker."""
    Episodes(config).store.close()


def serve(config: ServerConfig, listener: socket.socket, workers: int) -> None:
    """Serve until interrupted."""
    with suppress(KeyboardInterrupt):
        if workers == 1:
            uvicorn.Server(uvicorn_config(partial(create_app, config))).run([listener])
        else:
            _serve_with_workers(config, listener, workers)


class BackgroundServer:
    """A server in a thread of this process, on loopback. By default it takes a free port."""

    def __init__(self, config: ServerConfig, port: int = 0) -> None:
        app = create_app(config)
        self._server = uvicorn.Server(uvicorn_config(lambda: app))
        self._listener = listen("127.0.0.1", port)
        self.url = address_of(self._listener)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop the server, and free its port."""
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()


def uvicorn_config(make_app: Callable[[], ASGIApp], workers: int = 1) -> uvicorn.Config:
    """The settings under which uvicorn serves an application."""
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        timeout_worker_healthcheck=_WORKER_TIMEOUT_SECONDS,
        backlog=_BACKLOG,
        # The quicker parser has no bound on a request's head.
        http="h11",
        h11_max_incomplete_event_size=MAX_ADDRESS_BYTES + MAX_HEADER_BYTES,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        ws_max_size=MAX_BODY_BYTES,
    )


def _serve_with_workers(config: ServerConfig, listener: socket.socket, workers: int) -> None:
    """Serve until interrupted, or until a worker cannot start. uvicorn would replace that one for ever."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    # Unpickling opens the shop, so the worker does it where it can report a failure.
    make_app = partial(_worker_app, pickle.dumps(config), sender)
    supervisor = Multiprocess(uvicorn_config(make_app, workers), sockets=[listener])

    def stop_on_failure() -> None:
        receiver.poll(None)
        supervisor.should_exit.set()

    threading.Thread(target=stop_on_failure, daemon=True).start()
    supervisor.run()
    if receiver.poll():
        raise DataError(
            f"The server has stopped, because a worker could not start: {receiver.recv()}\n"
            "Its episodes are stored. Start the server again."
        )


def _worker_app(pickled_config: bytes, failures: Connection) -> Starlette:
    threading.Thread(target=_end_with, args=(multiprocessing.parent_process(),), daemon=True).start()
    try:
        return create_app(pickle.loads(pickled_config))
    except (ShopfloorError, OSError) as error:
        # It waits to be ended, since uvicorn waits long for a worker that exits while its health is checked.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        failures.send(str(error))
        threading.Event().wait()
        raise


def _end_with(parent: BaseProcess) -> None:
    """The workers of a killed server must not keep its port. They hold nothing that is not stored."""
    parent.join()
    os._exit(1)
