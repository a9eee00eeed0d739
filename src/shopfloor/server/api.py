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

from shopfloor.core.suite import Suite
from shopfloor.errors import ShopfloorError
from shopfloor.server import models
from shopfloor.server.bodies import convert, decode, json_reply, read_body
from shopfloor.server.episodes import Episodes
from shopfloor.server.openapi import Operation, openapi_document
from shopfloor.server.refusal import RefusalError, status_of
from shopfloor.server.settings import shop_settings
from shopfloor.server.store import Saved
from shopfloor.version import __version__

_API = "api"
_Handler = Callable[[Request], Awaitable[Response]]


class JsonApi:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._started = time.monotonic()
        episode = models.Episode
        # Routes are tried in this order, so the busiest come first.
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
        asked = decode(await read_body(request), models.Start)
        state = self._suite.reset(self._episodes.pick_task(asked.task_index, asked.split, asked.seed))
        episode = await self._episodes.start(_API, state, mode=asked.observation_mode, max_steps=asked.max_steps)
        return json_reply(describe(self._suite, episode), 201)

    async def step(self, request: Request) -> Response:
        """Take one action. One that the page does not accept spends a step and gives `valid` false."""
        asked = decode(await read_body(request), models.Step)
        episode = await self._episodes.step(_API, request.path_params["id"], asked.action, asked.request_id)
        return json_reply(describe(self._suite, episode))

    async def step_batch(self, request: Request) -> Response:
        """Take one action in each of several episodes. Each step succeeds or fails alone."""
        steps = decode(await read_body(request), models.Batch).steps
        if len({step.id for step in steps}) < len(steps):
            raise RefusalError(422, "An episode appears twice in this batch. Send its second step in the next one.")
        return json_reply(models.BatchResults(await asyncio.gather(*map(self._try_step, steps))))

    async def branch(self, request: Request) -> Response:
        """Copy an episode that is not over. The copy has its own id, and goes its own way."""
        episode = await self._episodes.branch(self._episodes.get(_API, request.path_params["id"]))
        return json_reply(describe(self._suite, episode), 201)

    async def read(self, request: Request) -> Response:
        """Show an episode as it stands."""
        return json_reply(describe(self._suite, self._episodes.get(_API, request.path_params["id"])))

    async def close(self, request: Request) -> Response:
        """Remove an episode."""
        await self._episodes.close(_API, self._episodes.get(_API, request.path_params["id"]).id)
        return Response(status_code=204)

    async def list_tasks(self, request: Request) -> Response:
        """List the instructions of a split."""
        asked = convert(request.query_params, models.TaskRange)
        indices = self._suite.split(asked.split)
        listed = [models.Task(i, self._suite.tasks[i].instruction) for i in indices[asked.offset :][: asked.limit]]
        return json_reply(models.Tasks(len(indices), listed))

    async def health(self, request: Request) -> Response:
        """Say which shop is served."""
        pack = self._suite.pack
        facts = (pack.name, pack.info.is_sample, self._suite.seed, len(self._suite.tasks), self._episodes.max_steps)
        return json_reply(models.Health("ok", __version__, *facts, shop_settings(self._suite)))

    async def metrics(self, request: Request) -> Response:
        """Count episodes and steps."""
        store = self._episodes.store
        worker = (os.getpid(), time.monotonic() - self._started, time.process_time())
        return json_reply(models.Metrics(*store.counts(), store.max_episodes, *worker))

    async def document(self, request: Request) -> Response:
        return json_reply(openapi_document(self._operations, needs_token=bool(self._episodes.settings.token)))

    async def _try_step(self, step: models.BatchStep) -> models.BatchResult:
        try:
            episode = await self._episodes.step(_API, step.id, step.action, step.request_id)
            return models.BatchResult(200, describe(self._suite, episode))
        except ShopfloorError as error:
            return models.BatchResult(status_of(error), error=str(error))


def describe(suite: Suite[Any], episode: Saved) -> models.Episode:
    state = episode.state
    page = suite.page(state)
    outcome = suite.outcome(state) if episode.over else None
    return models.Episode(
        id=episode.id,
        task_index=state.task,
        instruction=suite.tasks[state.task].instruction,
        observation=page.view(episode.mode),
        clickables=page.clickables,
        has_search_bar=page.has_search_bar,
        valid=state.valid,
        steps=episode.steps,
        reward=state.reward,
        terminated=state.done,
        truncated=episode.truncated,
        success=outcome.success if outcome else None,
        parts=dict(outcome.parts) if outcome else None,
    )


def _by_method(handlers: dict[str, _Handler]) -> _Handler:
    """One route for each path, so that a 405 lists all of its methods."""

    async def handle(request: Request) -> Response:
        return await handlers["GET" if request.method == "HEAD" else request.method](request)

    return handle if len(handlers) > 1 else next(iter(handlers.values()))
