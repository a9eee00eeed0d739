"""`shopfloor run --command`, with real programs."""

import json
import random
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from shopfloor import ShopSpec, evaluate
from shopfloor.agents.command import read_command
from shopfloor.errors import ShopfloorError, UsageError
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from tests.integrations.mcp.support import oracle_calls, program
from tests.support import ROOT, needs, needs_signals, run_cli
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


def test_the_score_comes_from_the_state_unless_the_program_crashes_before_the_end(tmp_path):
    calls = {0: BEST[0], 1: BEST[1][:1], 2: BEST[2][:1], 3: BEST[3][:1] * 9}
    command = program(tmp_path, CRATES, calls, {0: "crash", 1: "crash", 2: "leave children"})
    trajectories = run(command, tmp_path, max_tasks=4, concurrency=4).trajectories
    endings = [(each.ended, each.turns, each.reward) for each in trajectories]
    assert endings == [("done", 2, 1), ("crashed", 1, 0), ("left", 1, 0), ("turn_limit", 6, 0)]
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


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@needs_signals
def test_a_stopped_run_leaves_no_process_behind_and_resumes(stop, tmp_path):
    command = program(tmp_path, CRATES, BEST | {2: [], 3: []}, {2: "hang", 3: "hang"})
    flags = ["--suite", TOY, "--max-tasks", "5", "--concurrency", "2", "--output", tmp_path / "run"]
    words = [sys.executable, "-m", "shopfloor", "run", "--command", command, *flags]
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(noted(tmp_path)) == 6)
        finally:
            process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.stderr.read()
    wait_until(lambda: not any(map(is_running, noted(tmp_path))))
    before = list(open_run(tmp_path / "run").trajectories)
    program(tmp_path, CRATES, BEST)
    run_cli("run", "--resume", tmp_path / "run", cwd=ROOT)
    resumed = open_run(tmp_path / "run")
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
    assert "hush" not in (folder / "output" / "task-0-trial-1.txt").read_text()
    with pytest.raises(UsageError, match="Give --command again"):
        evaluate(output=folder, resume=True)
    assert run(command, tmp_path, resume=True).score == 1
    with pytest.raises(UsageError, match="changed settings"):
        run(f"{command} --other", tmp_path, resume=True)


@pytest.mark.parametrize("seed", range(2))
def test_crashes_at_random_turns_change_no_result(tmp_path, seed):
    generator = random.Random(seed)
    calls = {task: BEST[task][:1] * generator.randint(0, 2) + BEST[task] for task in range(4)}
    healthy = run(program(tmp_path, CRATES, calls), tmp_path / "healthy", max_tasks=4, concurrency=2)
    for _ in range(2):
        cut = {task: each[: generator.randrange(len(each))] for task, each in calls.items()}
        command = program(tmp_path, CRATES, cut, dict.fromkeys(cut, "crash"))
        crashed = run(command, tmp_path, max_tasks=4, concurrency=2, resume=True)
        assert (crashed.score, crashed.metrics["crashes"]) == (None, 4)
    assert any(each.steps for each in crashed.trajectories)
    resumed = run(program(tmp_path, CRATES, calls), tmp_path, max_tasks=4, resume=True)
    assert [(each.steps, each.result) for each in resumed.trajectories] == [
        (each.steps, each.result) for each in healthy.trajectories
    ]


def test_a_program_that_keeps_crashing_stops_the_run_unless_errors_are_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("shopfloor.evaluation.run_writer._CRASHES_IN_A_ROW", 2)
    command = program(tmp_path, CRATES, {0: BEST[0], 1: [], 2: [], 3: []}, dict.fromkeys(range(1, 4), "crash"))
    with pytest.raises(ShopfloorError, match=r"crashed in 2 episodes in a row.*output/task-2"):
        run(command, tmp_path, max_tasks=4)
    assert run(command, tmp_path, max_tasks=4, resume=True, score_errors=True).score == 1 / 4


def test_a_crash_gives_no_second_chance(tmp_path):
    run(program(tmp_path, CRATES, {0: BEST[0][:1] * 5}, {0: "crash"}), tmp_path)
    (trajectory,) = run(program(tmp_path, CRATES, {0: BEST[0][:1] * 5 + BEST[0]}), tmp_path, resume=True).trajectories
    assert (trajectory.ended, trajectory.turns, trajectory.reward) == ("turn_limit", 6, 0)


def test_a_resume_after_an_edit_of_the_program_s_script_is_refused(tmp_path):
    python, script, plan = shlex.split(program(tmp_path, CRATES, {0: BEST[0][:1]}, {0: "crash"}))
    copy = shutil.copy(script, tmp_path / "mine.py")
    run(shlex.join([python, str(copy), plan]), tmp_path)
    copy.write_text(f"{copy.read_text()}\n# Edited.\n")
    with pytest.raises(UsageError, match=r"code has changed.*mine\.py"):
        evaluate(output=tmp_path / "run", resume=True)


def test_a_program_s_output_is_capped_and_it_is_not_told_where_the_packs_are(tmp_path):
    finished = run(program(tmp_path, CRATES, BEST, {0: "chatter"}), tmp_path)
    output = (finished.path / "output" / "task-0-trial-1.txt").read_text()
    assert (len(output) < 1.1e6, "bytes left out]" in output, output.endswith("The end.\n")) == (True, True, True)
    assert not json.loads(output.partition("\n")[0]).keys() & {"SHOPFLOOR_HOME", "SHOPFLOOR_PROFILE"}


def test_on_windows_a_path_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr("shopfloor.agents.command._ON_WINDOWS", True)
    words = read_command(rf'''"{sys.executable}" C:\agents\new.py "C:\My Agents\\" \\host\share#1''')
    assert words[1:] == ("C:\\agents\\new.py", "C:\\My Agents\\\\", "\\\\host\\share#1")


def test_a_program_plays_a_failed_task_again_and_each_episode_is_announced(tmp_path):
    rows = []
    command = program(tmp_path, CRATES, {0: BEST[0], 1: BEST[1][-1:]})
    finished = run(command, tmp_path, max_tasks=2, trials=2, until_success=True, concurrency=2, on_episode=rows.append)
    assert sorted((row["task"], row["trial"]) for row in rows) == [(0, 1), (1, 1), (1, 2)]
    assert finished.success_rate == 0.5
