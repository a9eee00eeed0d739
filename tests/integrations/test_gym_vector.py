import pickle
import random
from itertools import zip_longest

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from shopfloor.errors import UsageError
from tests.integrations.interfaces import right_purchase
from tests.support import START_METHODS, needs_vector_env

needs_vector_env()
from gymnasium.vector import AutoresetMode  # noqa: E402
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics  # noqa: E402


def make(count, mode=None, vector_kwargs=None, **settings):
    return gymnasium.make_vec("shopfloor:WebShop-v0", count, mode, vector_kwargs, **settings)


def tasks_of(batch):
    return [state.task for state in batch.states]


def walk(batch):
    """Forty steps that often buy and are sometimes cut off."""
    generator = random.Random(0)
    results = [batch.reset(seed=5)]
    for _ in range(40):
        info = results[-1][-1]
        offers = info["available_actions"]["clickables"]
        clicks = ["buy now" if "buy now" in offered or not offered else offered[-1] for offered in offers]
        actions = [generator.choice(["search[mug]", f"click[{click}]", f"click[{click}]"]) for click in clicks]
        results.append(batch.step(actions))
    batch.close()
    assert any(result[2].any() for result in results[1:])
    assert any(result[3].any() for result in results[1:])
    return results


@pytest.mark.parametrize("reward", ["classic", "strict", "strict-graded"])
@pytest.mark.parametrize("autoreset", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_native_batch_equals_gymnasiums_own(autoreset, reward):
    native = walk(make(6, autoreset_mode=autoreset, max_steps=5, reward=reward))
    theirs = walk(make(6, "sync", {"autoreset_mode": autoreset}, max_steps=5, reward=reward))
    assert data_equivalence(native, theirs, exact=True)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("context", START_METHODS)
def test_worker_processes_give_the_same(context):
    workers = make(2, "async", {"shared_memory": False, "context": context}, max_steps=5)
    assert data_equivalence(walk(workers), walk(make(2, max_steps=5)), exact=True)


@pytest.mark.parametrize("seed", [None, 3])
def test_a_group_shares_its_tasks_however_its_members_fare(seed, sample_shop):
    batch = make(6, group_size=3, max_steps=20)
    batch.reset(seed=seed)
    played = [[task] for task in tasks_of(batch)]
    # The first env buys at once, and so is an episode ahead of its group.
    for action in [*right_purchase(sample_shop, played[0][0]), *[""] * 50]:
        batch.step([action, *[""] * 5])
        for own, task in zip(played, tasks_of(batch), strict=True):
            own += [task] if own[-1] != task else []
    assert played[0][:2] == played[1][:2] == played[2][:2] != played[3][:2] == played[4][:2] == played[5][:2]
    batch.reset(options={"reset_mask": [True, *[False] * 5]})
    batch.reset()
    assert len(set(tasks_of(batch)[:3])) == len(set(tasks_of(batch)[3:])) == 1


@pytest.mark.parametrize(
    ("given", "tasks"), [(7, [7, 7, 7, 7]), (np.array([7, 9]), [7, 7, 9, 9]), ([1, 2, 3, 4], [1, 2, 3, 4])]
)
def test_tasks_are_named_for_all_for_each_group_or_for_each_env(given, tasks):
    assert make(4, group_size=2).reset(options={"task_index": given})[1]["task_index"].tolist() == tasks


def test_without_autoreset_a_finished_env_waits_to_be_reset(sample_shop):
    batch = make(2, autoreset_mode="Disabled")
    batch.reset(options={"task_index": 3})
    results = [batch.step([action, "search[mug]"]) for action in [*right_purchase(sample_shop, 3), "search[mug]"]]
    assert sum(result[1] for result in results).tolist() == [1.0, 0.0]
    pages, _, terminated, _, _ = results[-1]
    after, info = batch.reset(options={"reset_mask": terminated, "task_index": 8})
    assert (tasks_of(batch), after[1], info["_task_index"].tolist()) == ([8, 3], pages[1], [True, False])
    assert [page.kind for page in batch.pages] == ["start", "results"]


def test_a_batch_pickles_and_works_under_gymnasiums_wrappers(sample_shop):
    def last_info(wrapper):
        batch = wrapper(pickle.loads(pickle.dumps(make(2))))
        assert batch.reset(options={"task_index": 3})[0] in batch.observation_space
        return [batch.step([action, ""]) for action in right_purchase(sample_shop, 3)][-1][4]

    assert last_info(RecordEpisodeStatistics)["episode"]["r"].tolist() == [1.0, 0.0]
    bought, waiting = last_info(DictInfoToList)
    assert (bought["reward_parts"]["r_att"], bought["success"], "success" in waiting) == (1.0, True, False)


def test_the_cart_suite_plays_through_a_batch():
    native, theirs = make(4, suite="cart"), make(4, "sync", suite="cart")
    assert data_equivalence(native.reset(seed=0), theirs.reset(seed=0), exact=True)
    plans = [*map(native.shop.oracle, tasks_of(native)[:3]), ["click[finish]"]]
    turns = list(zip_longest(*plans, fillvalue=""))
    results = list(map(native.step, turns))
    assert sum(result[1] for result in results).tolist() == [1.0, 1.0, 1.0, 0.0]
    assert data_equivalence(results, list(map(theirs.step, turns)), exact=True)


def test_without_a_split_a_batch_draws_from_train_and_may_name_any_task(sample_shop):
    batch = make(64)
    assert set(batch.reset(seed=0)[1]["task_index"].tolist()) <= set(sample_shop.split("train"))
    assert set(batch.reset(options={"task_index": 0})[1]["task_index"].tolist()) == {0}
    with pytest.raises(UsageError, match="no task 0 in the chosen split"):
        make(2, split="train").reset(options={"task_index": [1500, 0]})


def test_a_protocol_s_limit_holds_for_a_batch():
    batch = make(2, protocol="holdout", allow_other_pack=True)
    batch.reset(seed=0)
    assert [batch.step(["", ""])[3].all() for _ in range(15)] == [False] * 14 + [True]


def test_bad_input_is_refused_before_anything_changes():
    for settings, cause in [
        ({"group_size": 3}, "multiple of group_size"),
        ({"autoreset_mode": "never"}, "NextStep, SameStep, Disabled"),
        ({"protocol": "paper", "profile": "sample"}, "defined on WebShop's full catalogue"),
        ({"group": 2}, "group_size.*profile"),
    ]:
        with pytest.raises(UsageError, match=cause):
            make(4, **settings)
    batch = make(4, group_size=2)
    batch.reset(options={"task_index": 1})
    for misuse, cause in [
        (lambda: batch.reset(options={"task_index": [2, -1]}), "no task -1"),
        (lambda: batch.reset(options={"task_index": [1, 2, 3]}), "has 3 entries"),
        (lambda: batch.reset(seed=[1, -1]), "seed is a whole number"),
        (lambda: batch.step("buy!"), "list of 4 actions"),
        (lambda: batch.step(["search[mug]"]), "list of 4 actions"),
    ]:
        with pytest.raises(UsageError, match=cause):
            misuse()
    assert [(state.task, state.view) for state in batch.states] == [(1, "start")] * 4
