"""What every HTTP interface does with an episode: choose its task and rules, start it, step it, branch and close it."""

from __future__ import annotations

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import hooks_of
from shopfloor.errors import DataError
from shopfloor.evaluation.episode_config import EpisodeConfig
from shopfloor.evaluation.logged_run import LoggedAction
from shopfloor.evaluation.sessions import PERSON
from shopfloor.server.config import SERVER, ServerConfig
from shopfloor.server.messages import RefusalError
from shopfloor.server.store import Store, StoredEpisode

# The split `auto` is the one that a Gymnasium env draws from when its user names none.
_AUTO_SPLIT = SERVER._replace(splits=("train", "all"))
_CACHED_RULES = 256
_LONGEST_PAUSE_SECONDS = 30.0
_PROGRESS_NOTICE = (
    "A server with --progress has kept this log. Its clients could ask for the best actions, which come from the "
    "hidden goal, so these results are not an agent's score."
)
_logger = logging.getLogger("shopfloor.server")


class EpisodeOverError(RefusalError):
    """A step in an episode that has ended."""

    def __init__(self, stored: StoredEpisode) -> None:
        cause = "has used all its steps" if stored.episode.truncated else "is over, and has been scored"
        super().__init__(409, f"This episode {cause}. Start another.")
        self.stored = stored


class Episodes:
    """One worker's access to the shop's tasks and to the stored episodes."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.suite = config.suite
        self.hooks = hooks_of(config.suite)
        self._config_of_split = cache(self._resolve_split)
        self._cached_rules = lru_cache(_CACHED_RULES)(self._resolve_rules)
        self._any_task = EpisodeConfig.from_suite(config.suite, SERVER)
        # A page of the site is its own view, so of a protocol's rules it takes only the step limit.
        self.site_rules = self.rules(observation_mode="text")
        self.store = Store(config)
        if config.progress:
            self._admit_progress()

    def rules(
        self, max_steps: int | None = None, observation_mode: str | None = None, thoughts: str | None = None
    ) -> Rules:
        """A client's choices, with the defaults of the protocol, the suite or the server for the rest."""
        return self._cached_rules(max_steps or self.config.max_steps, observation_mode, thoughts)

    def tasks(self, split: str = "all") -> Sequence[int]:
        """The task indices of a split, under the server's protocol, levels and kinds."""
        return self._config_of_split(split).tasks.indices

    def check_task(self, task: int, split: str = "all") -> int:
        """A task that a client names, if the split, the levels and the kinds allow it."""
        return self._config_of_split(split).check_task(task)

    def pick_task(self, task: int | None, split: str | None = None, seed: int | str | None = None) -> int:
        """The task that is named, or else one drawn from the split. With no split and no filter, the suite draws it."""
        if task is not None:
            return self.check_task(task, split or "all")
        generator = random.Random(seed)
        if self.hooks.draw_task and split is None and not self.suite.spec.task_filter:
            return self.hooks.draw_task(generator)
        return generator.choice(self.tasks(split or "all"))

    def get(self, interface: str, id: str) -> StoredEpisode:
        """The live episode with this id. Without one, the request gets 404."""
        stored = self.store.find(interface, id)
        if stored is None:
            raise RefusalError(404, "There is no such episode: it was closed, it expired or it never was. Start one.")
        return stored

    async def start(
        self,
        interface: str,
        episode: Episode[Any],
        *,
        id: str | None = None,
        replace: bool = False,
        is_logged: bool = True,
        is_shown: bool = True,
    ) -> StoredEpisode:
        """Store an episode, by default under an id that cannot be guessed. A taken id gives 409, unless replaced.

        It belongs to this server's log. One that is not shown belongs to none until `show` is called.
        """
        # A person sees a task on the page that its start redirects to, which half of a double click never loads.
        is_shown = is_shown and interface != PERSON
        log = self.store.log_id if is_logged and is_shown else None
        now = time.time()
        new = StoredEpisode(0, interface, _new_id() if id is None else id, now, now, episode, log, is_shown)
        return await self._add(new, (), replace=replace)

    async def start_or_find(
        self, interface: str, episode: Episode[Any], id: str, *, is_logged: bool = True
    ) -> StoredEpisode:
        """Start an episode under an id. If another request has just done so, as in a double click, give that one."""
        try:
            return await self.start(interface, episode, id=id, is_logged=is_logged)
        except RefusalError:
            if stored := self.store.find(interface, id):
                return stored
            raise

    def gives_way(self, stored: StoredEpisode, task: int, *, at_start: bool) -> bool:
        """Whether a named session's episode is left over from another run, so that a new one takes its place."""
        # Under other levels or kinds, the session's name may have drawn another task.
        if stored.episode.task != task:
            return True
        # Clients use the same names in every run, and each log must get its own.
        return stored.log != self.store.log_id and (stored.episode.over or at_start)

    async def make_way(self, stored: StoredEpisode) -> None:
        """Close a named session's episode for the next one, with a warning if it was under way."""
        if stored.action_count and not stored.episode.over:
            _logger.warning("Session %s starts again. Its episode from an earlier server ends unfinished.", stored.id)
        await self.close(stored.interface, stored.id, stored.number)

    async def show(self, stored: StoredEpisode) -> None:
        """Let an episode begin, if no client had been shown it."""
        if not stored.is_shown:
            await self.store.show(stored)
            self.store.write_log()

    async def step(self, interface: str, id: str, action: str, request_id: str | None = None) -> StoredEpisode:
        """The episode after the action. A request id that it has seen gives what it gave then, and changes nothing."""
        # What is longer than the limit is invalid whatever it says, and need not be kept.
        action = action[: MAX_ACTION_LENGTH + 1]
        while True:
            stored = self.get(interface, id)
            if request_id is not None and (count := self.store.step_of_request(stored, request_id)):
                return self._replay(stored, count, action)
            if stored.episode.over:
                raise EpisodeOverError(stored)
            if not stored.is_shown:
                await self.show(stored)
            elif stepped := await self.advance(stored, [LoggedAction(action)], request_id):
                return stepped

    async def step_or_stay(self, interface: str, id: str, action: str) -> tuple[StoredEpisode, float]:
        """The episode and the step's reward, for clients that step on after the end. The reward is paid once."""
        try:
            stored = await self.step(interface, id, action)
        except EpisodeOverError as error:
            return error.stored, 0.0
        reward = stored.episode.state.reward if stored.episode.terminated else 0.0
        return stored, reward

    async def advance(
        self, stored: StoredEpisode, actions: Sequence[LoggedAction], request_id: str | None = None
    ) -> StoredEpisode | None:
        """Take the actions, and store where they lead. None if another request changed the episode first."""
        episode = stored.episode.fork()
        taken = take_actions(episode, actions)
        advanced = await self.store.advance(stored, episode, taken, request_id)
        if advanced and episode.over:
            self.store.write_log()
        return advanced

    async def branch(self, stored: StoredEpisode) -> StoredEpisode:
        """A stored copy of an episode that is not over. It has the same steps, so it belongs to the same log."""
        if stored.episode.over:
            raise EpisodeOverError(stored)
        now = time.time()
        copy = stored._replace(id=_new_id(), started=now, touched=now)
        return await self._add(copy, self.store.actions(stored), replace=False)

    async def close(self, interface: str, id: str, number: int | None = None) -> None:
        """Remove an episode, if there is one with this id and, if given, this number; and log it."""
        await self.store.remove(interface, id, number)
        self.store.write_log()

    async def keep_tidy(self) -> None:
        """Expire idle episodes, and log what a crash left unlogged, for as long as the server runs."""
        idle = self.config.idle_seconds
        while True:
            try:
                while await self.store.expire(time.time() - idle):
                    self.store.write_log()
            except DataError as error:
                _logger.warning("Idle episodes cannot be removed for now. %s", error)
            self.store.write_log(every_log=True)
            await asyncio.sleep(min(idle / 4, _LONGEST_PAUSE_SECONDS))

    def _admit_progress(self) -> None:
        """See to it that no logged episode can be helped by progress unless its log says so."""
        try:
            self.store.require_no_other_open_log()
            if self.config.log:
                self.config.log.add_notice(_PROGRESS_NOTICE)
        except BaseException:
            self.store.close()
            raise

    async def _add(self, new: StoredEpisode, actions: Sequence[LoggedAction], *, replace: bool) -> StoredEpisode:
        stored = await self.store.add(new, actions, replace=replace)
        if stored is None and self.store.find(new.interface, new.id):
            raise RefusalError(409, "Another request has just started this episode. Try again.")
        if stored is None:
            limit = f"The server holds its limit of {self.store.max_episodes:,} live episodes."
            raise RefusalError(429, f"{limit} Close some, or start it with a higher --max-episodes.")
        self.store.write_log()
        return stored

    def _resolve_split(self, split: str) -> EpisodeConfig:
        if split == "all":
            return self._any_task
        if split == "auto":
            return EpisodeConfig.from_suite(self.suite, _AUTO_SPLIT)
        return EpisodeConfig.from_suite(self.suite, SERVER, split=split)

    def _resolve_rules(self, max_steps: int | None, observation_mode: str | None, thoughts: str | None) -> Rules:
        return EpisodeConfig.from_suite(
            self.suite, SERVER, max_steps=max_steps, observation_mode=observation_mode, thoughts=thoughts
        ).rules

    def _replay(self, stored: StoredEpisode, count: int, action: str) -> StoredEpisode:
        """The episode as it stood after `count` actions, of which the last must be `action`."""
        actions = self.store.actions(stored)[:count]
        if actions[-1].action != action:
            raise RefusalError(409, "This request id was used for another action. Give each step an id of its own.")
        episode = Episode(self.suite, stored.episode.task, stored.episode.rules)
        take_actions(episode, actions)
        return stored._replace(episode=episode)


def _new_id() -> str:
    return secrets.token_urlsafe(18)


def take_actions(episode: Episode[Any], actions: Iterable[LoggedAction]) -> list[LoggedAction]:
    """Step the episode until it is over, and give the actions that it took."""
    taken = []
    for logged in actions:
        if episode.over:
            break
        episode.step(logged.action)
        taken.append(logged)
    return taken
