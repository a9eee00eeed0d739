import pickle

import pytest

import shopfloor
from shopfloor import Episode, Rules, ShopSpec


def test_the_reward_is_paid_once_and_later_actions_change_nothing(sample_shop):
    episode = Episode(sample_shop, 0)
    rewards = [episode.step(action).reward for action in sample_shop.oracle(0)]
    state, steps = episode.state, episode.steps
    late = episode.step("search[mug]")
    assert (sum(rewards), rewards[-1]) == (1, 1)
    assert (late.reward, late.terminated, late.truncated, late.observation.valid) == (0, True, False, False)
    assert (episode.state, episode.steps) == (state, steps)


def test_a_purchase_on_the_last_step_is_not_truncated(sample_shop):
    actions = sample_shop.oracle(0)
    for limit, ending in ((len(actions), (1, True, False)), (len(actions) - 1, (0, False, True))):
        episode = Episode(sample_shop, 0, Rules(limit))
        assert [episode.step(action) for action in actions][-1][1:] == ending
        assert episode.steps == limit


@pytest.mark.parametrize(
    ("thoughts", "actions", "valid"), [("invalid", 3, False), ("counted", 3, True), ("free", 6, True)]
)
def test_thinking_ends_at_the_limit(sample_shop, thoughts, actions, valid):
    episode, answers = Episode(sample_shop, 0, Rules(3, thoughts=thoughts)), []
    while not episode.over:
        answers.append(episode.step("think[hm]").observation.valid)
    assert answers == [valid] * actions


def test_a_fork_goes_its_own_way(sample_shop):
    episode = Episode(sample_shop, 0, Rules(2))
    episode.step("search[mug]")
    fork = episode.fork()
    assert fork.step("click[back to search]").truncated
    assert (episode.steps, episode.observation.kind, fork.observation.kind) == (1, "results", "start")


@pytest.mark.parametrize("settings", [{}, {"num_products": 50, "reward": "strict"}, {"suite": "cart", "seed": 5}])
def test_an_open_suite_s_spec_opens_it_again(settings):
    suite = ShopSpec.from_settings(**settings).open()
    assert pickle.loads(pickle.dumps(suite.spec)).open() is suite


def test_a_spec_refuses_a_pack_with_other_content(sample_shop):
    spec = ShopSpec(profile="sample", goals="synthetic", pack_digest="0" * 64, tagger_sha256="")
    with pytest.raises(shopfloor.ShopfloorError, match="sample is not that pack"):
        spec.open()
