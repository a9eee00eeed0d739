"""AgentGym's routes. An env is a numbered place, and each reset puts a new episode there."""

from __future__ import annotations

import secrets
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shopfloor.core.episode import Episode
from shopfloor.server.bodies import convert, decode, json_reply
from shopfloor.server.episodes import Episodes
from shopfloor.server.refusal import RefusalError
from shopfloor.server.saved import StoredEpisode

_AGENTGYM = "agentgym"


class _Env(Struct):
    env_idx: int


class _Reset(_Env):
    session_id: int | None = None


class _Step(_Env):
    action: str


class AgentGym:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    def routes(self) -> list[Route]:
        changes = (self.step, self.reset, self.create, self.close)
        reads = (self.observation, self.available_actions, self.instruction_text, self.state, self.list_envs)
        return [
            *(Route(f"/{handler.__name__}", handler, methods=["POST"]) for handler in changes),
            *(Route(f"/{handler.__name__}", handler) for handler in reads),
        ]

    async def create(self, request: Request) -> Response:
        while self._episodes.store.find(_AGENTGYM, id := str(secrets.randbits(31))):
            pass
        await self._episodes.start(_AGENTGYM, self._new(None), id=id)
        return json_reply(int(id))

    async def reset(self, request: Request) -> Response:
        asked = decode(await request.body(), _Reset)
        episode = self._new(asked.session_id)
        await self._episodes.start(_AGENTGYM, episode, id=self._env(asked).id, replace=True)
        return json_reply([episode.observation.text, None])

    async def step(self, request: Request) -> Response:
        asked = decode(await request.body(), _Step)
        saved, reward = await self._episodes.step_or_stay(_AGENTGYM, str(asked.env_idx), asked.action)
        text, done = saved.episode.observation.text, saved.episode.over
        return json_reply({"state": text, "reward": reward, "done": done, "info": None})

    async def close(self, request: Request) -> Response:
        await self._episodes.close(_AGENTGYM, str(decode(await request.body(), _Env).env_idx))
        return json_reply(None)

    async def list_envs(self, request: Request) -> Response:
        return json_reply(sorted(map(int, self._episodes.store.ids(_AGENTGYM))))

    async def observation(self, request: Request) -> Response:
        return json_reply(self._queried(request).page.text)

    async def available_actions(self, request: Request) -> Response:
        page = self._queried(request).page
        return json_reply({"has_search_bar": page.has_search_bar, "clickables": page.clickables})

    async def instruction_text(self, request: Request) -> Response:
        episode = self._queried(request)
        # As in the original, only the start page has a space after the label.
        label = "Instruction: " if episode.page.has_search_bar or episode.terminated else "Instruction:"
        return json_reply(label + episode.instruction)

    async def state(self, request: Request) -> Response:
        episode = self._queried(request)
        page = episode.page
        instruction_text = f"Instruction: {episode.instruction}"
        return json_reply({"url": page.url, "html": page.html, "instruction_text": instruction_text})

    def _new(self, task: int | None) -> Episode[Any]:
        return Episode(self._episodes.suite, self._episodes.pick_task(task), self._episodes.rules())

    def _queried(self, request: Request) -> Episode[Any]:
        return self._env(convert(request.query_params, _Env)).episode

    def _env(self, asked: _Env) -> StoredEpisode:
        saved = self._episodes.store.find(_AGENTGYM, str(asked.env_idx))
        if saved is None:
            raise RefusalError(404, "There is no such env: it was closed, it expired or it never was. POST /create.")
        return saved
