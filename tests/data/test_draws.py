"""The bulk draws against the standard library's own."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.core.splits import split_indices
from shopfloor.data import draws
from shopfloor.data.draws import cap_in_dollars, draw_caps, draw_words, shuffled_range, unit_floats
from shopfloor.errors import UsageError


@pytest.mark.parametrize("size", [0, 1, 6910, 32768, 32769, 65535, 65536, 65537, 300_001])
@pytest.mark.parametrize("seed", [233, -5, 2**70])
def test_shuffle(size, seed):
    expected = list(range(size))
    random.Random(seed).shuffle(expected)
    assert shuffled_range(size, seed).tolist() == expected


@given(st.integers(), st.lists(st.floats(0, 1100) | st.sampled_from([10.0, 950.0, 960.0, 970.0, 980.0, 990.0])))
def test_prices_and_then_caps(seed, prices):
    plain, bulk = random.Random(seed), random.Random(seed)
    assert unit_floats(draw_words(bulk, 2 * len(prices))).tolist() == [plain.random() for _ in prices]
    candidates = [[cap * 10.0 for cap in range(1, 100) if cap * 10.0 > price][:4] for price in prices]
    expected = [max(plain.sample(each, 2)) if len(each) >= 2 else 1000000 for each in candidates]
    assert list(map(cap_in_dollars, draw_caps(bulk, np.array(prices)).tolist())) == expected


def test_splits_are_cut_to_the_tasks_present():
    assert [split_indices(name, 1600) for name in ("test", "eval", "train")] == [
        range(500),
        range(500, 1500),
        range(1500, 1600),
    ]
    assert split_indices("test", 13) == range(13)
    with pytest.raises(UsageError, match="eval split is empty"):
        split_indices("eval", 13)
    with pytest.raises(UsageError, match="test, eval, train"):
        split_indices("dev", 13)


def test_large_goal_orders_are_mapped_from_a_bounded_cache(empty_home, monkeypatch):
    monkeypatch.setattr(draws, "MAX_GOALS_IN_MEMORY", 10)
    monkeypatch.setattr(draws, "MAX_CACHE_BYTES", 1000)
    for seed in [1, 2, 3, 3, 1]:
        order = draws.goal_order(100, seed)
        assert order.tolist() == shuffled_range(100, seed).tolist()
        assert not order.flags.owndata
    assert len(list(empty_home.rglob("*.uint32"))) == 2
