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
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from shopfloor.agents.clock import SECONDS_BETWEEN_SIGNAL_CHECKS
from shopfloor.agents.errors import CrashError, describe_error

Value = TypeVar("Value")


def run_to_end(coroutine: Coroutine[Any, Any, Value]) -> Value:
    """Run a coroutine on a loop in another thread, since the caller's may have one running, as a notebook's does.

    Meanwhile the caller's thread makes the calls of `call_in_caller` and `post_to_caller`.
    """
    caller = _CallerThread()
    context = contextvars.copy_context()
    context.run(_caller.set, caller)
    with closing(caller), closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1, "shopfloor-loop") as pool:
        # The pool does not wait for a thread whose start Ctrl-C has interrupted, so its thread starts without the loop.
        pool.submit(lambda: None).result()
        task = context.run(loop.create_task, coroutine)
        try:
            return caller.serve_until(pool.submit(loop.run_until_complete, task))
        finally:
            # After Ctrl-C, leaving the block waits for the coroutine to clean up.
            loop.call_soon_threadsafe(task.cancel)


async def call_in_caller(function: Callable[..., object], *arguments: object) -> object:
    """Call a blocking function in the thread that waits in `run_to_end`. Cancelling the wait interrupts it."""
    return await _caller.get().call(partial(contextvars.copy_context().run, function, *arguments))


def post_to_caller(function: Callable[[], object]) -> None:
    """Have the thread that waits in `run_to_end` call a function soon. Outside a loop, it is called at once."""
    if caller := _caller.get(None):
        caller.post(function)
    else:
        function()


class _CallerThread:
    """The thread that started a run. What a user has bound to it, such as a database or a tracker, works only there."""

    def __init__(self) -> None:
        self._ident = threading.get_ident()
        # A posted function has no answer.
        self._calls: SimpleQueue[tuple[Callable[[], object], Future[object] | None]] = SimpleQueue()
        self._running: Future[object] | None = None
        self._lock = threading.Lock()

    def post(self, function: Callable[[], object]) -> None:
        self._calls.put((function, None))

    async def call(self, function: Callable[[], object]) -> object:
        answer: Future[object] = Future()
        self._calls.put((function, answer))
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            with self._lock:
                if not answer.cancel() and self._running is answer:
                    self._running = None
                    _interrupt(self._ident)
            raise

    def serve_until(self, ending: Future[Value]) -> Value:
        ending.add_done_callback(lambda _: self.post(lambda: None))
        while not ending.done():
            try:
                function, answer = self._calls.get(timeout=SECONDS_BETWEEN_SIGNAL_CHECKS)
            except Empty:
                continue
            if answer is None:
                function()
            else:
                self._answer(function, answer)
        return ending.result()

    def close(self) -> None:
        """Call the posted functions that are left."""
        while not self._calls.empty():
            function, answer = self._calls.get()
            if answer is None:
                function()

    def _answer(self, function: Callable[[], object], answer: Future[object]) -> None:
        # The lock keeps an interruption within this block.
        with suppress(_Stopped):
            try:
                with self._lock:
                    self._running = answer
                    is_wanted = answer.set_running_or_notify_cancel()
                if is_wanted:
                    _settle(answer, function, passing=KeyboardInterrupt)
            finally:
                with self._lock:
                    self._running = None


_caller: contextvars.ContextVar[_CallerThread] = contextvars.ContextVar("caller")


class _Stopped(BaseException):
    """Raised inside an agent whose episode is over. Its `except Exception` does not catch it."""


class AgentThread:
    """The thread in which a blocking agent plays one episode.

    Unlike a pool's thread it is a daemon, so an agent that never returns holds up neither the run nor the exit.
    """

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._answer: Future[object] = Future()

    def start(self, function: Callable[[], object]) -> asyncio.Future[object]:
        """Start the thread on a blocking function, and give its future value."""
        # Before the start, so that the loop has nothing left to do while the thread works.
        value = asyncio.wrap_future(self._answer)
        work = partial(contextvars.copy_context().run, function)
        self._thread = threading.Thread(target=self._run, args=[work], name="shopfloor-agent", daemon=True)
        self._thread.start()
        return value

    def close(self) -> None:
        """Interrupt the function, if it is still running."""
        if self._thread and self._thread.ident and self._answer.running():
            # An agent that computes for ever would take the time of every later episode.
            _interrupt(self._thread.ident)

    def _run(self, function: Callable[[], object]) -> None:
        with suppress(_Stopped):
            if self._answer.set_running_or_notify_cancel():
                _settle(self._answer, function)


def _interrupt(thread: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Stopped))


def _settle(answer: Future[object], function: Callable[[], object], passing: type[BaseException] = _Stopped) -> None:
    try:
        value = function()
    except (_Stopped, passing):
        raise
    except BaseException as error:
        # An event loop takes these for its own signals, and would stop or hang.
        is_signal = not isinstance(error, Exception) or isinstance(error, StopIteration)
        answer.set_exception(CrashError(describe_error(error)) if is_signal else error)
    else:
        answer.set_result(value)
