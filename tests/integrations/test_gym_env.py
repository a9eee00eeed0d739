import json
import re
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import shopfloor
from shopfloor.errors import UsageError
from shopfloor.integrations.gymnasium.env import WebShopEnv
from tests.integrations.interfaces import right_and_careless_purchase, right_purchase
from tests.support import run_python


def make(**settings):
    return gymnasium.make("shopfloor:WebShop-v0", **settings)


def last_step(env, task, actions):
    env.reset(options={"task_index": task})
    return [env.step(action) for action in actions][-1]


@pytest.mark.parametrize("settings", [{}, {"observation_mode": "html", "render_mode": "ansi"}, {"suite": "cart"}])
def test_check_env_has_nothing_to_say(settings):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(**settings).unwrapped)


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium",
        "import shopfloor, importlib.util; importlib.util.find_spec('gymnasium'); "
        "assert 'gymnasium' not in sys.modules; import gymnasium",
    ],
)
def test_either_may_be_imported_first(imports, sample_shop):
    program = f"import sys; {imports}; print(gymnasium.make('shopfloor:WebShop-v0').reset()[0], gymnasium.__loader__)"
    printed = run_python("-W", "error", "-c", program).stdout
    assert printed.startswith("WebShop [SEP]")
    assert "SourceFileLoader" in printed


def test_the_info_describes_each_step_and_the_end(sample_shop):
    env = make()
    _, info = env.reset(options={"task_index": np.int64(3)})
    assert info == {
        "task_index": 3,
        "instruction": sample_shop.tasks[3].instruction,
        "available_actions": {"has_search_bar": True, "clickables": ["search"]},
        "valid": True,
    }
    assert env.step("click[nothing]")[4] == info | {"valid": False}
    _, *result, info = last_step(env, 3, right_purchase(sample_shop, 3))
    assert result == [1.0, True, False]
    assert (info["success"], info["reward_parts"]["r_att"]) == (True, 1.0)
    assert json.loads(json.dumps(info)) == info


def test_a_purchase_is_paid_once(sample_shop):
    env = make()
    page = last_step(env, 3, right_purchase(sample_shop, 3))[0]
    *result, info = env.step("search[mug]")
    assert (*result, info["valid"]) == (page, 0.0, True, False, False)


def test_the_limit_truncates_unless_its_last_step_buys(sample_shop):
    actions = right_purchase(sample_shop, 3)
    assert last_step(make(max_steps=len(actions)), 3, actions)[1:4] == (1.0, True, False)
    *_, reward, terminated, truncated, info = last_step(make(max_steps=len(actions) - 1), 3, actions)
    assert (reward, terminated, truncated, info["success"], info["reward_parts"]) == (0.0, False, True, False, {})


@pytest.mark.parametrize(("split", "tasks"), [("eval", range(500, 1500)), ([9, 4, 77], {4, 9, 77})])
def test_seeded_resets_stay_in_the_split(split, tasks):
    def draws(seed):
        env = make(split=split)
        return [env.reset(seed=seed)[1]["task_index"], *(env.reset()[1]["task_index"] for _ in range(30))]

    assert draws(1) == draws(np.int64(1)) != draws(2)
    assert set(draws(1)) <= set(tasks)
    assert len(set(draws(1))) >= 3


def test_a_protocol_gives_the_pack_the_splits_and_the_limit(small, no_default_profile):
    train, test = (make(protocol="holdout", split=split).unwrapped for split in ("train", "test"))
    assert (test.shop.pack.name, test.shop.goals, test.max_steps) == (small, "synthetic", 15)
    trained, tested = ({env.shop.tasks[task].asin for task in env.task_indices} for env in (train, test))
    assert (len(trained), len(tested), trained & tested) == (265, 100, set())
    other = make(protocol="agentbench", profile="sample", allow_other_pack=True, split="test", max_steps=3).unwrapped
    assert (other.shop.goals, other.task_indices[-1] < 200, other.max_steps) == ("human", True, 3)


def test_a_protocol_on_another_pack_is_refused_as_in_a_run(tmp_path):
    with pytest.raises(UsageError, match="defined on WebShop's full catalogue") as in_a_run:
        shopfloor.evaluate(protocol="paper", profile="sample", output=tmp_path)
    with pytest.raises(UsageError, match=re.escape(str(in_a_run.value))):
        make(protocol="paper", profile="sample")


def test_the_react_protocol_brings_its_view_and_its_way_of_counting():
    env = make(protocol="react", allow_other_pack=True)
    env.reset(seed=0)
    page, *_, info = env.step("search[mug]")
    assert "[SEP]" not in page
    assert len(info["available_actions"]["clickables"]) == 1 + 3
    # Of the 15 turns, the reset was one and the search another.
    thoughts = [env.step("think[so]") for _ in range(13)]
    assert [(step[0], step[3]) for step in thoughts] == [("OK.", False)] * 12 + [("OK.", True)]


def test_without_a_split_resets_draw_from_train_and_may_name_any_task(sample_shop):
    env = make()
    drawn = {env.reset(seed=seed)[1]["task_index"] for seed in range(200)}
    assert len(drawn) > 100
    assert drawn <= set(sample_shop.split("train"))
    assert env.reset(options={"task_index": 0})[1]["task_index"] == 0


def test_a_shop_without_a_train_split_draws_from_all_its_tasks():
    env = make(num_products=30).unwrapped
    assert len(env.shop.tasks) < 1500
    assert env.task_indices == range(len(env.shop.tasks))


def test_a_worker_starts_without_the_code_of_runs_and_prompts(sample_shop):
    program = (
        "import sys, gymnasium; gymnasium.make('shopfloor:WebShop-v0').reset(); "
        "print([name for name in ('jinja2', 'httpx', 'rich', 'shopfloor.agents') if name in sys.modules])"
    )
    assert run_python("-c", program).stdout == "[]\n"


def test_the_reward_is_the_one_named(sample_shop):
    task, right, careless = right_and_careless_purchase(sample_shop)
    assert 0 < last_step(make(), task, careless)[1] < 1
    for actions, expected in [(right, 1.0), (careless, 0.0)]:
        _, reward, terminated, _, info = last_step(make(reward="strict"), task, actions)
        assert (reward, terminated, info["success"]) == (expected, True, bool(expected))
        assert json.loads(json.dumps(info)) == info


def test_the_cart_suite_plays_through():
    env = make(suite="cart")
    shop = env.unwrapped.shop
    assert env.unwrapped.max_steps == shop.max_steps
    for task in range(14):
        *_, reward, terminated, _, info = last_step(env, task, shop.oracle(task))
        assert (reward, terminated, info["success"], info["reward_parts"]["failures"]) == (1.0, True, True, [])
    assert last_step(env, 0, ["click[finish]"])[1:3] == (0.0, True)


@pytest.mark.parametrize(
    ("settings", "listed"),
    [
        ({"splt": "test"}, "'splt'.*profile, suite, split, protocol, observation_mode, max_steps.*reward"),
        ({"split": "dev"}, "test, eval, train, all"),
        ({"split": []}, "test, eval, train, all, and a list"),
        ({"split": range(10**9)}, "task indices from 0 to"),
        ({"split": 3}, "and a list"),
        ({"reward": "kind"}, "classic, strict, strict-graded"),
        ({"suite": "basket"}, "classic, cart"),
        ({"protocol": "papers"}, "paper, react, agentbench, eliza, verl-agent, holdout"),
        ({"protocol": "paper", "suite": "cart"}, "Leave out the protocol, or use the classic suite"),
        ({"max_steps": 0}, "max.steps .* from 1"),
        ({"max_steps": "5"}, "max_steps is a whole number"),
    ],
)
def test_a_bad_argument_lists_what_is_allowed(settings, listed):
    with pytest.raises(UsageError, match=listed):
        make(**settings)


@pytest.mark.parametrize(
    ("options", "listed"),
    [
        ({"task": 1}, "task_index"),
        ({"task_index": 500}, "from 0 to 499"),
        ({"task_index": "1"}, "from 0 to 499"),
        ({"task_index": True}, "from 0 to 499"),
        (3, "dict"),
    ],
)
def test_a_bad_option_lists_what_is_allowed(options, listed):
    with pytest.raises(shopfloor.ShopfloorError, match=listed):
        make(split="test").reset(options=options)


def test_a_step_needs_a_reset():
    with pytest.raises(UsageError, match=r"Call reset\(\)"):
        WebShopEnv().step("search[mug]")


@pytest.mark.skipif(hasattr(gymnasium.vector, "AutoresetMode"), reason="needs a Gymnasium before 1.1")
def test_the_vector_env_names_the_gymnasium_that_it_needs():
    with pytest.raises(ImportError, match=rf"needs Gymnasium 1\.1 or later, not {gymnasium.__version__}"):
        gymnasium.make_vec(
            "shopfloor:WebShop-v0", 2, vectorization_mode="custom" if gymnasium.__version__ < "1" else None
        )
