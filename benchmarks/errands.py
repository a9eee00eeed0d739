"""The costs of the errands suite: drawing a task, a cold start, steps, and memory over many episodes."""

import argparse
import json
import sys
import time
from statistics import median

from benchmarks.measuring import measure
from benchmarks.replay import private_mb
from shopfloor import Episode, ShopSpec
from shopfloor.suites.errands.generator.levels import TWINS

FIRST_OBSERVATION = "import shopfloor as s; print(s.Episode(s.ShopSpec('errands').open(), 16).observation.text)"
SHORT_EPISODE = [
    '{"name": "search_catalog", "arguments": {"catalog": {}}}',
    '{"name": "finish", "arguments": {"outcome": "cannot_be_met", "topic": "budget"}}',
]


def drawing_ms(suite):
    """The time to draw each test set. Twins are drawn together, so the first of a set pays for all four."""
    seconds = []
    for task in suite.split("test")[::TWINS]:
        began = time.perf_counter()
        assert suite.tasks[task].instruction
        seconds.append(time.perf_counter() - began)
    milliseconds = sorted(1e3 * each for each in seconds)
    return {"median": median(milliseconds), "95th percentile": milliseconds[-7], "most": milliseconds[-1]}


def steps_per_second(suite):
    """The speed of stepping through the oracle's actions."""
    steps = 0
    seconds = 0.0
    for task in suite.split("test")[::TWINS]:
        episode = Episode(suite, task)
        actions = suite.oracle(task)
        began = time.perf_counter()
        for action in actions:
            episode.step(action)
        seconds += time.perf_counter() - began
        steps += len(actions)
    return steps / seconds


def memory_mb(suite, episodes):
    """Private memory after each fifth of the episodes. Each task is played five times, as a trainer's group would."""
    tasks = suite.split("train")
    memory = []
    for number in range(episodes):
        episode = Episode(suite, tasks[number // 5 % len(tasks)])
        for action in SHORT_EPISODE:
            episode.step(action)
        if (number + 1) % (episodes // 5) == 0:
            memory.append(round(private_mb(), 1))
    return memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000)
    episodes = parser.parse_args().episodes
    errands = ShopSpec("errands").open()
    results = {
        "drawing_a_set_ms": drawing_ms(errands),
        "cold_start_s": median(measure([sys.executable, "-c", FIRST_OBSERVATION]).seconds for _ in range(3)),
        "steps_per_s": steps_per_second(errands),
        "private_mb": memory_mb(errands, episodes),
    }
    print(json.dumps(results, indent=1))
