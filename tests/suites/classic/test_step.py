"""What holds for any actions at all."""

import copy
import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shopfloor
from shopfloor import State
from shopfloor.core.actions import MAX_ACTION_LENGTH, split_action
from shopfloor.errors import UsageError
from tests.support import run_python

any_text = st.text(st.characters(), max_size=20)
queries = st.sampled_from(["red mug", "<r>", "<c> garden", "<q>", "<a> x", "item_page", '"red"']) | any_text
# A number stands for the click on that one of the page's clickables.
moves = st.lists(st.integers(0, 40) | st.integers(2, 9) | queries.map("search[{}]".format) | any_text, max_size=25)
tasks = st.integers(0, 2000)


def walk(shop, task, moves):
    state = shop.reset(task)
    for move in ["search[mug]", *moves]:
        offered = shop.page(state).clickables or ["nothing"]
        action = move if isinstance(move, str) else f"click[{offered[move % len(offered)]}]"
        yield state, action
        state = shop.step(state, action)


def views(page):
    return [page.text, page.text_rich, page.html, page.url, page.clickables, page.has_search_bar]


@given(tasks, moves)
def test_step_is_pure_and_states_survive_json_and_pickle(sample_shop, task, moves):
    for state, action in walk(sample_shop, task, moves):
        before, page = copy.deepcopy(state), views(sample_shop.page(state))
        after = sample_shop.step(state, action)
        assert (state, views(sample_shop.page(state))) == (before, page)
        for restored in (State.from_json(state.to_json()), pickle.loads(pickle.dumps(state))):
            assert (restored, hash(restored)) == (state, hash(state))
            assert sample_shop.step(restored, action) == after
        if state.done:
            assert after == state
        elif not after.valid:
            assert (views(sample_shop.page(after)), after.reward) == (page, 0)


def test_another_process_gives_the_same_pages(sample_shop, tmp_path):
    episodes = []

    @given(tasks, moves)
    def collect(task, moves):
        steps = list(walk(sample_shop, task, moves))
        episodes.append([task, [[action, views(sample_shop.page(state))] for state, action in steps]])

    collect()
    (tmp_path / "episodes.json").write_text(json.dumps(episodes))
    (tmp_path / "shop.pickle").write_bytes(pickle.dumps(sample_shop))
    program = """
import json, pickle, sys
shop, pages = pickle.load(open("shop.pickle", "rb")), 0
for task, steps in json.load(open("episodes.json")):
    state = shop.reset(task)
    for action, expected in steps:
        p = shop.page(state)
        assert [p.text, p.text_rich, p.html, p.url, p.clickables, p.has_search_bar] == expected
        state, pages = shop.step(state, action), pages + 1
print(pages)
"""
    checked = run_python("-c", program, cwd=tmp_path, env={"PYTHONHASHSEED": 7}).stdout
    assert int(checked) == sum(len(steps) for _, steps in episodes) > 100


def test_threads_share_a_shop():
    shop = shopfloor.load("sample", seed=99)

    def play(task):
        return [
            shop.page(state).text for state, _ in walk(shop, task, [f"search[{shop.tasks[task].instruction}]", 2, 5])
        ]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(play, range(800))) == list(map(play, range(800)))


@given(st.text("ab[]\n", max_size=9))
def test_actions_are_read_as_a_greedy_pattern_reads_them(text):
    found = re.match(r"(.+)\[(.+)\]", text)
    assert split_action(text) == (found.groups() if found else (text, None))


def test_an_action_past_the_limit_is_invalid(sample_shop):
    start = sample_shop.reset(0)
    longest = "search[mug]".ljust(MAX_ACTION_LENGTH)
    assert sample_shop.step(start, longest).valid
    assert sample_shop.step(start, longest + " ") == start._replace(valid=False)


def test_special_queries_list_products_in_catalogue_order(sample_shop):
    products = list(sample_shop.pack)
    first = products[0]
    assert sample_shop.search(f"<c> {first.category} ignored") == [p for p in products if p.category == first.category]
    assert sample_shop.search(f"<Q>  {first.query} ") == [p for p in products if p.query == first.query]
    assert sample_shop.search(f"<a> {first.attributes[0]}") == [
        p for p in products if first.attributes[0] in p.attributes
    ]
    assert len({p.asin for p in sample_shop.search("<r>")}) == 50


def test_a_page_cannot_be_changed_through_its_clickables(sample_shop):
    sample_shop.page(sample_shop.reset(0)).clickables.clear()
    assert sample_shop.page(sample_shop.reset(0)).clickables == ["search"]


@pytest.mark.parametrize("task", [-1, 10**6, "3", 1.0, None, True])
def test_an_unknown_task_is_refused_with_the_range(sample_shop, task):
    with pytest.raises(UsageError, match=f"0 to {len(sample_shop.tasks) - 1}"):
        sample_shop.reset(task)


def test_a_numpy_index_gives_a_plain_state(sample_shop):
    assert sample_shop.reset(np.int64(3)).to_json() == sample_shop.reset(3).to_json()


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"version": 1}', '{"version": 2, "task": 0, "session": "0"}'])
def test_a_bad_or_newer_saved_state_is_refused(text):
    with pytest.raises(UsageError, match="state"):
        State.from_json(text)
