"""The original's settings and helpers that callers import."""

from __future__ import annotations

import logging
import os
import random
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from web_agent_site._notices import watch_module

__all__ = [
    "DEBUG_PROD_SIZE",
    "DEFAULT_ATTR_PATH",
    "DEFAULT_FILE_PATH",
    "HUMAN_ATTR_PATH",
    "random_idx",
    "setup_logger",
]

# Empty means the default pack, and the files beside the product file.
DEFAULT_FILE_PATH = DEFAULT_ATTR_PATH = HUMAN_ATTR_PATH = ""
DEBUG_PROD_SIZE: int | None = None


def random_idx(cum_weights: Sequence[float]) -> int:
    """An index drawn from the global generator. Like the original's, it is one too high, and so never 0."""
    last = len(cum_weights) - 2
    return min(last, bisect_right(cum_weights, random.uniform(0, cum_weights[-1])))


def setup_logger(session_id: str, user_log_dir: str | os.PathLike[str]) -> logging.Logger:
    """A logger that writes each message as a line of a new SESSION_ID.jsonl in the folder."""
    logger = logging.getLogger(session_id)
    logger.addHandler(logging.FileHandler(Path(user_log_dir, f"{session_id}.jsonl"), "w", "utf-8"))
    logger.setLevel(logging.INFO)
    return logger


watch_module(__name__)
