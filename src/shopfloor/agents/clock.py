"""An episode's clock, which whatever waits on the episode's behalf can read and stop, and a wait that Ctrl-C ends."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

# On Windows, Ctrl-C cannot end a wait that has no timeout.
SECONDS_BETWEEN_SIGNAL_CHECKS = 0.2

Value = TypeVar("Value")


class Clock:
    """Counts the seconds that an episode has used. What a failing service wastes is not among them."""

    def __init__(self, limit: float = math.inf, used: float = 0.0, *, times_models: bool = True) -> None:
        self._limit = limit
        self._used = used
        self._times_models = times_models
        self._since = time.monotonic()
        # An agent may have several requests under way, in several threads.
        self._pauses = 0
        self._lock = threading.RLock()

    @property
    def used(self) -> float:
        """The seconds counted so far."""
        with self._lock:
            return self._used + (0.0 if self._pauses else time.monotonic() - self._since)

    @property
    def left(self) -> float:
        """The seconds that remain of the episode's limit."""
        return max(0.0, self._limit - self.used)

    @property
    def runs_out_in(self) -> float:
        """The seconds from now until the limit is met, which is never while the clock is paused."""
        return math.inf if self._pauses else self.left

    def set_back(self, used: float) -> None:
        """Return to an earlier reading."""
        with self._lock:
            self._used = min(used, self.used)
            self._since = time.monotonic()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A block whose time is not counted."""
        self._add_pause(1)
        try:
            yield
        finally:
            self._add_pause(-1)

    def asking_model(self) -> AbstractContextManager[None]:
        """A block in which a backend works on a reply. Its time counts only if models are timed."""
        return nullcontext() if self._times_models else self.paused()

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """A block in which `current_clock` gives this clock."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _add_pause(self, count: int) -> None:
        with self._lock:
            self._used = self.used
            self._since = time.monotonic()
            self._pauses += count


_current: ContextVar[Clock | None] = ContextVar("clock", default=None)


def current_clock() -> Clock:
    """The clock of the episode that is being played. Outside a run, one with no limit."""
    return _current.get() or Clock()


def wait_for_result(future: Future[Value]) -> Value:
    """A future's result. Ctrl-C ends the wait on every platform."""
    while not future.done():
        wait([future], SECONDS_BETWEEN_SIGNAL_CHECKS)
    return future.result()
