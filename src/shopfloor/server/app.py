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
from shopfloor.server.agentgym import AgentGym
from shopfloor.server.api import JsonApi
from shopfloor.server.config import ServerConfig
from shopfloor.server.episodes import Episodes
from shopfloor.server.guard import Guard
from shopfloor.server.mcp_route import McpRoute
from shopfloor.server.openenv import OpenEnv
from shopfloor.server.pages import error_reply
from shopfloor.server.people import People
from shopfloor.server.pictures import picture_routes
from shopfloor.server.refusal import RefusalError, status_of
from shopfloor.server.site import Site

_REFUSALS = (ShopfloorError, HTTPException, sqlite3.Error)


def create_app(settings: ServerConfig) -> Starlette:
    episodes = Episodes(settings)
    people = People(episodes) if settings.front_page else None

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tidying = asyncio.create_task(episodes.keep_tidy())
        yield
        tidying.cancel()
        with suppress(asyncio.CancelledError):
            await tidying
        episodes.database.connection.close()

    routes = [
        *JsonApi(episodes).routes(),
        *McpRoute(episodes).routes(),
        *AgentGym(episodes).routes(),
        *OpenEnv(episodes).routes(),
        *(people.routes() if people else []),
        *picture_routes(settings.suite.pack),
        Mount("/app/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/favicon.ico", RedirectResponse("/app/static/icon.svg")),
        WebSocketRoute("/{path:path}", _no_such_socket),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(Guard, settings)],
        exception_handlers=dict.fromkeys(_REFUSALS, partial(_refuse, settings)),
        lifespan=lifespan,
    )
    # The site gets what is left, so named routes win over /SESSION whatever the method.
    app.router.default = request_response(Site(episodes, people).respond)
    app.router.redirect_slashes = False
    return app


async def _no_such_socket(socket: WebSocket) -> None:
    await socket.close(reason="The WebSocket is at /ws.")


async def _refuse(settings: ServerConfig, request: Request, error: Exception) -> Response:
    headers = {}
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, f"{error.detail}.", dict(error.headers or {})
        if "Allow" in headers:
            message += f" This route takes {headers['Allow']}."
    elif isinstance(error, ShopfloorError):
        status, message = status_of(error), str(error)
    else:
        status, message = 503, f"The store cannot be read: {error}. Try again, or serve with another --store."
    way_on = error.way_on if isinstance(error, RefusalError) else None
    reply = error_reply(request.headers, status, message, front_page=settings.front_page, way_on=way_on)
    reply.headers.update(headers)
    return reply
