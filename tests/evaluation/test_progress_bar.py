"""The live bar, in a real terminal."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from tests.agents.services import shopper
from tests.support import needs


def test_the_bar_shows_each_finished_episode_while_the_next_one_waits(tmp_path, service):
    needs("openai")
    screen, terminal = pytest.importorskip("pty").openpty()
    seen, shown = threading.Event(), b""

    def policy(request):
        if len(service.requests) == 7:
            assert seen.wait(60)
        return shopper(request)

    service.policy = policy
    flags = ["--model", "tiny", "--base-url", service.address, "--max-tasks", "3", "--retries", "0", tmp_path]
    command, environment = [sys.executable, "-m", "shopfloor", "run", *flags], {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | environment) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reading:
            while part := reading.read(4096):
                shown += part
                if b"2/3" in shown:
                    seen.set()
    assert process.returncode == 0
    assert [text in shown for text in (b"0/3", b"2/3", b"3/3", b"SR", b"108 tokens")] == [True] * 5
    assert b"Score" not in shown.partition(b"1/3")[0].partition(b"2/3")[0]
