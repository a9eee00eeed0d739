"""Whatever a service does, a run gives the Score of its model or stops and says why."""

import json
import random
import sys
import threading
import time
from collections import Counter

import pytest

from shopfloor.agents import SetupError
from shopfloor.evaluation.run import open_run
from tests.agents.services import DROP, HANG, Says, browser, error, first_page, is_probe, shopper, turn_of
from tests.evaluation.runs import play, play_model, played, start_and_wait
from tests.support import SHARED, needs, run_cli, shared

CASES_FILE = SHARED / "cases" / "service-answers.json"
CASES = json.loads(CASES_FILE.read_text()) if CASES_FILE.exists() else [None]
TASKS = 12
FAULTS = [error(429), error(413, code="rate_limit_exceeded"), error(503), DROP, Says("click[x]", finish="abort")]


@pytest.fixture(autouse=True)
def library():
    needs("pydantic_ai")


def healthy_run(folder, service, **options):
    service.policy = browser
    run = play_model(folder / "healthy", service, max_tasks=TASKS, concurrency=4, **options)
    service.requests.clear()
    return run


def answer_of(case):
    if case["status"] == 200:
        return Says(case["content"], finish=case["finish_reason"])
    return error(case["status"], case["message"], case.get("code"))


def lacks(request, field):
    """Whether an earlier tool call came back without this field, on its message or on the call."""
    earlier = [message for message in request.body["messages"] if message.get("tool_calls")]
    return any(field not in message and field not in message["tool_calls"][0] for message in earlier)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case and f"{case['status']}, {case['when']}")
def test_each_known_answer_of_a_service(tmp_path, service, case):
    shared("cases")
    generator, right = random.Random(1), case["right"]
    applies = {
        "always": lambda _: True,
        "from the ninth turn": lambda request: turn_of(request) >= 9,
        "15% of requests": lambda _: generator.random() < 0.15,
        "some requests": lambda _: generator.random() < 0.15,
        "if a temperature is sent": lambda request: "temperature" in request.body,
        "if a tool call comes back without its extra_content": lambda request: lacks(request, "extra_content"),
        "if a tool call comes back without it": lambda request: lacks(request, "reasoning_content"),
    }[case["when"]]
    healthy, faults = healthy_run(tmp_path, service), []

    def policy(request):
        if applies(request):
            faults.append(request)
            return answer_of(case)
        if "tools" in request.body:
            return shopper(request)._replace(reasoning="Hm.", signature="c2ln" if sys.version_info >= (3, 11) else None)
        return browser(request)

    def run(**options):
        service.policy = policy
        return play_model(tmp_path / "run", service, max_tasks=TASKS, concurrency=4, **options)

    if right.startswith("the run stops"):
        with pytest.raises(SetupError, match="--max-tokens" if "--max-tokens" in right else "API_KEY") as raised:
            run()
        assert case.get("message", "") in str(raised.value)
        assert not open_run(tmp_path / "run").metrics["scored_trials"]
    elif right.startswith("the episode scores 0"):
        short = [each.reward for each in healthy.trajectories if each.turns < 9]
        faulty = run()
        assert 0 < len(short) < TASKS
        assert faulty.score == pytest.approx(sum(short) / TASKS)
        assert faulty.metrics["ended_by"]["refusal"] == TASKS - len(short)
    elif right.startswith("never met"):
        if "extra_content" in case["when"] and sys.version_info < (3, 11):
            pytest.skip("signatures need Python 3.11")
        assert (run(style="tools").metrics["endings"], faults) == ({"done": TASKS}, [])
    else:
        assert played(run()) == played(healthy)
        # No temperature is sent by default, so that fault is never met.
        assert bool(faults) == (case["when"] != "if a temperature is sent")


class Unreliable:
    """Plays like `browser`, but fails at random. It counts its answers to each turn."""

    def __init__(self, seed):
        self.generator, self.answered, self.lock = random.Random(seed), Counter(), threading.Lock()

    def __call__(self, request):
        with self.lock:
            if (chance := self.generator.random()) < 0.25:
                return HANG if chance < 0.02 else self.generator.choice(FAULTS)
            self.answered[first_page(request), turn_of(request)] += 1
        return browser(request)


@pytest.mark.parametrize("seed", range(2))
def test_faults_and_kills_at_random_turns_change_no_result(tmp_path, service, seed):
    healthy, folder, kills, at_once = healthy_run(tmp_path, service), tmp_path / "run", 2, 3
    service.policy = policy = Unreliable(seed)
    flags = ["--model", "tiny", "--base-url", f"{service.address}/v1", "--max-tasks", TASKS, "--retries", 0]
    flags += ["--request-timeout", 5000, "--concurrency", at_once, "--resume", folder]
    for _ in range(kills):
        enough = len(service.requests) + policy.generator.randint(3, 15)
        process = start_and_wait(flags, lambda enough=enough: len(service.requests) >= enough)
        process.kill()
        process.communicate()
    for _ in range(50):
        if (run := play(folder, resume=True, concurrency=at_once, retries=1)).complete:
            break
    assert played(run) == played(healthy)
    assert run.score == healthy.score
    assert policy.answered.total() - len(policy.answered) <= kills * at_once


@pytest.mark.parametrize("seed", range(3))
def test_without_a_kill_no_answered_turn_is_requested_twice(tmp_path, service, seed):
    healthy, policy = healthy_run(tmp_path, service), Unreliable(seed)
    service.policy = lambda request: DROP if (answer := policy(request)) == HANG else answer
    run = play_model(tmp_path / "run", service, max_tasks=TASKS, concurrency=4, retries=0)
    low, high = run.metrics["bounds"]["average_reward"] if run.metrics["scored_trials"] else (0, 1)
    assert run.score is None
    assert low <= healthy.score <= high
    for _ in range(50):
        if (run := play(tmp_path / "run", resume=True, concurrency=4)).complete:
            break
    assert played(run) == played(healthy)
    assert set(policy.answered.values()) == {1}


def test_an_episode_that_passes_the_user_s_timeout_scores_0_and_gets_no_second_chance(tmp_path, service):
    service.script += [Says("search[mug]"), HANG]
    run = play_model(tmp_path, service, max_tasks=1, timeout=3000)
    assert (run.score, run.metrics["ended_by"]["timeout"], run.trajectories[0].turns) == (0, 1, 1)
    assert (play(tmp_path, resume=True).score, len(service.requests)) == (0, 2)


def test_waiting_to_retry_does_not_use_up_the_timeout(tmp_path, service):
    service.script.append(error(429, Retry_After=3.5))
    began = time.monotonic()
    assert play_model(tmp_path, service, max_tasks=1, timeout=3000).metrics["endings"] == {"done": 1}
    assert time.monotonic() - began > 3


@pytest.mark.parametrize("fault", [error(401), error(402), error(429, code="insufficient_quota")])
def test_a_fault_of_the_account_on_a_later_turn_stops_the_run_resumably(tmp_path, service, fault):
    healthy = healthy_run(tmp_path, service)
    service.policy = lambda request: fault if len(service.requests) > 20 else browser(request)
    with pytest.raises(SetupError, match="--resume"):
        play_model(tmp_path / "run", service, max_tasks=TASKS)
    service.policy = browser
    assert played(play(tmp_path / "run", resume=True)) == played(healthy)
    assert len(service.requests) == sum(each.turns for each in healthy.trajectories) + 1


def test_a_context_that_no_episode_fits_stops_the_run_within_its_first_few(tmp_path, service):
    service.policy = lambda request: Says("OK") if is_probe(request) else error(400, "Trop long.")
    with pytest.raises(SetupError, match=r"Trop long.*No episode is scored"):
        play_model(tmp_path, service, max_tasks=60)
    assert sum(not is_probe(request) for request in service.requests) <= 10


def test_a_run_stops_at_its_cost_limit_and_goes_on_under_a_higher_one(tmp_path, service):
    flags = ["--provider", "openrouter", "--model", "deepseek/tiny", "--base-url", f"{service.address}/v1"]
    said = run_cli("run", *flags, "--max-tasks", 4, "--max-cost", 1, tmp_path, status=3).stdout
    assert "Cost $1.00" in said
    assert "--max-cost" in said
    assert "bounds, with 3 missing episodes" in said
    resumed = play(tmp_path, resume=True, max_cost=10)
    assert (resumed.complete, resumed.metrics["cost"], len(service.requests)) == (True, 3.0, 12)


def test_a_cost_limit_needs_a_price(tmp_path, service):
    with pytest.raises(SetupError, match="No price is known"):
        play_model(tmp_path, service, max_cost=1)
