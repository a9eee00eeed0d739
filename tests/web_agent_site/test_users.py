"""The drop-in, driven as each project that is built on WebShop drives it."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import webshop_minimal
from shopfloor.errors import PackError, UsageError
from tests.integrations.interfaces import right_purchase
from tests.support import run_python
from web_agent_site.envs import WebAgentTextEnv
from webshop_minimal.engine import parse_action
from webshop_minimal.utils import DEFAULT_FILE_PATH


def test_64_threads_on_one_server_keep_their_own_episodes(sample_shop):
    server = WebAgentTextEnv().server
    together = threading.Barrier(64, timeout=60)

    def sample(number):
        env = WebAgentTextEnv(observation_mode="text", server=server)
        # Sixteen envs have each goal, and so the same session name.
        env.reset(number % 4)
        together.wait()
        session = server.user_sessions[env.session]
        env.step(f"search[word{number}]")
        together.wait()
        assert session["keywords"] == server.user_sessions[env.session]["keywords"] == [f"word{number}"]
        assert set(server.user_sessions) <= {"0", "1", "2", "3", first}
        together.wait()
        rewards = [env.step(action)[1] for action in right_purchase(sample_shop, number % 4)] if number % 8 < 4 else [0]
        together.wait()
        return rewards[-1], session["done"]

    first = next(iter(server.user_sessions), "")
    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(sample, range(64))) == ([(1.0, True)] * 4 + [(0, False)] * 4) * 8
    assert len(server.user_sessions) == 0


class Subclass(webshop_minimal.WebAgentTextEnv):
    """Sets attributes first, and gives two methods other signatures and results."""

    def __init__(self, dataset):
        self.observation_mode, self.file_path, self.server = "text", DEFAULT_FILE_PATH, None
        self.filter_goals, self.limit_goals, self._seed, self._state = None, -1, 0, "mine"
        webshop_minimal.init_basedir(dataset)
        super().__init__(self.observation_mode, self.file_path, self.server, limit_goals=self.limit_goals)

    def reset(self, seed, mode):
        page, _ = super().reset(session=seed % 500 if mode == "test" else 500 + seed)
        self.prompt = f"{self.get_instruction_text()} {self.get_available_actions('click')}"
        return page

    def get_available_actions(self, verb):
        return [f"{verb}[{name}]" for name in super().get_available_actions()["clickables"]]


@pytest.fixture
def profile_unpicked(monkeypatch):
    monkeypatch.setattr(webshop_minimal.env.SimServer, "_default_profile", None)


def test_a_subclass_with_its_own_reset_and_actions(small, profile_unpicked):
    env = Subclass("small")
    goal = env.server.goals[0]
    assert (len(env.server.goals), env._state) == (6910, "mine")
    assert goal["instruction_text"] in env.reset(500, "test")
    assert env.step(f"search[{goal['name']}]")[3] is None
    click = env.get_available_actions("click")[2]
    assert parse_action(click) == ("click", goal["asin"].lower())
    env.step(click)
    _, reward, done, parts = env.step("click[buy now]")
    assert (reward, done, parts["r_att"], parts["r_option"]) == (0.8, True, 1.0, 0.0)
    assert len(WebAgentTextEnv().server.goals) != 6910


def test_init_basedir_takes_only_the_two_official_profiles(profile_unpicked):
    with pytest.raises(UsageError, match="full, small"):
        Subclass("large")
    with pytest.raises(PackError, match="shopfloor data fetch full"):
        Subclass("full")


def vendor(folder, package):
    """A fork's own copy of the shop."""
    (folder / package / "__pycache__").mkdir(parents=True)
    (folder / package / "__init__.py").write_text("print('the fork')")
    return folder / package


@pytest.mark.parametrize("package", ["web_agent_site", "webshop_minimal"])
def test_a_fork_s_hidden_shop_is_named_once_and_both_remedies_work(package, tmp_path):
    own = vendor(tmp_path / "webshop", package)
    start = f"import sys; sys.path += [{str(own.parent)!r}] * 2; import {package}"
    program = f"{start}; from web_agent_site.envs import WebAgentTextEnv as Env; Env(); Env()"
    (line,) = run_python("-c", program).stderr.splitlines()
    assert f"shopfloor's {package} is used, not the one in {own}" in line
    assert f"put {own.parent} first in PYTHONPATH" in line
    assert run_python("-c", start, env={"PYTHONPATH": own.parent}).stdout == "the fork\n"
    # As git leaves a folder that it has removed.
    (own / "__init__.py").unlink()
    assert run_python("-c", program).stderr == ""
    (own / "utils.py").write_text("")
    assert "give it an __init__.py and put" in run_python("-c", program).stderr


def test_a_shop_that_joins_the_path_after_the_import_is_named_too(tmp_path, monkeypatch):
    own = vendor(tmp_path, "web_agent_site")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match=f"not the one in {own}"):
        WebAgentTextEnv()


def test_a_second_shopfloor_on_the_path_is_no_fork(tmp_path, monkeypatch, recwarn):
    shutil.copytree(vendor(tmp_path, "web_agent_site"), tmp_path / "shopfloor")
    monkeypatch.syspath_prepend(tmp_path)
    WebAgentTextEnv()
    assert not recwarn
