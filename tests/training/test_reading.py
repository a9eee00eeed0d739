"""The policy's eyes, which need no torch."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shopfloor
from shopfloor.core.episode import Episode
from shopfloor.core.nodes import OPTION, PRODUCT
from shopfloor.core.rules import Rules
from shopfloor.training.demonstrations import Purchase
from shopfloor.training.feature_policy.features import FEATURES
from shopfloor.training.feature_policy.instruction import parse_instruction
from shopfloor.training.feature_policy.memory import EpisodeMemory
from shopfloor.training.feature_policy.pages import PolicyInput, SeenItem, SeenResults, read_page
from shopfloor.training.feature_policy.teacher import advise, locate_target


def view_of(shop, state):
    page = shop.page(state)
    return PolicyInput(page.text, tuple(page.clickables))


def test_a_request_is_cut_into_wish_values_and_cap():
    request = parse_instruction(
        "Find me Mugs with lids with color: sky blue, and size: 7, and price lower than 9.50 dollars"
    )
    assert request.labelled == (("color", "sky blue"), ("size", "7"))
    assert request.cap == 9.5
    assert request.wish.single == {"mug", "lid"}
    assert "find me mugs with lids" in request.queries


@given(st.text() | st.text("<>[]:, \nrwith"))
def test_any_instruction_gives_searches_that_the_shop_accepts(sample_shop, instruction):
    start = sample_shop.reset(0)
    actions, rows = EpisodeMemory(instruction, 15).look(view_of(sample_shop, start))
    searches = [action for action in actions if action.startswith("search[")]
    assert searches
    assert all(sample_shop.step(start, search).valid for search in searches)
    assert np.isfinite(rows).all()


@pytest.mark.parametrize("profile", ["small", "odd"])
def test_pages_are_read_from_their_text_and_every_click_is_a_candidate(profile, request):
    shop, generator, kinds = shopfloor.load(request.getfixturevalue(profile)), random.Random(0), set()
    for task in generator.choices(range(len(shop.tasks)), k=60):
        state, memory = shop.reset(task), EpisodeMemory(shop.tasks[task].instruction, 15)
        while memory.steps_left and not state.done:
            view, targets = view_of(shop, state), shop.page(state).targets
            actions, rows = memory.look(view)
            assert {f"click[{name}]" for name in view.clickables} <= {*actions, "click[search]"}
            assert rows.shape == (len(actions), len(FEATURES))
            assert np.isfinite(rows).all()
            page = read_page(view)
            kinds.add(type(page))
            if isinstance(page, SeenResults):
                products = [name for name, node in targets.items() if node.role == PRODUCT]
                assert [listing.asin for listing in page.listings] == products
            elif isinstance(page, SeenItem) and profile == "small":
                assert dict(page.options) == {name: node.group for name, node in targets.items() if node.role == OPTION}
            memory.note(action := generator.choice(actions))
            state = shop.step(state, action)
    assert len(kinds) == 4


@pytest.mark.parametrize("stray_steps", [0, 2, 4])
def test_the_teacher_leads_to_the_purchase_from_wherever_the_learner_strayed(sample_shop, stray_steps):
    shop, generator = sample_shop, random.Random(0)
    for task in range(20):
        goal = shop.tasks[task]
        target = locate_target(shop, task, Purchase(goal.asin, tuple(goal.options)))
        episode, memory = Episode(shop, task, Rules(15)), EpisodeMemory(goal.instruction, 15)
        while not episode.over:
            candidates = memory.look(view_of(shop, episode.state)).actions
            advised = advise(target, episode)
            assert set(advised) <= set(candidates)
            astray = [action for action in candidates if action != "click[buy now]"]
            memory.note(action := generator.choice(astray if episode.steps < stray_steps else advised))
            episode.step(action)
        state = episode.state
        assert (state.done, state.asin) == (True, goal.asin)
        assert {value for _, value in state.options} >= set(goal.options)


@pytest.mark.parametrize("max_steps", [1, 2, 3, 15])
def test_the_teacher_follows_a_wrong_purchase_and_has_advice_when_it_is_out_of_reach(sample_shop, max_steps):
    for task in range(10):
        goal = sample_shop.tasks[task]
        other = next(product for product in sample_shop.search(goal.instruction) if product.asin != goal.asin)
        options = tuple(values[-1] for _, values in other.options)
        target = locate_target(sample_shop, task, Purchase(other.asin, options))
        episode = Episode(sample_shop, task, Rules(max_steps))
        while not episode.over:
            assert episode.step(advise(target, episode)[0]).observation.valid
        if max_steps >= 3:
            assert (episode.terminated, episode.state.asin) == (True, other.asin)
            assert len(episode.state.options) == min(len(options), max_steps - 3)
