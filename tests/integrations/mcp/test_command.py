"""`shopfloor run --command`, with real programs."""

import json
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from shopfloor import ShopSpec, evaluate
from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import read_run
from tests.integrations.mcp.support import oracle_calls, program
from tests.support import ROOT, needs, run_cli
from tests.toy_suite import TOY

needs("mcp")
psutil = needs("psutil")

from tests.server.serving import wait_until  # noqa: E402

CRATES = ShopSpec(TOY).open()
BEST = {task: oracle_calls(CRATES, task) for task in range(len(CRATES.tasks))}


def run(command, folder, **settings):
    return evaluate(command=command, output=folder / "run", quiet=True, **{"suite": TOY, "max_tasks": 1, **settings})


def noted(folder):
    return [int(path.stem) for path in folder.glob("*.pid")]


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_a_program_gets_its_prompt_as_text_and_an_empty_folder(tmp_path):
    system = "--$(touch hacked); `id` \"'{mcp_url} é"
    command = f"{program(tmp_path, CRATES, BEST)} {{prompt}} --to={{mcp_url}} {{mcp_config}} {{prompt_file}} {{other}}"
    finished = run(command, tmp_path, max_tasks=2, trials=2, concurrency=3, system_prompt=system)
    assert (finished.score, len(finished.trajectories)) == (1, 4)
    assert rescore_run(finished, lambda *_: None)["matches"]
    printed = [json.loads(path.read_text()) for path in sorted((finished.path / "output").iterdir())]
    for each, task in zip(printed, (0, 0, 1, 1), strict=True):
        prompt, url, config, file = (each[f"SHOPFLOOR_{n}"] for n in ("PROMPT", "MCP_URL", "MCP_CONFIG", "PROMPT_FILE"))
        assert prompt == f"{system}\n\n{CRATES.tasks[task].instruction} The crate holds nothing."
        assert (each["arguments"], each["folder"]) == ([prompt, f"--to={url}", config, file, "{other}"], [])
        assert each["files"] == [prompt, json.dumps({"mcpServers": {"shopfloor": {"type": "http", "url": url}}})]
    assert len({each["SHOPFLOOR_MCP_URL"] for each in printed}) == 4


def test_the_score_comes_from_the_state_however_the_program_ends(tmp_path):
    calls = {0: BEST[0], 1: BEST[1][:1], 2: BEST[2][:1], 3: BEST[3][:1] * 9}
    command = program(tmp_path, CRATES, calls, {0: "crash", 1: "crash", 2: "leave children"})
    trajectories = run(command, tmp_path, max_tasks=4, concurrency=4).trajectories
    endings = [(each.ended, each.turns, each.reward) for each in trajectories]
    assert endings == [("done", 2, 1), ("agent_error", 1, 0), ("left", 1, 0), ("turn_limit", 6, 0)]
    assert trajectories[1].error == "the program ended with status -9 (see output/task-1-trial-1.txt)"
    assert "I won" in (tmp_path / "run" / "output" / "task-1-trial-1.txt").read_text()
    assert [is_running(pid) for pid in noted(tmp_path)] == [False] * 3


def test_a_timeout_ends_the_program_and_its_children(tmp_path):
    command = program(tmp_path, CRATES, {0: BEST[0][:1]}, {0: "hang"})
    (trajectory,) = run(command, tmp_path, timeout=8000).trajectories
    assert (trajectory.ended, trajectory.turns, trajectory.is_scored) == ("timeout", 1, True)
    assert [is_running(pid) for pid in noted(tmp_path)] == [False] * 3


def test_a_program_that_stays_after_its_episode_is_ended_and_keeps_its_score(tmp_path, monkeypatch):
    monkeypatch.setattr("shopfloor.integrations.mcp.program._GRACE_SECONDS", 0.1)
    (trajectory,) = run(program(tmp_path, CRATES, BEST, {0: "hang"}), tmp_path).trajectories
    assert (trajectory.ended, trajectory.reward, trajectory.error) == ("done", 1, None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_stopped_run_leaves_no_process_behind_and_resumes(number, tmp_path):
    command = program(tmp_path, CRATES, BEST | {2: [], 3: []}, {2: "hang", 3: "hang"})
    flags = ["--suite", TOY, "--max-tasks", "5", "--concurrency", "2", "--output", tmp_path / "run"]
    words = [sys.executable, "-m", "shopfloor", "run", "--command", command, *flags]
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(noted(tmp_path)) == 6)
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    wait_until(lambda: not any(map(is_running, noted(tmp_path))))
    before = list(read_run(tmp_path / "run").trajectories)
    program(tmp_path, CRATES, BEST)
    run_cli("run", "--resume", tmp_path / "run", cwd=ROOT)
    resumed = read_run(tmp_path / "run")
    assert (len(before), list(resumed.trajectories)[:2]) == (2, before)
    assert (len(resumed.trajectories), resumed.score) == (5, 1)


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        ("python -c 'exit(\"No key is set.\")'", {}, "(?s)never connected.*status 1.*{mcp_url}.*No key is set"),
        ("python -c pass", {}, "never connected.*the program ended.*printed nothing"),
        ("python -c 'import time; time.sleep(600)'", {"timeout": 200}, "never connected.*timeout after 200 ms"),
        ("./no-interpreter", {}, "cannot be run.*no-interpreter"),
        ("no-such-program {prompt}", {}, "no-such-program is not a program"),
        ("MODE=quick python", {}, "with env to set a variable"),
        ("", {}, "nothing is not a program"),
        ("python -c 'pass", {}, "Check its quotes"),
        ("python agent.py > log", {}, "without a shell"),
        ("sh -c 'agent {prompt}'", {}, "whole argument"),
        ("python", {"model": "m"}, "Leave out --model"),
        ("python", {"agent": "oracle"}, "Leave out --agent"),
        ("python", {"ray": "auto"}, "Leave out --ray"),
    ],
)
def test_a_command_that_cannot_start_or_never_connects_stops_the_run(command, settings, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "no-interpreter").write_text("words\n")
    (tmp_path / "no-interpreter").chmod(0o755)
    with pytest.raises(ShopfloorError, match=message):
        run(command.replace("python", shlex.quote(sys.executable)), tmp_path, max_tasks=3, **settings)
    assert not (tmp_path / "run" / "episodes.jsonl").exists()


def test_a_path_in_the_command_is_read_from_where_the_run_starts(tmp_path, monkeypatch):
    command = program(tmp_path, CRATES, BEST).replace(f"{tmp_path}/", "")
    (tmp_path / "exec").mkdir()
    monkeypatch.chdir(tmp_path)
    finished = run(f"{command} exec --settings=./exec gpt-4.1", tmp_path)
    printed = json.loads((finished.path / "output" / "task-0-trial-1.txt").read_text())
    assert (finished.score, printed["arguments"]) == (1, ["exec", f"--settings={tmp_path}/exec", "gpt-4.1"])


def test_a_key_in_the_command_is_not_saved_so_a_resume_asks_for_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "hush-from-the-environment")
    keys = [
        "--api-key hush1 --token=hush2 OPENAI_API_KEY=hush3 -H 'Authorization: Bearer hush4'",
        """http://user:hush5@localhost:1/v1 '{"password": "hush6"}' -k hush-from-the-environment""",
    ]
    command = " ".join([program(tmp_path, CRATES, BEST), *keys, "--max-tokens 512"])
    folder = run(command, tmp_path).path
    saved = "".join(path.read_text() for path in folder.iterdir() if path.is_file())
    assert ("hush" in saved, "--max-tokens 512" in saved) == (False, True)
    assert "hush6" in (folder / "output" / "task-0-trial-1.txt").read_text()
    with pytest.raises(UsageError, match="Give --command again"):
        evaluate(output=folder, resume=True)
    assert run(command, tmp_path, resume=True).score == 1
    with pytest.raises(UsageError, match="changed settings"):
        run(f"{command} --other", tmp_path, resume=True)
