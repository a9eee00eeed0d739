"""A Gymnasium environment whose shop is a `shopfloor serve` elsewhere. It needs no extra and no pack."""

from __future__ import annotations

import copy
import operator
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, overload
from urllib.parse import urlencode

import gymnasium
import httpx

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.page import OBSERVATION_MODES
from shopfloor.core.progress import Progress
from shopfloor.core.rules import THOUGHTS, Rules
from shopfloor.core.settings import flag_of, is_whole_number, refuse_unknown, require_count
from shopfloor.core.splits import SPLITS
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import ShopfloorError, TaskIndexError, UsageError, require_choice
from shopfloor.evaluation.episode_config import ProgressConfig, rules_of_turns
from shopfloor.integrations.envs import argument_names, draw_task, read_options, read_seed
from shopfloor.integrations.gymnasium.env import GYMNASIUM_RULES, AnyString
from shopfloor.server.config import MAX_LISTED_TASKS
from shopfloor.storage.unicode import well_formed

__all__ = ["RemoteEnv", "ServerError"]

_FIRST_PAUSE_SECONDS = 0.05
_PASSING_FAULTS = (502, 503, 504)
_NOT_VALID = 422


class ServerError(ShopfloorError):
    """A request that was refused, with its HTTP `status`; or None there, if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RemoteEnv(gymnasium.Env[str, str]):
    """A Gymnasium environment that plays on a `shopfloor serve` server. It behaves like `WebShop-v0` on that shop.

    The server decides the shop's settings, the protocol, the levels and the kinds. The arguments that are not listed
    here are those of `WebShopEnv`. Progress and shaping need a server that was started with `--progress`.

    Args:
        url: The server's address.
        token: The server's token. The default is `SHOPFLOOR_TOKEN`.
        split: A split's name. A list of tasks is not supported.
        timeout: How many seconds to wait for a reply.
        retries: How often to retry a request after no reply, or after a 502, 503 or 504. A retried step counts once.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:3000",
        *,
        token: str | None = None,
        split: str | None = None,
        observation_mode: str | None = None,
        max_steps: int | None = None,
        thoughts: str | None = None,
        progress: bool | None = None,
        shaping_discount: float | None = None,
        shaping_decay: float | None = None,
        timeout: float = 60.0,
        retries: int = 7,
        **unknown: Any,
    ) -> None:
        if of_the_shop := [name for name in unknown if name in SHOP_SETTINGS]:
            name = of_the_shop[0]
            raise UsageError(f"The server decides the shop's {name}. Give {flag_of(name)} to `shopfloor serve`.")
        refuse_unknown("argument", unknown, argument_names(RemoteEnv))
        if split is not None:
            require_choice("split", split, SPLITS)
        if observation_mode is not None:
            require_choice("observation mode", observation_mode, (*OBSERVATION_MODES, "react"))
        if thoughts is not None:
            require_choice("rule for thoughts", thoughts, THOUGHTS)
        if max_steps is not None:
            max_steps = require_count("max_steps", max_steps)
        self._progress = ProgressConfig.from_settings(
            {"progress": progress, "shaping_discount": shaping_discount, "shaping_decay": shaping_decay}
        )
        self._query = "?progress=true" if self._progress.is_wanted else ""
        self._server = _ApiConnection(url, token or os.environ.get("SHOPFLOOR_TOKEN"), timeout, retries)
        health = self._server.call("GET", "/api/health")
        if self._progress.is_wanted and not health.get("progress"):
            name = "shaping_discount" if self._progress.shapes else "progress"
            raise UsageError(f"{name} needs the server's consent. Give --progress to `shopfloor serve`.")
        usual = _usual_rules(health, observation_mode)
        self.observation_mode = usual.observation_mode
        self.max_steps = max_steps or usual.max_steps
        self.thoughts = thoughts or usual.thoughts
        self.task_indices = _RemoteSplit(self._server, split or "auto")
        self.observation_space = AnyString()
        self.action_space = AnyString()
        self._episode: dict[str, Any] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start on `options["task_index"]`, or else on a task of the split, each as likely as another."""
        task = read_options(options, "task_index").get("task_index")
        if task is not None:
            task = self.task_indices.check_task(task)
        super().reset(seed=read_seed(seed))
        if task is None:
            task = draw_task(self.task_indices, self.np_random)
        self._close_episode()
        rules = {"observation_mode": self.observation_mode, "max_steps": self.max_steps, "thoughts": self.thoughts}
        episode = self._server.call("POST", f"/api/episodes{self._query}", {"task_index": task, **rules})
        self._episode = episode
        info = _info(episode)
        if self._progress.is_wanted:
            start = Progress.from_json(episode["progress"])
            self._progress.check_start(start)
            info |= self._progress.info(start)
        return episode["observation"], info

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Take an action. Once the episode is over, every action is invalid and earns nothing."""
        last = self._current()
        path = f"/api/episodes/{last['id']}"
        if last["terminated"] or last["truncated"]:
            # Read again, since the last reply may have held an answer, such as `OK.`, in place of the page.
            episode = self._server.call("GET", path + self._query) | {"valid": False, "reward": 0.0}
        else:
            asked = {"action": _sendable(action), "request_id": secrets.token_urlsafe(12)}
            episode = self._server.call("POST", f"{path}/step{self._query}", asked)
            self._episode = episode
        reward = episode["reward"]
        info = _info(episode)
        if self._progress.is_wanted:
            after = Progress.from_json(episode["progress"])
            info |= self._progress.info(after, reward)
            reward = self._progress.shaped(reward, Progress.from_json(last["progress"]), after)
        return episode["observation"], reward, episode["terminated"], episode["truncated"], info

    def branch(self) -> RemoteEnv:
        """Another env, on a copy of this episode."""
        other = copy.deepcopy(self)
        other._episode = self._server.call("POST", f"/api/episodes/{self._current()['id']}/branch{self._query}")
        return other

    def close(self) -> None:
        """Remove the episode from the server."""
        self._close_episode()

    def _current(self) -> dict[str, Any]:
        if self._episode is None:
            raise UsageError("No episode has begun. Call reset() first.")
        return self._episode

    def _close_episode(self) -> None:
        if self._episode is None:
            return
        path = f"/api/episodes/{self._episode['id']}"
        self._episode = None
        # An episode that cannot be closed expires.
        with suppress(ServerError):
            self._server.call("DELETE", path, retry=False)


class _RemoteSplit(Sequence[int]):
    """The task indices of a server's split. It may have millions, so those of a split with gaps are fetched on use."""

    def __init__(self, server: _ApiConnection, name: str) -> None:
        self._server = server
        self._name = name
        listing = self._list(limit=1)
        self._count: int = listing["total"]
        # The indices that are known without a request: all of them, or none.
        self._known = range(0)
        if listing["consecutive"] and listing["tasks"]:
            first = listing["tasks"][0]["index"]
            self._known = range(first, first + self._count)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> list[int]: ...
    def __getitem__(self, index: int | slice) -> int | list[int]:
        places = range(self._count)[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        if self._known:
            return self._known[places]
        (task,) = self._list(offset=places, limit=1)["tasks"]
        return int(task["index"])

    def __iter__(self) -> Iterator[int]:
        if self._known:
            yield from self._known
            return
        for offset in range(0, self._count, MAX_LISTED_TASKS):
            for task in self._list(offset=offset, limit=MAX_LISTED_TASKS)["tasks"]:
                yield task["index"]

    def check_task(self, task: Any) -> int:
        """A task that a user names, if the server allows it beside this split."""
        if not is_whole_number(task):
            raise TaskIndexError(f"There is no task {task!r}. Use a whole number.")
        index = operator.index(task)
        if index in self._known:
            return index
        try:
            self._list(task_index=index)
        except ServerError as error:
            if error.status == _NOT_VALID:
                raise TaskIndexError(str(error)) from None
            raise
        return index

    def _list(self, **query: int) -> Any:
        return self._server.call("GET", f"/api/tasks?{urlencode({'split': self._name, **query})}")


def _usual_rules(health: dict[str, Any], view: str | None) -> Rules:
    """The rules that `WebShop-v0` has in this view on a server's shop: its protocol's, its suite's, or Gymnasium's."""
    if protocol := health["protocol"]:
        return rules_of_turns(protocol["step_limit"], view or protocol["view"], None, GYMNASIUM_RULES.thoughts)
    max_steps = health["suite_max_steps"] or GYMNASIUM_RULES.max_steps
    return Rules(max_steps, view or GYMNASIUM_RULES.observation_mode, GYMNASIUM_RULES.thoughts)


def _sendable(action: object) -> str:
    """An action as the server takes it. One that it would refuse becomes another that is just as invalid."""
    if not isinstance(action, str) or len(action) > MAX_ACTION_LENGTH:
        return ""
    return well_formed(action)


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


class _ApiConnection:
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
        """The JSON of the server's answer. After a fault that may pass, the request is sent again."""
        for attempt in range(self._retries if retry else 0):
            try:
                return self._call_once(method, path, body)
            except ServerError as error:
                if error.status not in (None, *_PASSING_FAULTS):
                    raise
            time.sleep(_FIRST_PAUSE_SECONDS * 2**attempt)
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
