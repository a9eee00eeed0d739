"""`shopfloor.record`, as someone with a loop of their own uses it."""

import json
import pickle
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import shopfloor
from shopfloor.agents import OpenAIBackend, SamplingParams
from shopfloor.core.suite import SUITES
from shopfloor.errors import UsageError
from shopfloor.evaluation.export import export_run
from shopfloor.evaluation.rescore import rescore_run
from tests.agents.scripted_model import ScriptedModel, Turn, completion
from tests.agents.services import Says
from tests.evaluation.runs import play, played
from tests.support import ROOT, needs, run_cli, run_python


def solved(episode):
    for action in episode.suite.oracle(episode.task):
        episode.step(action)
    return episode


def notices_with(run, words):
    return [notice for notice in run.notices if words in notice]


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("suite", SUITES)
def test_a_loop_gives_the_run_that_evaluate_gives(tmp_path, suite):
    with shopfloor.record(tmp_path / "own", suite=suite, max_tasks=3) as recorder:
        for task in recorder.tasks:
            recorder.add(solved(recorder.start(task).fork()))
    run = recorder.run
    oracle = play(tmp_path / "oracle", suite=suite, agent="oracle")
    assert played(run) == played(oracle)
    assert [each.steps for each in run.trajectories] == [each.steps for each in oracle.trajectories]
    assert (run.complete, run.score) == (True, oracle.score)
    assert notices_with(run, "could branch")
    assert notices_with(run, "Tokens are not recorded")
    assert not notices_with(run, "not finished")


@pytest.mark.parametrize("view", ["text", "text_rich", "react"])
def test_any_fork_has_its_own_steps_from_the_start(tmp_path, view):
    chance = random.Random(5)
    with shopfloor.record(tmp_path, observation_mode=view, max_turns=6) as recorder:
        tree = [(recorder.start(task=3), [])]
        for _ in range(80):
            parent, pages = chance.choice(tree[-8:])
            clicks = [f"click[{name}]" for name in parent.observation.clickables]
            child = parent.fork()
            action = chance.choice([*clicks, "search[lamp]", "search[mug]", "think[so]", None])
            page = child.step(action).observation
            tree.append((child, pages if parent.over else [*pages, page]))
        for episode, _ in tree:
            recorder.add(episode)
    run = recorder.run
    assert [[step.observation for step in each.steps] for each in run.trajectories] == [pages for _, pages in tree]
    assert [each.trial for each in run.trajectories] == list(range(1, 82))
    assert {each.ended for each in run.trajectories} >= {"left", "turn_limit"}
    assert rescore_run(run, lambda *_: None)["matches"]


def test_every_command_reads_it(tmp_path):
    own = tmp_path / "own"
    with shopfloor.record(own, name="mine") as recorder:
        for task in (2, 0, 1):
            recorder.add(solved(recorder.start(task)))
    rule = play(tmp_path / "rule")
    assert json.loads((own / "webshop-results.json").read_text())["average_reward"] == recorder.run.score
    assert "could branch" in run_cli("rescore", own).stdout
    assert "could branch" in run_cli("compare", rule.path, own).stdout
    run_cli("report", own)
    assert "<h1>mine</h1>" in (own / "report.html").read_text(encoding="utf-8")
    assert json.loads(run_cli("export", own, "--format", "csv", "--json").stdout)["episodes"] == 3
    assert json.loads(run_cli("export", own, "--our-prompt", "--json").stdout)["episodes"] == 3
    before = files_of(own)
    run_cli("run", "--resume", own, status=None)
    assert files_of(own) == before


def test_a_task_that_is_never_added_leaves_bounds_and_no_score(tmp_path):
    with shopfloor.record(tmp_path) as recorder:
        for _ in range(2):
            recorder.add(solved(recorder.start(0)))
        recorder.start(1)
    run = recorder.run
    assert (run.complete, run.score, run.metrics["bounds"]["average_reward"]) == (False, None, [2 / 3, 1.0])
    assert notices_with(run, "No episode was added for 1 task")
    with shopfloor.record(tmp_path, resume=True) as recorder:
        recorder.add(recorder.start(1))
        recorder.start(0)
    run = recorder.run
    assert run.score == 2 / 3
    assert "the Score is 0.5000" in notices_with(run, "from 1 to 2 trials")[0]
    assert notices_with(run, "then left out: 1 task")


def test_an_error_in_the_block_loses_nothing_and_is_said(tmp_path):
    def loop(**settings):
        with shopfloor.record(tmp_path, max_tasks=3, **settings) as recorder:
            for task in recorder.tasks_left:
                recorder.add(solved(recorder.start(task)))
                if not settings.get("resume"):
                    raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        loop(name="first")
    run = shopfloor.open_run(tmp_path)
    assert (len(run.trajectories), run.score, run.unplayed) == (1, None, 2)
    assert notices_with(run, "has not finished")
    loop(resume=True)
    run = shopfloor.open_run(tmp_path)
    assert [(each.task, each.trial) for each in run.trajectories] == [(0, 1), (1, 1), (2, 1)]
    assert (run.complete, run.name, notices_with(run, "has not finished")) == (True, "first", [])


def test_a_killed_loop_has_no_score(tmp_path):
    program = f"""
import os, shopfloor
with shopfloor.record({str(tmp_path)!r}) as recorder:
    recorder.add(recorder.start(4))
    recorder.start(7)
    os._exit(0)
"""
    run_python("-c", program)
    run = shopfloor.open_run(tmp_path)
    assert (len(run.trajectories), run.unplayed, run.score) == (1, 1, None)
    assert notices_with(run, "has not finished")


def test_other_tasks_than_the_protocol_s_are_said(tmp_path, small):
    settings = {"profile": small, "protocol": "verl-agent"}
    with shopfloor.record(tmp_path, **settings) as recorder:
        for task in (3, 600):
            recorder.add(recorder.start(task))
    assert recorder.run.overrides == ["it has 1 of the protocol's 500 test tasks, and 1 more"]
    assert notices_with(recorder.run, "not comparable")
    with shopfloor.record(tmp_path / "few", **settings, max_tasks=2) as recorder:
        recorder.start(1)
        with pytest.raises(UsageError, match="no task 2"):
            recorder.start(2)
    assert recorder.run.overrides == ["the number of tasks is 2, not 500"]
    with shopfloor.record(tmp_path / "all", **settings) as recorder:
        for task in recorder.tasks:
            recorder.add(recorder.start(task))
    assert (recorder.run.overrides, recorder.run.metrics["settings"]["split"]) == ([], "test")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "Add resume=True"),
        ({"resume": True, "seed": 1}, r"seed \(233 and 1\)"),
        ({"resume": True, "max_turns": 9}, r"max turns \(20 and 9\)"),
        ({"resume": True, "tasks": [5]}, "1 that are not chosen now"),
        ({"resume": True, "tasks": [0, 0]}, "twice"),
        ({"resume": True, "temperature": 1}, "temperature"),
        ({"resume": True, "name": 5}, "name"),
        ({"resume": True, "name": " "}, "name is empty"),
    ],
)
def test_a_refused_block_changes_no_file(tmp_path, settings, cause):
    with shopfloor.record(tmp_path) as recorder:
        recorder.add(recorder.start(0))
    before = files_of(tmp_path)
    with pytest.raises(UsageError, match=cause), shopfloor.record(tmp_path, **settings):
        pass
    assert files_of(tmp_path) == before


def test_a_folder_has_one_writer_of_one_kind(tmp_path):
    play(tmp_path / "rule")
    with pytest.raises(UsageError, match="did not make"), shopfloor.record(tmp_path / "rule", resume=True):
        pass
    with shopfloor.record(tmp_path / "own") as recorder:
        with pytest.raises(UsageError, match="Another process"), shopfloor.record(tmp_path / "own", resume=True):
            pass
        episode = recorder.start(0)
    with pytest.raises(UsageError, match="block has ended"):
        recorder.add(episode)


def test_only_an_episode_that_replays_in_this_run_is_taken(tmp_path):
    def started(name, **settings):
        with shopfloor.record(tmp_path / name, **settings) as other:
            return other.start(0)

    with shopfloor.record(tmp_path / "run") as recorder:
        good = solved(recorder.start(0))
        rewound = good.fork()
        rewound.state = recorder.start(0).state
        refused = [
            (shopfloor.Episode(good.suite, 0, good.rules), "no history"),
            (type(good).restore(good.suite, good.state, good.rules, 3), "no history"),
            (None, "no history"),
            (started("seed", seed=1), "another shop"),
            (started("turns", max_turns=3), "max_steps=3"),
            (rewound, "do not lead to its state"),
        ]
        for episode, cause in refused:
            with pytest.raises(UsageError, match=cause):
                recorder.add(episode)
        recorder.add(pickle.loads(pickle.dumps(good)))
    assert [each.actions for each in recorder.run.trajectories] == [list(good.actions)]


def test_threads_lose_no_episode(tmp_path):
    with shopfloor.record(tmp_path) as recorder, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda task: recorder.add(solved(recorder.start(task))), [*range(10)] * 4))
    run = recorder.run
    assert [(each.task, each.trial) for each in run.trajectories] == [(t, n) for t in range(10) for n in (1, 2, 3, 4)]
    assert (run.complete, run.config.trials, list(run.metrics["pass_at_k"])) == (True, 4, ["1", "2", "3", "4"])


def test_each_model_call_is_counted_once_or_said_to_be_missing(tmp_path, service):
    needs("pydantic_ai")
    service.policy = lambda request: Says("Hm.")
    model = OpenAIBackend("tiny", base_url=f"{service.address}/v1")

    def ask(text):
        return model.complete([{"role": "user", "content": text}], SamplingParams())

    with shopfloor.record(tmp_path) as recorder:
        first = solved(recorder.start(0))
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(ask, "ab"))
        recorder.add(first)
        recorder.add(first.fork())
        assert not notices_with(recorder.run, "at once")
        second = recorder.start(1)
        third = recorder.start(2)
        replies.append(ask("c"))
        recorder.add(second)
        recorder.add(third)
        ask("late")
        stray = threading.Thread(target=ask, args=["stray"])
        stray.start()
        stray.join()
    run = recorder.run
    assert [row["model_calls"] for row in run.episodes()] == [2, 0, 1, 0]
    assert run.metrics["tokens"]["total"] == sum(each.prompt_tokens + each.completion_tokens for each in replies) > 0
    assert not notices_with(run, "Tokens are not recorded")
    for words in ("at once", "last episode was added, and not in the totals: 1 model call ", "does not reach"):
        assert notices_with(run, words)
    with pytest.raises(UsageError, match="--our-prompt"):
        export_run(run, "chat")
    assert export_run(run, "chat", our_prompt=True).episodes == 2


def test_a_sampling_seed_gives_each_call_a_seed_of_its_own_and_repeats(tmp_path, service):
    needs("pydantic_ai")
    service.policy = lambda request: Says("Hm.")
    model = OpenAIBackend("tiny", base_url=f"{service.address}/v1")

    def seeds_sent(folder, **settings):
        with shopfloor.record(tmp_path / folder, **settings) as recorder:
            for _ in range(2):
                episode = recorder.start(0)
                for _ in range(2):
                    model.complete([{"role": "user", "content": "Well?"}], SamplingParams())
            recorder.add(episode)
        assert next(recorder.run.episodes())["sampling_seed"] == settings.get("sampling_seed")
        return [request.body.get("seed") for request in service.requests[-4:]]

    first = seeds_sent("a", sampling_seed=1)
    assert seeds_sent("b", sampling_seed=1) == first
    assert len({*first, *seeds_sent("c", sampling_seed=2), *seeds_sent("a", sampling_seed=1, resume=True)}) == 12
    assert seeds_sent("d") == [None] * 4


def test_the_tree_search_example_finds_the_better_branch_without_seeing_a_reward(tmp_path, service):
    needs("pydantic_ai")
    model = ScriptedModel("classic")
    routes = {task: model.suite.oracle(task) for task in model.tasks}
    model.scripts = {task: [Turn(action) for action in route] for task, route in routes.items()}
    samples = count()

    def policy(request):
        """Its first sample is always a poor one, and it rates the oracle's route highest."""
        messages = request.body["messages"]
        route = routes[model.task_of(json.dumps(messages))]
        if messages[0]["role"] != "system":
            actions = re.findall(r"^(?:search|click)\[.*\]$", messages[0]["content"], re.MULTILINE)
            return completion(content="9" if actions == route[: len(actions)] else "2")
        if next(samples) % 3:
            return model.answer(request)
        return completion(content="search[lamp]" if len(messages) == 2 else "click[buy now]")

    service.policy = policy
    env = {"OPENAI_BASE_URL": f"{service.address}/v1", "OPENAI_API_KEY": "none"}
    arguments = [ROOT / "examples" / "tree_search.py", "tiny", tmp_path, "--tasks", *model.tasks]
    assert "Score 1.000, SR 100.0%" in run_python(*arguments, env=env).stdout
    run = shopfloor.open_run(tmp_path)
    assert {each.task: each.actions for each in run.trajectories} == routes
    assert sum(row["model_calls"] for row in run.episodes()) == len(service.requests)
    assert "Your score" in run.trajectories[0].steps[-1].observation.text
    assert not any("Your score" in json.dumps(request.body) for request in service.requests)
