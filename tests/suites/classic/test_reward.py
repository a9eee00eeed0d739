"""The reward's shortcuts against its plain definition."""

import re
from difflib import SequenceMatcher

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shopfloor.storefront.similarity import similar
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.reward import match_purchase


def plainly_similar(bought, wanted):
    first, second = (set(re.sub(r"\W", " ", re.sub("[\x80-\xff]", "", t)).lower().split()) for t in (bought, wanted))
    shared = sorted(first & second)
    s, a, b = (" ".join(shared + sorted(rest)) for rest in ((), first - second, second - first))
    ratio = max(SequenceMatcher(None, x, y).ratio() for x, y in ((s, a), (s, b), (a, b)))
    return bool(first and second) and round(100 * ratio) > 85


@settings(max_examples=400)
@given(st.text("abcé- ", max_size=16), st.text("abcB ", max_size=2), st.integers(0, 16))
def test_similarity(text, inserted, place):
    changed = text[:place] + inserted + text[place + 1 :]
    assert similar(text, changed) == plainly_similar(text, changed)


@pytest.fixture
def judge(sample_shop):
    """Scores a purchase by its title, and records whose nouns were asked for."""
    model = sample_shop.pack.product_at(0)._replace(attributes=("soft",), description="", bullets=())
    asked = []

    def nouns(product):
        asked.append(product.title)
        return product.title.lower().split()

    def reward(target, bought, *, attribute="soft", price=1.0):
        goal = Goal(0, "", model.asin, (attribute,), (), None, 10.0, 1)
        return match_purchase(goal, model._replace(title=target), model._replace(title=bought), price, [], nouns).reward

    return reward, asked


def test_titles_are_not_tagged_where_the_reward_cannot_depend_on_them(judge):
    reward, asked = judge
    assert reward("Tea Mug", "Tea Mug") == 1.0
    assert reward("Tea Mug", "Big Mug", attribute="shiny", price=11.0) == 0.0
    assert asked == []
    assert reward("Tea Mug", "Garden Hose") == 0.0
    assert asked == ["Tea Mug"]


def test_a_title_that_repeats_one_noun_scores_low_against_itself(judge):
    reward, _ = judge
    assert reward("mug " * 11, "mug " * 11) == 0.1
