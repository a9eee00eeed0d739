import json
from collections import Counter
from dataclasses import FrozenInstanceError

import gymnasium
import pytest

import shopfloor
from shopfloor.chat import Action, TagBasedExtractor, WebShopAdapter, WebShopEnvironment, environment_registry
from shopfloor.errors import UsageError
from shopfloor.integrations.llenvs.environment import click_by_title
from shopfloor.storefront import pages as layout
from shopfloor.suites.classic.storefront import ClassicPage
from tests.integrations.interfaces import right_and_careless_purchase, right_purchase
from tests.support import run_cli

HOLDOUT = {"protocol": "holdout", "allow_other_pack": True}


def make(**settings):
    return environment_registry.get(**{"profile": "sample", "human_goals": False, **settings})


def results_of(env, task, replies):
    state, results = env.reset(options={"task_index": task})[0], []
    for reply in replies:
        results.append(env.step(state, Action(text=reply)))
        state = results[-1].next_state
    return results


def test_the_name_gives_the_mode_and_the_defaults_are_llenvs():
    adapter = WebShopAdapter()
    envs = [adapter.get_environment(name, profile="sample") for name in adapter.list_environments()]
    assert [env.observation_mode for env in envs] == ["text", "text_rich", "html"]
    assert (envs[0].max_steps, envs[0].shop.goals, len(envs[0])) == (15, "human", len(envs[0].shop.tasks))
    assert make(name="webshop:html", observation_mode="text").observation_mode == "text"


@pytest.mark.parametrize("settings", [{}, {"split": "eval"}, {"kinds": "garden"}, HOLDOUT])
def test_a_seed_draws_gymnasiums_task(settings):
    theirs = gymnasium.make("shopfloor:WebShop-v0", **settings)
    ours = make(**settings)
    for seed in range(5):
        assert ours.reset(seed=seed)[1]["task_index"] == theirs.reset(seed=seed)[1]["task_index"]


def test_a_reset_that_names_nothing_gives_the_first_task_that_is_allowed():
    assert make().reset()[1]["task_index"] == 0
    assert make(split="eval").reset()[1]["task_index"] == 500
    garden = make(kinds="garden")
    assert garden.shop.describe(garden.reset()[1]["task_index"]).category == "garden"


def test_a_named_task_must_be_of_the_split_the_levels_and_the_kinds():
    with pytest.raises(UsageError, match="no task 0 in the chosen split"):
        make(split="eval").reset(options={"task_index": 0})
    env = environment_registry.get(suite="errands", levels=1)
    first_of_level = {env.shop.describe(task).level: task for task in reversed(range(20))}
    assert env.reset(options={"task_index": first_of_level[1]})[1]["task_index"] == first_of_level[1]
    with pytest.raises(UsageError, match="is not of the levels 1"):
        env.reset(options={"task_index": first_of_level[2]})


def test_a_protocol_gives_its_pack_goals_splits_and_limit(small, no_default_profile):
    shop = shopfloor.load(small, protocol="holdout")
    for env in (environment_registry.get(protocol="holdout"), WebShopEnvironment(shop)):
        assert (env.shop.pack.name, env.shop.goals, env.max_steps) == (small, "synthetic", 15)
        assert len(env.task_indices) == 4064
    test = WebShopEnvironment(shop, split="test").task_indices
    assert len(test) == 294
    assert not set(test) & set(env.task_indices)
    assert WebShopEnvironment(shopfloor.load(small, protocol="eliza")).max_steps == 20


def test_a_protocol_s_view_holds_unless_another_is_named():
    react = {"protocol": "react", "allow_other_pack": True}
    env = environment_registry.get(**react)
    assert (env.observation_mode, env.max_steps, env.rules.thoughts) == ("react", 14, "counted")
    assert WebShopEnvironment(env.shop).rules == env.rules
    assert environment_registry.get(name="webshop:html", **react).observation_mode == "html"
    assert environment_registry.get().observation_mode == "text_rich"


def test_human_goals_give_way_to_other_tasks_and_are_refused_if_named(tmp_path, sample_shop, empty_home):
    tasks = {"version": 1, "tasks": [{"instruction": "Buy it.", "products": [sample_shop.pack.asin_at(0)]}]}
    (tmp_path / "own.json").write_text(json.dumps(tasks))
    rows = [f"m{number},Mug {number},A fine mug,{number + 5}.00" for number in range(30)]
    (tmp_path / "mugs.csv").write_text("\n".join(["id,title,description,price", *rows]))
    run_cli("data", "import", "mugs", "--products", tmp_path / "mugs.csv")
    for settings, goals, reason in [
        (HOLDOUT, "synthetic", "the holdout protocol uses synthetic goals"),
        ({"task_file": tmp_path / "own.json"}, None, "task_file gives the tasks"),
        ({"profile": "mugs"}, "synthetic", "own export"),
        ({"goals": "synthetic"}, "synthetic", "goals is 'synthetic'"),
        ({"suite": "cart"}, None, "the cart suite has its own tasks"),
    ]:
        settings = {"profile": "sample", **settings}
        assert environment_registry.get(**settings).shop.spec.goals == goals
        with pytest.raises(UsageError, match=f"human_goals is True, but .*{reason}"):
            environment_registry.get(human_goals=True, **settings)


def test_states_are_frozen_hashable_and_plain_to_json():
    state, same = (results_of(make(), 0, ["search[mug]"])[0].next_state for _ in range(2))
    assert len({state, same}) == 1
    assert json.loads(json.dumps(state.observation.messages))[0] == {"role": "assistant", "content": "search[mug]"}
    with pytest.raises(FrozenInstanceError):
        state.hidden.episode_step = 0
    with pytest.raises(TypeError, match="frozen"):
        state.observation.messages[0]["content"] = ""


def test_an_old_state_costs_one_step(sample_shop):
    calls = Counter()

    class Counting:
        def __getattr__(self, name):
            calls[name] += 1
            return getattr(sample_shop, name)

    *approach, purchase = right_purchase(sample_shop, 3)
    *_, old, bought = results_of(make(), 3, [*approach, purchase])
    other = WebShopEnvironment(Counting())
    assert (
        "description" not in other.step(old.next_state, Action("click[features]")).next_state.hidden.available_actions
    )
    assert other.step(old.next_state, Action(purchase)) == bought
    assert (calls["step"], calls["reset"]) == (2, 0)


def test_the_end_is_reported_and_paid_once(sample_shop):
    actions = right_purchase(sample_shop, 3)
    *_, bought, again = results_of(make(max_steps=len(actions)), 3, [*actions, "search[mug]"])
    assert (bought.terminated, bought.truncated, bought.info["success"], bought.rewards.total) == (True, False, True, 1)
    assert (again.next_state, again.done, again.rewards.total) == (bought.next_state, True, 0)
    *_, cut, late = results_of(make(max_steps=len(actions) - 1), 3, actions)
    assert (cut.terminated, cut.truncated, cut.done, cut.info["done"]) == (False, True, True, False)
    assert (late.next_state, late.truncated, late.info["webshop_reward"]) == (cut.next_state, True, 0)


@pytest.mark.parametrize(
    ("settings", "command", "said", "observed"),
    [
        ({}, "__invalid_action_noop__", "[invalid action]", "the turn is spent"),
        ({"advance_on_invalid": None, "invalid_action_text": "?"}, None, "?", "the turn is spent"),
        (
            {"invalid_action_text": None, "invalid_action_observation": "{Tags}!"},
            "__invalid_action_noop__",
            "search[mug]",
            "{Tags}!\n\nWebShop",
        ),
        ({"advance_on_invalid": "search[lamp]"}, "search[lamp]", "[invalid action]", "Total results"),
    ],
)
def test_a_reply_without_an_action_never_reaches_the_shop(settings, command, said, observed):
    (result,) = results_of(make(answer_extractor=TagBasedExtractor(), **settings), 0, ["search[mug]"])
    hidden, (assistant, user) = result.next_state.hidden, result.next_state.observation.messages
    assert (result.info["invalid_action_format"], result.info["action"], hidden.last_action) == (True, command, command)
    assert (hidden.episode_step, assistant["content"]) == (1, said)
    assert hidden.shop_state.query != "mug"
    assert observed in user["content"]


def test_a_click_may_name_a_product_by_its_title(sample_shop):
    product = sample_shop.search("mug")[0]
    _, opened, again = results_of(make(), 0, ["search[mug]", *[f"click[{product.title.upper()}]"] * 2])
    assert (opened.info["action"], opened.info["valid"]) == (f"click[{product.asin.lower()}]", True)
    assert "buy now" in opened.next_state.hidden.available_actions
    assert not again.info["valid"]


@pytest.mark.parametrize(
    ("action", "click"),
    [
        ("click[blue mug [2 pack]]", "click[a1]"),
        ("click[Red Mug]", None),
        ("click[Blue Mug]", None),
        ("click[]", None),
        ("search[blue mug [2 pack]]", None),
    ],
)
def test_a_title_must_be_whole_and_unambiguous(action, click, sample_shop):
    titles = {"A1": "Blue  Mug [2 Pack]", "A2": "Red Mug", "A3": "red mug", "A4": " "}
    page = ClassicPage(sample_shop.reset(0), [layout.listing_block(*each, [1.0]) for each in titles.items()])
    assert click_by_title(page, action) == click


def test_the_reward_is_the_one_named(sample_shop):
    task, right, careless = right_and_careless_purchase(sample_shop)
    assert 0 < results_of(make(), task, careless)[-1].info["webshop_reward"] < 1
    ends = [results_of(make(reward="strict"), task, actions)[-1].info for actions in (right, careless)]
    assert [(end["webshop_reward"], end["success"]) for end in ends] == [(1.0, True), (0.0, False)]


def test_the_cart_suite_plays_through():
    env = environment_registry.get(profile="sample", suite="cart")
    assert env.max_steps == env.shop.max_steps
    assert "cannot be done" in env.reset()[0].observation.prompt
    for task in range(14):
        last = results_of(env, task, env.shop.oracle(task))[-1]
        assert (last.terminated, last.info["webshop_reward"], last.info["success"]) == (True, 1.0, True)
    product = env.shop.pack.product_at(0)
    opened = results_of(env, 0, [f"search[{product.title}]", f"click[{product.title}]"])[-1]
    assert (opened.info["action"], opened.info["valid"]) == (f"click[{product.asin.lower()}]", True)


@pytest.mark.parametrize(
    ("misuse", "listed"),
    [
        (lambda: make(name="webshop:rich"), "webshop:text, webshop:text_rich, webshop:html"),
        (lambda: make(adapter="gem"), "Use one of: webshop"),
        (lambda: make(max_step=3), "'max_step'.*max_steps.*profile"),
        (lambda: make(answer_extractor=TagBasedExtractor), "an object with an `extract` method"),
        (lambda: WebShopEnvironment("sample"), "what shopfloor.load gives"),
        (lambda: WebShopEnvironment(make().shop, max_step=3), "'max_step'.*max_steps"),
        (lambda: WebShopEnvironment(make().shop, kinds="garden"), "Give kinds where you open it"),
        (lambda: make(protocol="verl-agent"), "defined on WebShop's small catalogue"),
        (lambda: make(human_goals="no"), "human_goals is True or False"),
        (lambda: make().reset(options={"task": 1}), "task_index"),
        (lambda: make().step(make().reset(), Action("")), "first of the two values"),
        (lambda: make().step(make().reset()[0], "search[mug]"), r"Action\(text="),
    ],
)
def test_bad_input_lists_what_is_allowed(misuse, listed):
    with pytest.raises(UsageError, match=listed):
        misuse()
