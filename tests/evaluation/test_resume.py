"""A run that lasts: kills, Ctrl-C, and a service that fails."""

import json
import random
import signal
import threading
import time
from collections import Counter

import pytest

from shopfloor.agents import ServiceError, SetupError
from shopfloor.errors import DataError, UsageError
from shopfloor.evaluation.run import open_run
from shopfloor.evaluation.run_folder import RunFolder
from shopfloor.evaluation.threads import run_to_end
from tests.agents.services import HANG, Says, error, shopper
from tests.evaluation.runs import keep_episodes, play, play_model, read_lines, start_and_wait, untimed
from tests.support import needs, needs_signals, run_cli

RESULT_FILES = ("webshop-results.json", "webshop-detailed.json")


def finished(folder):
    path = folder / "episodes.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


@needs_signals
def test_a_run_killed_at_random_moments_equals_an_unbroken_one(tmp_path):
    broken, generator = tmp_path / "broken", random.Random(5)
    flags = ["--agent", "random", "--max-tasks", 60, "--trials", 4, "--concurrency", 4, "--resume", broken]
    statuses = []
    # The last kill aims at the writing of the result files.
    for count in [*sorted(generator.sample(range(1, 200), 4)), 240]:
        process = start_and_wait(flags, lambda count=count: finished(broken) >= count)
        time.sleep(generator.random() / 100)
        process.kill()
        process.communicate()
        statuses.append(process.returncode)
    assert statuses[0] == -signal.SIGKILL
    run_cli("run", "--resume", broken)
    play(tmp_path / "whole", agent="random", max_tasks=60, trials=4)
    assert len(read_lines(broken / "episodes.jsonl")) == 240
    for name in RESULT_FILES:
        assert untimed(broken / name) == untimed(tmp_path / "whole" / name)
    assert not list(broken.glob("*.partial"))


@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
@needs_signals
def test_a_model_s_run_is_stopped_and_resumed(tmp_path, service, stop, status):
    needs("openai")
    broken, whole = tmp_path / "broken", play_model(tmp_path / "whole", service, max_tasks=80)
    waiting = threading.Semaphore(100)
    service.policy = lambda request: shopper(request) if waiting.acquire(blocking=False) else HANG
    service.requests.clear()
    flags = ["--model", "tiny", "--base-url", f"{service.address}/v1", "--max-tasks", 80, "--timeout", 900_000]
    process = start_and_wait([*flags, "--concurrency", 34, broken], lambda: len(service.requests) == 134)
    process.send_signal(getattr(signal, stop))
    message = process.communicate(timeout=120)[1]
    assert process.returncode == status
    assert "Traceback" not in message
    service.policy = shopper
    service.requests.clear()
    resumed = play(broken, resume=True, concurrency=4)
    assert len(service.requests) == 3 * 80 - 100
    assert [each.steps for each in resumed.trajectories] == [each.steps for each in whole.trajectories]


def test_the_bridge_s_requests_are_under_way_at_once(tmp_path, service):
    needs("httpx")
    everyone = threading.Barrier(34, timeout=60)
    service.policy = lambda _: Says(f"search[mug {everyone.wait()}]")
    flags = ["--base-url", service.address, "--max-tasks", 34, "--max-turns", 1, "--retries", 0, "--concurrency", 34]
    run_cli("run", "--bridge", *flags, tmp_path)
    assert len({episode.steps[0].action for episode in open_run(tmp_path).trajectories}) == 34


def test_a_line_that_a_full_disk_cut_short_is_not_built_upon(tmp_path):
    resource = pytest.importorskip("resource")
    episodes, path = play(tmp_path / "run").trajectories, tmp_path / "episodes.jsonl"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with RunFolder(tmp_path).running() as writer:
        writer.append(episodes[0])
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 100, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                writer.append(episodes[1])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        writer.append(episodes[2])
    assert RunFolder(tmp_path).read_trajectories() == [episodes[0], episodes[2]]


@needs_signals
@pytest.mark.parametrize("flags", [[], ["--quiet"]])
def test_ctrl_c_keeps_the_finished_episodes_and_says_how_to_resume(tmp_path, flags):
    process = start_and_wait(["--agent", "random", "--trials", 1000, *flags, tmp_path], lambda: finished(tmp_path) > 2)
    process.send_signal(signal.SIGINT)
    assert f"shopfloor run --resume {tmp_path}" in process.communicate(timeout=120)[1]
    results = json.loads((tmp_path / "webshop-results.json").read_text())
    assert (process.returncode, results["total_trials"], results["complete"]) == (130, finished(tmp_path), False)


@pytest.mark.parametrize("kept_bytes", [-1, -2, -900])
def test_a_line_that_was_cut_is_fixed(tmp_path, kept_bytes):
    whole = list(play(tmp_path).trajectories)
    path = tmp_path / "episodes.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(lines[0] + lines[1][:kept_bytes])
    assert [each.steps for each in play(tmp_path, resume=True).trajectories] == [each.steps for each in whole]
    assert len(read_lines(path)) == 3


def test_failures_of_the_service_are_counted_apart_and_resumed(tmp_path, service):
    needs("openai")
    service.script += [error(500), error(429), HANG]
    run = play_model(tmp_path, service, max_tasks=5, retries=0, request_timeout=2000)
    results, scored = run.metrics, [each for each in run.trajectories if each.is_scored]
    assert [each.ended for each in run.trajectories[:3]] == ["service_error"] * 3
    assert (results["total_trials"], results["service_failures"], results["agent_failures"]) == (5, 5 - len(scored), 0)
    assert results["average_reward"] is None
    assert results["bounds"]["average_reward"][0] * 5 == pytest.approx(sum(each.result.reward for each in scored))
    assert not results["complete"]
    assert any("HTTP 500" in notice and "--resume" in notice for notice in results["notices"])
    service.requests.clear()
    resumed = play(tmp_path, resume=True, request_timeout=100_000).metrics
    assert (resumed["complete"], resumed["scored_trials"], len(service.requests)) == (True, 5, 3 * (5 - len(scored)))


def test_a_service_that_stays_down_stops_the_run(tmp_path, service):
    needs("openai")
    service.policy = lambda _: error(503)
    with pytest.raises(ServiceError, match="100 episodes in a row"):
        play_model(tmp_path, service, max_tasks=60, trials=5, retries=0)
    assert open_run(tmp_path).metrics["service_failures"] == 100


def test_a_wrong_key_stops_the_run_at_once_and_leaves_the_folder_usable(tmp_path, service):
    needs("openai")
    service.policy = lambda _: error(401)
    with pytest.raises(SetupError, match="OPENAI_API_KEY"):
        play_model(tmp_path, service, max_tasks=60, concurrency=4)
    assert len(service.requests) <= 4
    service.policy = shopper
    assert play_model(tmp_path, service).metrics["complete"]


@pytest.mark.parametrize(
    "change", [{"agent": "mock"}, {"seed": 1}, {"max_turns": 5}, {"trials": 2}, {"max_tasks": 2}, {"reward": "strict"}]
)
def test_changed_settings_are_refused_and_nothing_is_lost(tmp_path, change):
    play(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UsageError, match=f"changed settings: .*{next(iter(change)).removeprefix('max_')}"):
        play(tmp_path, resume=True, **change)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_replaced_pack_is_named_as_the_cause_and_a_copy_resumes_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_HOME", str(tmp_path / "home"))
    export = tmp_path / "export.csv"
    export.write_text("title,price\nStoneware Mug,11.00\nCanvas Apron,24.00\nLinen Towel,8.50\n")
    assert "replaces" not in run_cli("data", "import", "mine", "--products", export, "--currency", "EUR").stderr
    folder = tmp_path / "run"
    run_cli("run", folder, "--profile", "mine", "--split", "all", "--agent", "oracle")
    keep_episodes(folder, 1)
    assert "replaces the pack mine" in run_cli("data", "import", "mine", "--products", export).stderr
    assert "the pack mine has been replaced" in run_cli("run", "--resume", folder, status=2).stderr
    assert "with the same flags" in run_cli("rescore", folder, status=1).stderr
    run_cli("data", "import", "copy", "--products", export, "--currency", "EUR")
    run_cli("run", "--resume", folder, "--profile", "copy")
    assert open_run(folder).complete


SUITE_WITH_A_FAULT = """
from shopfloor import Shop

class Faulty(Shop):
    role = "You are a shopper."

    def step(self, state, action):
        if state.task == 2:
            raise ValueError("a fault of the suite")
        return super().step(state, action)
"""


def test_a_suite_that_raised_is_fixed_and_resumed_but_its_role_may_not_change(tmp_path):
    source = tmp_path / "faulty.py"
    source.write_text(SUITE_WITH_A_FAULT)
    folder = tmp_path / "run"
    with pytest.raises(ValueError, match="a fault of the suite"):
        play(folder, suite=f"{source}:Faulty", agent="rule")
    assert finished(folder) == 2
    fixed = SUITE_WITH_A_FAULT.replace("== 2", "< 0")
    source.write_text(fixed.replace("a shopper", "a careful shopper"))
    assert "Restore the suite's role" in run_cli("run", "--resume", folder, "--allow-edits", status=2).stderr
    source.write_text(fixed)
    run_cli("run", "--resume", folder, "--allow-edits")
    assert finished(folder) == 3


def test_a_run_is_neither_overwritten_nor_played_twice_at_once(tmp_path):
    play(tmp_path)
    with pytest.raises(UsageError, match="already holds a run"):
        play(tmp_path)
    with RunFolder(tmp_path).running(), pytest.raises(UsageError, match="Another process"):
        play(tmp_path, resume=True)
    assert Counter(each["task"] for each in read_lines(tmp_path / "episodes.jsonl")) == {0: 1, 1: 1, 2: 1}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", '"version": 3', '"version": 4', "Upgrade shopfloor"),
        ("run.json", '"settings"', '"other"', "damaged"),
        ("episodes.jsonl", '"task":1,', '"task":"one",', "line 2"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, name, old, new, message):
    play(tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        open_run(tmp_path)


def test_ctrl_c_while_the_loop_s_thread_starts_is_still_a_ctrl_c(monkeypatch):
    start = threading.Thread.start

    def start_and_interrupt(thread):
        start(thread)
        time.sleep(0.1)
        raise KeyboardInterrupt

    async def busy():
        time.sleep(0.5)

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    coroutine = busy()
    with pytest.raises(KeyboardInterrupt):
        run_to_end(coroutine)
    coroutine.close()
