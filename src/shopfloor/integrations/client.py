"""A Gymnasium environment whose shop is a `shopfloor serve` elsewhere. It needs no extra and no pack."""

from __future__ import annotations

import copy
import operator
import os
import secrets
import time
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlencode

import gymnasium
import httpx

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.page import OBSERVATION_MODES
from shopfloor.core.rules import THOUGHTS
from shopfloor.core.settings import is_whole_number, require_count
from shopfloor.errors import ShopfloorError, TaskIndexError, UsageError, require_choice
from shopfloor.integrations.arguments import read_options, read_seed
from shopfloor.integrations.gymnasium.env import GYMNASIUM_RULES, AnyString

__all__ = ["RemoteEnv", "ServerError"]

_FIRST_PAUSE_SECONDS = 0.05
_PASSING_FAULTS = (502, 503, 504)


class ServerError(ShopfloorError):
    """A request that was refused, with its HTTP `status`; or None there, if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RemoteEnv(gymnasium.Env[str, str]):
    """Gives what `WebShop-v0` gives on the same shop. A step that gets no answer is sent again, and counts once."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:3000",
        *,
        token: str | None = None,
        split: str = "all",
        observation_mode: str = "text",
        max_steps: int | None = None,
        thoughts: str = "invalid",
        timeout: float = 60.0,
        retries: int = 7,
    ) -> None:
        self.observation_mode = require_choice("observation mode", observation_mode, (*OBSERVATION_MODES, "react"))
        self.thoughts = require_choice("rule for thoughts", thoughts, THOUGHTS)
        self.observation_space = AnyString()
        self.action_space = AnyString()
        self._episode: dict[str, Any] | None = None
        self._server = _Server(url, token or os.environ.get("SHOPFLOOR_TOKEN"), timeout, retries)
        listed = self._server.call("GET", f"/api/tasks?{urlencode({'split': split, 'limit': 1})}")
        first = listed["tasks"][0]["index"]
        self.task_indices = range(first, first + listed["total"])
        if max_steps is None:
            max_steps = self._server.call("GET", "/api/health")["suite_max_steps"] or GYMNASIUM_RULES.max_steps
        self.max_steps = require_count("max_steps", max_steps)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start on `options["task_index"]`, or else on a task of the split, each as likely as another."""
        task, allowed = read_options(options, "task_index").get("task_index"), self.task_indices
        if task is not None and not (is_whole_number(task) and operator.index(task) in allowed):
            raise TaskIndexError(
                f"There is no task {task!r} in this env's split. Use a whole number from {allowed[0]} to {allowed[-1]}."
            )
        super().reset(seed=read_seed(seed))
        index = allowed[int(self.np_random.integers(len(allowed)))] if task is None else operator.index(task)
        self._close_episode()
        rules = {"observation_mode": self.observation_mode, "max_steps": self.max_steps, "thoughts": self.thoughts}
        self._episode = episode = self._server.call("POST", "/api/episodes", {"task_index": index, **rules})
        return episode["observation"], _info(episode)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Once the episode is over, every action is invalid and earns nothing."""
        episode = self._current()
        if episode["terminated"] or episode["truncated"]:
            episode = episode | {"valid": False, "reward": 0.0}
        else:
            asked = {"action": _sendable(action), "request_id": secrets.token_urlsafe(12)}
            self._episode = episode = self._server.call("POST", f"/api/episodes/{episode['id']}/step", asked)
        return episode["observation"], episode["reward"], episode["terminated"], episode["truncated"], _info(episode)

    def branch(self) -> RemoteEnv:
        """Another env, on a copy of this episode."""
        other = copy.deepcopy(self)
        other._episode = self._server.call("POST", f"/api/episodes/{self._current()['id']}/branch")
        return other

    def close(self) -> None:
        self._close_episode()

    def _current(self) -> dict[str, Any]:
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset() first.")
        return self._episode

    def _close_episode(self) -> None:
        episode, self._episode = self._episode, None
        if episode:
            # An episode that cannot be closed expires.
            with suppress(ServerError):
                self._server.call("DELETE", f"/api/episodes/{episode['id']}", retry=False)


def _sendable(action: object) -> str:
    """What JSON in UTF-8 cannot carry, or the server would refuse, becomes an action that is just as invalid."""
    if not isinstance(action, str) or len(action) > MAX_ACTION_LENGTH:
        return ""
    return action.encode(errors="replace").decode()


def _info(episode: dict[str, Any]) -> dict[str, Any]:
    info = {
        "task_index": episode["task_index"],
        "instruction": episode["instruction"],
        "available_actions": {"has_search_bar": episode["has_search_bar"], "clickables": list(episode["clickables"])},
        "valid": episode["valid"],
    }
    if episode["success"] is None:
        return info
    return info | {"success": episode["success"], "reward_parts": copy.deepcopy(episode["parts"])}


@cache
def _http(process: int) -> httpx.Client:
    """The connections that all the envs of a process share. A forked process must not use its parent's."""
    return httpx.Client(transport=httpx.HTTPTransport(limits=httpx.Limits()))


class _Server:
    """A server's address, and how to call it."""

    def __init__(self, url: str, token: str | None, timeout: float, retries: int) -> None:
        try:
            address = httpx.URL(url)
        except (httpx.InvalidURL, TypeError) as error:
            raise UsageError("The server's address cannot be read. It looks like http://127.0.0.1:3000.") from error
        if address.scheme not in ("http", "https") or not address.host:
            raise UsageError("The server's address starts with http:// or https://, as in http://127.0.0.1:3000.")
        self._url = str(address.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        if token and not (token.isascii() and token.isprintable()):
            raise UsageError("The token holds a line break or another character that no token has. Check it.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._retries = require_count("retries", retries, least=0)

    def call(self, method: str, path: str, body: object = None, *, retry: bool = True) -> Any:
        pauses = [_FIRST_PAUSE_SECONDS * 2**attempt for attempt in range(self._retries if retry else 0)]
        for pause in pauses:
            try:
                return self._call_once(method, path, body)
            except ServerError as error:
                if error.status not in (None, *_PASSING_FAULTS):
                    raise
            time.sleep(pause)
        return self._call_once(method, path, body)

    def _call_once(self, method: str, path: str, body: object) -> Any:
        try:
            response = _http(os.getpid()).request(
                method, self._url + path, json=body, headers=self._headers, timeout=self._timeout
            )
        except httpx.HTTPError as error:
            raise ServerError(f"No answer from {self._url}: {error}. Is `shopfloor serve` running?") from error
        status = response.status_code
        try:
            reply = response.json() if response.content else None
            if status >= 300:
                raise ServerError(f"The server answered {status}. {response.json()['error']}", status)
        except (ValueError, KeyError, TypeError) as error:
            raise ServerError(f"The answer from {self._url} ({status}) is not shopfloor's.", status) from error
        return reply
