"""Where blocking code meets the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import ctypes
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from shopfloor.agents.clock import wait_for_result
from shopfloor.agents.errors import CrashError, describe_error

Value = TypeVar("Value")


def run_to_end(coroutine: Coroutine[Any, Any, Value]) -> Value:
    """Run a coroutine on a loop in another thread, since the caller's may have one running, as a notebook's does."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1, "shopfloor-loop") as pool:
        task = loop.create_task(coroutine)
        try:
            return wait_for_result(pool.submit(loop.run_until_complete, task))
        finally:
            # After Ctrl-C, leaving the block waits for the coroutine to clean up.
            loop.call_soon_threadsafe(task.cancel)


class _Stopped(BaseException):
    """Raised inside an agent whose episode is over. Its `except Exception` does not catch it."""


class AgentThread:
    """The thread in which a blocking agent plays one episode. It starts with the first call.

    Unlike a pool's thread it is a daemon, so an agent that never returns holds up neither the run nor the exit.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], object], Future[object]] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._answer: Future[object] | None = None

    async def call(self, function: Callable[..., object], *arguments: object) -> object:
        """Call a blocking function in the thread, and wait for its value."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="shopfloor-agent", daemon=True)
            self._thread.start()
        self._answer = Future()
        self._calls.put((partial(contextvars.copy_context().run, function, *arguments), self._answer))
        return await asyncio.wrap_future(self._answer)

    def close(self) -> None:
        """End the thread, and interrupt any call that is still running."""
        self._calls.put(None)
        if self._thread and self._thread.ident and self._answer and self._answer.running():
            # An agent that computes for ever would take the time of every later episode.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread.ident), ctypes.py_object(_Stopped))

    def _serve(self) -> None:
        with suppress(_Stopped):
            for function, answer in iter(self._calls.get, None):
                if answer.set_running_or_notify_cancel():
                    _settle(answer, function)


def _settle(answer: Future[object], function: Callable[[], object]) -> None:
    try:
        value = function()
    except _Stopped:
        raise
    except BaseException as error:
        # An event loop takes these for its own signals, and would stop or hang.
        is_signal = not isinstance(error, Exception) or isinstance(error, StopIteration)
        answer.set_exception(CrashError(describe_error(error)) if is_signal else error)
    else:
        answer.set_result(value)
