"""`shopfloor run --ray`: a run's episodes on a cluster."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec import structs

from shopfloor.evaluation.playing import Player
from shopfloor.evaluation.settings import AgentSettings, RunSettings
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.integrations.ray.cluster import Cluster, connect
from shopfloor.integrations.ray.files import Sent, receive
from shopfloor.integrations.ray.packs import PackOffer


@dataclass(frozen=True)
class RayExecutor:
    address: str
    # Episodes at once in each worker.
    concurrency: int = 1
    # The user's own class or object, if it was handed over.
    agent: object = None

    def __call__(
        self, settings: RunSettings, jobs: Iterator[tuple[int, int]], record: Callable[[Trajectory], None]
    ) -> None:
        # A local model answers one request at a time.
        size = 1 if settings.agent.kind == "local" else self.concurrency
        with connect(self.address) as cluster:
            play = partial(
                _play,
                settings,
                self.agent,
                PackOffer.make(cluster, settings.shop),
                _offer_agent(cluster, settings.agent),
            )
            for _, episodes in cluster.call(play, iter(lambda: list(islice(jobs, size)), [])):
                for episode in episodes:
                    record(episode)


@dataclass(frozen=True)
class _AgentFile:
    """A checkpoint, or the file of a user's agent."""

    path: Path
    sha256: str
    key: str
    # What follows the path in the agent's name.
    ending: str

    def name_on_node(self, sent: Sent) -> str:
        # Where the node sees the driver's folder, an agent can also import the files beside its own.
        if self._is_in(self.path.parent):
            return f"{self.path}{self.ending}"
        return f"{receive(self.key, sent, self._is_in) / self.path.name}{self.ending}"

    def _is_in(self, folder: Path) -> bool:
        try:
            return _sha256(folder / self.path.name) == self.sha256
        except OSError:
            return False


def _offer_agent(cluster: Cluster, agent: AgentSettings) -> _AgentFile | None:
    if agent.kind == "checkpoint":
        from shopfloor.training.checkpoint import POLICY_FILE

        path, ending = Path(agent.model or ""), ""
        path = path / POLICY_FILE if path.is_dir() else path
    elif agent.kind == "custom":
        module, _, attribute = (agent.model or "").rpartition(":")
        path, ending = Path(f"{module.removesuffix('.py')}.py").absolute(), f":{attribute}"
    else:
        return None
    if not path.is_file():
        return None
    sha256 = _sha256(path)
    return _AgentFile(path, sha256, cluster.offer(f"agent-{sha256[:32]}-{path.stem}", path), ending)


def _play(
    settings: RunSettings,
    given: object,
    pack: PackOffer,
    agent: _AgentFile | None,
    jobs: list[tuple[int, int]],
    sent: Sent,
) -> list[Trajectory]:
    settings = replace(settings, shop=structs.replace(settings.shop, profile=pack.path_on_node(sent)))
    if agent:
        settings = replace(settings, agent=replace(settings.agent, model=agent.name_on_node(sent)))
    played: list[Trajectory] = []
    Player(settings, given).play_all(iter(jobs), played.append, len(jobs))
    return played


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
