import random
from collections import Counter

import pytest

import shopfloor
from shopfloor.core.suite import SHOP_SETTINGS
from shopfloor.errors import UsageError
from shopfloor.suites.classic.protocols import PROTOCOLS


@pytest.fixture(scope="module")
def goals(small):
    return shopfloor.load(small).tasks


def test_holdout_shares_no_product_between_splits(goals):
    asins = [goal.asin for goal in goals]
    products = sorted(set(asins))
    random.Random(233).shuffle(products)
    for split, expected, most in (
        ("test", products[:100], 5),
        ("eval", products[100:150], 5),
        ("train", products[150:], None),
    ):
        firsts = ([index for index, asin in enumerate(asins) if asin == product][:most] for product in expected)
        assert PROTOCOLS["holdout"].indices(goals, split) == sorted(index for each in firsts for index in each)
    assert len(products) == 415


def test_verl_agent_holds_as_little_out_as_its_result_says(goals):
    protocol = PROTOCOLS["verl-agent"]
    trained = {goals[index].asin for index in protocol.indices(goals, "train")}
    seen = Counter(goals[index].asin in trained for index in protocol.indices(goals))
    assert any(f"{seen[True]} of the {seen.total()} test goals" in text for text in protocol.differences)


def test_the_standard_test_tasks(goals):
    assert [PROTOCOLS[name].indices(goals) for name in ("paper", "agentbench")] == [range(500), range(200)]


def test_eliza_s_split_follows_the_catalogue_s_order_whatever_the_seed(small):
    protocol, splits = PROTOCOLS["eliza"], []
    for seed in (1, 2):
        tasks = shopfloor.load(small, goals="human", seed=seed).tasks
        splits.append([[tasks[index].asin for index in protocol.indices(tasks, name)] for name in ("test", "train")])
    in_order = sorted((goal.asin for goal in tasks), key=shopfloor.load(small).pack.position)
    random.Random(42).shuffle(in_order)
    assert splits == [[in_order[:1], in_order[1:]]] * 2
    with pytest.raises(UsageError, match="no eval tasks"):
        protocol.indices(tasks, "eval")


def test_eto_has_its_published_lists_and_says_how_they_overlap():
    protocol = PROTOCOLS["eto"]
    human_goals = range(12_087)
    test = protocol.indices(human_goals)
    train = protocol.indices(human_goals, "train")
    assert (len(set(test)), len(set(train)), len(train)) == (200, 1823, 1823)
    assert (test[:3], test[-1]) == ([2853, 5934, 1642], 818)
    assert len(set(test) & set(train)) == 21
    assert len(set(test) & set(PROTOCOLS["paper"].indices(human_goals, "train"))) == 177
    assert protocol.indices(range(600)) == [580, 485, 314]
    with pytest.raises(UsageError, match="no eval tasks"):
        protocol.indices(human_goals, "eval")


def test_the_help_lists_every_protocol():
    assert [name for name in PROTOCOLS if name not in SHOP_SETTINGS["protocol"].help] == []
