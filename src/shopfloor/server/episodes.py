"""What every HTTP interface does with an episode: start it, step it, branch it and close it."""

from __future__ import annotations

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.data.goals import Goals
from shopfloor.errors import DataError, UsageError
from shopfloor.server.database import Database
from shopfloor.server.limits import MAX_STEPS
from shopfloor.server.refusal import RefusalError
from shopfloor.server.settings import Settings, identity
from shopfloor.server.store import Saved, Store

_LONGEST_PAUSE_SECONDS = 30.0
_REMEMBERED_EPISODES = 2048
_logger = logging.getLogger("shopfloor.server")


class OverError(RefusalError):
    """A step in an episode that has ended."""

    def __init__(self, episode: Saved) -> None:
        cause = "has used all its steps" if episode.truncated else "is over, and has been scored"
        super().__init__(409, f"This episode {cause}. Start another.")
        self.episode = episode


class Episodes:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.suite = settings.suite
        # Only the cart suite has a step limit of its own.
        self.max_steps: int = settings.max_steps or self.suite.max_steps or MAX_STEPS
        self._log = settings.log
        self._latest: dict[tuple[str, str], Saved] = {}
        self.database = Database(settings.store, identity(self.suite))
        self.store = Store(self.database, self.suite, settings.max_episodes, self._log)

    def pick_task(self, task: int | None, split: str | None = None, seed: int | str | None = None) -> int:
        """The task that is named, or else one drawn from the split. With no split, classic goals count by weight."""
        if task is not None:
            if not 0 <= task < len(self.suite.tasks):
                raise UsageError(f"There is no task {task}. Use a whole number from 0 to {len(self.suite.tasks) - 1}.")
            return task
        generator = random.Random(seed)
        if split is None and isinstance(self.suite.tasks, Goals):
            return self.suite.tasks.draw(generator)
        return generator.choice(self.suite.split("all" if split is None else split))

    def get(self, interface: str, id: str) -> Saved:
        episode = self.store.find(interface, id)
        if episode is None:
            raise RefusalError(404, "There is no such episode: it was closed, it expired or it never was. Start one.")
        return episode

    async def start(
        self,
        interface: str,
        state: Any,
        *,
        id: str | None = None,
        mode: str = "text",
        max_steps: int | None = None,
        actions: Sequence[str] = (),
        replace: bool = False,
    ) -> Saved:
        """Store an episode, by default under an id that cannot be guessed. A taken id gives 409, unless replaced."""
        now, id = time.time(), secrets.token_urlsafe(18) if id is None else id
        new = Saved(0, interface, id, mode, max_steps or self.max_steps, len(actions), state, now, now)
        episode = await self.store.add(new, actions, replace=replace)
        if episode is None and self.store.find(interface, id):
            raise RefusalError(409, "Another request has just started this episode. Try again.")
        if episode is None:
            limit = f"The server holds its limit of {self.store.max_episodes:,} live episodes."
            raise RefusalError(429, f"{limit} Close some, or start it with a higher --max-episodes.")
        if replace or episode.over:
            await self.write_log()
        return self._remember(episode)

    async def step(self, interface: str, id: str, action: str, request_id: str | None = None) -> Saved:
        """The episode after the action. A request id that it has seen gives what it gave then, and changes nothing."""
        # What is longer than the limit is invalid whatever it says, and need not be kept.
        action = action[: MAX_ACTION_LENGTH + 1]
        while True:
            episode = self._latest.pop((interface, id), None) or self.get(interface, id)
            if request_id is not None and (steps := self.store.step_of_request(episode, request_id)):
                return self._earlier(episode, steps, action)
            if episode.over:
                raise OverError(episode)
            if stepped := await self.advance(episode, self.suite.step(episode.state, action), [action], request_id):
                return self._remember(stepped)

    async def step_or_stay(self, interface: str, id: str, action: str) -> tuple[Saved, float]:
        """The episode and the step's reward, for protocols that step on after the end. The reward is paid once."""
        try:
            episode = await self.step(interface, id, action)
        except OverError as error:
            return error.episode, 0.0
        return episode, episode.state.reward

    async def advance(
        self, episode: Saved, state: Any, actions: Sequence[str], request_id: str | None = None
    ) -> Saved | None:
        """Store where the actions have led. None if another request changed the episode first."""
        advanced = await self.store.advance(episode, state, actions, request_id)
        if self._log and advanced and advanced.over:
            await self.write_log()
        return advanced

    async def branch(self, episode: Saved) -> Saved:
        if episode.over:
            raise OverError(episode)
        actions = self.store.actions(episode)
        return await self.start(
            episode.interface, episode.state, mode=episode.mode, max_steps=episode.max_steps, actions=actions
        )

    async def close(self, interface: str, id: str) -> bool:
        """Whether there was such an episode."""
        removed = await self.store.remove(interface, id)
        await self.write_log()
        return removed

    async def keep_tidy(self) -> None:
        """Expire idle episodes, and log what a crash left unlogged, for as long as the server runs."""
        idle = self.settings.idle_seconds
        while True:
            try:
                while await self.store.expire(time.time() - idle):
                    await self.write_log()
            except DataError as error:
                _logger.warning("Idle episodes cannot be removed for now. %s", error)
            await self.write_log()
            await asyncio.sleep(min(idle / 4, _LONGEST_PAUSE_SECONDS))

    async def write_log(self) -> None:
        if self._log:
            # The step itself is stored, so its reply must not say otherwise. The next call brings the episode again.
            with suppress(DataError):
                await self.store.hand_over_unlogged(self._log)

    def _remember(self, episode: Saved) -> Saved:
        """Spare the next step its read. If the episode changes meanwhile, that step's write fails, and it reads."""
        # A cart is always read, since its tables are what is judged.
        if not (episode.over or self.store.has_accounts):
            if len(self._latest) >= _REMEMBERED_EPISODES:
                self._latest.clear()
            self._latest[episode.interface, episode.id] = episode
        return episode

    def _earlier(self, episode: Saved, steps: int, action: str) -> Saved:
        actions = self.store.actions(episode)[:steps]
        if actions[-1] != action:
            raise RefusalError(409, "This request id was used for another action. Give each step an id of its own.")
        if steps == episode.steps:
            return episode
        return episode._replace(
            steps=steps, state=reduce(self.suite.step, actions, self.suite.reset(episode.state.task))
        )
