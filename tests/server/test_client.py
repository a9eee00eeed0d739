"""The Python client."""

import socket

import gymnasium
import httpx
import pytest
from gymnasium.utils.env_checker import check_env

from shopfloor.client import RemoteEnv, ServerError
from shopfloor.errors import UsageError
from tests.server.serving import purchase, served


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
