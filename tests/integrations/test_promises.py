"""What holds of the drop-in, Gymnasium and the conversation interface alike."""

import copy
import multiprocessing
import pickle
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import shopfloor
from shopfloor.errors import UsageError
from tests.integrations.interfaces import INTERFACES, play, right_purchase
from tests.support import ROOT, START_METHODS, recorded, run_python

each_interface = pytest.mark.parametrize("interface", INTERFACES)


@pytest.fixture(autouse=True)
def on_the_sample(monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "sample")


@pytest.fixture(scope="module")
def recorded_episodes():
    return [each for each in recorded("reference/episodes") if each["goals"] == "synthetic"][::20]


@each_interface
@pytest.mark.parametrize("mode", ["text", "text_rich", "html", "url"])
def test_random_walks_show_the_shops_own_pages_and_rewards(interface, mode, sample_shop):
    env, generator, rewards = interface(mode), random.Random(0), []
    for task in range(20):
        state = sample_shop.reset(task)
        assert env.reset(task) == (sample_shop.page(state).view(mode), ["search"])
        for _ in range(25):
            clicks = [f"click[{name}]" for name in sample_shop.page(state).clickables]
            action = generator.choice([*clicks, f"search[{sample_shop.tasks[task].instruction}]", "click[nothing]", ""])
            state = sample_shop.step(state, action)
            page = sample_shop.page(state)
            assert env.step(action) == (page.view(mode), page.clickables, state.reward, state.done)
            if state.done:
                rewards.append(state.reward)
                break
    assert len(set(rewards)) > 2


@each_interface
def test_recorded_episodes_give_the_originals_pages_and_rewards(interface, recorded_episodes, small, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", small)
    for episode in recorded_episodes:
        env = interface("text_rich", show_attrs=episode["show_attrs"])
        assert env.reset(episode["goal"])[0] == episode["start"]["text_rich"]
        for step in episode["steps"]:
            assert env.step(step["action"]) == (step["text_rich"], step["clickables"], step["reward"], step["done"])
            if step["done"]:
                break


@each_interface
def test_the_same_seed_gives_the_same_episode(interface):
    def episode(seed):
        return play(interface(seed=seed), None, ["search[mug]", "click[next >]"])

    assert episode(1) == episode(1) != episode(2)


@each_interface
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_by_itself(interface, duplicate, sample_shop):
    *approach, purchase = right_purchase(sample_shop, 3)
    env = interface()
    play(env, 3, approach)
    twin = duplicate(env)
    assert twin.step("click[back to search]")[1] == ["search"]
    bought = duplicate(env).step(purchase)
    assert bought == env.step(purchase)
    assert bought[2:] == (1.0, True)


@each_interface
def test_a_pickle_is_a_path_and_a_state(interface, sample_shop):
    env = interface()
    play(env, 3, ["click[nothing]"])
    saved = pickle.dumps(env)
    assert sample_shop.pack.path.name.encode() in saved
    assert len(saved) < 4000


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", START_METHODS)
def test_an_episode_goes_on_in_another_process(method, sample_shop):
    *approach, purchase = right_purchase(sample_shop, 3)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        for interface in INTERFACES:
            env = interface()
            play(env, 3, approach)
            assert pool.submit(env.step, purchase).result() == env.step(purchase)


@each_interface
def test_threads_get_what_one_thread_gets(interface, sample_shop):
    def episode(task):
        return play(interface(), task, right_purchase(sample_shop, task))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(episode, range(100, 148))) == list(map(episode, range(100, 148)))


@each_interface
def test_an_unknown_mode_or_task_lists_what_is_allowed(interface, sample_shop):
    with pytest.raises(UsageError, match="text, text_rich, html, url"):
        interface("rich")
    for task in (-1, len(sample_shop.tasks), 10**30):
        with pytest.raises(shopfloor.ShopfloorError, match=f"from 0 to {len(sample_shop.tasks) - 1}"):
            interface().reset(task)


def test_the_global_generators_are_left_alone(sample_shop):
    program = """
import pickle, random, numpy
states = lambda: pickle.dumps((random.getstate(), numpy.random.get_state()))
before = states()
import gymnasium, webshop_minimal
from tests.integrations.interfaces import INTERFACES, play
from web_agent_site.models import RandomPolicy
for interface in INTERFACES:
    env = interface()
    first = play(env, None, ["search[<r>]"])[1][1][2]
    env.step(f"click[{first}]")
    assert env.step("click[buy now]")[3]
env = webshop_minimal.WebAgentTextEnv(limit_goals=5, seed=3)
env.reset("a name")
env.step(RandomPolicy().forward(env.step("search[mug]")[0], env.get_available_actions()))
batch = gymnasium.make_vec("WebShop-v0", 4, group_size=2)
batch.reset()
batch.step(batch.action_space.sample())
print(states() == before)
"""
    assert run_python("-c", program, cwd=ROOT).stdout == "True\n"
