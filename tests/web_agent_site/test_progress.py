"""The drop-in's progress, and the info that SHOPFLOOR_PROGRESS asks for."""

import json
import pickle
import random

import pytest

import webshop_minimal
from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.errors import UsageError
from tests.exports import awkward_shop, imported
from tests.integrations.interfaces import right_purchase
from tests.web_agent_site.test_writes import WAYS, plain, session_of
from web_agent_site.envs import WebAgentSiteEnv, WebAgentTextEnv

# What ARL-Arena's rollout loop takes from a step's info, where it is there.
LOGGED_PARTS = {"title_score", "r_type", "r_att", "r_option", "w_att", "w_option", "w_price"}


@pytest.fixture
def asked(monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROGRESS", "1")


def follow(env):
    """Take the best actions, and require that they earn what they promise in as many steps."""
    promised = env.progress()
    steps = [env.step(env.progress().best_actions[0]) for _ in range(promised.steps_to_go)]
    assert [step[1:3] for step in steps] == [(0, False)] * (len(steps) - 1) + [(promised.best_reward, True)]
    return promised.best_reward


@pytest.mark.parametrize("mode", ["text", "text_rich", "html"])
@pytest.mark.parametrize("is_read", [False, True])
def test_progress_is_that_of_the_shop_s_own_episode(mode, is_read, sample_shop):
    env = WebAgentTextEnv(mode, session=3)
    episode = Episode(sample_shop, 3, Rules(observation_mode=mode, max_steps=12))
    if is_read:
        session_of(env)
    for action in ["click[nothing]", "search[mug]", *right_purchase(sample_shop, 3)]:
        assert env.progress(steps_left=12 - episode.steps) == episode.progress()
        env.step(action)
        episode.step(action)
    assert env.progress() == episode.progress()
    env.step("click[nothing]")
    assert env.progress() == episode.progress()
    env.step("search[mug]")
    assert follow(env) == 1


def test_the_steps_left_limit_the_best_reward():
    env = WebAgentTextEnv("text", session=3)
    assert (env.progress().best_reward, env.progress(steps_left=2).best_reward) == (1, 0)
    with pytest.raises(UsageError, match="steps_left"):
        env.progress(steps_left=-1)


@pytest.mark.parametrize("way", WAYS)
def test_progress_follows_a_goal_however_it_was_written(way):
    env = WebAgentTextEnv("text")
    way(env, plain(env.server.goals[7]))
    expected = WebAgentTextEnv("text", session=7).progress()
    assert (env.progress().best_actions, env.progress().steps_to_go) == (expected.best_actions, expected.steps_to_go)
    assert follow(pickle.loads(pickle.dumps(env))) == follow(env) == 1


@pytest.mark.parametrize(
    "settings", [{"reward": "classic"}, {"reward": "strict-graded"}, {"reward": "strict"}, {"protocol": "natural"}]
)
def test_progress_follows_each_edit_of_a_goal(settings, small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    env = WebAgentTextEnv("text", **settings)
    generator = random.Random(0)
    rewards = set()
    for _ in range(12):
        env.reset(generator.randrange(500))
        env.step(f"search[{session_of(env)['goal']['name']}]")
        env.progress()
        session_of(env)["goal"] = goal = plain(session_of(env)["goal"])
        goal["price_upper"] *= generator.choice([0.01, 2])
        if "accepted" not in goal and generator.random() < 0.5:
            goal["goal_options"] = ["a size that nobody sells"]
        rewards.add(follow(env) if env.progress().best_reward else 0)
        if session_of(env)["done"]:
            assert env.progress().reward_parts == session_of(env)["verbose_info"]
    assert min(rewards) < max(rewards) == 1


def test_progress_refuses_what_it_cannot_follow():
    env = WebAgentTextEnv("text", session=3)
    session_of(env)["goal"]["name"] = "Another title"
    with pytest.raises(UsageError, match="name, query and product_category are those of one of the shop's"):
        env.progress()
    env.reset(4)
    env.server.product_prices[env.server.goals[4]["asin"]] = 1e6
    with pytest.raises(UsageError, match=r"server\.product_prices"):
        env.progress()


def test_an_export_s_goals_score_alike_whether_or_not_their_session_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", str(imported(tmp_path, awkward_shop(0))[0].path))
    env = WebAgentTextEnv("text")
    for task in range(min(len(env.server.goals), 40)):
        env.reset(task)
        session_of(env)
        assert not env.progress().best_reward or follow(env) == 1
    session_of(env)["goal"]["price_upper"] = 1
    with pytest.raises(UsageError, match="own export"):
        env.progress()


@pytest.mark.parametrize("kind", [WebAgentTextEnv, webshop_minimal.WebAgentTextEnv])
def test_the_variable_puts_progress_in_every_info_and_the_parts_in_a_purchase_s(kind, asked, sample_shop):
    env = kind("text")
    task = next(goal.index for goal in sample_shop.tasks if goal.options)
    infos = [env.reset(task)[1]]
    for action in right_purchase(sample_shop, task):
        assert infos[-1] == {"progress": env.progress().to_json()}
        infos.append(env.step(action)[3])
    assert json.loads(json.dumps(infos)) == pickle.loads(pickle.dumps(infos)) == infos
    assert infos[-1] == {**session_of(env)["verbose_info"], "progress": env.progress().to_json()}
    assert infos[-1].keys() > LOGGED_PARTS
    assert infos[-1]["r_att"] == infos[-1]["r_option"] == 1
    # verl-agent's loop steps on until its whole batch is done.
    assert env.step("click[buy now]")[3].keys() == {"progress"}


def test_a_caller_may_change_an_info(asked, sample_shop):
    env = WebAgentTextEnv("text", session=3)
    for action in right_purchase(sample_shop, 3):
        info = env.step(action)[3]["progress"]
        before = env.progress().to_json()
        for value in (info["milestones"], info["reward_parts"], info["best_actions"]):
            value.clear()
        assert env.progress().to_json() == before != info


def test_the_variable_is_0_or_1(monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROGRESS", "0")
    env = WebAgentTextEnv("text")
    assert env.reset(3)[1] is env.step("search[mug]")[3] is None
    monkeypatch.setenv("SHOPFLOOR_PROGRESS", "yes")
    with pytest.raises(UsageError, match=r"SHOPFLOOR_PROGRESS 'yes'. Use one of: 0, 1"):
        WebAgentTextEnv()


def test_the_browser_s_env_refuses_the_variable(asked):
    with pytest.raises(UsageError, match="Unset SHOPFLOOR_PROGRESS"):
        WebAgentSiteEnv()
