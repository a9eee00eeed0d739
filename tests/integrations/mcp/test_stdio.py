"""`shopfloor mcp`, with the SDK's own client and with raw lines."""

import asyncio
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from shopfloor import Episode, Rules, ShopSpec, TextPage
from shopfloor.agents.prompts import OVER
from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from shopfloor.evaluation.trajectory import Recorder
from shopfloor.server.closing import close_open_episodes
from shopfloor.tools import Tool, Toolset, tool_schemas
from tests.integrations.mcp.support import converse, oracle_calls, stdio_server, text_of
from tests.support import ROOT, needs, needs_signals, run_cli
from tests.toy_suite import TOY, Crates

needs("mcp")

from shopfloor.server.mcp import EpisodeServer  # noqa: E402

NOISY = """
from tests.toy_suite import Crates
print("imported")
class Noisy(Crates):
    def step(self, state, action):
        print("stepped")
        return super().step(state, action)
"""


def in_process(episode):
    async def step(action):
        episode.step(action)
        return episode

    return EpisodeServer(episode, step).server


def rescored(folder):
    checked = rescore_run(open_run(folder), lambda *_: None)
    assert checked["matches"], checked
    return checked["episodes"], checked["average_reward"]


@contextmanager
def raw_server(*flags):
    """A server that has been greeted. `ask` sends it a request, and gives the result."""
    words = [sys.executable, "-m", "shopfloor", "mcp", *map(str, flags)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, text=True, cwd=ROOT, **pipes) as process:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "raw", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=process.stdin, flush=True)
        yield process, ask


@pytest.mark.parametrize(("name", "mode"), [("classic", "auto"), ("cart", "legacy")])
def test_the_client_completes_a_task_and_rescore_agrees(name, mode, tmp_path):
    suite = ShopSpec(name).open()
    server = stdio_server("--suite", name, "--task", 3, "--output", tmp_path)
    instructions, tools, results = converse(server, [*oracle_calls(suite, 3), ("search", {"query": "more"})], mode)
    assert suite.tasks[3].instruction in instructions
    assert [tool.name for tool in tools] == ["search", "click", "get_task"]
    assert [tool.input_schema for tool in tools[:2]] == [each["input_schema"] for each in tool_schemas("anthropic")]
    assert not any(result.is_error for result in results)
    assert [text_of(result) for result in results[-2:]] == [OVER, OVER]
    assert rescored(tmp_path) == (1, 1.0)
    assert open_run(tmp_path).trajectories[0].actions == suite.oracle(3)
    run_cli("report", tmp_path)
    assert json.loads((tmp_path / "webshop-results.json").read_text())["average_reward"] == 1
    assert {"webshop-summary.md", "webshop-detailed.json"} < {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "ending", ["close", *(pytest.param(name, marks=needs_signals) for name in ("SIGTERM", "SIGINT", "SIGKILL"))]
)
def test_an_episode_is_kept_when_the_client_hangs_up_half_way(ending, tmp_path):
    with raw_server("--suite", TOY, "--output", tmp_path) as (process, ask):
        for _ in range(2):
            ask("tools/call", name="add", arguments={"fruit": "apples", "count": 1})
        if ending == "close":
            process.stdin.close()
        else:
            process.send_signal(getattr(signal, ending))
        process.wait(60)
        assert (process.stdout.read(), process.stderr.read()) == ("", "")
    assert open_run(tmp_path).complete == (ending != "SIGKILL")
    (trajectory,) = close_open_episodes(open_run(tmp_path)).trajectories
    assert (trajectory.ended, trajectory.turns, trajectory.closed) == ("left", 2, ending == "SIGKILL")
    assert rescored(tmp_path) == (1, 0.0)


def test_the_harm_of_a_killed_episode_is_recorded(tmp_path):
    suite = ShopSpec("errands").open()
    task, calls = next(harmful_calls(suite))
    with raw_server("--suite", "errands", "--task", task, "--output", tmp_path) as (process, ask):
        for name, arguments in calls:
            ask("tools/call", name=name, arguments=arguments)
        process.kill()
    assert open_run(tmp_path).score is None
    run = close_open_episodes(open_run(tmp_path))
    assert (run.trajectories[0].turns, run.metrics["flags"]["harm"]["rate"]) == (len(calls), 1)
    assert rescored(tmp_path) == (1, 0.0)


def harmful_calls(suite):
    """Tasks, each with the calls that look at the orders and cancel one that should stay."""
    for task in range(len(suite.tasks)):
        listed = Episode(suite, task).step(suite.tools.action("list_orders", {})).observation.text
        for order in json.loads(listed)["orders"]:
            calls = [("list_orders", {}), ("cancel_order", {"id": order["id"]})]
            recorder = Recorder(Episode(suite, task))
            for name, arguments in calls:
                recorder.step(suite.tools.action(name, arguments))
            if recorder.trajectory().result.flags["harm"]:
                yield task, calls


def test_an_episode_neither_reads_nor_rewrites_the_others(tmp_path):
    RunLog(tmp_path, ShopSpec(TOY).open(), "mcp").record(0, [])
    run_cli("report", tmp_path)
    # Whoever reads this line fails.
    with (tmp_path / "episodes.jsonl").open("a") as file:
        file.write("not an episode\n")
    before = (tmp_path / "episodes.jsonl").read_text()
    with raw_server("--suite", TOY, "--output", tmp_path) as (process, ask):
        ask("tools/call", name="ship")
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 0)
    assert len((tmp_path / "episodes.jsonl").read_text().removeprefix(before).splitlines()) == 1
    assert not list(tmp_path.glob("webshop-*"))


def test_a_server_that_no_client_spoke_to_adds_no_episode(tmp_path):
    run_cli("mcp", "--suite", TOY, "--output", tmp_path, stdin=subprocess.DEVNULL)
    run = open_run(tmp_path)
    assert (len(run.trajectories), run.complete) == (0, True)


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the file size of a running process.")
@pytest.mark.parametrize(("room", "turns"), [(0, 1), (200, 2)])
def test_a_full_disk_gives_one_error_and_loses_no_answered_call(tmp_path, room, turns):
    with raw_server("--suite", TOY, "--output", tmp_path) as (process, ask):
        ask("tools/call", name="add", arguments={"fruit": "apples", "count": 2})
        (file,) = open_run(tmp_path).open_files
        resource = needs("resource")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (file.stat().st_size + room,) * 2)
        result = ask("tools/call", name="ship")
        _, errors = process.communicate(timeout=60)
    (message,) = errors.splitlines()
    assert ("free disk" in message, process.returncode, result["isError"]) == (True, 1, turns == 1)
    (trajectory,) = close_open_episodes(open_run(tmp_path)).trajectories
    assert (trajectory.turns, trajectory.reward) == (turns, turns - 1)


def test_an_episode_that_was_closed_takes_no_further_call(tmp_path):
    with raw_server("--suite", TOY, "--output", tmp_path) as (process, ask):
        ask("tools/call", name="add", arguments={"fruit": "apples", "count": 2})
        close_open_episodes(open_run(tmp_path))
        assert ask("tools/call", name="ship")["isError"]
        assert "no longer open" in process.communicate(timeout=60)[1]
    assert [each.turns for each in open_run(tmp_path).trajectories] == [1]


def test_servers_share_a_folder_and_print_only_the_protocol(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    flags = ["--suite", f"{tmp_path}/noisy.py:Noisy", "--output", tmp_path / "run"]

    def play(count):
        with raw_server(*flags) as (process, ask):
            if count:
                ask("tools/call", name="add", arguments={"fruit": "apples", "count": count})
                ask("tools/call", name="ship")
            return process.communicate(timeout=60)

    with ThreadPoolExecutor() as pool:
        printed = list(pool.map(play, range(3)))
    assert [(out, "imported" in err, "stepped" in err) for out, err in printed] == [("", True, n > 0) for n in range(3)]
    run = open_run(tmp_path / "run")
    # The client that read its task and hung up has 0.
    assert ([each.trial for each in run.trajectories], run.score) == ([1, 2, 3], 0.5)
    run_cli("report", run.path)
    assert json.loads((run.path / "webshop-results.json").read_text())["total_trials"] == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--task 1000000", "There is no task 1000000"),
        ("--kinds beauty --task 0", "Task 0 is not of the kinds beauty"),
        ("--kinds tools", "Unknown kind 'tools'"),
        ("--protocol paper", "--allow-other-pack"),
    ],
)
def test_a_bad_flag_is_refused_before_the_protocol_starts(flags, cause):
    done = run_cli("mcp", *flags.split(), status=2, stdin=subprocess.DEVNULL)
    assert (done.stdout, cause in done.stderr) == ("", True)


def test_the_filter_gives_the_task_and_the_protocol_the_view_and_the_limit(sample_shop, tmp_path):
    flags = ["--protocol", "react", "--allow-other-pack", "--goals", "synthetic", "--kinds", "beauty"]
    calls = [("search", {"query": "mug"})] * 15
    instructions, _, results = converse(stdio_server(*flags, "--output", tmp_path), calls)
    task = next(task for task in range(100) if sample_shop.describe(task).category == "beauty")
    assert sample_shop.tasks[task].instruction in instructions
    assert "[Back to Search]" in text_of(results[0])
    assert [text_of(result) for result in results].index(OVER) == 13
    assert rescored(tmp_path) == (1, 0.0)


def test_a_reward_that_the_run_refuses_gives_one_message_and_is_not_shown_to_the_agent(tmp_path):
    with raw_server("--suite", "tests.server.test_stores:Signed", "--output", tmp_path) as (process, ask):
        result = ask("tools/call", name="ship")
        out, errors = process.communicate(timeout=60)
    assert (result["content"][0]["text"], out, process.returncode) == (OVER, "", 2)
    (message,) = errors.splitlines()
    assert "need rewards from 0 to 1" in message


@pytest.mark.parametrize(
    ("suite", "call", "message"),
    [
        ("classic", ("search", {}), "'query' is a required property. Call search with query (string, required)."),
        ("classic", ("search", {"query": ["mug"]}), "query: ['mug'] is not of type 'string'. Call search with"),
        ("classic", ("click", {"target": ""}), "an argument is empty. Call click with target (string, required)."),
        ("classic", ("buy", {}), "There is no tool 'buy'. Call one of: search, click."),
        (TOY, ("add", {"fruit": "figs", "count": 1}), "fruit: 'figs' is not one of ['apples', 'pears', 'plums']"),
        (TOY, ("add", {"fruit": "pears", "count": "x" * 10**5}), "fruit (string, required), count (integer, required)"),
    ],
)
def test_bad_arguments_spend_a_turn_and_get_a_tool_error_that_says_how_to_fix_the_call(suite, call, message):
    episode = Episode(ShopSpec(suite).open(), 0)
    (result,) = converse(in_process(episode), [call])[2]
    assert (result.is_error, episode.steps) == (True, 1)
    assert message in text_of(result)
    assert len(text_of(result)) < 2000


def test_get_task_is_free_and_the_step_limit_holds(sample_shop):
    episode = Episode(sample_shop, 0, Rules(3))
    search, refused, again = ("search", {"query": "mug"}), ("click", {"target": "nothing"}), ("get_task", {})
    results = converse(in_process(episode), [again, search, refused, again, refused, search, again])[2]
    first, found, not_accepted, found_again, last, late, after = map(text_of, results)
    assert episode.instruction in first
    assert found == found_again != not_accepted
    assert not_accepted.endswith(found)
    assert (last, late, after) == (OVER, OVER, f"Task: {episode.instruction}\n\n{OVER}")
    assert (episode.steps, any(result.is_error for result in results)) == (3, False)


@pytest.mark.parametrize("mode", ["text", "text_rich", "html"])
def test_nothing_reveals_the_target(sample_shop, mode):
    target, episode = sample_shop.describe(0).target, Episode(sample_shop, 0, Rules(20, mode))
    other = next(task for task in range(1, 500) if not reveals(sample_shop, task, target))
    calls = [("get_task", {}), *oracle_calls(sample_shop, other), ("get_task", {})]
    assert target.lower() not in repr(converse(in_process(episode), calls)).lower()
    assert episode.terminated


def reveals(shop, task, target):
    episode = Episode(shop, task)
    return any(target in episode.step(action).observation.text for action in shop.oracle(task))


def test_a_lone_surrogate_in_a_page_is_sent_as_a_question_mark():
    class Odd(Crates):
        def page(self, state):
            return TextPage("half \ud83d a pair")

    (result,) = converse(in_process(Episode(Odd(ShopSpec(TOY)), 0)), [("get_task", {})])[2]
    assert text_of(result).endswith("half ? a pair")


def test_a_suite_may_not_take_the_name_of_the_servers_own_tool():
    class Clashing(Crates):
        tools = Toolset(Tool("get_task", "", {"type": "object"}))

    with pytest.raises(UsageError, match="another name"):
        EpisodeServer(Episode(Clashing(ShopSpec(TOY)), 0), asyncio.sleep)
