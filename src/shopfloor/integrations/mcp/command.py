"""`shopfloor run --command`: a run whose agent is a program that speaks MCP."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from socket import socket

from shopfloor.errors import require_extra
from shopfloor.evaluation.agent_loop import Job, Record, RunStop
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.runner import play_jobs
from shopfloor.evaluation.threads import run_to_end
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.mcp.program import ProgramEpisode

require_extra("psutil", "mcp")

import uvicorn  # noqa: E402
from starlette.responses import JSONResponse  # noqa: E402
from starlette.types import Receive, Scope, Send  # noqa: E402

from shopfloor.server.serve import address_of, listen, uvicorn_config  # noqa: E402


@dataclass(frozen=True)
class CommandExecutor:
    """Plays a run's episodes, each with a new start of the agent's program. `folder` is the run's."""

    folder: Path
    concurrency: int = 1

    def __call__(self, config: RunConfig, jobs: Iterator[Job], record: Record) -> None:
        """Play the jobs, and hand each trajectory to `record`."""
        with listen("127.0.0.1", 0) as listener:
            run_to_end(_Programs(config, self.folder, listener).play_all(jobs, record, self.concurrency))


class _Programs:
    """The running programs, and their server. It has a secret address for each episode, and nothing else to reach."""

    def __init__(self, config: RunConfig, folder: Path, listener: socket) -> None:
        self._config = config
        self._folder = folder
        self._listener = listener
        self._running: dict[str, tuple[ProgramEpisode, asyncio.Task[Trajectory]]] = {}

    async def play_all(self, jobs: Iterator[Job], record: Record, concurrency: int) -> None:
        """Serve while the jobs are played, and leave no program running."""
        server = uvicorn.Server(uvicorn_config(lambda: self))
        serving = asyncio.create_task(server.serve([self._listener]))
        try:
            await play_jobs(self._play, jobs, record, concurrency)
        finally:
            for episode, _ in self._running.values():
                episode.stop()
            await asyncio.gather(*(playing for _, playing in self._running.values()), return_exceptions=True)
            server.should_exit = True
            await serving

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        if running := self._running.get(scope["path"].rstrip("/")):
            episode, _ = running
            await episode.answer(scope, receive, send)
        else:
            await JSONResponse({"error": "There is no such episode."}, 404)(scope, receive, send)

    async def _play(self, job: Job, stop: RunStop) -> Trajectory:
        path = f"/{secrets.token_urlsafe(18)}/mcp"
        episode = ProgramEpisode(self._config, job, stop.record, self._folder)
        playing = asyncio.create_task(episode.play(address_of(self._listener) + path))
        self._running[path] = episode, playing
        # A cancelled wait leaves the episode to `play_all`, which sees its processes end.
        await asyncio.wait([playing])
        del self._running[path]
        return playing.result()
