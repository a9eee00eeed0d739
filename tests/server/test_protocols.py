"""AgentGym's routes, and the messages on OpenEnv's WebSocket."""

import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.server.serving import PATIENCE, purchase, served
from web_agent_site.envs import WebAgentTextEnv


def test_agentgym_gives_what_the_python_interface_gives(http, sample_shop, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "sample")
    local, env = WebAgentTextEnv(observation_mode="text"), {"env_idx": http.post("/create").json()}
    assert env["env_idx"] in http.get("/list_envs").json()
    assert http.post("/reset", json=env | {"session_id": 3}).json() == list(local.reset(session=3))
    for action in purchase(sample_shop, 3):
        assert http.get("/observation", params=env).json() == local.observation
        assert http.get("/available_actions", params=env).json() == local.get_available_actions()
        assert http.get("/instruction_text", params=env).json() == local.get_instruction_text()
        assert http.get("/state", params=env).json() == local.state
        reply = http.post("/step", json=env | {"action": action}).json()
        assert reply == dict(zip(("state", "reward", "done", "info"), local.step(action), strict=True))
    assert reply["reward"] > 0
    assert http.post("/step", json=env | {"action": action}).json() == reply | {"reward": 0.0}
    assert http.post("/reset", json=env | {"session_id": None}).json()[0].startswith("WebShop [SEP] Instruction:")
    assert http.post("/close", json=env).status_code == 200
    assert env["env_idx"] not in http.get("/list_envs").json()
    assert http.get("/observation", params=env).status_code == 404


def open_socket(http, path="/ws", **options):
    return connect(http.url.replace("http", "ws") + path, proxy=None, open_timeout=PATIENCE, **options)


def ask(socket, message):
    socket.send(message if isinstance(message, str) else json.dumps(message))
    return json.loads(socket.recv(PATIENCE))["data"]


def test_a_socket_outlives_bad_messages(http):
    faults = [
        ("{", "INVALID_JSON"),
        ({"type": "dance"}, "UNKNOWN_TYPE"),
        ({"type": "step", "data": {"action": "search[mug]"}}, "SESSION_ERROR"),
        ({"type": "step", "data": {"act": 1}}, "VALIDATION_ERROR"),
        ({"type": "reset", "data": {"task_index": 10**9}}, "VALIDATION_ERROR"),
    ]
    with open_socket(http) as socket:
        assert [ask(socket, message)["code"] for message, _ in faults] == [code for _, code in faults]
        assert not ask(socket, {"type": "reset", "data": {"task_index": 2, "episode_id": "mine"}})["done"]
        assert ask(socket, {"type": "step", "data": {"action": "search[mug]"}})["observation"]["valid"]
        assert ask(socket, {"type": "state"}) == {"episode_id": "mine", "step_count": 1, "task_index": 2, "done": False}


def test_an_action_has_one_required_field(http):
    schemas = http.get("/schema").json()
    assert (set(schemas), schemas["action"]["required"]) == ({"action", "observation", "state"}, ["action"])
    assert schemas["action"]["title"] != "Action"


def test_the_socket_needs_the_token_too(sample_shop, tmp_path):
    with served(sample_shop, tmp_path, token="sesame") as http:
        with pytest.raises(InvalidStatus, match="401"), open_socket(http):
            pass
        with open_socket(http, additional_headers={"Authorization": "Bearer sesame"}) as socket:
            assert ask(socket, {"type": "state"})["step_count"] == 0
