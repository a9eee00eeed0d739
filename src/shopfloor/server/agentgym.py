"""AgentGym's routes. An env is a numbered place, and each reset puts a new episode there."""

from __future__ import annotations

import secrets
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shopfloor.core.episode import Episode
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, convert, decode, json_reply
from shopfloor.server.store import StoredEpisode

_AGENTGYM = "agentgym"


class _EnvRequest(Struct):
    env_idx: int


class _EnvResetRequest(_EnvRequest):
    session_id: int | None = None


class _EnvStepRequest(_EnvRequest):
    action: str


class AgentGymRoutes:
    """The routes of AgentGym's WebShop server. Each handler's name is its path."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    def routes(self) -> list[Route]:
        """A route for each handler."""
        changes = (self.step, self.reset, self.create, self.close)
        reads = (self.observation, self.available_actions, self.instruction_text, self.state, self.list_envs)
        return [
            *(Route(f"/{handler.__name__}", handler, methods=["POST"]) for handler in changes),
            *(Route(f"/{handler.__name__}", handler) for handler in reads),
        ]

    async def create(self, request: Request) -> Response:
        """Make an env with a drawn task, and give its number."""
        number = secrets.randbits(31)
        while self._episodes.store.find(_AGENTGYM, str(number)):
            number = secrets.randbits(31)
        # Most clients reset an env before they look at it, and then this task was never played.
        await self._episodes.start(_AGENTGYM, self._new_episode(None), id=str(number), is_shown=False)
        return json_reply(number)

    async def reset(self, request: Request) -> Response:
        """Start the task `session_id`, or a drawn one, in an env."""
        asked = decode(await request.body(), _EnvResetRequest)
        episode = self._new_episode(asked.session_id)
        await self._episodes.start(_AGENTGYM, episode, id=self._find(asked).id, replace=True)
        return json_reply([episode.observation.text, None])

    async def step(self, request: Request) -> Response:
        """Take one action in an env."""
        asked = decode(await request.body(), _EnvStepRequest)
        stored, reward = await self._episodes.step_or_stay(_AGENTGYM, str(asked.env_idx), asked.action)
        episode = stored.episode
        return json_reply({"state": episode.observation.text, "reward": reward, "done": episode.over, "info": None})

    async def close(self, request: Request) -> Response:
        """Remove an env."""
        asked = decode(await request.body(), _EnvRequest)
        await self._episodes.close(_AGENTGYM, str(asked.env_idx))
        return json_reply(None)

    async def list_envs(self, request: Request) -> Response:
        """Give the numbers of all envs."""
        return json_reply(sorted(map(int, self._episodes.store.ids(_AGENTGYM))))

    async def observation(self, request: Request) -> Response:
        """Give an env's page."""
        episode = await self._queried_episode(request)
        return json_reply(episode.observation.text)

    async def available_actions(self, request: Request) -> Response:
        """Say what can be done on an env's page."""
        episode = await self._queried_episode(request)
        observation = episode.observation
        return json_reply({"has_search_bar": observation.has_search_bar, "clickables": observation.clickables})

    async def instruction_text(self, request: Request) -> Response:
        """Give an env's instruction, with its label."""
        episode = await self._queried_episode(request)
        # As in the original, only the start page has a space after the label.
        label = "Instruction: " if episode.page.has_search_bar or episode.terminated else "Instruction:"
        return json_reply(label + episode.instruction)

    async def state(self, request: Request) -> Response:
        """Give the address and the HTML of an env's page, and its instruction."""
        episode = await self._queried_episode(request)
        page = episode.page
        instruction_text = f"Instruction: {episode.instruction}"
        return json_reply({"url": page.url, "html": page.html, "instruction_text": instruction_text})

    def _new_episode(self, task: int | None) -> Episode[Any]:
        return Episode(self._episodes.suite, self._episodes.pick_task(task), self._episodes.rules())

    async def _queried_episode(self, request: Request) -> Episode[Any]:
        stored = self._find(convert(request.query_params, _EnvRequest))
        await self._episodes.show(stored)
        return stored.episode

    def _find(self, asked: _EnvRequest) -> StoredEpisode:
        stored = self._episodes.store.find(_AGENTGYM, str(asked.env_idx))
        if stored is None:
            raise RefusalError(404, "There is no such env: it was closed, it expired or it never was. POST /create.")
        return stored
