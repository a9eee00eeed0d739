"""The strict rewards and the protocols, in code that was written for the original."""

import pytest

import shopfloor
from shopfloor.errors import PackError, UsageError
from tests.integrations.interfaces import right_purchase
from web_agent_site.envs.web_agent_text_env import SimServer, WebAgentTextEnv


@pytest.fixture
def holdout(small, monkeypatch):
    """Sets the variable, and gives the instructions of each split."""
    monkeypatch.delenv("SHOPFLOOR_PROFILE")
    monkeypatch.setenv("SHOPFLOOR_PROTOCOL", "holdout")
    shop = shopfloor.load(small, protocol="holdout")
    return {split: [shop.tasks[task].instruction for task in shop.split(split)] for split in ("test", "train")}


def texts(goals):
    return [goal["instruction_text"] for goal in goals]


def test_the_reward_comes_from_the_keyword_or_else_the_variable(sample_shop, monkeypatch):
    goal = next(goal for goal in sample_shop.tasks if goal.options)
    *approach, _, purchase = right_purchase(sample_shop, goal.index)

    def with_an_option_missing(**settings):
        env = WebAgentTextEnv("text", session=goal.index, **settings)
        return [env.step(action)[1] for action in (*approach, purchase)][-1]

    assert with_an_option_missing(reward="strict") == 0 < with_an_option_missing()
    monkeypatch.setenv("SHOPFLOOR_REWARD", "strict")
    assert with_an_option_missing() == 0 < with_an_option_missing(reward="classic")


@pytest.mark.parametrize("seed", [None, 0, 1000])
def test_under_holdout_the_first_500_goals_test_and_the_rest_train(seed, holdout):
    env = WebAgentTextEnv("text", seed=seed, human_goals=False)
    goals = env.server.goals
    assert len(holdout["test"]) == 294
    assert texts(goals) == (holdout["test"] * 2)[:500] + holdout["train"]
    assert not {goal["asin"] for goal in goals[:500]} & {goal["asin"] for goal in goals[500:]}
    assert holdout["test"][1] in env.reset(295)[0]


def test_under_holdout_a_draw_gives_a_test_goal_only_where_no_other_is_left(holdout):
    def drawn(env):
        return {env.reset()[0].split(" [SEP] ")[2] for _ in range(40)}

    first, second, extended = WebAgentTextEnv("text", seed=1), WebAgentTextEnv("text", seed=2), WebAgentTextEnv("text")
    del extended.server.goals[600:]
    assert drawn(first) != drawn(second)
    assert drawn(first) | drawn(extended) | set(texts(SimServer(limit_goals=50).goals)) <= set(holdout["train"])
    assert drawn(WebAgentTextEnv("text", filter_goals=lambda index, _: index < 500)) <= set(holdout["test"])


def test_another_protocol_gives_every_worker_the_standard_order(small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    assert SimServer(protocol="verl-agent", seed=1000).goals[:20] == SimServer().goals[:20]
    assert len(SimServer(protocol="eliza").goals) == 13
    with pytest.warns(UserWarning, match="defined on WebShop's full catalogue.*small are not comparable"):
        SimServer(protocol="paper")
    monkeypatch.delenv("SHOPFLOOR_PROFILE")
    with pytest.raises(PackError, match="shopfloor data fetch full"):
        SimServer(protocol="paper")
    assert len(SimServer(protocol="eliza").goals) == 13


def test_a_protocol_never_brings_the_sample_unasked(empty_home):
    with pytest.raises(PackError, match="shopfloor data fetch small"):
        SimServer(protocol="holdout")


def test_settings_that_cannot_hold_are_refused(monkeypatch):
    with pytest.raises(UsageError, match="uses synthetic goals, but human_goals is 1"):
        WebAgentTextEnv(protocol="holdout", human_goals=1)
    with pytest.raises(UsageError, match="server's reward is classic, not strict"):
        WebAgentTextEnv(server=SimServer(), reward="strict")
    monkeypatch.setenv("SHOPFLOOR_REWARD", "harsh")
    with pytest.raises(UsageError, match=r"Unknown SHOPFLOOR_REWARD 'harsh'\. Use one of: classic"):
        WebAgentTextEnv()


def test_filtered_human_goals_are_all_drawn():
    server = SimServer(human_goals=True, filter_goals=lambda index, _: index < 300, seed=1)
    env = WebAgentTextEnv("text", server=server)
    drawn = {env.reset()[0].split(" [SEP] ")[2] for _ in range(600)}
    assert len(drawn) > 230
