"""The mock agent, but an episode's second turn waits until the test opens a gate. It notes where it runs."""

import json
import os
import time
from pathlib import Path

from shopfloor.agents.scripted import MockAgent

# The tests write a folder's path here.
MEETING = Path("MEETING_FOLDER")


class Gated(MockAgent):
    def act(self, observation):
        if observation.turn == 1:
            node = Path(os.environ["SHOPFLOOR_HOME"]).name
            with (MEETING / "begun").open("a") as file:
                file.write(json.dumps([node, observation.task, os.getpid()]) + "\n")
            while not (MEETING / "open").exists():
                time.sleep(0.05)
        return super().act(observation)


class Crashing:
    def act(self, observation):
        os._exit(1)
