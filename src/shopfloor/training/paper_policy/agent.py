"""The paper's policy as an agent, which answers the episodes that wait for it in one batch."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING

from shopfloor.agents.agent import Observation
from shopfloor.agents.clock import current_clock
from shopfloor.agents.errors import SetupError
from shopfloor.errors import require_extra
from shopfloor.training.paper_policy.policy import PaperPolicy, Situation

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")


class PaperAgent:
    """The agent that draws its actions from a policy of the paper's kind.

    It reads the instruction and the page. Its draws depend only on the observation's seed and turn.
    """

    def __init__(self, policy: PaperPolicy, temperature: float = 1.0) -> None:
        self.policy = policy
        self._temperature = temperature
        self._waiting: SimpleQueue[tuple[Situation, Future[str]]] = SimpleQueue()
        self._lock = threading.Lock()

    def act(self, observation: Observation) -> str:
        """The next action. Each episode calls this in a thread of its own, and whichever is first answers all."""
        situation = Situation.of(observation.instruction, observation.page, observation.seed, observation.turn)
        answer: Future[str] = Future()
        self._waiting.put((situation, answer))
        with current_clock().asking_model(), self._lock:
            if not answer.done():
                self._answer_all()
        try:
            return answer.result()
        except torch.OutOfMemoryError as error:
            raise SetupError("The models ran out of memory. Lower --concurrency, or use --device cpu.") from error

    def _answer_all(self) -> None:
        batch = [self._waiting.get() for _ in range(self._waiting.qsize())]
        try:
            picks = self.policy.pick([situation for situation, _ in batch], self._temperature)
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
        else:
            for pick, (_, answer) in zip(picks, batch, strict=True):
                answer.set_result(pick.action)
