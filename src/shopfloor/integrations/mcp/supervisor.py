"""A script that runs one program, and leaves none of its processes behind.

Its arguments are a file for the program's output, and the command. It ends the program when its own standard input
closes, which happens however the run ends, even by SIGKILL. It prints the program's exit status, or why it could not
start. It imports nothing of shopfloor, so that it starts quickly.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_END = 2.0
_KILLS = 5


def main(output: str, *command: str) -> None:
    """Run the command with its output in a file, until it or this script's input ends."""
    if sys.platform == "linux":
        # A process whose parent has ended becomes this one's child, even if it has left the group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ended = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    try:
        with Path(output).open("wb") as file:
            program = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
    except OSError as error:
        _report(error=str(error))
        return
    _set_after(program.wait, ended)
    _set_after(lambda: os.read(0, 1), ended)
    ended.wait()
    status = program.returncode
    _end_descendants()
    if sys.platform != "win32":
        # Where orphans are not adopted, they are still in the program's group.
        with suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
    _report(status=status)


def _report(**facts: object) -> None:
    # A run that was killed is not there to read it.
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(facts).encode())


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
