import pytest

from shopfloor.agents import SetupError
from shopfloor.errors import DataError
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
    assert any("a ceiling" in notice for notice in oracle["notices"])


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
