"""`shopfloor mcp`: one episode on standard input and output."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock

from shopfloor.core.episode import Episode
from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.result_files import write_result_files
from shopfloor.evaluation.run import read_run
from shopfloor.server.mcp import EpisodeServer

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_USAGE_ERROR_STATUS = 2


class StdioEpisode:
    """An episode that is served until its client hangs up. With `output`, it is added to the run in that folder."""

    def __init__(self, episode: Episode[Any], output: Path | None = None) -> None:
        self._episode = episode
        self._server = EpisodeServer(episode, self._step).server
        self._log = RunLog(output, episode.suite, "mcp") if output else None
        self._began = time.perf_counter()
        self._actions: list[str] = []
        self._saved_actions = 0
        self._trial: int | None = None
        self._exit_status = 0

    async def serve(self) -> int:
        """Serve until the client hangs up, and give the exit status. That is not 0 if the run refused the episode."""
        from mcp.server.stdio import stdio_server

        loop = asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(self._stop, number))
        async with stdio_server() as (reading, writing):
            with redirect_stdout(sys.stderr):
                try:
                    await self._server.run(reading, writing, self._server.create_initialization_options())
                finally:
                    self._save()
        return self._exit_status

    async def _step(self, action: str) -> Episode[Any]:
        self._episode.step(action)
        self._actions.append(action)
        # A client may kill its server outright. The first record then still counts the episode, as one that was left.
        if self._trial is None or self._episode.over:
            self._save()
        return self._episode

    def _stop(self, number: int) -> None:
        self._save()
        # The thread that reads standard input cannot be cancelled, and would hold up an ordinary exit.
        os._exit(128 + number)

    def _save(self) -> None:
        if self._log is None or self._saved_actions == len(self._actions):
            return
        try:
            self._record(self._log)
        except UsageError as error:
            # At once, since a client may kill its server; and not as a tool's error, which would show the reward.
            print(f"Error: {error}", file=sys.stderr, flush=True)
            self._log = None
            self._exit_status = _USAGE_ERROR_STATUS

    def _record(self, log: RunLog) -> None:
        """A later record of a trial replaces the earlier."""
        task = self._episode.task
        milliseconds = (time.perf_counter() - self._began) * 1000
        # Other servers may write to the same folder.
        with FileLock(log.folder.path / ".results"):
            trial = self._trial or 1 + len(log.folder.read_trajectories().where(lambda each: each.task == task))
            log.record(task, self._actions, rules=self._episode.rules, trial=trial, duration_ms=milliseconds)
            self._trial = trial
            self._saved_actions = len(self._actions)
            write_result_files(read_run(log.folder.path))
