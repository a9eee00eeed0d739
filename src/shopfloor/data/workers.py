"""Mapping over a stream in other processes, in order and with bounded memory."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import TypeVar

from shopfloor.errors import ShopfloorError

Input = TypeVar("Input")
Output = TypeVar("Output")

# One reader cannot keep more busy, and each worker takes a few hundred megabytes.
_MOST_DEFAULT_WORKERS = 8
# A batch makes many objects and few cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def default_workers() -> int:
    """The number of worker processes when none is named: one for each core, up to a limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_WORKERS)


def ordered_map(function: Callable[[Input], Output], items: Iterable[Input], workers: int) -> Iterator[Output]:
    """`map` in worker processes, which reads only a few items ahead. One worker, or one item, starts no process."""
    stream = iter(items)
    first = list(islice(stream, 2))
    if workers == 1 or len(first) < 2:
        yield from map(function, chain(first, stream))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_parent)
    pending: deque[Future[Output]] = deque()
    try:
        for item in chain(first, stream):
            pending.append(pool.submit(function, item))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise ShopfloorError("A worker process died, perhaps out of memory. Try again with fewer --workers.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Set up a worker: it leaves Ctrl-C to the parent, and does not outlive one that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
