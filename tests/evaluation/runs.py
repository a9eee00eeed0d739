"""Making and editing runs, for the tests of all that reads them."""

import json
import subprocess
import sys
import time

from shopfloor import evaluate
from shopfloor.evaluation.run import open_run

_TIMINGS = ("duration_ms", "average_duration_ms", "timestamp")


def play(folder, *, concurrency=1, resume=False, **options):
    """What `shopfloor run` does, in this process. By default, on the sample's first three tasks."""
    defaults = {} if resume else {"max_tasks": 3}
    return evaluate(**defaults | options, output=folder, resume=resume, concurrency=concurrency, quiet=True)


def play_model(folder, service, provider="openai", **options):
    return play(folder, **{"model": "tiny"} | options, provider=provider, base_url=f"{service.address}/v1")


def start_and_wait(arguments, is_far_enough):
    command = [sys.executable, "-m", "shopfloor", "run", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 240
    while not is_far_enough() and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.01)
    return process


def actions(episode):
    return [step.action for step in episode.steps]


def played(run):
    return [(each.task, each.ended, each.actions, each.result) for each in run.trajectories]


def untimed(path):
    """A JSON file without what depends on the clock."""
    return json.loads(path.read_text(), object_hook=lambda each: {k: v for k, v in each.items() if k not in _TIMINGS})


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def edit_first_episode(folder, edit):
    episodes = read_lines(folder / "episodes.jsonl")
    edit(episodes[0])
    (folder / "episodes.jsonl").write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))


def keep_episodes(folder, count):
    """The run as a kill after its first episodes would have left it."""
    path = folder / "episodes.jsonl"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))
    return open_run(folder)
