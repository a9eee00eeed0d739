"""What every HTTP interface does with an episode: start it, step it, branch it and close it."""

from __future__ import annotations

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Iterable, Sequence
from typing import Any

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.episode import Episode, check_task
from shopfloor.core.rules import Rules
from shopfloor.core.server_hooks import hooks_of
from shopfloor.errors import DataError
from shopfloor.evaluation.config import EpisodeConfig, Interface
from shopfloor.evaluation.run_log import LoggedAction
from shopfloor.server.config import ServerConfig, identity
from shopfloor.server.database import Database
from shopfloor.server.limits import MAX_STEPS
from shopfloor.server.log_queue import LogQueue
from shopfloor.server.refusal import RefusalError
from shopfloor.server.saved import StoredEpisode
from shopfloor.server.store import Store

SERVER = Interface(("max_steps", "observation_mode", "thoughts", "split"), Rules(max_steps=MAX_STEPS), ("all",))
_LONGEST_PAUSE_SECONDS = 30.0
_logger = logging.getLogger("shopfloor.server")


class OverError(RefusalError):
    """A step in an episode that has ended."""

    def __init__(self, saved: StoredEpisode) -> None:
        cause = "has used all its steps" if saved.episode.truncated else "is over, and has been scored"
        super().__init__(409, f"This episode {cause}. Start another.")
        self.saved = saved


class Episodes:
    """One worker's access to the stored episodes."""

    def __init__(self, settings: ServerConfig) -> None:
        self.settings = settings
        self.suite = settings.suite
        self.database = Database(settings.store, identity(self.suite), hooks_of(self.suite).tables)
        self._log = LogQueue(self.database, settings.log) if settings.log else None
        self.store = Store(self.database, self.suite, settings.max_episodes, self._log)

    def rules(self, max_steps: int | None = None, mode: str | None = None, thoughts: str | None = None) -> Rules:
        """A client's choices, and the server's defaults for the rest."""
        limit = max_steps or self.settings.max_steps
        return EpisodeConfig.from_suite(
            self.suite, SERVER, max_steps=limit, observation_mode=mode, thoughts=thoughts
        ).rules

    def pick_task(self, task: int | None, split: str | None = None, seed: int | str | None = None) -> int:
        """The task that is named, or else one drawn from the split. With no split, the suite draws it."""
        if task is not None:
            return check_task(self.suite, task)
        generator = random.Random(seed)
        draw = hooks_of(self.suite).draw_task
        return draw(generator) if draw and split is None else generator.choice(self.suite.split(split or "all"))

    def get(self, interface: str, id: str) -> StoredEpisode:
        saved = self.store.find(interface, id)
        if saved is None:
            raise RefusalError(404, "There is no such episode: it was closed, it expired or it never was. Start one.")
        return saved

    async def start(
        self,
        interface: str,
        episode: Episode[Any],
        *,
        id: str | None = None,
        actions: Sequence[LoggedAction] = (),
        replace: bool = False,
    ) -> StoredEpisode:
        """Store an episode, by default under an id that cannot be guessed. A taken id gives 409, unless replaced."""
        now, id = time.time(), secrets.token_urlsafe(18) if id is None else id
        saved = await self.store.add(StoredEpisode(0, interface, id, now, now, episode), actions, replace=replace)
        if saved is None and self.store.find(interface, id):
            raise RefusalError(409, "Another request has just started this episode. Try again.")
        if saved is None:
            limit = f"The server holds its limit of {self.store.max_episodes:,} live episodes."
            raise RefusalError(429, f"{limit} Close some, or start it with a higher --max-episodes.")
        if replace or episode.over:
            self._write_log()
        return saved

    async def step(self, interface: str, id: str, action: str, request_id: str | None = None) -> StoredEpisode:
        """The episode after the action. A request id that it has seen gives what it gave then, and changes nothing."""
        # What is longer than the limit is invalid whatever it says, and need not be kept.
        action = action[: MAX_ACTION_LENGTH + 1]
        while True:
            saved = self.get(interface, id)
            if request_id is not None and (count := self.store.step_of_request(saved, request_id)):
                return self._earlier(saved, count, action)
            if saved.episode.over:
                raise OverError(saved)
            if stepped := await self.advance(saved, [LoggedAction(action)], request_id):
                return stepped

    async def step_or_stay(self, interface: str, id: str, action: str) -> tuple[StoredEpisode, float]:
        """The episode and the step's reward, for protocols that step on after the end. The reward is paid once."""
        try:
            saved = await self.step(interface, id, action)
        except OverError as error:
            return error.saved, 0.0
        return saved, saved.episode.state.reward if saved.episode.terminated else 0.0

    async def advance(
        self, saved: StoredEpisode, actions: Sequence[LoggedAction], request_id: str | None = None
    ) -> StoredEpisode | None:
        """Take the actions, and store where they lead. None if another request changed the episode first."""
        episode = saved.episode.fork()
        advanced = await self.store.advance(saved, episode, take(episode, actions), request_id)
        if advanced and episode.over:
            self._write_log()
        return advanced

    async def branch(self, saved: StoredEpisode) -> StoredEpisode:
        if saved.episode.over:
            raise OverError(saved)
        return await self.start(saved.interface, saved.episode, actions=self.store.actions(saved))

    async def close(self, interface: str, id: str) -> bool:
        """Whether there was such an episode."""
        removed = await self.store.remove(interface, id)
        self._write_log()
        return removed

    async def keep_tidy(self) -> None:
        """Expire idle episodes, and log what a crash left unlogged, for as long as the server runs."""
        idle = self.settings.idle_seconds
        while True:
            try:
                while await self.store.expire(time.time() - idle):
                    self._write_log()
            except DataError as error:
                _logger.warning("Idle episodes cannot be removed for now. %s", error)
            self._write_log()
            await asyncio.sleep(min(idle / 4, _LONGEST_PAUSE_SECONDS))

    def _write_log(self) -> None:
        if self._log:
            self._log.flush()

    def _earlier(self, saved: StoredEpisode, count: int, action: str) -> StoredEpisode:
        actions = self.store.actions(saved)[:count]
        if actions[-1].action != action:
            raise RefusalError(409, "This request id was used for another action. Give each step an id of its own.")
        episode = Episode(self.suite, saved.episode.task, saved.episode.rules)
        take(episode, actions)
        return saved._replace(episode=episode)


def take(episode: Episode[Any], actions: Iterable[LoggedAction]) -> list[LoggedAction]:
    """Step the episode until it is over, and give the actions that it took."""
    taken = []
    for logged in actions:
        if not episode.over:
            episode.step(logged.action)
            taken.append(logged)
    return taken
