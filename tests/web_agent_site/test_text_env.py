import json
import pickle
import random

import numpy as np
import pytest

from shopfloor.errors import UsageError
from tests.integrations.interfaces import right_purchase
from tests.support import ROOT, needs_fork, recording, run_python
from web_agent_site import utils
from web_agent_site.engine.engine import parse_action
from web_agent_site.envs import WebAgentTextEnv
from web_agent_site.envs.web_agent_text_env import SimServer
from web_agent_site.models import RandomPolicy


@pytest.fixture
def env():
    return WebAgentTextEnv(observation_mode="text", seed=233)


@pytest.mark.parametrize(("profile", "episodes"), [("small", "reference"), ("odd", "odd")])
def test_no_replay_differs_from_the_original(profile, episodes, request):
    arguments = [ROOT / "benchmarks" / "replay.py", "check", recording(f"{episodes}/episodes")]
    printed = run_python(*arguments, env={"SHOPFLOOR_PROFILE": request.getfixturevalue(profile)}).stdout
    result = json.loads(printed.splitlines()[-1])
    assert result["differing"] == 0 < result["replays"]


def test_the_first_page_loads_nothing_heavy(sample_shop):
    program = (
        "import sys; from web_agent_site.envs import WebAgentTextEnv; WebAgentTextEnv('text').reset(); "
        "print([name for name in ('gym', 'gymnasium', 'spacy', 'torch', 'playwright', 'typer') if name in sys.modules])"
    )
    assert run_python("-c", program).stdout == "[]\n"


def test_an_env_is_ready_without_a_reset():
    env = WebAgentTextEnv(file_path=utils.DEFAULT_FILE_PATH, num_products=utils.DEBUG_PROD_SIZE, session=4)
    assert env.observation == env.state["html"]
    assert (env.session, list(env.state)) == ("4", ["url", "html", "instruction_text"])
    assert str(env.get_available_actions()) == "{'has_search_bar': True, 'clickables': ['search']}"
    assert env.step(action="search[mug]")[1:] == (0.0, False, None)
    assert list(env.text_to_clickable) == env.get_available_actions()["clickables"]
    assert (env.seed(1), env.render(), env.close()) == ([1], None, None)


def test_an_index_may_be_any_integer_or_digits(env):
    assert env.reset(3) == env.reset("3") == env.reset(np.int64(3)) != env.reset(4)
    with pytest.raises(UsageError, match="from 0 to"):
        env.reset("9" * 5000)


def test_a_name_keeps_its_goal_and_no_name_draws_anew(env):
    named = env.reset("anna")
    drawn = {env.reset()[0]: env.session for _ in range(20)}
    assert len(drawn) > 10
    assert env.reset("anna") == named
    assert all(env.reset(name)[0] == page for page, name in drawn.items())


def drawn_goals(env):
    return tuple(env.reset()[0] for _ in range(8))


def test_default_envs_draw_different_goals_from_the_same_list():
    before = random.getstate()
    envs = [WebAgentTextEnv("text") for _ in range(8)]
    assert len(set(map(drawn_goals, envs))) == 8
    assert len({(env.reset(3)[0], env.reset("anna")[0]) for env in envs}) == 1
    assert all(env.server.product_prices == SimServer(seed=233).product_prices for env in envs)
    assert random.getstate() == before


@pytest.mark.parametrize("seed", [0, 233])
def test_a_named_seed_fixes_the_draws(seed):
    assert drawn_goals(WebAgentTextEnv("text", seed=seed)) == drawn_goals(WebAgentTextEnv("text", seed=seed))


@pytest.mark.parametrize(("seed", "different"), [(None, 4), (5, 1)])
@needs_fork
def test_copies_of_an_env_in_other_processes_draw_alike_only_with_a_seed(seed, different):
    program = f"""
import os
from web_agent_site.envs import WebAgentTextEnv
env = WebAgentTextEnv("text", seed={seed})
if os.fork():
    os.wait()
print([env.reset()[0] for _ in range(8)])
"""
    lines = [line for _ in range(2) for line in run_python("-c", program).stdout.splitlines()]
    assert (len(lines), len(set(lines))) == (4, different)


def test_a_seed_beside_a_shared_server_is_reported():
    with pytest.warns(UserWarning, match="no seed of its own"):
        WebAgentTextEnv(server=SimServer(), seed=1)


def test_the_prefix_shows_in_the_session_and_the_url_only(env):
    prefixed = WebAgentTextEnv("text", session_prefix="worker_")
    assert prefixed.reset(5) == env.reset(5)
    assert (prefixed.session, prefixed.state["url"]) == ("worker_5", "http://127.0.0.1:3000/worker_5")


def test_the_instruction_starts_with_its_pages_label(env, sample_shop):
    instruction = sample_shop.tasks[2].instruction
    env.reset(2)
    assert env.instruction_text == env.get_instruction_text() == f"Instruction: {instruction}"
    env.step("search[mug]")
    assert (env.instruction_text, env.get_instruction_text()) == (
        f"Instruction: {instruction}",
        f"Instruction:{instruction}",
    )


def test_an_instruction_given_to_reset_says_once_that_it_changes_no_goal(env, recwarn):
    page = env.reset(2)
    env.reset(2, instruction_text=env.instruction_text)
    env.reset(2, instruction_text=env.server.goals[2]["instruction_text"])
    assert not recwarn
    assert env.reset(2, instruction_text="other") == env.reset(2, instruction_text="mine") == page
    assert env.instruction_text == env.state["instruction_text"] == "mine"
    (warning,) = recwarn
    assert "changes no goal" in str(warning.message)


def test_an_assigned_instruction_is_shown_and_changes_no_goal(env, sample_shop):
    env.server.assigned_instruction_text = "first"
    assert env.reset(3)[0] == "WebShop [SEP] Instruction: [SEP] first [SEP] Search"
    assert env.server.user_sessions[env.session]["goal"]["instruction_text"] == "first"
    env.server.assigned_instruction_text = "second"
    steps = list(map(env.step, right_purchase(sample_shop, 3)))
    assert steps[0][0].startswith("Instruction: [SEP] second [SEP]")
    assert steps[-1][1] == 1.0
    assert env.server.user_sessions[env.session]["goal"]["instruction_text"] == "second"
    assert env.server.goals[3]["instruction_text"] == sample_shop.tasks[3].instruction


def test_shopping_goes_on_after_a_purchase(env, sample_shop):
    env.reset(3)
    actions = right_purchase(sample_shop, 3)
    receipt = list(map(env.step, actions))[-1]
    assert receipt[1:] == (1.0, True, None)
    assert env.step("click[buy now]") == (receipt[0], 0.0, False, None)
    assert list(map(env.step, actions))[-1] == receipt


@pytest.mark.parametrize(
    ("pages", "actions", "kept"),
    [(1, 1, "p2 a3 p3"), (2, 1, "p1 p2 a3 p3"), (0, 2, "a2 a3 p3"), (9, 9, "p0 a1 p1 a2 p2 a3 p3")],
)
def test_history_goes_before_the_page(pages, actions, kept, env):
    texts = {"p0": env.reset(0)[0], "a1": "search[mug]", "a2": "click[next >]", "a3": "click[back to search]"}
    remembering = WebAgentTextEnv("text", num_prev_obs=pages, num_prev_actions=actions)
    remembering.step("search[an earlier episode]")
    assert remembering.reset(0)[0] == texts["p0"]
    for turn in "123":
        texts[f"p{turn}"], shown = env.step(texts[f"a{turn}"])[0], remembering.step(texts[f"a{turn}"])[0]
    assert shown == " [SEP] ".join(map(texts.get, kept.split()))
    assert remembering.observation == texts["p3"]


def test_the_session_is_live(env, sample_shop):
    task = next(goal for goal in sample_shop.tasks if len(goal.options) == 2)
    env.reset(task.index)
    session = env.server.user_sessions[env.session]
    assert (session["asin"], session["options"], session["done"]) == (None, {}, False)
    assert session.get("verbose_info") is None
    *approach, purchase = right_purchase(sample_shop, task.index)
    for action in [*approach, "click[features]", "click[< prev]", "click[nothing]", purchase]:
        env.step(action)
    assert session["goal"] == env.server.goals[task.index]
    assert (session["asin"], session["options"]) == (task.asin, session["goal"]["goal_options"])
    assert session["actions"] == {"search": len(approach) - 3, "asin": 1, "options": 2, "Features": 1, "purchase": 1}
    session["verbose_info"]["mine"] = 1
    assert (session["done"], session["reward"], session["verbose_info"]["r_option"]) == (True, 1.0, 1.0)
    assert session["verbose_info"]["mine"] == 1
    twin = pickle.loads(pickle.dumps(env))
    assert twin.server.user_sessions[twin.session] == session


def test_old_sessions_are_freed(env):
    for task in range(300):
        env.reset(task)
    assert list(env.server.user_sessions) == ["299"]
    assert type(pickle.loads(pickle.dumps(env.session))) is str
    env.server.user_sessions.pop("299", None)
    assert "299" not in env.server.user_sessions


def test_an_unknown_keyword_only_warns():
    with pytest.warns(UserWarning, match="ignores human_goal. It takes: observation_mode, .*human_goals"):
        assert WebAgentTextEnv(human_goal=True).reset(0)[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"server": "http://127.0.0.1:3000"}, "a SimServer"),
        ({"num_prev_obs": -1}, "whole number from 0"),
        ({"limit_goals": 0}, "or -1 for all"),
        ({"filter_goals": "None"}, "is a function"),
        ({"filter_goals": lambda index, goal: False}, "keeps none"),
        ({"num_products": 0}, "whole number from 1"),
        ({"seed": "x"}, "whole number"),
        ({"attr_path": "items_ins_v2.json"}, "Give file_path too"),
        ({"file_path": 5}, "is a path"),
    ],
)
def test_a_bad_value_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        WebAgentTextEnv(**settings)


def test_parse_action_keeps_the_case_and_gives_back_what_is_no_action():
    assert parse_action("click[Buy Now] please") == ("click", "Buy Now")
    assert parse_action("buy it") == ("buy it", None)


def test_the_random_policy_gives_actions_that_the_page_offers(env):
    policy, searches = RandomPolicy(seed=0), 0
    for _ in range(60):
        offered = env.get_available_actions()
        name, argument = parse_action(action := policy.forward(env.observation, offered))
        assert argument in offered["clickables"] if name == "click" else name == "search"
        searches += name == "search"
        env.step(action)
    assert 0 < searches < 60
