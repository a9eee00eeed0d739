"""Through the real old `gym`. Run where 0.24.0 is installed, and where 0.26.2 is; the base install is enough."""

import pickle

import pytest

from tests.integrations.interfaces import right_purchase
from tests.support import needs, run_python
from web_agent_site.envs import WebAgentTextEnv

pytestmark = pytest.mark.filterwarnings("ignore:::gym")


@pytest.fixture(autouse=True)
def gym():
    return needs("gym")


@pytest.mark.parametrize("imports", ["import gym, web_agent_site.envs", "import web_agent_site.envs, gym"])
def test_either_may_be_imported_first(imports, sample_shop):
    program = (
        f"{imports}; gym.spec('WebAgentSiteEnv-v0'); "
        "print(gym.make('WebAgentTextEnv-v0', observation_mode='text').reset(session=0)[0])"
    )
    assert run_python("-c", program).stdout == sample_shop.page(sample_shop.reset(0)).text + "\n"


@pytest.mark.parametrize("of_gym", [{}, {"disable_env_checker": True}])
def test_a_worker_with_its_own_seed_plays_an_episode(of_gym, gym):
    settings = {"observation_mode": "text", "num_products": None, "human_goals": False, "seed": 1005}
    env, plain = gym.make("WebAgentTextEnv-v0", **of_gym, **settings), WebAgentTextEnv(**settings)
    assert env.reset(session=3) == env.reset(3) == plain.reset(3) != WebAgentTextEnv("text").reset(3)
    assert pickle.loads(pickle.dumps(env.server.goals))[3]["instruction_text"] in env.observation
    for action in right_purchase(plain.server._shop, 3):
        assert (result := env.step(action)) == plain.step(action)
        assert env.get_available_actions() == plain.get_available_actions()
    assert result[1:] == (1.0, True, None)
    env.close()


def test_making_an_env_plays_no_episode(gym):
    assert gym.make("WebAgentTextEnv-v0", session=7).session == "7"


def test_a_pickled_env_works_under_gyms_wrapper(gym, sample_shop):
    env = gym.Wrapper(pickle.loads(pickle.dumps(gym.make("WebAgentTextEnv-v0", observation_mode="text"))))
    env.reset(session=3)
    assert [env.step(action=action) for action in right_purchase(sample_shop, 3)][-1][1:] == (1.0, True, None)
    assert (env.unwrapped.spec.id, env.session) == ("WebAgentTextEnv-v0", "3")


def test_an_env_is_saved_at_every_step_and_restored_as_llenvs_does(gym):
    env = gym.make("WebAgentTextEnv-v0", observation_mode="text_rich", human_goals=True)
    first, _ = env.reset(session=3)
    assert isinstance(env.state, dict)
    assert env.server.goals[3]["instruction_text"] in env.state["instruction_text"]
    saved = [pickle.dumps(env)]
    for action in ["__invalid_action_noop__", *right_purchase(env.server._shop, 3)]:
        env = pickle.loads(saved[-1])
        _, reward, done, _ = env.step(action)
        assert list(env.text_to_clickable.keys()) == env.get_available_actions()["clickables"]
        saved.append(pickle.dumps(env))
    assert (reward, done) == (1.0, True)
    assert pickle.loads(saved[-2]).step("click[buy now]")[1:3] == (1.0, True)
    # To restore an episode, it resets with the index as text.
    assert env.reset(session="3")[0] == first
