"""The generated tasks, on the test split of the real products unless a test says otherwise."""

import hashlib
import json
import re
from collections import Counter
from itertools import product

import pytest

from shopfloor.checks import load_cart
from shopfloor.errors import UsageError
from shopfloor.suites.cart.audit.cases import play
from shopfloor.suites.cart.generator import KINDS, LEVELS, TASKS_VERSION
from tests.carts import tiny_pack
from tests.suites.cart.shopper import Shopper


@pytest.fixture(scope="module")
def shop(small):
    return load_cart(small)


@pytest.fixture(scope="module")
def tasks(shop):
    return [shop.tasks[index] for index in shop.split("test")]


def test_the_split_holds_every_kind_at_every_level(tasks):
    assert len(tasks) == 500
    assert min(Counter(task.kind for task in tasks).values()) >= 50
    assert {(task.kind, task.level) for task in tasks} == set(product(KINDS, LEVELS))


def test_the_oracle_passes_all_within_the_step_limit(shop, tasks):
    for task in tasks:
        actions = shop.oracle(task.index)
        assert len(actions) <= shop.max_steps
        assert play(shop, task.index, actions).reward == 1.0


def test_finishing_at_once_passes_none_and_declining_only_the_impossible(shop, tasks):
    for task in tasks:
        assert play(shop, task.index, ["click[finish]"]).reward == 0.0
        assert play(shop, task.index, ["click[cannot be done]"]).reward == (task.kind == "impossible")


def test_the_instruction_and_the_pages_are_enough_to_pass_or_to_decline(shop, tasks):
    assert [task.index for task in tasks if Shopper(shop, task.index).shop().reward != 1.0] == []


def test_impossible_tasks_are_worded_like_possible_ones(tasks):
    def wording(task):
        blanked = task.instruction
        for title in sorted(re.findall(r'(?<= )".+?"(?= \(| and | or | in |[,.] )', blanked), key=len, reverse=True):
            blanked = blanked.replace(title, "X")
        return re.sub(r"\d+", "N", blanked[: blanked.index("X")]), blanked[blanked.rindex("Change nothing else") :]

    possible = {wording(task) for task in tasks if task.expected.possible}
    assert {wording(task) for task in tasks if not task.expected.possible} == possible


def test_tasks_change_only_with_their_version(tasks):
    written = [[task.instruction, task.start.as_dict()] for task in tasks]
    assert (TASKS_VERSION, hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]) == (1, "fab49b598864e612")


def test_another_seed_gives_other_tasks():
    first, second = ({task.instruction for task in load_cart(seed=seed).tasks[:21]} for seed in (1, 2))
    assert len(first | second) == 42


def test_the_sample_and_the_awkward_catalogue_give_tasks_that_can_be_passed(odd):
    for shop in (load_cart("sample"), load_cart(odd)):
        assert {play(shop, index, shop.oracle(index)).reward for index in range(42)} == {1.0}


def test_a_pack_with_too_few_products_says_so(tmp_path):
    with pytest.raises(UsageError, match="too few products"):
        load_cart(tiny_pack(tmp_path)).tasks[:21]
