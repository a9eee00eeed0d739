"""All the routes, as one Starlette application."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute, request_response
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from shopfloor.errors import ShopfloorError
from shopfloor.server.agentgym import AgentGymRoutes
from shopfloor.server.api import JsonApi
from shopfloor.server.config import ServerConfig
from shopfloor.server.episodes import Episodes
from shopfloor.server.guard import Guard
from shopfloor.server.messages import RefusalError, status_of
from shopfloor.server.openenv import OpenEnvRoutes
from shopfloor.server.site.pages import error_reply
from shopfloor.server.site.people import PeoplePages
from shopfloor.server.site.pictures import picture_routes
from shopfloor.server.site.sessions import SessionPages

_HANDLED_ERRORS = (ShopfloorError, HTTPException, sqlite3.Error)


def create_app(config: ServerConfig) -> Starlette:
    """One worker's application, with its own connection to the store."""
    episodes = Episodes(config)
    people = PeoplePages(episodes) if config.front_page else None

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tidying = asyncio.create_task(episodes.keep_tidy())
        yield
        tidying.cancel()
        with suppress(asyncio.CancelledError):
            await tidying
        episodes.store.close()

    routes = [
        *JsonApi(episodes).routes(),
        *AgentGymRoutes(episodes).routes(),
        *OpenEnvRoutes(episodes).routes(),
        *(people.routes() if people else []),
        *picture_routes(config.suite.pack),
        Mount("/app/static", StaticFiles(directory=Path(__file__).with_name("site") / "static")),
        Route("/favicon.ico", RedirectResponse("/app/static/icon.svg")),
        WebSocketRoute("/{path:path}", _no_such_socket),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(Guard, config)],
        exception_handlers=dict.fromkeys(_HANDLED_ERRORS, partial(_refuse, config)),
        lifespan=lifespan,
    )
    # The site gets what is left, so named routes win over /SESSION whatever the method.
    app.router.default = request_response(SessionPages(episodes, people).respond)
    app.router.redirect_slashes = False
    return app


async def _no_such_socket(socket: WebSocket) -> None:
    await socket.close(reason="The WebSocket is at /ws.")


async def _refuse(config: ServerConfig, request: Request, error: Exception) -> Response:
    reply = error_reply(config, request.headers, _as_refusal(error))
    if isinstance(error, HTTPException):
        reply.headers.update(error.headers or {})
    return reply


def _as_refusal(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, ShopfloorError):
        return RefusalError(status_of(error), str(error))
    if isinstance(error, HTTPException):
        message = f"{error.detail}."
        if error.headers and "Allow" in error.headers:
            message += f" This route takes {error.headers['Allow']}."
        return RefusalError(error.status_code, message)
    return RefusalError(503, f"The store cannot be read: {error}. Try again, or serve with another --store.")
