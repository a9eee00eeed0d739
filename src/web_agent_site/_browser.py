"""The original's `SimBrowser`, as far as forks read it."""

from __future__ import annotations

from typing import NoReturn

from shopfloor.errors import UsageError
from web_agent_site._session import DropInSession


def _refuse(browser: SimBrowser, value: object) -> NoReturn:
    raise UsageError("env.browser only reports the page. Move with step(), and branch with copy.deepcopy(env).")


class SimBrowser:
    """The page of an env's current episode."""

    episode: DropInSession

    current_url = property(lambda self: self.episode.page().url, _refuse, doc="The page's address.")
    page_source = property(lambda self: self.episode.page().html, _refuse, doc="The page's HTML.")
    session_id = property(lambda self: self.episode.state.session, _refuse, doc="The episode's name.")
