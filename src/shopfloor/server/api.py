"""The JSON API, and the OpenAPI document that is made from its operations."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from shopfloor.core.episode import Episode
from shopfloor.core.splits import is_consecutive_range
from shopfloor.errors import ShopfloorError
from shopfloor.server.episodes import Episodes
from shopfloor.server.messages import RefusalError, convert, decode, json_reply, status_of
from shopfloor.server.schemas import (
    BatchReply,
    BatchRequest,
    BatchStepReply,
    BatchStepRequest,
    EpisodeReply,
    ErrorReply,
    HealthReply,
    ListedTask,
    MetricsReply,
    ProgressRequest,
    ServedProtocol,
    StartRequest,
    StepRequest,
    TasksReply,
    TasksRequest,
)
from shopfloor.server.store import StoredEpisode
from shopfloor.version import __version__

_API = "api"
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string", "pattern": "^[A-Za-z0-9_-]+$"}}
_Handler = Callable[[Request], Awaitable[Response]]


class ApiOperation(NamedTuple):
    """One method on one path. The handler's name and docstring become its id and its summary in the document."""

    method: str
    path: str
    handler: _Handler
    reply: type | None
    status: int = 200
    body: type[msgspec.Struct] | None = None
    query: type[msgspec.Struct] | None = None
    refusals: tuple[int, ...] = ()

    def with_progress(self) -> ApiOperation:
        """This operation, for a handler that may be asked for progress."""
        return self._replace(query=ProgressRequest, refusals=(*self.refusals, 403, 422))


class JsonApi:
    """The routes under /api."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._started = time.monotonic()
        episode = "/api/episodes/{id}"
        giving_episodes = [
            ApiOperation("POST", f"{episode}/step", self.step, EpisodeReply, body=StepRequest, refusals=(404, 409)),
            ApiOperation("POST", "/api/episodes", self.start, EpisodeReply, 201, body=StartRequest, refusals=(429,)),
            ApiOperation("GET", episode, self.read, EpisodeReply, refusals=(404,)),
            ApiOperation("POST", f"{episode}/branch", self.branch, EpisodeReply, 201, refusals=(404, 409, 429)),
            ApiOperation("POST", "/api/steps", self.step_batch, BatchReply, body=BatchRequest),
        ]
        self._operations = [
            ApiOperation("GET", "/api/ping", self.ping, None, 204),
            *(operation.with_progress() for operation in giving_episodes),
            ApiOperation("DELETE", episode, self.close, None, 204, refusals=(404,)),
            ApiOperation("GET", "/api/tasks", self.list_tasks, TasksReply, query=TasksRequest, refusals=(422,)),
            ApiOperation("GET", "/api/health", self.health, HealthReply),
            ApiOperation("GET", "/api/metrics", self.metrics, MetricsReply),
        ]

    def routes(self) -> list[Route]:
        """A route for each path, with the document's and the MCP address of each episode."""
        by_path: dict[str, dict[str, _Handler]] = {}
        for operation in self._operations:
            by_path.setdefault(operation.path, {})[operation.method] = operation.handler
        return [
            *(Route(path, _by_method(handlers), methods=list(handlers)) for path, handlers in by_path.items()),
            Route("/api/openapi.json", self.document),
            Route("/api/episodes/{id}/mcp", _McpAddress(self._episodes), methods=["POST"]),
        ]

    async def ping(self, request: Request) -> Response:
        """Answer with nothing."""
        return Response(status_code=204)

    async def start(self, request: Request) -> Response:
        """Start an episode."""
        asked = decode(await request.body(), StartRequest)
        progress = self._asks_for_progress(request)
        stored = await self._episodes.start(_API, new_episode(self._episodes, asked))
        return json_reply(episode_reply(stored, progress), 201)

    async def step(self, request: Request) -> Response:
        """Take one action. One that the page does not accept spends a step and gives `valid` false."""
        asked = decode(await request.body(), StepRequest)
        progress = self._asks_for_progress(request)
        stored = await self._episodes.step(_API, request.path_params["id"], asked.action, asked.request_id)
        return json_reply(episode_reply(stored, progress))

    async def step_batch(self, request: Request) -> Response:
        """Take one action in each of several episodes. Each step succeeds or fails alone."""
        steps = decode(await request.body(), BatchRequest).steps
        if len({step.id for step in steps}) < len(steps):
            raise RefusalError(422, "An episode appears twice in this batch. Send its second step in the next one.")
        progress = self._asks_for_progress(request)
        results = await asyncio.gather(*(self._try_step(step, progress) for step in steps))
        return json_reply(BatchReply(results))

    async def branch(self, request: Request) -> Response:
        """Copy an episode that is not over. The copy has its own id, and goes its own way."""
        progress = self._asks_for_progress(request)
        copy = await self._episodes.branch(self._named_episode(request))
        return json_reply(episode_reply(copy, progress), 201)

    async def read(self, request: Request) -> Response:
        """Show an episode as it stands."""
        progress = self._asks_for_progress(request)
        return json_reply(episode_reply(self._named_episode(request), progress))

    async def close(self, request: Request) -> Response:
        """Remove an episode."""
        await self._episodes.close(_API, self._named_episode(request).id)
        return Response(status_code=204)

    async def list_tasks(self, request: Request) -> Response:
        """List the instructions of a split."""
        asked = convert(request.query_params, TasksRequest)
        if asked.task_index is None:
            indices = self._episodes.tasks(asked.split)
        else:
            indices = [self._episodes.check_task(asked.task_index, asked.split)]
        shown = indices[asked.offset : asked.offset + asked.limit]
        listed = [ListedTask(index, self._suite.tasks[index].instruction) for index in shown]
        return json_reply(TasksReply(len(indices), listed, is_consecutive_range(indices)))

    async def health(self, request: Request) -> Response:
        """Say which shop is served."""
        spec = self._suite.spec
        pack = self._suite.pack
        protocol = spec.evaluation_protocol
        health = HealthReply(
            status="ok",
            version=__version__,
            profile=pack.name if pack else None,
            is_sample=bool(pack and pack.info.is_sample),
            seed=spec.seed,
            tasks=len(self._episodes.tasks()),
            max_steps=self._episodes.rules().max_steps or 0,
            suite_max_steps=self._suite.max_steps,
            settings=self._episodes.hooks.identity,
            protocol=ServedProtocol(protocol.name, protocol.view, protocol.step_limit) if protocol else None,
            levels=spec.levels,
            kinds=spec.kinds,
            progress=self._episodes.config.progress,
        )
        return json_reply(health)

    async def metrics(self, request: Request) -> Response:
        """Count episodes and steps."""
        store = self._episodes.store
        metrics = MetricsReply(
            *store.counts(),
            max_episodes=store.max_episodes,
            worker=os.getpid(),
            worker_seconds=time.monotonic() - self._started,
            worker_cpu_seconds=time.process_time(),
        )
        return json_reply(metrics)

    async def document(self, request: Request) -> Response:
        """Give the OpenAPI document."""
        return json_reply(_openapi_document(self._operations, needs_token=bool(self._episodes.config.token)))

    def _named_episode(self, request: Request) -> StoredEpisode:
        return self._episodes.get(_API, request.path_params["id"])

    def _asks_for_progress(self, request: Request) -> bool:
        """Whether the request does. Call it before any change, so that a refused request makes none."""
        if not request.scope["query_string"] or not convert(request.query_params, ProgressRequest).progress:
            return False
        if not self._episodes.config.progress:
            raise RefusalError(403, "This server gives no progress, which tells of the goal. Start it with --progress.")
        return True

    async def _try_step(self, step: BatchStepRequest, progress: bool) -> BatchStepReply:
        try:
            stored = await self._episodes.step(_API, step.id, step.action, step.request_id)
            return BatchStepReply(200, episode_reply(stored, progress))
        except ShopfloorError as error:
            return BatchStepReply(status_of(error), error=str(error))


class _McpAddress:
    """The ASGI application behind each episode's MCP address."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stored = self._episodes.get(_API, scope["path_params"]["id"])
        # The SDK is an extra, and slow to import.
        from shopfloor.server.mcp import EpisodeServer

        async def step(action: str) -> Episode[Any]:
            stepped, _ = await self._episodes.step_or_stay(_API, stored.id, action)
            return stepped.episode

        await EpisodeServer(stored.episode, step)(scope, receive, send)


def new_episode(episodes: Episodes, asked: StartRequest) -> Episode[Any]:
    """The episode that a request asks for. It is not yet stored."""
    rules = episodes.rules(asked.max_steps, asked.observation_mode, asked.thoughts)
    task = episodes.pick_task(asked.task_index, asked.split, asked.seed)
    return Episode(episodes.suite, task, rules)


def episode_reply(stored: StoredEpisode, progress: bool = False) -> EpisodeReply:
    """What a client is told of an episode."""
    episode = stored.episode
    observation = episode.observation
    outcome = episode.suite.outcome(episode.state) if episode.over else None
    return EpisodeReply(
        id=stored.id,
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
        progress=episode.progress() if progress else msgspec.UNSET,
    )


def _by_method(handlers: dict[str, _Handler]) -> _Handler:
    """One handler for a path, so that a 405 lists all of its methods."""
    if len(handlers) == 1:
        return next(iter(handlers.values()))

    async def handle(request: Request) -> Response:
        method = "GET" if request.method == "HEAD" else request.method
        return await handlers[method](request)

    return handle


def _openapi_document(operations: Sequence[ApiOperation], *, needs_token: bool) -> dict[str, Any]:
    used = [ErrorReply, *(schema for each in operations for schema in (each.reply, each.body, each.query) if schema)]
    _, schemas = msgspec.json.schema_components(list(dict.fromkeys(used)), ref_template="#/components/schemas/{name}")
    take_an_id = [each.handler.__name__ for each in operations if "{id}" in each.path]
    links = {name: {"operationId": name, "parameters": {"id": "$response.body#/id"}} for name in take_an_id}
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        described = _describe_operation(operation, schemas, needs_token)
        if operation.status == HTTPStatus.CREATED:
            described["responses"]["201"]["links"] = links
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "shopfloor", "version": __version__, "description": "WebShop episodes over HTTP."},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if needs_token else [],
    }


def _describe_operation(operation: ApiOperation, schemas: dict[str, Any], needs_token: bool) -> dict[str, Any]:
    refusals = set(operation.refusals)
    if needs_token:
        refusals.add(401)
    if operation.body:
        refusals.update((400, 413, 422))
    responses = {str(operation.status): _describe_response(operation.status, operation.reply)}
    for status in sorted(refusals):
        responses[str(status)] = _describe_response(status, ErrorReply)
    fields = schemas[operation.query.__name__]["properties"] if operation.query else {}
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    described: dict[str, Any] = {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "parameters": [_ID, *parameters] if "{id}" in operation.path else parameters,
        "responses": responses,
    }
    if operation.body:
        required = bool(schemas[operation.body.__name__].get("required"))
        described["requestBody"] = {"required": required, "content": _describe_content(operation.body)}
    return described


def _describe_response(status: int, schema: type | None) -> dict[str, Any]:
    response: dict[str, Any] = {"description": HTTPStatus(status).phrase}
    if schema:
        response["content"] = _describe_content(schema)
    return response


def _describe_content(schema: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema.__name__}"}}}
