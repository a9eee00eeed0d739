"""OpenEnv's protocol: one episode at a time on each WebSocket."""

from __future__ import annotations

import secrets
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.episode_config import PROGRESS_SETTINGS
from shopfloor.server.api import episode_reply, new_episode
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, convert, decode, encode, json_reply, status_of
from shopfloor.server.schemas import StartRequest
from shopfloor.server.store import StoredEpisode
from shopfloor.version import __version__

_OPENENV = "openenv"
_ERROR_CODES = {
    400: "INVALID_JSON",
    404: "SESSION_ERROR",
    405: "UNKNOWN_TYPE",
    422: "VALIDATION_ERROR",
    429: "CAPACITY_REACHED",
}


class _OpenEnvMessage(Struct):
    type: str = ""
    data: dict[str, Any] = {}


class _OpenEnvReset(StartRequest, forbid_unknown_fields=False):
    """OpenEnv's servers pass over the keywords that they do not know."""

    episode_id: Annotated[str, Meta(max_length=255)] | None = None


class _OpenEnvAction(Struct, forbid_unknown_fields=True):
    # Trainers send a model's bare reply when an action has exactly one required field.
    action: str
    metadata: dict[str, Any] = {}


class _OpenEnvObservation(Struct):
    text: str
    task_index: int
    instruction: str
    clickables: list[str]
    has_search_bar: bool
    valid: bool
    truncated: bool
    success: bool | None
    parts: dict[str, Any] | None


class _OpenEnvState(Struct):
    episode_id: str | None = None
    step_count: int = 0
    task_index: int | None = None
    done: bool = False


class OpenEnvRoutes:
    """The WebSocket at /ws, and the routes that describe it."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    def routes(self) -> list[BaseRoute]:
        """The socket's route, and one for each handler under its name."""
        reads = (self.schema, self.health, self.metadata)
        return [WebSocketRoute("/ws", self.converse), *(Route(f"/{handler.__name__}", handler) for handler in reads)]

    async def schema(self, request: Request) -> Response:
        """Give the JSON schemas of an action, an observation and a state."""
        suite = self._episodes.suite
        # verifiers takes a schema that is titled `Action` for an MCP server's.
        action = _json_schema(_OpenEnvAction, "ShopAction")
        # This is all that verifiers tells a model about the suite.
        action["description"] = f"{suite.role} {suite.help}\n{suite.tools.hint}"
        observation = _json_schema(_OpenEnvObservation, "Observation")
        state = _json_schema(_OpenEnvState, "State")
        return json_reply({"action": action, "observation": observation, "state": state})

    async def health(self, request: Request) -> Response:
        """Say that the server is up."""
        return json_reply({"status": "healthy"})

    async def metadata(self, request: Request) -> Response:
        """Give the environment's name, description and version."""
        description = f"Shop for what an instruction asks. {self._episodes.suite.tools.hint}"
        return json_reply({"name": "shopfloor", "description": description, "version": __version__})

    async def converse(self, socket: WebSocket) -> None:
        """Answer a socket's messages until it closes, and then remove its episode."""
        await socket.accept()
        connection = _OpenEnvConnection(self._episodes)
        try:
            with suppress(WebSocketDisconnect):
                while (frame := await socket.receive())["type"] == "websocket.receive":
                    reply = await connection.answer(frame.get("text") or frame.get("bytes") or "")
                    if reply is None:
                        await socket.close()
                        break
                    await socket.send_text(encode(reply).decode())
        finally:
            await self._episodes.close(_OPENENV, connection.id)


class _OpenEnvConnection:
    """One socket's side of the protocol. Its episode is stored under `id`."""

    def __init__(self, episodes: Episodes) -> None:
        self.id = secrets.token_urlsafe(18)
        self._episodes = episodes
        # The client's own name for the episode.
        self._episode_id: str | None = None

    async def answer(self, frame: str | bytes) -> _OpenEnvMessage | None:
        """The reply to a message, or None for one that ends the conversation."""
        try:
            message = decode(frame, _OpenEnvMessage)
            if message.type == "close":
                return None
            if message.type == "reset":
                _refuse_progress(message.data)
                stored = await self._reset(convert(message.data, _OpenEnvReset))
                return _observation(stored, reward=None)
            if message.type == "step":
                stored, reward = await self._episodes.step_or_stay(_OPENENV, self.id, _action(message.data))
                return _observation(stored, reward)
            if message.type == "state":
                return _OpenEnvMessage("state", msgspec.structs.asdict(self._state()))
            raise RefusalError(405, f"Unknown message type {message.type[:40]!r}. Use reset, step, state or close.")
        except ShopfloorError as error:
            code = _ERROR_CODES.get(status_of(error), "EXECUTION_ERROR")
            return _OpenEnvMessage("error", {"message": str(error), "code": code})

    async def _reset(self, asked: _OpenEnvReset) -> StoredEpisode:
        stored = await self._episodes.start(_OPENENV, new_episode(self._episodes, asked), id=self.id, replace=True)
        self._episode_id = asked.episode_id or secrets.token_hex(16)
        return stored

    def _state(self) -> _OpenEnvState:
        stored = self._episodes.store.find(_OPENENV, self.id)
        if stored is None:
            return _OpenEnvState()
        episode = stored.episode
        return _OpenEnvState(self._episode_id, episode.steps, episode.task, episode.over)


def _refuse_progress(keywords: dict[str, Any]) -> None:
    """Trainers show a model the whole of an OpenEnv observation, so it has no place for progress."""
    for name in PROGRESS_SETTINGS:
        if keywords.get(name):
            raise RefusalError(422, f"OpenEnv's route does not take {name}. Use the JSON API, or RemoteEnv.")


def _json_schema(message: type[Struct], title: str) -> dict[str, Any]:
    _, schemas = msgspec.json.schema_components([message])
    return {**schemas[message.__name__], "title": title}


def _observation(stored: StoredEpisode, reward: float | None) -> _OpenEnvMessage:
    fields = msgspec.structs.asdict(episode_reply(stored))
    observation = msgspec.convert({**fields, "text": fields["observation"]}, _OpenEnvObservation)
    return _OpenEnvMessage("observation", {"observation": observation, "reward": reward, "done": stored.episode.over})


def _action(data: dict[str, Any]) -> str:
    """verifiers sends a reply that is a JSON object as it is, so a tool call comes without the `action` around it."""
    return encode(data).decode() if "name" in data else convert(data, _OpenEnvAction).action
