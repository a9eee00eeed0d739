"""The MCP address of each episode of the JSON API."""

from __future__ import annotations

from typing import Any

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from shopfloor.core.episode import Episode
from shopfloor.server.api import API
from shopfloor.server.episodes import Episodes


class McpRoute:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    def routes(self) -> list[Route]:
        return [Route("/api/episodes/{id}/mcp", self, methods=["POST"])]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        saved = self._episodes.get(API, scope["path_params"]["id"])
        # The SDK is an extra, and slow to import.
        from shopfloor.server.mcp import EpisodeServer

        async def step(action: str) -> Episode[Any]:
            stepped, _ = await self._episodes.step_or_stay(API, saved.id, action)
            return stepped.episode

        await EpisodeServer(saved.episode, step)(scope, receive, send)
