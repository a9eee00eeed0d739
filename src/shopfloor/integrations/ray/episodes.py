"""`shopfloor run --ray`: a run's episodes on a cluster."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from msgspec import structs

from shopfloor.agents.registry import AgentConfig
from shopfloor.errors import ShopfloorError, require_extra
from shopfloor.evaluation.agent_loop import Job, Record
from shopfloor.evaluation.config import (
    TaskSelection,
)
from shopfloor.evaluation.journal import AnsweredTurn
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.runner import Player
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.ray.cluster import Cluster, connect, require_listener
from shopfloor.integrations.ray.files import Sent, receive
from shopfloor.integrations.ray.packs import PackOffer

# The player of the run that this worker process serves, by the run's id. Making one may load a model.
_players: dict[str, Player] = {}


@dataclass(frozen=True)
class RayExecutor:
    address: str
    # Episodes at once in each worker.
    concurrency: int = 1
    # The user's own class or object, if it was handed over.
    agent: object = None

    def __post_init__(self) -> None:
        # Before the run's folder is made.
        require_extra("ray", "ray")
        require_listener(self.address)

    def __call__(self, config: RunConfig, jobs: Iterator[Job], record: Record) -> None:
        size = 1 if config.agent.traits.is_serial else self.concurrency
        spec = config.episodes.spec
        # A worker is handed its jobs, and opens the suite on its own copy of the pack.
        config = replace(config, episodes=replace(config.episodes, tasks=TaskSelection(), opened=None))
        with connect(self.address) as cluster:
            pack = PackOffer.make(cluster, spec)
            suite_file = _offer_code(cluster, "suite", spec.suite)
            run = _Run(uuid.uuid4().hex, config, self.agent, pack, _offer_agent(cluster, config.agent), suite_file)
            for _, (events, stop) in cluster.call(run.play, iter(lambda: list(islice(jobs, size)), [])):
                for event in events:
                    # On a node, a user's suite is named by the path that it has there.
                    is_episode = isinstance(event, Trajectory)
                    record(structs.replace(event, suite=spec.suite) if is_episode else event)
                if stop:
                    raise stop


@dataclass(frozen=True)
class _FileOffer:
    """A checkpoint, or the file of a user's agent or suite."""

    path: Path
    sha256: str
    key: str
    # What follows the path in the name, such as `:Agent`.
    ending: str

    @classmethod
    def make(cls, cluster: Cluster, kind: str, path: Path, ending: str = "") -> _FileOffer | None:
        if not path.is_file():
            return None
        sha256 = _sha256(path)
        return cls(path, sha256, cluster.offer(f"{kind}-{sha256[:32]}-{path.stem}", path), ending)

    def name_on_node(self, sent: Sent) -> str:
        # Where the node sees the driver's folder, the code can also import the files beside its own.
        if self._is_in(self.path.parent):
            return f"{self.path}{self.ending}"
        return f"{receive(self.key, sent, self._is_in) / self.path.name}{self.ending}"

    def _is_in(self, folder: Path) -> bool:
        try:
            return _sha256(folder / self.path.name) == self.sha256
        except OSError:
            return False


@dataclass(frozen=True)
class _Run:
    """What a worker needs to play a run's episodes."""

    id: str
    config: RunConfig
    agent: object
    pack: PackOffer
    agent_file: _FileOffer | None
    suite_file: _FileOffer | None

    def play(self, jobs: list[Job], sent: Sent) -> tuple[list[Trajectory | AnsweredTurn], ShopfloorError | None]:
        """What was played, and the reason to stop the run if there is one."""
        if self.id not in _players:
            _players.clear()
            _players[self.id] = Player(self._config_on_node(sent), self.agent)
        played: list[Trajectory | AnsweredTurn] = []
        try:
            _players[self.id].play_all(iter(jobs), played.append, len(jobs))
        except ShopfloorError as error:
            return played, error
        return played, None

    def _config_on_node(self, sent: Sent) -> RunConfig:
        shop, agent = self.pack.shop_on_node(sent), self.config.agent
        if self.suite_file:
            shop = structs.replace(shop, suite=self.suite_file.name_on_node(sent))
        if self.agent_file:
            agent = replace(agent, model=self.agent_file.name_on_node(sent))
        return replace(self.config, episodes=replace(self.config.episodes, spec=shop), agent=agent)


def _offer_agent(cluster: Cluster, agent: AgentConfig) -> _FileOffer | None:
    if agent.traits.has_checkpoint:
        from shopfloor.training.checkpoint import POLICY_FILE

        path = Path(agent.model or "")
        return _FileOffer.make(cluster, "agent", path / POLICY_FILE if path.is_dir() else path)
    return _offer_code(cluster, "agent", agent.model or "") if agent.traits.is_users_code else None


def _offer_code(cluster: Cluster, kind: str, name: str) -> _FileOffer | None:
    """The file of a `module:Class` or a `file.py:Class`, unless it is an installed module."""
    module, _, attribute = name.rpartition(":")
    return _FileOffer.make(cluster, kind, Path(f"{module.removesuffix('.py')}.py").absolute(), f":{attribute}")


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
