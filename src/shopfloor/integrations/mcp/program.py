"""An episode that is played by a program of its own, which is started for it."""

from __future__ import annotations

import asyncio
import json
import math
import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from shopfloor.agents.clock import Clock
from shopfloor.agents.command import PLACEHOLDERS, fill_placeholders
from shopfloor.agents.errors import SetupError
from shopfloor.core.episode import Episode
from shopfloor.evaluation.agent_loop import Job, Record
from shopfloor.evaluation.journal import AnsweredTurn
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.trajectory import LEFT, TIMEOUT, Recorder, Trajectory
from shopfloor.server.mcp import EpisodeServer
from shopfloor.storage.redaction import redacted

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

_OUTPUT_FOLDER = "output"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
# After its episode is over, a program has this long to finish by itself.
_GRACE_SECONDS = 30.0
_QUOTED_CHARACTERS = 600
_RESUMED = "This episode was interrupted after {} of its turns, and continues from where it was."
# These would tell the program where the pack is, and so the targets.
_WITHHELD = ("SHOPFLOOR_HOME", "SHOPFLOOR_PROFILE")


class ProgramEpisode:
    """One start of the program. Only its calls of the tools reach the episode. `folder` is the run's."""

    def __init__(self, config: RunConfig, job: Job, record: Record, folder: Path) -> None:
        self._config = config
        self._job = job
        self._record = record
        self._output_file = folder.absolute() / _OUTPUT_FOLDER / f"task-{job.task}-trial-{job.trial}.txt"
        self._output = ""
        self._recorder = Recorder(Episode(config.episodes.suite, job.task, config.episodes.rules))
        system = config.episodes.prompts.system_prompt
        for turn in job.taken:
            self._recorder.step(turn.step.action)
            self._recorder.require_replayed(turn.step)
        if job.taken:
            system = f"{system}\n\n{_RESUMED.format(self._recorder.episode.steps)}"
        self._server = EpisodeServer(self._recorder.episode, self._step, system)
        used = job.taken[-1].seconds if job.taken else 0.0
        self._clock = Clock((config.timeout_ms or math.inf) / 1000, used)
        self._has_connected = False
        self._stopped = asyncio.Event()

    async def play(self, url: str) -> Trajectory:
        """Run the program, whose requests to `url` must be passed to `answer`. It ends with all its processes."""
        if self._recorder.episode.over:
            return self._recorder.trajectory(self._job.trial, duration_ms=self._clock.used * 1000)
        # Not in the run's folder, where the program would find the targets of finished episodes.
        with TemporaryDirectory(prefix="shopfloor-", ignore_cleanup_errors=True) as folder:
            ended, error = self._ending(await self._run_program(Path(folder), url))
        # A resumed episode may have too little time left to connect in.
        if not self._has_connected and not (self._job.taken and ended == TIMEOUT):
            raise SetupError(self._never_connected(error or "the program ended"))
        return self._recorder.trajectory(self._job.trial, ended, self._clock.used * 1000, error)

    def stop(self) -> None:
        """End the program, which lets `play` return."""
        self._stopped.set()

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one of the program's requests."""
        self._has_connected = True
        await self._server(scope, receive, send)

    async def _step(self, action: str) -> Episode[Any]:
        if self._recorder.episode.over:
            return self._recorder.episode
        self._recorder.step(action)
        self._record(AnsweredTurn(self._job.task, self._job.trial, self._recorder.steps[-1], self._clock.used))
        if self._recorder.episode.over:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._stopped.set)
        return self._recorder.episode

    async def _run_program(self, folder: Path, url: str) -> int | None:
        """The program's exit status, or None if it had to be ended."""
        values = _hand_over(folder, url, self._server.prompt)
        empty = folder / "work"
        empty.mkdir()
        supervisor = await asyncio.create_subprocess_exec(
            *(sys.executable, _SUPERVISOR),
            *fill_placeholders(self._config.agent.command, values),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=empty,
            env=_environment(values, empty),
            # A signal to the run's process group must leave the supervisor to clean up.
            start_new_session=True,
        )
        assert supervisor.stdin is not None
        assert supervisor.stdout is not None
        reported = asyncio.ensure_future(supervisor.stdout.read())
        reported.add_done_callback(lambda _: self.stop())
        timeout = self._clock.left if self._config.timeout_ms else None
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), timeout)
        supervisor.stdin.close()
        await supervisor.wait()
        report = json.loads(await reported or b'{"error": "its supervisor was killed"}')
        if "error" in report:
            raise SetupError(f"--command cannot be run: {report['error']}. Try the command by hand.")
        self._keep_output(report["output"])
        status: int | None = report["status"]
        return status

    def _keep_output(self, output: str) -> None:
        self._output = redacted(output)
        self._output_file.parent.mkdir(exist_ok=True)
        self._output_file.write_bytes(self._output.encode())

    def _ending(self, status: int | None) -> tuple[str, str | None]:
        if status is None:
            return TIMEOUT, f"timeout after {self._config.timeout_ms} ms"
        if status:
            where = f"{_OUTPUT_FOLDER}/{self._output_file.name}"
            return self._config.crash_ending, f"the program ended with status {status} (see {where})"
        return LEFT, None

    def _never_connected(self, cause: str) -> str:
        tail = self._output[-_QUOTED_CHARACTERS:].strip()
        output = f"Its output is in {self._output_file}, and ends:\n{tail}" if tail else "It printed nothing."
        return (
            f"The program never connected to its MCP address: {cause}. Hand it the address with {{mcp_url}} or "
            f"{{mcp_config}}. It starts in an empty folder, so name its files by paths such as ./agent. {output}"
        )


def _hand_over(folder: Path, url: str, prompt: str) -> dict[str, str]:
    """Write the files that the program is given, and give the value of each placeholder."""
    # Neither an argument nor a variable can hold a NUL.
    prompt = prompt.replace("\0", " ")
    prompt_file = folder / "prompt.txt"
    prompt_file.write_text(prompt, encoding="utf-8")
    config = folder / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"shopfloor": {"type": "http", "url": url}}}), encoding="utf-8")
    return dict(zip(PLACEHOLDERS, (prompt, str(prompt_file), url, str(config)), strict=True))


def _environment(values: dict[str, str], folder: Path) -> dict[str, str]:
    # A proxy could not reach this machine's loopback.
    already_direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = f"{already_direct},127.0.0.1" if already_direct else "127.0.0.1"
    handed = {f"SHOPFLOOR_{name.upper()}": value for name, value in values.items()}
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    return {**inherited, **handed, "PWD": str(folder), "no_proxy": direct, "NO_PROXY": direct}
