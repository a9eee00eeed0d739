"""Choosing the catalogue."""

from __future__ import annotations

from shopfloor.data.locate import FETCHED_PROFILES
from shopfloor.errors import require_choice
from web_agent_site._notices import watch_module
from web_agent_site.utils import DEFAULT_FILE_PATH
from webshop_minimal.env import SimServer

__all__ = ["DEFAULT_FILE_PATH", "init_basedir"]


def init_basedir(dataset: str = "small") -> None:
    """Pick the profile, `small` or `full`, of the envs that are made from now on without a `file_path`."""
    SimServer._default_profile = require_choice("data set", dataset, FETCHED_PROFILES)


watch_module(__name__)
