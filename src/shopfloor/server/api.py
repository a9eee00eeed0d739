"""The JSON API."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shopfloor.core.episode import Episode
from shopfloor.core.server_hooks import hooks_of
from shopfloor.errors import ShopfloorError
from shopfloor.server import models
from shopfloor.server.bodies import convert, decode, json_reply
from shopfloor.server.episodes import Episodes
from shopfloor.server.openapi import Operation, openapi_document
from shopfloor.server.refusal import RefusalError, status_of
from shopfloor.server.saved import StoredEpisode
from shopfloor.version import __version__

API = "api"
_Handler = Callable[[Request], Awaitable[Response]]


class JsonApi:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._started = time.monotonic()
        episode = models.Episode
        self._operations = [
            Operation("GET", "/api/ping", self.ping, None, 204),
            Operation("POST", "/api/episodes/{id}/step", self.step, episode, body=models.Step, refusals=(404, 409)),
            Operation("POST", "/api/episodes", self.start, episode, 201, models.Start, refusals=(429,)),
            Operation("GET", "/api/episodes/{id}", self.read, episode, refusals=(404,)),
            Operation("DELETE", "/api/episodes/{id}", self.close, None, 204, refusals=(404,)),
            Operation("POST", "/api/episodes/{id}/branch", self.branch, episode, 201, refusals=(404, 409, 429)),
            Operation("POST", "/api/steps", self.step_batch, models.BatchResults, body=models.Batch),
            Operation("GET", "/api/tasks", self.list_tasks, models.Tasks, query=models.TaskRange, refusals=(422,)),
            Operation("GET", "/api/health", self.health, models.Health),
            Operation("GET", "/api/metrics", self.metrics, models.Metrics),
        ]

    def routes(self) -> list[Route]:
        by_path: dict[str, dict[str, _Handler]] = {}
        for operation in self._operations:
            by_path.setdefault(operation.path, {})[operation.method] = operation.handler
        routes = [Route(path, _by_method(handlers), methods=list(handlers)) for path, handlers in by_path.items()]
        return [*routes, Route("/api/openapi.json", self.document)]

    async def ping(self, request: Request) -> Response:
        """Answer with nothing."""
        return Response(status_code=204)

    async def start(self, request: Request) -> Response:
        """Start an episode."""
        asked = decode(await request.body(), models.Start)
        return json_reply(describe(await self._episodes.start(API, new_episode(self._episodes, asked))), 201)

    async def step(self, request: Request) -> Response:
        """Take one action. One that the page does not accept spends a step and gives `valid` false."""
        asked = decode(await request.body(), models.Step)
        saved = await self._episodes.step(API, request.path_params["id"], asked.action, asked.request_id)
        return json_reply(describe(saved))

    async def step_batch(self, request: Request) -> Response:
        """Take one action in each of several episodes. Each step succeeds or fails alone."""
        steps = decode(await request.body(), models.Batch).steps
        if len({step.id for step in steps}) < len(steps):
            raise RefusalError(422, "An episode appears twice in this batch. Send its second step in the next one.")
        return json_reply(models.BatchResults(await asyncio.gather(*map(self._try_step, steps))))

    async def branch(self, request: Request) -> Response:
        """Copy an episode that is not over. The copy has its own id, and goes its own way."""
        saved = await self._episodes.branch(self._episodes.get(API, request.path_params["id"]))
        return json_reply(describe(saved), 201)

    async def read(self, request: Request) -> Response:
        """Show an episode as it stands."""
        return json_reply(describe(self._episodes.get(API, request.path_params["id"])))

    async def close(self, request: Request) -> Response:
        """Remove an episode."""
        await self._episodes.close(API, self._episodes.get(API, request.path_params["id"]).id)
        return Response(status_code=204)

    async def list_tasks(self, request: Request) -> Response:
        """List the instructions of a split."""
        asked = convert(request.query_params, models.TaskRange)
        indices = self._suite.split(asked.split)
        listed = [models.Task(i, self._suite.tasks[i].instruction) for i in indices[asked.offset :][: asked.limit]]
        return json_reply(models.Tasks(len(indices), listed))

    async def health(self, request: Request) -> Response:
        """Say which shop is served."""
        suite, pack = self._suite, self._suite.pack
        health = models.Health(
            status="ok",
            version=__version__,
            profile=pack.name if pack else None,
            is_sample=bool(pack and pack.info.is_sample),
            seed=suite.spec.seed,
            tasks=len(suite.tasks),
            max_steps=self._episodes.rules().max_steps or 0,
            suite_max_steps=suite.max_steps,
            settings=hooks_of(suite).identity,
        )
        return json_reply(health)

    async def metrics(self, request: Request) -> Response:
        """Count episodes and steps."""
        store = self._episodes.store
        worker = (os.getpid(), time.monotonic() - self._started, time.process_time())
        return json_reply(models.Metrics(*store.counts(), store.max_episodes, *worker))

    async def document(self, request: Request) -> Response:
        return json_reply(openapi_document(self._operations, needs_token=bool(self._episodes.settings.token)))

    async def _try_step(self, step: models.BatchStep) -> models.BatchResult:
        try:
            saved = await self._episodes.step(API, step.id, step.action, step.request_id)
            return models.BatchResult(200, describe(saved))
        except ShopfloorError as error:
            return models.BatchResult(status_of(error), error=str(error))


def new_episode(episodes: Episodes, asked: models.Start) -> Episode[Any]:
    rules = episodes.rules(asked.max_steps, asked.observation_mode, asked.thoughts)
    return Episode(episodes.suite, episodes.pick_task(asked.task_index, asked.split, asked.seed), rules)


def describe(saved: StoredEpisode) -> models.Episode:
    episode, observation = saved.episode, saved.episode.observation
    outcome = episode.suite.outcome(episode.state) if episode.over else None
    return models.Episode(
        id=saved.id,
        task_index=episode.task,
        instruction=episode.instruction,
        observation=observation.text,
        clickables=list(observation.clickables),
        has_search_bar=observation.has_search_bar,
        valid=observation.valid,
        steps=episode.steps,
        reward=episode.state.reward if episode.terminated else 0.0,
        terminated=episode.terminated,
        truncated=episode.truncated,
        success=outcome.success if outcome else None,
        parts=dict(outcome.parts) if outcome else None,
    )


def _by_method(handlers: dict[str, _Handler]) -> _Handler:
    """One route for each path, so that a 405 lists all of its methods."""

    async def handle(request: Request) -> Response:
        return await handlers["GET" if request.method == "HEAD" else request.method](request)

    return handle if len(handlers) > 1 else next(iter(handlers.values()))
