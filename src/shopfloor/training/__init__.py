"""The learned baselines, trained by imitation and by policy gradient.

`loop.py` is the one training loop. What is particular to a policy is in that policy's own folder.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shopfloor.agents.agent import Agent

__all__ = ["checkpoint_agent"]


def checkpoint_agent(path: str | os.PathLike[str]) -> Agent:
    """The agent of a checkpoint's file, or of the folder that `shopfloor train` wrote.

    The feature policy needs the `train` extra, and the paper's the `local` extra.
    """
    from shopfloor.training.agents import agent_of_checkpoint
    from shopfloor.training.checkpoint import read_checkpoint

    return agent_of_checkpoint(read_checkpoint(path))
