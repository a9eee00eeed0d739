"""A write is honoured or refused, never ignored."""

import copy
import gc
import json
import pickle
import random
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.errors import UsageError
from tests.integrations.interfaces import right_purchase
from web_agent_site.engine import engine
from web_agent_site.engine.goal import get_reward
from web_agent_site.envs import web_agent_text_env
from web_agent_site.envs.web_agent_text_env import SimServer, WebAgentTextEnv


@pytest.fixture
def env():
    return WebAgentTextEnv("text")


def session_of(env):
    return env.server.user_sessions[env.session]


def plain(goal):
    return json.loads(json.dumps(goal))


def plays(env, task):
    """Whether the env shows that task of the shop, and pays in full for its right purchase."""
    shop = env.server._shop
    shown = env.observation
    steps = list(map(env.step, right_purchase(shop, task)))
    return all(shop.tasks[task].instruction in page for page in (shown, steps[0][0])) and steps[-1][1] == 1.0


# Each way to have an env play a goal, starting from goal 3.
def assigned_to_the_session(env, goal):
    env.reset(3)
    session_of(env)["goal"] = goal


def edited_in_the_session(env, goal):
    env.reset(3)
    session_of(env)["goal"].update(goal)


def assigned_before_a_second_reset(env, goal):
    assigned_to_the_session(env, goal)
    env.reset(4)
    env.reset(3)


def placed_before_a_reset(env, goal):
    env.server.user_sessions["mine"] = {"goal": goal, "done": False}
    env.reset("mine")


def placed_over_a_running_session(env, goal):
    env.reset(3)
    env.server.user_sessions["3"] = {"goal": goal, "done": False}


def placed_in_a_new_table(env, goal):
    env.server.user_sessions = table = {}
    table["3"] = {"goal": goal, "done": False}
    env.reset(3)


def edited_in_the_list(env, goal):
    for key, value in goal.items():
        env.server.goals[3][key] = value
    gc.collect(0)
    env.reset(3)


def edited_in_the_list_after_the_reset(env, goal):
    env.reset(3)
    env.server.goals[3].update(goal)


def put_into_the_list(env, goal):
    env.server.goals[3] = goal
    env.reset(3)


def appended_to_the_list(env, goal):
    env.server.goals.append(goal)
    env.reset(len(env.server.goals) - 1)


def supplied_as_the_list(env, goal):
    env.server.goals = [goal]
    env.reset(0)


def supplied_with_weights_and_drawn(env, goal):
    server = env.server
    server.goals = [server.goals[3], goal]
    server.weights = [0, 1]
    server.cum_weights = [0, *accumulate(server.weights)]
    env.reset()


WAYS = [
    assigned_to_the_session,
    edited_in_the_session,
    assigned_before_a_second_reset,
    placed_before_a_reset,
    placed_over_a_running_session,
    placed_in_a_new_table,
    edited_in_the_list,
    edited_in_the_list_after_the_reset,
    put_into_the_list,
    appended_to_the_list,
    supplied_as_the_list,
    supplied_with_weights_and_drawn,
]


@pytest.mark.parametrize("reward", ["classic", "strict", "strict-graded"])
@pytest.mark.parametrize("way", WAYS)
def test_a_written_goal_is_shown_and_scored(way, reward):
    env = WebAgentTextEnv("text", reward=reward)
    way(env, goal := plain(env.server.goals[7]))
    twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    for each in (env, *twins):
        assert plays(each, 7)
        assert (session_of(each)["goal"], session_of(each)["done"], session_of(each)["reward"]) == (goal, True, 1.0)
    assert not plays(WebAgentTextEnv("text", session=3), 7)


@given(data=st.data())
def test_an_edited_goal_scores_as_get_reward_says(data, small):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOPFLOOR_PROFILE", small)
        env = WebAgentTextEnv("text")
    server = env.server
    goal, other = (plain(server.goals[data.draw(st.integers(0, 6909))]) for _ in range(2))
    product = server.product_item_dict[data.draw(st.sampled_from([goal["asin"], other["asin"]]))]
    values = [value for group in product["options"].values() for value in group]
    words = st.lists(st.sampled_from([*values, *product["Attributes"], "blue"]) | st.text(max_size=8), max_size=3)
    edits = {key: st.just(other[key]) for key in ("asin", "name", "query", "product_category")} | {
        "instruction_text": st.just("anything at all"),
        "attributes": words,
        "goal_options": words | words.map(lambda wanted: dict(zip(product["options"], wanted, strict=False))),
        "price_upper": st.floats(1, 200),
    }
    goal |= data.draw(st.fixed_dictionaries({}, optional=edits))
    data.draw(st.sampled_from(WAYS))(env, copy.deepcopy(goal))
    assert goal["instruction_text"] in env.step(f"search[<q> {product['query']}]")[0]
    while product["asin"].lower() not in env.text_to_clickable:
        env.step("click[next >]")
    env.step(f"click[{product['asin']}]")
    for value in data.draw(st.lists(st.sampled_from(values), max_size=3)) if values else []:
        env.step(f"click[{value}]")
    page, reward, done, _ = env.step("click[buy now]")
    session = session_of(env)
    expected = get_reward(product, goal, server.product_prices[product["asin"]], session["options"], verbose=True)
    assert (reward, session["verbose_info"]) == expected
    assert (done, session["reward"], f"[SEP] {reward} [SEP]" in page) == (True, reward, True)


def test_reading_a_session_changes_no_result(small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    for reward in ("classic", "strict-graded"):
        unread, read, choose = (
            WebAgentTextEnv("text", reward=reward),
            WebAgentTextEnv("text", reward=reward),
            random.Random(0),
        )
        for task in range(60):
            assert unread.reset(task) == read.reset(task)
            session, action = session_of(read), f"search[{read.server.goals[task]['name']}]"
            for _ in range(25):
                assert unread.step(action) == read.step(action)
                action = f"click[{choose.choice(read.get_available_actions()['clickables'] or ['none'])}]"
            assert session_of(unread) == session


def test_an_edit_deep_in_a_goal_is_kept(env):
    env.server.goals[3]["attributes"].append("made of cheese")
    gc.collect()
    env.reset(3)
    assert env.server.goals[3]["attributes"][-1] == "made of cheese"
    assert not plays(env, 3)
    assert 0 < session_of(env)["verbose_info"]["r_att"] < 1


def test_reading_every_goal_keeps_none(env):
    assert sum(len(goal["attributes"]) for goal in env.server.goals) > 0
    gc.collect()
    dicts = env.server.goals.dicts
    assert (len(dicts.edited), len(dicts._held), type(env.server.goals.entries)) == (0, 0, range)


def test_the_list_of_goals_changes_as_a_list_does(env):
    goals, expected = env.server.goals, plain(list(env.server.goals))
    for each in (goals, expected):
        del each[20:]
        each.sort(key=lambda goal: goal["price_upper"])
        each[2:4] = [each.pop()]
        random.Random(1).shuffle(each)
    assert goals == expected
    assert env.server.cum_weights == [0, *accumulate(goal["weight"] for goal in expected)]
    assert [env.reset(index)[0].split(" [SEP] ")[2] for index in range(18)] == [g["instruction_text"] for g in goals]


def test_an_edited_weight_changes_the_draws(env):
    env.server.goals[5]["weight"] = 1e12
    assert {env.reset()[0] for _ in range(5)} == {env.reset(5)[0]}


def test_a_placed_session_is_the_one_that_is_updated(env):
    env.server.user_sessions["mine"] = session = {"goal": env.server.goals[7], "done": False}
    for _ in range(2):
        env.reset("mine")
        assert (session["done"], session["asin"], "verbose_info" in session) == (False, None, False)
        assert plays(env, 7)
        assert (session["done"], session["actions"]["purchase"]) == (True, 1)
    del env.server.user_sessions["mine"]
    assert env.reset("mine") == WebAgentTextEnv("text").reset("mine")


def test_elizaos_sets_the_text_and_then_the_goal(small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    env = WebAgentTextEnv(observation_mode="text", num_products=None, human_goals=1)
    for task, goal in enumerate(plain(list(env.server.goals))):
        env.server.assigned_instruction_text = goal["instruction_text"]
        env.reset()
        session = env.server.user_sessions.get(env.session)
        assert isinstance(session, dict)
        session["goal"] = goal
        assert plays(env, task)
        assert (session.get("asin"), env.server.get_page_name(env.browser.current_url)) == (goal["asin"], "done")
    assert task == 12


def test_written_options_and_prices_count_in_the_reward(env, sample_shop):
    goal = next(goal for goal in sample_shop.tasks if goal.options and goal.has_price_cap)
    actions = right_purchase(sample_shop, goal.index)[: -1 - len(goal.options)]

    def reward():
        env.reset(goal.index)
        list(map(env.step, actions))
        session_of(env)["options"].update(zip(goal.option_names, goal.options, strict=True))
        return env.step("click[buy now]")[1]

    assert reward() == 1.0
    env.server.product_prices[goal.asin] = 1e5
    assert (reward() < 1.0, session_of(env)["verbose_info"]["r_price"]) == (True, False)
    env.server.product_prices = {goal.asin: 1.0}
    assert reward() == 1.0


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda env: setattr(env.server, "goals", range(5)), "a list of dicts"),
        (lambda env: setattr(env.server, "goals", []), "No goal can be drawn"),
        (lambda env: setattr(env.server, "weights", [1, 2]), "2698 goals with 2 weights"),
        (lambda env: env.server.weights.__setitem__(0, 1), "assign a whole list"),
        (lambda env: env.server.product_item_dict.__setitem__("A", {}), "come from the pack"),
        (lambda env: env.server.all_products.__setitem__(0, {}), "come from the pack"),
        (lambda env: env.server.product_prices.update({"A": 1}), "no product 'A'"),
        (lambda env: setattr(env.server, "product_prices", {}), "has no price for"),
        (lambda env: setattr(env.browser, "current_url", "x"), "only reports the page"),
        (lambda env: env.server.user_sessions.update({5: {}}), "name is a string"),
        (lambda env: env.server.user_sessions.update(mine="a mug"), "A session is a dict"),
        (lambda env: session_of(env).update(goal="a mug"), "A goal is a dict"),
        (lambda env: session_of(env).update(asin="unknown"), "a session cannot have"),
        (lambda env: session_of(env)["goal"].pop("name"), "lacks the key 'name'"),
        (lambda env: session_of(env)["goal"].update(attributes="soft"), "a list of strings"),
    ],
)
def test_what_cannot_be_played_is_refused(write, cause, env):
    def write_and_play():
        write(env)
        plays(env, 3)
        env.reset()

    env.reset(3)
    with pytest.raises(UsageError, match=cause):
        write_and_play()


def test_a_replaced_search_engine_is_said_once(monkeypatch):
    def replace_everywhere():
        for module in (engine, web_agent_text_env):
            monkeypatch.setattr(module, "init_search_engine", lambda num_products=None: None)
        env = WebAgentTextEnv("text", session=3)
        assert env.server.search_engine is not None
        env.server.search_engine = object()
        return env

    with pytest.warns(UserWarning, match="A replaced search engine is not used") as said:
        env = replace_everywhere()
    monkeypatch.undo()
    assert len(said) == 1
    assert plays(env, 3)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda server, patch: patch.setattr(web_agent_text_env, "get_reward", len), "Setting get_reward has no"),
        (lambda server, patch: patch.setattr(engine, "PRODUCT_WINDOW", 3, raising=False), "Setting PRODUCT_WINDOW"),
        (lambda server, patch: setattr(server, "all_products", []), "Setting server.all_products"),
        (lambda server, patch: server.all_products[0]["Attributes"].clear(), "changes no page or reward"),
        (lambda server, patch: type("Mine", (SimServer,), {"done": len})(), "SimServer.done has no effect"),
    ],
)
def test_other_writes_that_have_no_effect_say_so(write, words, env, monkeypatch):
    with pytest.warns(UserWarning, match=words):
        write(env.server, monkeypatch)
    monkeypatch.undo()
