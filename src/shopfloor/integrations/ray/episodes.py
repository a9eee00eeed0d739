"""`shopfloor run --ray`: a run's episodes on a cluster."""

from __future__ import annotations

import hashlib
import pickle
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from shopfloor.agents.registry import AgentConfig
from shopfloor.core.plugins import name_of
from shopfloor.core.suite import SUITES, ShopSpec
from shopfloor.errors import ShopfloorError, UsageError, require_extra
from shopfloor.evaluation.agent_loop import Job, Record
from shopfloor.evaluation.episode_config import TaskSelection
from shopfloor.evaluation.journal import AnsweredTurn
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.runner import Player
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.ray.cluster import Cluster, PackOffer, Sent, connect, receive, require_listener

# The player of the run that this worker process serves, by the run's id. Making one may load a model.
_players: dict[str, Player] = {}
_NAME_A_FILE = "Put its class in a file of its own, and name it as file.py:Class."


@dataclass(frozen=True)
class RayExecutor:
    """What plays a run's episodes on the workers of a cluster, and records them here."""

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
        spec = config.episodes.spec
        # A worker is handed its jobs, and opens the suite on its own copy of the pack.
        config = replace(config, episodes=replace(config.episodes, tasks=TaskSelection(), opened=None))
        agent = _pickled("agent", self.agent)
        suite_class = _pickled("suite", _class_without_file(spec))
        with connect(self.address) as cluster:
            run = _RunOnNode(
                id=uuid.uuid4().hex,
                config=config,
                pack=PackOffer.make(cluster, spec),
                agent_file=_offer_agent(cluster, config.agent),
                suite_file=_offer_code(cluster, "suite", spec.suite),
                agent=agent,
                suite_class=suite_class,
            )
            # Under --until-success, the episodes that end last may add further jobs.
            while first := next(jobs, None):
                for _, (events, stop) in cluster.call(run.play, _batches(chain([first], jobs), self.concurrency)):
                    for event in events:
                        # On a node, a user's suite is named by the path that it has there.
                        is_episode = isinstance(event, Trajectory)
                        record(structs.replace(event, suite=spec.suite) if is_episode else event)
                    if stop:
                        raise stop


def _batches(jobs: Iterator[Job], size: int) -> Iterator[list[Job]]:
    while batch := list(islice(jobs, size)):
        yield batch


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

    def folder_on_node(self, sent: Sent) -> Path:
        # Where the node sees the driver's folder, the code can also import the files beside its own.
        if self._is_in(self.path.parent):
            return self.path.parent
        return receive(self.key, sent, self._is_in)

    def name_on_node(self, sent: Sent) -> str:
        return f"{self.folder_on_node(sent) / self.path.name}{self.ending}"

    def _is_in(self, folder: Path) -> bool:
        try:
            return _sha256(folder / self.path.name) == self.sha256
        except OSError:
            return False


@dataclass(frozen=True)
class _RunOnNode:
    """What a worker needs to play a run's episodes."""

    id: str
    config: RunConfig
    pack: PackOffer
    agent_file: _FileOffer | None
    suite_file: _FileOffer | None
    # What the user handed over, pickled apart: a node may have to receive its module before it can load it.
    agent: bytes | None
    suite_class: bytes | None

    def play(self, jobs: list[Job], sent: Sent) -> tuple[list[Trajectory | AnsweredTurn], ShopfloorError | None]:
        """What was played, and the reason to stop the run if there is one."""
        if self.id not in _players:
            _players.clear()
            _players[self.id] = self._new_player(sent)
        played: list[Trajectory | AnsweredTurn] = []
        try:
            _players[self.id].play_all(iter(jobs), played.append, len(jobs))
        except ShopfloorError as error:
            return played, error
        return played, None

    def _new_player(self, sent: Sent) -> Player:
        shop = self.pack.shop_on_node(sent)
        if self.suite_class:
            shop = structs.replace(shop, suite=name_of(_unpickled("suite", self.suite_class, self.suite_file, sent)))
        elif self.suite_file:
            shop = structs.replace(shop, suite=self.suite_file.name_on_node(sent))
        config = replace(self.config, episodes=replace(self.config.episodes, spec=shop))
        if self.agent:
            return Player(config, _unpickled("agent", self.agent, self.agent_file, sent))
        if self.agent_file:
            config = replace(config, agent=replace(config.agent, model=self.agent_file.name_on_node(sent)))
        return Player(config)


def _class_without_file(spec: ShopSpec) -> type | None:
    """The class of a user's suite, unless it is named by its file. One that was handed over may have no other name."""
    is_named_by_file = spec.suite.rpartition(":")[0].endswith(".py")
    if spec.suite in SUITES or is_named_by_file:
        return None
    state_type = spec.suite_class.state_type
    is_importable = state_type.__module__ != "__main__" and "<locals>" not in state_type.__qualname__
    # Ray would copy such a class by value, and the copy of a Struct has none of its fields.
    if issubclass(state_type, Struct) and not is_importable:
        raise UsageError(
            f"The suite {spec.suite} cannot be sent to Ray's workers, which cannot import its {state_type.__name__}. "
            f"{_NAME_A_FILE}"
        )
    return spec.suite_class


def _pickled(kind: str, given: object) -> bytes | None:
    if given is None:
        return None
    try:
        pickled: bytes = require_extra("ray.cloudpickle", "ray").dumps(given)
    except Exception as error:
        raise UsageError(f"The {kind} cannot be sent to Ray's workers ({error}). {_NAME_A_FILE}") from error
    return pickled


def _unpickled(kind: str, pickled: bytes, file: _FileOffer | None, sent: Sent) -> Any:
    if file:
        # A pickle names a module's classes, and does not hold them.
        sys.path.insert(0, str(file.folder_on_node(sent)))
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise UsageError(f"The {kind} cannot be loaded ({error!r}). {_NAME_A_FILE}") from error


def _offer_agent(cluster: Cluster, agent: AgentConfig) -> _FileOffer | None:
    if agent.traits.has_checkpoint:
        from shopfloor.training.checkpoint import POLICY_FILE

        path = Path(agent.model or "")
        return _FileOffer.make(cluster, "agent", path / POLICY_FILE if path.is_dir() else path)
    return _offer_code(cluster, "agent", agent.model or "") if agent.traits.is_users_code else None


def _offer_code(cluster: Cluster, kind: str, name: str) -> _FileOffer | None:
    """The file of a `module:Class` or a `file.py:Class`, unless it is an installed module."""
    module, _, attribute = name.rpartition(":")
    path = Path(f"{module.removesuffix('.py')}.py").expanduser().absolute()
    return _FileOffer.make(cluster, kind, path, f":{attribute}")


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
