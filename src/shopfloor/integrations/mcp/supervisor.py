"""A script that runs one program, and leaves none of its processes behind.

Its arguments are the command. It ends the program when its own standard input closes, which happens however the run
ends, even by SIGKILL. It prints the program's exit status and output, or why it could not start. It imports nothing of
shopfloor, so that it starts quickly.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_END = 2.0
_KILLS = 5
# Of the program's output, this much is kept of the start, and as much of the end.
_KEPT_BYTES = 1 << 19
_CUT_WORD = re.compile(rb"\S{0,4096}")


class _Output:
    """The start and the end of what the program prints. It is in memory, since it may hold a key."""

    def __init__(self) -> None:
        self._start = b""
        self._end = b""
        self._size = 0

    def read_from(self, pipe: int) -> None:
        while block := os.read(pipe, 1 << 16):
            room = _KEPT_BYTES - len(self._start)
            self._start += block[:room]
            self._end = (self._end + block[room:])[-_KEPT_BYTES:]
            self._size += len(block)

    def text(self) -> str:
        kept = self._start + self._end
        if self._size > len(kept):
            # A key that is cut in two would not be recognised.
            start = _CUT_WORD.sub(b"", self._start[::-1], count=1)[::-1]
            end = _CUT_WORD.sub(b"", self._end, count=1)
            kept = start + f"\n[{self._size - len(start) - len(end):,} bytes left out]\n".encode() + end
        return kept.decode(errors="replace")


def main(*command: str) -> None:
    """Run the command until it or this script's input ends."""
    if sys.platform == "linux":
        # A process whose parent has ended becomes this one's child, even if it has left the group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ended = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    try:
        program = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
    except OSError as error:
        _report(error=str(error))
        return
    assert program.stdout is not None
    pipe = program.stdout.fileno()
    output = _Output()
    all_read = threading.Event()
    _set_after(lambda: output.read_from(pipe), all_read)
    _set_after(program.wait, ended)
    _set_after(lambda: os.read(0, 1), ended)
    ended.wait()
    status = program.returncode
    _end_descendants()
    if sys.platform != "win32":
        # Where orphans are not adopted, they are still in the program's group.
        with suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
    # An orphan that was not found may keep the pipe open.
    all_read.wait(_SECONDS_TO_END)
    _report(status=status, output=output.text())


def _report(**facts: object) -> None:
    # A run that was killed is not there to read it.
    with suppress(BrokenPipeError), open(1, "wb", closefd=False) as file:
        file.write(json.dumps(facts).encode())


def _set_after(wait: Callable[[], object], event: threading.Event) -> None:
    def run() -> None:
        wait()
        event.set()

    threading.Thread(target=run, daemon=True).start()


def _end_descendants() -> None:
    """Ask once, then kill, and more than once: a process may start another meanwhile."""
    for attempt in range(1 + _KILLS):
        end = psutil.Process.terminate if attempt == 0 else psutil.Process.kill
        processes = psutil.Process().children(recursive=True)
        if not processes:
            return
        for process in processes:
            with suppress(psutil.Error):
                end(process)
        psutil.wait_procs(processes, _SECONDS_TO_END)


if __name__ == "__main__":
    main(*sys.argv[1:])
