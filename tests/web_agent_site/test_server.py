import json
import pickle
from collections import Counter

import pytest

from shopfloor.errors import UsageError
from tests.support import recorded
from web_agent_site.engine.goal import get_reward
from web_agent_site.envs.web_agent_text_env import SimServer, WebAgentTextEnv


@pytest.fixture
def real(small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    return {"synthetic": SimServer(), "human": SimServer(human_goals=1)}


@pytest.mark.parametrize("kind", ["synthetic", "human"])
def test_goals_and_weights_are_the_originals(kind, real):
    goals = recorded(f"reference/goals_{kind}")
    assert real[kind].goals == goals
    assert list(real[kind].goals[0]) == list(goals[0])
    assert real[kind].weights == [goal["weight"] for goal in goals]


def test_products_and_prices_are_the_originals(real):
    server, products = real["human"], recorded("reference/products")
    assert dict(server.product_prices) == {product["asin"]: product["price"] for product in products}
    assert server.all_products == list(server.product_item_dict.values())
    assert set(server.all_products[-1]) == {
        *("asin", "name", "Title", "Description", "BulletPoints", "Attributes", "Price", "options"),
        *("customization_options", "MainImage", "category", "query", "product_category"),
    }
    assert (server.product_prices.get(None), server.product_item_dict.get("unknown")) == (None, None)


def test_get_reward_on_plain_dicts_is_the_originals(real):
    for row in recorded("reference/rewards")[::12]:
        server = real[row["goals"]]
        product, goal = json.loads(json.dumps([server.product_item_dict[row["asin"]], server.goals[row["goal"]]]))
        purchase = product, goal, server.product_prices[row["asin"]], row["options"]
        assert get_reward(*purchase, verbose=True) == (row["reward"], row["parts"])
        assert get_reward(*purchase) == row["reward"]


def test_get_reward_names_what_a_dict_lacks():
    with pytest.raises(UsageError, match="lacks the key 'name'"):
        get_reward({}, SimServer().goals[0], 1.0, {})


def test_goals_read_as_a_list_and_pickle_small(sample_shop):
    goals = SimServer().goals
    assert (goals[-1], goals[2:4]) == (goals[len(goals) - 1], [goals[2], goals[3]])
    assert len(saved := pickle.dumps(goals)) < 1000
    assert pickle.loads(saved)[7] == goals[7]
    with pytest.raises(IndexError, match=f"from 0 to {len(sample_shop.tasks) - 1}"):
        goals[len(goals)]


def test_a_filter_sees_the_shuffled_goals_and_renumbers_them():
    everything = WebAgentTextEnv("text")
    kept = [goal for goal in everything.server.goals[500:600] if goal["price_upper"] < 60]
    env = WebAgentTextEnv("text", filter_goals=lambda index, goal: 500 <= index < 600 and goal["price_upper"] < 60)
    env = pickle.loads(pickle.dumps(env))
    assert env.server.goals == kept
    assert kept[1]["instruction_text"] in env.reset(1)[0]
    for _ in range(30):
        env.reset()
        assert env.server.user_sessions[env.session]["goal"] in kept
    with pytest.raises(UsageError, match=f"from 0 to {len(kept) - 1}"):
        env.reset(len(kept))


def test_a_limit_draws_by_weight_without_repeats(real):
    everything, limited = real["synthetic"], SimServer(limit_goals=300)
    assert limited.goals == SimServer(limit_goals=300).goals != SimServer(limit_goals=300, seed=1).goals
    assert not Counter(map(str, limited.goals)) - Counter(map(str, everything.goals))
    assert len(limited.goals) == 300
    assert sum(limited.weights) / 300 > 2 * sum(everything.weights) / len(everything.weights)
    assert SimServer(limit_goals=10**6).weights == everything.weights


def test_a_limit_applies_after_the_filter():
    goals = SimServer(filter_goals=lambda index, _: index < 10, limit_goals=4).goals
    assert len(goals) == 4
    assert all(goal in SimServer().goals[:10] for goal in goals)


def test_unnamed_sessions_draw_by_weight(real):
    env = WebAgentTextEnv("text", seed=233, filter_goals=lambda index, _: index < 40)
    weights, heaviest = list(env.server.weights), max(env.server.goals, key=lambda goal: goal["weight"])
    share = sum(heaviest["instruction_text"] in env.reset()[0] for _ in range(1500)) / 1500
    assert share == pytest.approx(max(weights) / sum(weights), abs=0.04)
