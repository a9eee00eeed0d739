import asyncio
import threading
import time
from contextlib import suppress

import pytest

from shopfloor.agents import SetupError
from shopfloor.errors import DataError
from shopfloor.suites.classic.storefront import Storefront
from tests.evaluation import own_agents
from tests.evaluation.runs import actions, play, untimed
from tests.support import ROOT, needs

OWN = "tests.evaluation.own_agents"


def test_a_class_is_made_anew_for_each_episode(tmp_path, monkeypatch):
    monkeypatch.setattr(own_agents.Scripted, "script", ["search[mug]", "click[back to search]"])
    run = play(tmp_path, agent=f"{OWN}:Scripted", max_turns=2, concurrency=3)
    assert [actions(episode) for episode in run.trajectories] == [["search[mug]", "click[back to search]"]] * 3


def test_an_agent_s_errors_can_score_zero_and_the_run_goes_on(tmp_path):
    run = play(tmp_path, agent=f"{OWN}:Troubled", max_tasks=4, score_errors=True)
    assert [each.error and each.error.split()[0] for each in run.trajectories] == [
        "KeyError:",
        "CancelledError:",
        "act",
        None,
    ]
    assert (run.metrics["agent_failures"], run.metrics["service_failures"]) == (3, 0)
    assert run.metrics["average_reward"] == run.trajectories[3].result.reward / 4 > 0


def test_a_timeout_interrupts_an_agent_that_computes_and_leaves_one_that_is_blocked(tmp_path):
    for name in ("Spinning", "Sleeping"):
        run = play(tmp_path / name, agent=f"{OWN}:{name}", max_tasks=1, timeout=200)
        assert (run.metrics["endings"], run.metrics["agent_failures"]) == ({"timeout": 1}, 1)
    assert own_agents.spinning_stopped.wait(60)


def test_an_answer_that_comes_too_late_takes_no_step(tmp_path):
    class Stubborn:
        async def act(self, observation):
            if observation.turn:
                with suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()
            return "search[mug]"

    run = play(tmp_path, agent=Stubborn, max_tasks=2, timeout=500)
    assert [(each.ended, each.actions) for each in run.trajectories] == [("timeout", ["search[mug]"])] * 2
    assert not (tmp_path / "unfinished").exists()


def test_each_episode_has_a_new_thread_and_the_suite_takes_one_step_at_a_time(tmp_path, monkeypatch):
    step = Storefront.step
    stepping = threading.Lock()
    local = threading.local()

    def step_alone(*arguments):
        assert stepping.acquire(blocking=False)
        time.sleep(0.001)
        stepping.release()
        return step(*arguments)

    class Bound:
        def __init__(self):
            assert not hasattr(local, "agent")
            local.agent = self

        def act(self, observation):
            assert local.agent is self
            return "search[mug]"

    monkeypatch.setattr(Storefront, "step", step_alone)
    run = play(tmp_path, agent=Bound, max_tasks=8, max_turns=5, concurrency=4)
    assert run.metrics["endings"] == {"turn_limit": 8}


def test_each_turn_is_on_disk_before_the_next_and_without_a_key_that_was_just_set(tmp_path, monkeypatch):
    key = "late-key-0123456789"
    journals = []

    class Reading:
        def act(self, observation):
            journals.append("".join(path.read_text() for path in (tmp_path / "unfinished").glob("*")))
            if observation.turn != 1:
                return "search[mug]"
            monkeypatch.setenv("LATE_API_KEY", key)
            return f"search[{key}]"

    play(tmp_path, agent=Reading, max_tasks=1, max_turns=3)
    assert [text.count("\n") for text in journals] == [0, 1, 2]
    assert "search[[hidden]]" in journals[-1]
    assert key not in journals[-1]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Missing", "cannot be loaded"),
        ("threading", "no method act"),
        ("NeedsArguments", "no arguments"),
    ],
)
def test_an_agent_that_cannot_work_stops_the_run(tmp_path, name, cause):
    with pytest.raises(SetupError, match=cause):
        play(tmp_path, agent=f"{OWN}:{name}")


def test_the_random_agent_depends_on_the_seed_and_the_trial_and_not_on_concurrency(tmp_path):
    runs = [play(tmp_path / str(n), agent="random", trials=2, concurrency=n) for n in (1, 4)]
    assert untimed(tmp_path / "1/webshop-detailed.json") == untimed(tmp_path / "4/webshop-detailed.json")
    assert len({tuple(actions(episode)) for episode in runs[0].trajectories}) == 6


def test_only_the_oracle_is_marked_as_seeing_the_goal(tmp_path):
    rule, mock, oracle = (play(tmp_path / n, agent=n, max_tasks=30).metrics for n in ("rule", "mock", "oracle"))
    assert rule["average_reward"] < mock["average_reward"] < oracle["average_reward"]
    assert [each["settings"]["sees_hidden_goal"] for each in (rule, mock, oracle)] == [False, False, True]
    assert any("an upper limit" in notice for notice in oracle["notices"])


def test_a_checkpoint_is_played_from_its_file_or_its_folder(tmp_path):
    needs("torch")
    needs("safetensors")
    policy = tmp_path / "policy.safetensors"
    policy.write_bytes((ROOT / "tests/training/version1.safetensors").read_bytes())
    by_file, by_folder = play(tmp_path / "a", agent=str(policy)), play(tmp_path / "b", agent=str(tmp_path))
    assert list(map(actions, by_file.trajectories)) == list(map(actions, by_folder.trajectories))
    assert by_file.metrics["settings"]["checkpoint_sha256"] == by_folder.metrics["settings"]["checkpoint_sha256"]
    assert (by_file.metrics["agent_failures"], by_file.metrics["invalid_action_rate"]) == (0, 0)
    policy.write_text("weights")
    with pytest.raises(DataError, match="safetensors"):
        play(tmp_path / "c", agent=str(policy))
