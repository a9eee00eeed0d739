"""The natural tasks: the set's make-up, its labels, and its way through the interfaces."""

import re
from itertools import islice

import gymnasium
import pytest
from msgspec import structs

import shopfloor
from shopfloor import Episode, Rules
from shopfloor.errors import UsageError
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.progress import silent
from shopfloor.suites.classic.natural import KINDS, NATURAL_VERSION, read_task_set
from web_agent_site.engine.goal import get_reward
from web_agent_site.envs import WebAgentTextEnv

# A change to any task needs a new NATURAL_VERSION, and a new line here.
NAMES = {1: "natural 1 (03a9d3ead361)"}
BUY = "click[buy now]"


@pytest.fixture(scope="module")
def shop(small):
    return shopfloor.load(small, protocol="natural")


def play(shop, task, actions):
    episode = Episode(shop, task, Rules(15))
    for action in actions:
        episode.step(action)
    assert episode.terminated
    return episode.result()


def targets(shop, split):
    return {shop.tasks[task].asin for task in shop.split(split)}


def with_options(shop):
    return next(goal for goal in shop.tasks if len(goal.options) == 1 and len(goal.accepted) == 1)


def test_the_version_names_these_tasks():
    assert read_task_set().name == NAMES[NATURAL_VERSION]


def test_the_splits_have_their_sizes_and_share_no_product(shop, small):
    test, held, train = (shop.split(name) for name in ("test", "eval", "train"))
    assert (test, held, train[0]) == (range(500), range(500, 600), 600)
    assert len(train) >= 1400
    assert len(targets(shop, "test")) >= 300
    assert sum(all(shop.tasks[task].accepted.values()) for task in test) > 250
    assert not targets(shop, "test") & targets(shop, "eval")
    rewarded = {asin for task in train for asin in shop.tasks[task].accepted}
    rewarded |= {goal.asin for goal in shopfloor.load(small).tasks}
    assert not rewarded & (targets(shop, "test") | targets(shop, "eval"))


def test_each_task_has_a_kind_and_its_own_words(shop):
    assert {goal.kind for goal in shop.tasks} == set(KINDS)
    assert len({goal.instruction for goal in shop.tasks}) == len(shop.tasks)


def test_no_instruction_copies_its_product(shop):
    def runs_of_words(text):
        words = re.findall(r"\w+", text.lower())
        return {tuple(words[start : start + 6]) for start in range(len(words) - 5)}

    for goal in shop.tasks:
        product = shop.pack.product(goal.asin)
        assert not runs_of_words(goal.instruction) & runs_of_words(
            " ".join([product.title, *product.bullets, product.description])
        )


def test_a_budget_lies_above_the_whole_range_of_prices(shop):
    for goal in shop.tasks:
        assert all(max(shop.pack.product(asin).prices) < goal.price_cap for asin in goal.accepted)


def test_the_oracle_passes_every_task_and_a_near_miss_fails(shop):
    for goal in shop.tasks:
        actions = shop.oracle(goal.index)
        assert play(shop, goal.index, actions).success
        for group, values in goal.accepted[goal.asin].items():
            wrong = next(value for value in dict(shop.pack.product(goal.asin).options)[group] if value not in values)
            state = shop.reset(goal.index)._replace(view="item", asin=goal.asin)
            chosen = dict(zip(goal.option_names, goal.options, strict=True)) | {group: wrong}
            assert 0 < shop.step(state._replace(options=tuple(chosen.items())), BUY).reward < 1
        title = shop.pack.product(goal.asin).title
        rival = next(
            each.asin for each in [*shop.search(title), *islice(shop.pack, 9)] if each.asin not in goal.accepted
        )
        assert shop.step(shop.reset(goal.index)._replace(view="item", asin=rival), BUY).reward == 0


def test_every_listed_purchase_can_be_clicked_and_passes(shop):
    for goal in shop.tasks:
        for asin, groups in goal.accepted.items():
            firsts = [values[0] for values in groups.values()]
            for other in [*(value for values in groups.values() for value in values[1:]), None]:
                state = shop.reset(goal.index)._replace(view="item", asin=asin)
                for name in filter(None, [*firsts, other, "buy now"]):
                    state = shop.step(state, f"click[{name}]")
                assert state.reward == 1


def test_a_missing_option_earns_half_and_no_pass(shop, small):
    goal = with_options(shop)
    *route, _, _ = shop.oracle(goal.index)
    result = play(shop, goal.index, [*route, BUY])
    assert (result.reward, result.success, [failure.kind for failure in result.failures]) == (0.5, False, ["option"])
    strict = shopfloor.load(small, protocol="natural", reward="strict")
    assert play(strict, goal.index, [*route, BUY]).reward == 0


def test_no_seed_changes_a_task(shop, small):
    other = shopfloor.load(small, goals="natural", seed=7)
    assert list(other.tasks) == list(shop.tasks)


def test_a_run_reports_by_kind_and_records_the_set(small, tmp_path):
    run = shopfloor.evaluate("oracle", profile=small, protocol="natural", output=tmp_path, quiet=True)
    assert (run.score, set(run.metrics["by_category"])) == (1, set(KINDS))
    assert (run.metrics["settings"]["task_set"], run.metrics["protocol"]["overrides"]) == (read_task_set().name, [])
    assert "model-labelled" in run.notices[0]
    assert rescore_run(run, silent)["matches"]


def test_a_run_on_another_version_is_not_replayed(shop):
    with pytest.raises(UsageError, match=r"played on the tasks natural 0"):
        structs.replace(shop.spec, task_set="natural 0 (abc)").open()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"protocol": "natural", "reward": "classic"}, "no classic reward"),
        ({"protocol": "natural", "goals": "synthetic"}, "Leave out --goals"),
        ({"protocol": "holdout", "goals": "natural"}, "Use --protocol natural"),
        ({"protocol": "natural", "profile": "sample", "allow_other_pack": True}, "labelled on WebShop's 1,000"),
        ({"goals": "natural", "num_products": 100}, "leave out --num-products"),
        ({"protocol": "natural", "num_products": 100}, r"without --num-products\.$"),
    ],
)
def test_what_cannot_go_with_them_is_refused(small, settings, cause):
    with pytest.raises(UsageError, match=cause):
        shopfloor.load(**{"profile": small} | settings)


def test_gymnasium_trains_on_the_train_split_of_a_kind(shop, small):
    env = gymnasium.make("shopfloor:WebShop-v0", profile=small, protocol="natural", kinds="negation")
    drawn = [shop.tasks[env.reset(seed=seed)[1]["task_index"]] for seed in range(20)]
    assert {(goal.index >= 600, goal.kind) for goal in drawn} == {(True, "negation")}


@pytest.fixture
def drop_in(small, no_default_profile, monkeypatch):
    """As verl-agent makes it."""
    monkeypatch.setenv("SHOPFLOOR_PROTOCOL", "natural")
    return WebAgentTextEnv("text", num_products=None, human_goals=False, seed=1000)


def test_the_drop_in_has_the_test_tasks_first_and_then_the_train_tasks(shop, drop_in):
    expected = [shop.tasks[task].instruction for task in (*shop.split("test"), *shop.split("train"))]
    assert [goal["instruction_text"] for goal in drop_in.server.goals] == expected


def test_the_drop_in_pays_the_same_when_its_dicts_are_read(shop, drop_in):
    goal = with_options(shop)
    *route, option, _ = shop.oracle(goal.index)
    for actions, reward in (([*route, option, BUY], 1.0), ([*route, BUY], 0.5)):
        drop_in.reset(goal.index)
        session = drop_in.server.user_sessions[drop_in.session]
        assert [drop_in.step(action)[1] for action in actions][-1] == session["reward"] == reward
        product = drop_in.server.product_item_dict[goal.asin]
        assert get_reward(product, session["goal"], shop.price(goal.asin), session["options"]) == reward


def test_an_edit_of_a_goal_that_could_have_no_effect_is_refused(shop, drop_in):
    goal = with_options(shop)
    drop_in.server.goals[goal.index]["goal_options"] = {"size": "other"}
    drop_in.reset(goal.index)
    *route, purchase = shop.oracle(goal.index)
    for action in route:
        drop_in.step(action)
    with pytest.raises(UsageError, match="judged by its `accepted`"):
        drop_in.step(purchase)
