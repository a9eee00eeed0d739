"""Agents that learn, as users write them."""

import asyncio
import hashlib
import json
import os
import signal
import sqlite3
import sys
import threading

from shopfloor import evaluate
from shopfloor.agents import SamplingParams
from shopfloor.agents.models.remote import RemoteBackend

SHIP = json.dumps({"name": "ship", "arguments": {}})


def pack_crate(observation, count):
    """The next action of the toy suite's task, by an agent that takes `count` for the number that is asked."""
    fruit = observation.instruction.rstrip(".").split()[-1]
    return SHIP if observation.turn else json.dumps({"name": "add", "arguments": {"fruit": fruit, "count": count}})


class Improving:
    """It learns nothing. It solves task n in trial n % 4 + 1, and in no other."""

    def act(self, observation):
        asked = int(observation.instruction.split()[-2])
        return pack_crate(observation, asked if observation.trial == observation.task % 4 + 1 else 1)


class Forgetful:
    """Each of its actions depends on every earlier turn and outcome, in their order. It cannot save them."""

    def __init__(self):
        self.log = []

    def act(self, observation):
        self.log.append(observation.text)
        return pack_crate(observation, 2 + hashlib.sha256(json.dumps(self.log).encode()).digest()[0] % 2)

    def on_episode_end(self, outcome):
        self.log.append([outcome.task, outcome.trial, outcome.reward, outcome.feedback])


class Chained(Forgetful):
    def state_dict(self):
        return {"log": self.log}

    def load_state_dict(self, state):
        self.log = state["log"]


class Awaited(Chained):
    async def act(self, observation):
        await asyncio.sleep(0)
        return super().act(observation)

    async def on_episode_end(self, outcome):
        await asyncio.sleep(0)
        super().on_episode_end(outcome)


class HalfAwaited(Chained):
    async def on_episode_end(self, outcome):
        await asyncio.sleep(0)
        super().on_episode_end(outcome)


class InDatabase(Chained):
    """Each of its methods works only in the thread that made it."""

    def __init__(self):
        super().__init__()
        self.database = sqlite3.connect(":memory:")

    def __getattribute__(self, name):
        if name == "log":
            self.database.execute("select 1")
        return super().__getattribute__(name)


class Reflecting(Chained):
    """It asks a model once at the end of each episode."""

    def __init__(self, address):
        super().__init__()
        self.backend = RemoteBackend("openrouter", "deepseek/tiny", None, f"{address}/v1", max_retries=0, timeout=60)

    def on_episode_end(self, outcome):
        super().on_episode_end(outcome)
        self.backend.complete([{"role": "user", "content": outcome.feedback}], SamplingParams())


def play_until_killed(folder, lines, settings):
    """Resume a run of `Chained`, and die by SIGKILL after this many lines of the code that plays and saves it."""
    files = ("learners.py", "learner.py", "learner_file.py", "run_writer.py", "episodes_file.py", "journal.py")
    left = [lines]

    def count(frame, event, _):
        left[0] -= event == "line"
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    def trace(frame, *_):
        is_saving = frame.f_code.co_name in ("replacing", "_begin")
        return count if is_saving or frame.f_code.co_filename.endswith(files) else None

    threading.settrace(trace)
    sys.settrace(trace)
    evaluate(Chained, output=folder, resume=True, quiet=True, **settings)
    sys.settrace(None)
    return lines - left[0]
