"""Another process that plays episodes. The model clients spend too much CPU on a request for one to keep up."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from shopfloor.errors import ShopfloorError
from shopfloor.evaluation.episode import Episode
from shopfloor.evaluation.playing import forget_prepared, play_episode, prepare
from shopfloor.evaluation.settings import RunSettings
from shopfloor.search import tokenizer

# Plays a task's trial.
Player = Callable[[int, int], Episode]


@contextmanager
def side_process(settings: RunSettings, players: int) -> Iterator[list[Player]]:
    """Each player is for one thread. The process ends with the block, or with this process."""
    context: Any = multiprocessing.get_context("spawn")
    # A fork has the client library loaded, which takes a second, but is safe only where no other thread holds a lock.
    if sys.platform == "linux" and threading.active_count() == 1:
        prepare(settings)
        tokenizer.compile_ahead()
        context = multiprocessing.get_context("fork")
    ours, theirs = zip(*(context.Pipe() for _ in range(players)), strict=True)
    process = context.Process(target=_serve, args=(settings, theirs), daemon=True)
    with _deaf_to_ctrl_c():
        process.start()
    try:
        for pipe in theirs:
            pipe.close()
        yield [partial(_ask, pipe) for pipe in ours]
    finally:
        process.kill()
        process.join()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process started here inherits that, and leaves it to this one to stop the run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _ask(pipe: Any, task: int, trial: int) -> Episode:
    try:
        pipe.send((task, trial))
        answer: Episode | Exception = pipe.recv()
    except (EOFError, OSError) as error:
        raise ShopfloorError("A process of this run was killed, perhaps for lack of memory. Use --resume.") from error
    if isinstance(answer, Exception):
        raise answer
    return answer


def _serve(settings: RunSettings, pipes: Sequence[Any]) -> None:
    # A fork must use neither its parent's connections nor its progress bar.
    forget_prepared()
    sys.stderr = sys.__stderr__
    for pipe in pipes:
        threading.Thread(target=_answer, args=(settings, pipe), daemon=True).start()
    if parent := multiprocessing.parent_process():
        parent.join()
    # Nobody is left to record the episodes under way, so they must spend no more tokens.
    os._exit(1)


def _answer(settings: RunSettings, pipe: Any) -> None:
    with suppress(EOFError, OSError), pipe:
        while job := pipe.recv():
            try:
                pipe.send(play_episode(settings, *job))
            except Exception as error:
                pipe.send(error)
