"""Running one measurement in a process of its own, so that no cache holds its answers."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


class Measured(NamedTuple):
    seconds: float
    # The largest sum of resident memory over the process and its children, sampled five times a second.
    peak_mb: float
    output: str

    @property
    def result(self):
        return json.loads(self.output.splitlines()[-1])


def measure(command, *, env=None, cwd=ROOT, sample_memory=False):
    """Run a command to its end. Sampling its memory takes CPU time from it, so `peak_mb` is 0 unless you ask."""
    command = [str(part) for part in command]
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    # Both shops start from bytecode, as an installed package does.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    peak = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment, cwd=cwd, stdout=output, stderr=errors)
        while sample_memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        process.wait()
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed with status {process.returncode}:\n{errors.read()[-3000:]}")
        return Measured(seconds, peak / 1e6, output.read())


@contextmanager
def serving(*command, **options):
    """A server's process, with the `port` that it printed. It is killed at the end."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            ports = (int(found[1]) for line in server.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            server.port = next(ports, None) or sys.exit(f"{command[0]} did not start its server.")
            yield server
        finally:
            server.kill()


def cpu_seconds():
    """The CPU time so far of this process and of all that it has started, whether they still run or not."""
    seconds = time.process_time() + sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def size_mb(*paths):
    files = (file for path in paths for file in ([path] if path.is_file() else path.rglob("*")))
    return sum(file.stat().st_size for file in files) / 1e6
