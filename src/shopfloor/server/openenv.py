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
from shopfloor.server import models
from shopfloor.server.api import describe, new_episode
from shopfloor.server.bodies import convert, decode, encode, json_reply
from shopfloor.server.episodes import Episodes
from shopfloor.server.refusal import RefusalError, status_of
from shopfloor.server.saved import StoredEpisode
from shopfloor.version import __version__

_OPENENV = "openenv"
_ERROR_CODES = {
    400: "INVALID_JSON",
    404: "SESSION_ERROR",
    405: "UNKNOWN_TYPE",
    422: "VALIDATION_ERROR",
    429: "CAPACITY_REACHED",
}


class _Message(Struct):
    type: str = ""
    data: dict[str, Any] = {}


class _Reset(models.Start, forbid_unknown_fields=False):
    """OpenEnv's servers pass over the keywords that they do not know."""

    episode_id: Annotated[str, Meta(max_length=255)] | None = None


# verifiers takes a schema that is titled `Action` for an MCP server's.
class ShopAction(Struct, forbid_unknown_fields=True):
    """One action of the suite, such as `search[words]` or `click[name]`."""

    # Trainers send a model's bare reply when an action has exactly one required field.
    action: str
    metadata: dict[str, Any] = {}


class Observation(Struct):
    text: str
    task_index: int
    instruction: str
    clickables: list[str]
    has_search_bar: bool
    valid: bool
    truncated: bool
    success: bool | None
    parts: dict[str, Any] | None


class State(Struct):
    episode_id: str | None = None
    step_count: int = 0
    task_index: int | None = None
    done: bool = False


class OpenEnv:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    def routes(self) -> list[BaseRoute]:
        reads = (self.schema, self.health, self.metadata)
        return [WebSocketRoute("/ws", self.converse), *(Route(f"/{handler.__name__}", handler) for handler in reads)]

    async def schema(self, request: Request) -> Response:
        _, schemas = msgspec.json.schema_components([ShopAction, Observation, State])
        suite = self._episodes.suite
        # This is all that verifiers tells a model about the suite.
        action = schemas["ShopAction"] | {"description": f"{suite.role} {suite.help}\n{suite.tools.hint}"}
        return json_reply({"action": action, "observation": schemas["Observation"], "state": schemas["State"]})

    async def health(self, request: Request) -> Response:
        return json_reply({"status": "healthy"})

    async def metadata(self, request: Request) -> Response:
        description = f"Shop for what an instruction asks. {self._episodes.suite.tools.hint}"
        return json_reply({"name": "shopfloor", "description": description, "version": __version__})

    async def converse(self, socket: WebSocket) -> None:
        await socket.accept()
        session = _Session(self._episodes)
        try:
            with suppress(WebSocketDisconnect):
                while (frame := await socket.receive())["type"] == "websocket.receive":
                    reply = await session.answer(frame.get("text") or frame.get("bytes") or "")
                    if reply is None:
                        await socket.close()
                        break
                    await socket.send_text(encode(reply).decode())
        finally:
            await self._episodes.close(_OPENENV, session.id)


class _Session:
    def __init__(self, episodes: Episodes) -> None:
        self.id = secrets.token_urlsafe(18)
        self._episodes = episodes
        self._episode_id: str | None = None

    async def answer(self, frame: str | bytes) -> _Message | None:
        """None for a message that ends the conversation."""
        try:
            message = decode(frame, _Message)
            if message.type == "close":
                return None
            if message.type == "reset":
                return self._observation(await self._reset(convert(message.data, _Reset)), None)
            if message.type == "step":
                return self._observation(*await self._episodes.step_or_stay(_OPENENV, self.id, _action(message.data)))
            if message.type == "state":
                return _Message("state", msgspec.structs.asdict(self._state()))
            raise RefusalError(405, f"Unknown message type {message.type[:40]!r}. Use reset, step, state or close.")
        except ShopfloorError as error:
            code = _ERROR_CODES.get(status_of(error), "EXECUTION_ERROR")
            return _Message("error", {"message": str(error), "code": code})

    async def _reset(self, asked: _Reset) -> StoredEpisode:
        saved = await self._episodes.start(_OPENENV, new_episode(self._episodes, asked), id=self.id, replace=True)
        self._episode_id = asked.episode_id or secrets.token_hex(16)
        return saved

    def _state(self) -> State:
        saved = self._episodes.store.find(_OPENENV, self.id)
        return (
            State(self._episode_id, saved.episode.steps, saved.episode.task, saved.episode.over) if saved else State()
        )

    def _observation(self, saved: StoredEpisode, reward: float | None) -> _Message:
        fields = msgspec.structs.asdict(describe(saved))
        observation = msgspec.convert({**fields, "text": fields["observation"]}, Observation)
        return _Message("observation", {"observation": observation, "reward": reward, "done": saved.episode.over})


def _action(data: dict[str, Any]) -> str:
    """verifiers sends a reply that is a JSON object as it is, so a tool call comes without the `action` around it."""
    return encode(data).decode() if "name" in data else convert(data, ShopAction).action
