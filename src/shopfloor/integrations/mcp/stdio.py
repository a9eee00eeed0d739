"""`shopfloor mcp`: one episode on standard input and output."""

from __future__ import annotations

import asyncio
import os
import secrets
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from shopfloor.core.episode import Episode
from shopfloor.errors import DataError, ShopfloorError, UsageError
from shopfloor.evaluation.log_files import AnsweredCall, OpenEpisode
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.server.mcp import EpisodeServer
from shopfloor.storage.redaction import redacted

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_NOT_RECORDED = "This call was not carried out, because the episode can no longer be recorded. Stop here."


class StdioEpisode:
    """An episode that is served until its client hangs up. With `output`, it is added to the run in that folder.

    A client may kill its server outright, so each call is written to the open episode's file before it is answered.
    """

    def __init__(self, episode: Episode[Any], output: Path | None = None) -> None:
        self._episode = episode
        self._server = EpisodeServer(episode, self._step).server
        self._server.middleware.append(self._note_request)
        self._log = RunLog(output, episode.suite, "mcp") if output else None
        self._session = f"mcp:{secrets.token_hex(8)}"
        self._began = time.perf_counter()
        self._actions: list[str] = []
        self._is_shown = False
        self._is_saved = False
        self._exit_status = 0

    async def serve(self) -> int:
        """Serve until the client hangs up, and give the exit status. That is not 0 if the episode is not recorded."""
        from mcp.server.stdio import stdio_server

        loop = asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(self._stop, number))
        if self._log:
            self._log.begin(OpenEpisode(self._session, self._episode.task, self._episode.rules))
        async with stdio_server() as (reading, writing):
            with redirect_stdout(sys.stderr):
                try:
                    await self._server.run(reading, writing, self._server.create_initialization_options())
                finally:
                    self._save()
        return self._exit_status

    async def _note_request(self, ctx: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """The task is in the server's instructions, so the first reply shows it."""
        self._is_shown = True
        return await call_next(ctx)

    async def _step(self, action: str) -> Episode[Any]:
        stepped = self._episode.fork()
        stepped.step(action)
        if self._log and not self._exit_status:
            self._write(self._log, lambda log: log.files.add_call(self._session, AnsweredCall(action, self._seconds)))
        if self._exit_status:
            raise DataError(_NOT_RECORDED)
        self._episode = stepped
        self._actions.append(action)
        if self._episode.over:
            self._save()
        return self._episode

    def _stop(self, number: int) -> None:
        self._save()
        # The thread that reads standard input cannot be cancelled, and would hold up an ordinary exit.
        os._exit(128 + number)

    def _save(self) -> None:
        # After a failure the episode stays open, with its calls.
        if self._log and not self._is_saved and not self._exit_status:
            self._is_saved = True
            self._write(self._log, self._record)

    def _record(self, log: RunLog) -> None:
        episode = self._episode
        if self._is_shown:
            log.record(
                episode.task,
                self._actions,
                rules=episode.rules,
                session=self._session,
                duration_ms=self._seconds * 1000,
            )
        log.files.end(self._session)

    def _write(self, log: RunLog, change: Callable[[RunLog], None]) -> None:
        """Change the log. A failure is printed at once, and not sent to the client, to whom it may show the reward."""
        try:
            with log.folder.ending():
                if not log.files.is_open(self._session):
                    raise UsageError(f"This episode is no longer open in {log.folder.path}. Start another.")
                change(log)
        except ShopfloorError as error:
            self._fail(str(error), 2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            self._fail(
                f"{log.folder.path} cannot be written: {error}. Check its rights and the free disk. The answered "
                "calls are kept, and `shopfloor report --close-open` scores them.",
                1,
            )

    def _fail(self, message: str, status: int) -> None:
        print(redacted(f"Error: {message}"), file=sys.stderr, flush=True)
        self._exit_status = status

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._began
