"""An episode that is played by a program of its own, which is started for it."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from shopfloor.agents.command import PLACEHOLDERS, fill_placeholders
from shopfloor.agents.errors import SetupError
from shopfloor.core.episode import Episode
from shopfloor.core.suite import Suite
from shopfloor.evaluation.run_config import RunConfig
from shopfloor.evaluation.trajectory import AGENT_ERROR, LEFT, TIMEOUT, Recorder, Trajectory
from shopfloor.server.mcp import EpisodeServer

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

_OUTPUT_FOLDER = "output"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
# After its episode is over, a program has this long to finish by itself.
_GRACE_SECONDS = 30.0
_QUOTED_BYTES = 600


class ProgramEpisode:
    """One start of the program. Only its calls of the tools reach the episode. `folder` is the run's."""

    def __init__(self, config: RunConfig, suite: Suite[Any], task: int, trial: int, folder: Path) -> None:
        self._config = config
        self._trial = trial
        self._output = folder.absolute() / _OUTPUT_FOLDER / f"task-{task}-trial-{trial}.txt"
        self._recorder = Recorder(Episode(suite, task, config.episodes.rules))
        self._server = EpisodeServer(self._recorder.episode, self._step, config.episodes.prompts.system_prompt)
        self._has_connected = False
        self._stopped = asyncio.Event()

    async def play(self, url: str) -> Trajectory:
        """Run the program, whose requests to `url` must be passed to `answer`. It ends with all its processes."""
        began = time.perf_counter()
        self._output.parent.mkdir(exist_ok=True)
        # Not in the run's folder, where the program would find the targets of finished episodes.
        with TemporaryDirectory(prefix="shopfloor-", ignore_cleanup_errors=True) as folder:
            ended, error = self._ending(await self._run_program(Path(folder), url))
        if not self._has_connected:
            raise SetupError(self._never_connected(error or "the program ended"))
        return self._recorder.trajectory(self._trial, ended, (time.perf_counter() - began) * 1000, error)

    def stop(self) -> None:
        """End the program, which lets `play` return."""
        self._stopped.set()

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one of the program's requests."""
        self._has_connected = True
        await self._server(scope, receive, send)

    async def _step(self, action: str) -> Episode[Any]:
        self._recorder.step(action)
        if self._recorder.episode.over:
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._stopped.set)
        return self._recorder.episode

    async def _run_program(self, folder: Path, url: str) -> int | None:
        """The program's exit status, or None if it had to be ended."""
        values = _hand_over(folder, url, self._server.prompt)
        empty = folder / "work"
        empty.mkdir()
        supervisor = await asyncio.create_subprocess_exec(
            *(sys.executable, _SUPERVISOR, self._output),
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
        timeout = self._config.timeout_ms / 1000 if self._config.timeout_ms else None
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), timeout)
        supervisor.stdin.close()
        await supervisor.wait()
        report = json.loads(await reported or b'{"error": "its supervisor was killed"}')
        if "error" in report:
            raise SetupError(f"--command cannot be run: {report['error']}. Try the command by hand.")
        status: int | None = report["status"]
        return status

    def _ending(self, status: int | None) -> tuple[str, str | None]:
        if status is None:
            return TIMEOUT, f"timeout after {self._config.timeout_ms} ms"
        if status:
            return AGENT_ERROR, f"the program ended with status {status} (see {_OUTPUT_FOLDER}/{self._output.name})"
        return LEFT, None

    def _never_connected(self, cause: str) -> str:
        with self._output.open("rb") as file:
            file.seek(max(0, self._output.stat().st_size - _QUOTED_BYTES))
            tail = file.read().decode(errors="replace").strip()
        output = f"Its output is in {self._output}, and ends:\n{tail}" if tail else "It printed nothing."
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
    return {**os.environ, **handed, "PWD": str(folder), "no_proxy": direct, "NO_PROXY": direct}
