"""A run on disk: `run.json` says what it is, and `episodes.jsonl` grows by a line for each finished episode."""

from __future__ import annotations

import json
import math
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import IO, Any

import msgspec
from filelock import FileLock, Timeout

from shopfloor.agents.models.service import public_address
from shopfloor.agents.prompts import STYLES
from shopfloor.agents.registry import AgentConfig
from shopfloor.core.plugins import absolute_name, present_name
from shopfloor.core.splits import is_consecutive_range
from shopfloor.core.suite import SAMPLE_NOTICE, ShopSpec
from shopfloor.data.verify import PackFacts
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.episode_config import EpisodeConfig, PromptConfig, TaskSelection, rules_of_turns
from shopfloor.evaluation.episodes_file import Trajectories, TrajectoryWriter
from shopfloor.evaluation.log_files import ID_FILE, PURCHASES_FILE
from shopfloor.evaluation.run_config import DEPENDS_ON_AGENT, RunConfig
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.files import replacing
from shopfloor.storage.redaction import redacted, without_known_secrets
from shopfloor.storage.versions import require_version
from shopfloor.version import __version__

RUN_VERSION = 3
HEADER_FILE, EPISODES_FILE = "run.json", "episodes.jsonl"
LEARNER_FILE = "learner.json"
_RESULT_FILES = "webshop-*.json"
_FORMAT = "shopfloor-run"
_WITHOUT_TEMPERATURE_NOTICE = (
    "The model refuses the default temperature of 0, so none was sent, and its replies may vary."
)


@dataclass(frozen=True)
class RunHeader:
    """The content of `run.json`: the run's config, and the facts of its catalogue and its making."""

    config: RunConfig
    # None for a suite that has no catalogue.
    pack: PackFacts | None
    # The notices of the suite, and of how the trials depend on each other.
    notices: list[str]
    # Every address that has served the run.
    services: list[str]
    # The `code_digests` of its config when it last started. Earlier releases recorded none.
    code: dict[str, dict[str, str]] = field(default_factory=dict)
    # A notice for each time that the run went on with edited code, and one if it went on with a shared object.
    edits: list[str] = field(default_factory=list)
    created: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    shopfloor_version: str = __version__

    @classmethod
    def of(cls, config: RunConfig) -> RunHeader:
        """The header of a run that starts now."""
        suite = config.episodes.suite
        address = config.agent.address
        services = [public_address(address)] if address else []
        pack = PackFacts.of(suite.pack) if suite.pack else None
        return cls(config, pack, [*suite.notices, *config.notices], services, config.code_digests())


class RunFolder:
    """A run's folder. Several threads and processes may append at once, and a reader needs no lock."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.name in (HEADER_FILE, EPISODES_FILE) or self.path.match(_RESULT_FILES):
            self.path = self.path.parent

    @property
    def resume_command(self) -> str:
        """The command that goes on with this run."""
        return f"shopfloor run --resume {shlex.quote(str(self.path))}"

    def exists(self) -> bool:
        """Whether the folder holds a run."""
        return (self.path / HEADER_FILE).exists()

    def read_header(self) -> RunHeader:
        """The header, of any release."""
        if not self.exists():
            raise UsageError(f"{self.path} is not a run: it has no {HEADER_FILE}. Name a folder that a run wrote.")
        path = self.path / HEADER_FILE
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != _FORMAT:
                raise ValueError(f"its format is {saved['format']!r}")
            require_version(path, saved["version"], RUN_VERSION)
            return _header_from_json(msgspec.convert(upgrade(saved, self.path), _SavedHeader))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, msgspec.ValidationError) as error:
            raise DataError(f"{path} is damaged or is not shopfloor's ({error}). Restore it from a copy.") from error

    def write_header(self, header: RunHeader) -> None:
        """Replace the header, durably."""
        content = without_known_secrets(msgspec.to_builtins(_header_as_json(header)))
        saved = {"format": _FORMAT, "version": RUN_VERSION, **content}
        with replacing(self.path / HEADER_FILE) as file:
            file.write(json.dumps(saved, indent=2).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def append(self, episode: Trajectory) -> None:
        """Add one episode, beside any other writers."""
        with self.appending() as writer:
            writer.append(episode)

    @contextmanager
    def appending(self) -> Iterator[TrajectoryWriter]:
        """A block in which episodes are added. Other writers wait for its end, at which all is on the disk."""
        with self.writing(), closing(TrajectoryWriter(self.path / EPISODES_FILE)) as writer:
            yield writer

    def read_trajectories(self) -> Trajectories:
        """The episodes so far."""
        return Trajectories.read(self.path / EPISODES_FILE)

    def creating(self, path: Path) -> AbstractContextManager[IO[bytes]]:
        """Open a file that is made from the run, such as a report. It may replace no run's own files."""
        is_named_like_own = path.name in (HEADER_FILE, EPISODES_FILE, PURCHASES_FILE) or path.match(_RESULT_FILES)
        is_state = path.name in (ID_FILE, LEARNER_FILE) and RunFolder(path.parent).exists()
        if path.is_dir() or is_named_like_own or is_state:
            raise UsageError(f"{path} is a folder, or is named like a run's own files. Give --output another name.")
        # A pipe or a device cannot be replaced.
        return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())

    def writing(self) -> FileLock:
        """Held for one short write."""
        return self._lock(".writing")

    def ending(self) -> FileLock:
        """Held while an open episode with no store takes a step or ends, so that it is not closed half-way."""
        return self._lock(".ending")

    def publishing(self) -> FileLock:
        """Held while a log's result files are written."""
        return self._lock(".results")

    @contextmanager
    def running(self) -> Iterator[TrajectoryWriter]:
        """Held by the one process that plays this run, and so alone writes its episodes."""
        try:
            with (
                self._lock(".running").acquire(timeout=0),
                closing(TrajectoryWriter(self.path / EPISODES_FILE)) as writer,
            ):
                yield writer
        except Timeout as error:
            raise UsageError(f"Another process is playing the run in {self.path}. Let it end, or stop it.") from error

    def _lock(self, name: str) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / name)


# The layout of `run.json`.


class _SavedAgent(msgspec.Struct):
    kind: str
    model: str | None
    checkpoint_sha256: str | None
    style: str
    system_prompt: str | None
    history: int | None
    temperature: float | None
    reasoning_effort: str | None
    extra_body: dict[str, Any] | None
    max_tokens: int | None
    prompt_template: str | None
    repair: bool
    sampling_seed: int | None = None


class _SavedSettings(msgspec.Struct):
    # A `ShopSpec` without its protocol.
    shop: dict[str, Any]
    agent: _SavedAgent
    protocol: str | None
    view: str
    max_turns: int | None
    timeout_ms: int | None
    # None for the usual rule of the view.
    thoughts: str | None


class _SavedPlan(msgspec.Struct):
    # Runs of indices, each from its first to before its last: a train split may have millions.
    spans: list[tuple[int, int]]
    trials: int
    split: str | None
    overrides: list[str]
    differences: list[str]
    notices: list[str]
    until_success: bool = False
    learns: bool = False


class _SavedHeader(msgspec.Struct):
    settings: _SavedSettings
    pack: PackFacts | None
    # A log has no plan.
    plan: _SavedPlan | None
    options: dict[str, Any]
    services: list[str]
    created: str
    shopfloor_version: str
    notices: list[str]
    code: dict[str, dict[str, str]]
    edits: list[str]


def upgrade(saved: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The content of a `run.json` of any release, as this one writes it."""
    settings = saved["settings"]
    options = saved["options"]
    agent = settings["agent"]
    if saved["version"] == 1:
        settings["thoughts"] = None
        # Replies were not yet repaired.
        agent |= {"reasoning_effort": None, "extra_body": None, "prompt_template": None, "repair": False}
        # Models had limits by default. Those that have decided results still hold.
        if agent["max_tokens"] is not None:
            options.setdefault("max_tokens", agent["max_tokens"])
        if agent["kind"] == "local":
            options.setdefault("timeout", settings["timeout_ms"])
        if saved["plan"]:
            saved["plan"]["notices"] = []
        saved["notices"] = [SAMPLE_NOTICE] if saved["pack"]["is_sample"] else []
    if saved["version"] <= 2:
        saved |= {"code": {}, "edits": []}
        # A temperature of 0 was sent by default, unless the model refused it.
        if agent["temperature"] is not None and _went_without_temperature(folder):
            agent["temperature"] = None
            saved["notices"].append(_WITHOUT_TEMPERATURE_NOTICE)
        if agent["temperature"] is not None:
            options.setdefault("temperature", agent["temperature"])
        # Any model at another address was taken to speak OpenAI's API.
        if agent["kind"] == "openai":
            options.setdefault("provider", "openai")
        # Keys were saved with the extra body.
        agent["extra_body"] = redacted(agent["extra_body"])
    # Until these were refused, a style could be named as the agent, and a setting with no effect was kept.
    if options.get("agent") in STYLES:
        options["style"] = options.pop("agent")
    kind = AgentConfig(agent["kind"]).traits
    for name in set(DEPENDS_ON_AGENT) - {*kind.settings, *kind.tolerated}:
        options.pop(name, None)
    if settings["protocol"] is None:
        options.pop("allow_other_pack", None)
    return saved


def _went_without_temperature(folder: Path) -> bool:
    """Whether a reply in a run of version 2 is marked so. In a line's texts, such quotes would be escaped."""
    for path in folder.glob("**/*.jsonl"):
        with path.open("rb") as file:
            if any(b'"without_temperature":true' in line for line in file):
                return True
    return False


def _header_from_json(saved: _SavedHeader) -> RunHeader:
    settings = saved.settings
    plan = saved.plan
    spec = msgspec.convert(settings.shop | {"protocol": settings.protocol}, ShopSpec)
    episodes = EpisodeConfig(
        msgspec.structs.replace(spec, suite=present_name(spec.suite, saved.code.get("suite", {}))),
        rules_of_turns(settings.max_turns, settings.view, settings.thoughts),
        msgspec.convert(settings.agent, PromptConfig, from_attributes=True),
    )
    if plan:
        tasks = TaskSelection(_indices_of(plan.spans), plan.split, is_chosen=True, notices=plan.notices)
        episodes = replace(episodes, tasks=tasks, overrides=plan.overrides, differences=plan.differences)
    config = RunConfig(
        episodes,
        msgspec.convert(settings.agent, AgentConfig, from_attributes=True),
        trials=plan.trials if plan else None,
        until_success=plan.until_success if plan else False,
        learns=plan.learns if plan else False,
        timeout_ms=settings.timeout_ms,
        max_cost=float(saved.options.get("max_cost", math.inf)),
        score_errors=bool(saved.options.get("score_errors")),
        name=saved.options.get("name"),
        keywords=saved.options,
    )
    return RunHeader(
        config,
        saved.pack,
        saved.notices,
        saved.services,
        saved.code,
        saved.edits,
        saved.created,
        saved.shopfloor_version,
    )


def _header_as_json(header: RunHeader) -> _SavedHeader:
    config = header.config
    episodes = header.config.episodes
    shop = msgspec.to_builtins(episodes.spec)
    del shop["protocol"], shop["allow_other_pack"]
    shop["suite"] = absolute_name(shop["suite"])
    values = config.result_settings() | {"kind": config.agent.kind, "model": config.agent.model}
    # Only the layout's fields are taken, so the agent's address and command, which may hold a key, stay out.
    settings = msgspec.convert(values | {"shop": shop, "agent": values}, _SavedSettings)
    plan = None
    if config.trials is not None:
        tasks = episodes.tasks
        plan = _SavedPlan(
            _spans_of(tasks.indices),
            config.trials,
            tasks.split,
            list(episodes.overrides),
            list(episodes.differences),
            list(tasks.notices),
            config.until_success,
            config.learns,
        )
    return _SavedHeader(
        settings,
        header.pack,
        plan,
        dict(config.keywords),
        header.services,
        header.created,
        header.shopfloor_version,
        header.notices,
        header.code,
        header.edits,
    )


def _spans_of(indices: Sequence[int]) -> list[tuple[int, int]]:
    if is_consecutive_range(indices):
        return [(indices.start, indices.stop)]
    spans: list[tuple[int, int]] = []
    for index in indices:
        continues = bool(spans) and spans[-1][1] == index
        first = spans.pop()[0] if continues else index
        spans.append((first, index + 1))
    return spans


def _indices_of(spans: Sequence[tuple[int, int]]) -> Sequence[int]:
    if len(spans) == 1:
        return range(*spans[0])
    return tuple(index for span in spans for index in range(*span))
