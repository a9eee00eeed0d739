"""Playing many episodes at once, on one event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from shopfloor.core.episode import Episode
from shopfloor.evaluation.agent_loop import AgentLoop, Job, Record, Stop
from shopfloor.evaluation.agents import make_agents
from shopfloor.evaluation.settings import RunSettings
from shopfloor.evaluation.threads import run_to_end
from shopfloor.evaluation.trajectory import Trajectory

# Plays a run's jobs in any order, and records each one's turns and then its trajectory. An error ends the call, and
# is raised.
Executor = Callable[[RunSettings, Iterator[Job], Record], None]


class Player:
    """Plays a run's episodes with its agent. `agent` is a user's own class or object, if it was given directly."""

    def __init__(self, settings: RunSettings, agent: object = None) -> None:
        self._settings = settings
        self._rules = settings.rules
        self._suite = settings.shop.open()
        self._agents = make_agents(settings, self._suite, agent)

    def play_all(self, jobs: Iterator[Job], record: Record, concurrency: int = 1) -> None:
        """Failures of the agent or the service are part of the record. Only what stops the whole run is raised."""
        # A local model answers one request at a time, and waiting for it would use up the others' time.
        run_to_end(self._play_all(jobs, record, 1 if self._settings.agent.kind == "local" else concurrency))

    async def _play_all(self, jobs: Iterator[Job], record: Record, concurrency: int) -> None:
        async with self._agents.connected():
            await play_jobs(self._play, jobs, record, concurrency)

    async def _play(self, job: Job, stop: Stop) -> Trajectory:
        episode = Episode(self._suite, job.task, self._rules)
        return await AgentLoop(self._settings, episode, job, stop).run(self._agents.new())


async def play_jobs(
    play: Callable[[Job, Stop], Awaitable[Trajectory]], jobs: Iterator[Job], record: Record, concurrency: int
) -> None:
    """Play this many jobs at once, until they run out or the run stops. The reason for a stop is raised."""
    stop = Stop(record)

    async def work() -> None:
        while not stop.error and (job := next(jobs, None)):
            stop.record(await play(job, stop))
            # An agent that never waits would leave no moment at which to cancel the run.
            await asyncio.sleep(0)

    workers = [asyncio.create_task(work()) for _ in range(concurrency)]
    everyone = asyncio.gather(*workers)
    endings: list[asyncio.Future[Any]] = [everyone, stop.overdue]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(everyone, *workers, return_exceptions=True)
    if stop.error:
        raise stop.error
    everyone.result()
