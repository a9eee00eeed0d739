"""The Python client."""

import socket

import gymnasium
import httpx
import pytest
from gymnasium.utils.env_checker import check_env

from shopfloor import ShopSpec
from shopfloor.client import RemoteEnv, ServerError
from shopfloor.errors import TaskIndexError, UsageError
from tests.server.serving import purchase, served
from tests.toy_suite import TOY, Crates

OTHER_PACK = {"allow_other_pack": True}


def transcript(env, actions):
    with env:
        return [env.reset(seed=5), env.reset(options={"task_index": 3}), *map(env.step, actions)]


@pytest.mark.parametrize("settings", [{}, {"observation_mode": "text_rich", "split": "test", "max_steps": 4}])
def test_it_gives_what_the_local_env_gives(http, sample_shop, settings):
    actions = ["\ud800", None, "a" * 10**6, *purchase(sample_shop, 3), "search[mug]"]
    local = gymnasium.make("shopfloor:WebShop-v0", **settings).unwrapped
    assert transcript(RemoteEnv(http.url, **settings), actions) == transcript(local, actions)


def test_it_plays_the_cart_suite(cart_http, cart_shop):
    local, actions = gymnasium.make("shopfloor:WebShop-v0", suite="cart").unwrapped, cart_shop.oracle(3)
    assert transcript(RemoteEnv(cart_http.url), actions) == transcript(local, actions)


class Millions(Crates):
    """Its training split has gaps, and is too long to send."""

    class Orders:
        def __len__(self):
            return 10**8

        def __getitem__(self, task):
            return Crates.tasks[task % len(Crates.tasks)]

    tasks = Orders()

    def split(self, name):
        return range(1, 10**8, 7) if name == "train" else super().split(name)


@pytest.mark.parametrize(
    ("shop", "settings"),
    [
        ({"suite": "errands", "levels": "1"}, {"split": "test"}),
        ({"kinds": "garden"}, {}),
        ({"suite": TOY}, {}),
        ({"suite": f"{__name__}:Millions"}, {}),
        ({"protocol": "holdout", **OTHER_PACK}, {}),
        ({"protocol": "holdout", **OTHER_PACK}, {"split": "test", "max_steps": 3, "thoughts": "free"}),
        ({"protocol": "agentgym", **OTHER_PACK}, {}),
        ({"protocol": "react", "goals": "synthetic", **OTHER_PACK}, {}),
        ({"protocol": "react", "goals": "synthetic", **OTHER_PACK}, {"observation_mode": "text"}),
    ],
    ids=str,
)
def test_it_has_the_splits_draws_and_rules_of_the_served_shop(home, tmp_path, shop, settings):
    def outcomes(env):
        found = [len(env.task_indices), list(env.task_indices[:5]), env.observation_mode, env.max_steps]
        for task in (0, 1, 4, 11, 499, 600, 10**9, -1, "3"):
            try:
                found.append(env.reset(options={"task_index": task}))
            except TaskIndexError:
                found.append("refused")
        found += [env.reset(seed=7), env.reset(), env.reset()]
        return found + [env.step(action) for action in ["think[a]", "search[mug]"] * 10]

    local = gymnasium.make("shopfloor:WebShop-v0", **shop, **settings).unwrapped
    with served(ShopSpec(**shop).open(), tmp_path) as http, RemoteEnv(http.url, **settings) as remote:
        assert outcomes(remote) == outcomes(local)
        if len(local.task_indices) < 3000:
            assert list(remote.task_indices) == list(local.task_indices)


def test_a_refused_task_leaves_the_episode_as_it_is(http):
    with RemoteEnv(http.url, split="test") as env:
        env.reset(options={"task_index": 3})
        with pytest.raises(TaskIndexError, match="from 0 to 499"):
            env.reset(options={"task_index": 500})
        assert env.step("search[mug]")[4]["task_index"] == 3


def test_a_reset_within_a_split_without_gaps_asks_for_no_list_of_tasks(http, monkeypatch):
    send = httpx.HTTPTransport.handle_request
    methods = []

    def note(transport, request):
        methods.append(request.method)
        return send(transport, request)

    with RemoteEnv(http.url, split="eval") as env:
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", note)
        assert env.reset(options={"task_index": 500})[1]["task_index"] == 500
        assert env.reset()[1]["task_index"] >= 500
        assert list(env.task_indices) == list(range(500, 1500))
        assert methods == ["POST", "DELETE", "POST"]


def test_gymnasium_accepts_it_and_closing_frees_its_episodes(sample_shop, tmp_path):
    with served(sample_shop, tmp_path) as http:
        with RemoteEnv(http.url) as env:
            check_env(env, skip_render_check=True)
            env.reset()
            env.step("search[mug]")
            with env.branch() as branch:
                assert branch.step("click[next >]") == env.step("click[next >]")
        assert http.get("/api/metrics").json()["episodes_live"] == 0


def test_a_step_whose_reply_is_lost_counts_once(sample_shop, tmp_path, monkeypatch):
    send = httpx.HTTPTransport.handle_request

    def lose_one(transport, request):
        send(transport, request).close()
        monkeypatch.undo()
        raise httpx.ReadError("reset")

    with served(sample_shop, tmp_path) as server, RemoteEnv(server.url) as env:
        env.reset()
        env.step("search[mug]")
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lose_one)
        assert "Page 2 " in env.step("click[next >]")[0]


def test_errors_name_the_cause(sample_shop, tmp_path):
    with served(sample_shop, tmp_path, token="sesame") as http:
        RemoteEnv(http.url, token="sesame").close()
        with pytest.raises(ServerError, match="needs its token") as refused:
            RemoteEnv(http.url, token="other")
    assert refused.value.status == 401
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ServerError, match="Is `shopfloor serve` running"):
            RemoteEnv(f"http://127.0.0.1:{silent.getsockname()[1]}", retries=1)
    with pytest.raises(UsageError, match="starts with http"):
        RemoteEnv("shop")
