"""Who may ask a server for progress, and what its log then says."""

import json

import pytest

from shopfloor import Episode, Rules
from shopfloor.client import RemoteEnv
from shopfloor.errors import UsageError
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.run import open_run
from tests.server.serving import command, connect, play, purchase, served, start, step
from tests.support import needs

ASK = {"progress": "true"}
SEARCH = {"action": "search[mug]"}


def requests_of(episode):
    path = f"/api/episodes/{episode['id']}"
    return [
        ("POST", "/api/episodes", {"task_index": 0}),
        ("GET", path, None),
        ("POST", f"{path}/branch", None),
        ("POST", f"{path}/step", SEARCH | {"request_id": "first"}),
        ("POST", "/api/steps", {"steps": [{"id": episode["id"], **SEARCH}]}),
        ("POST", f"{path}/step", SEARCH | {"request_id": "first"}),
    ]


def says_so(folder):
    return sum("--progress" in notice for notice in open_run(folder).notices)


def test_a_server_refuses_progress_unless_its_operator_allows_it(http):
    episode = start(http)
    before = http.get("/api/metrics").json()
    for method, path, body in requests_of(episode):
        reply = http.request(method, path, json=body, params=ASK)
        assert (reply.status_code, "--progress" in reply.json()["error"]) == (403, True)
    after = http.get("/api/metrics").json()
    assert (after["steps"], after["episodes_started"]) == (before["steps"], before["episodes_started"])
    with pytest.raises(UsageError, match="Give --progress to `shopfloor serve`"):
        RemoteEnv(http.url, progress=True)


def test_the_command_gives_progress_to_the_requests_that_ask(sample_shop, tmp_path):
    local = Episode(sample_shop, 0, Rules(1000))
    first = local.progress().to_json()
    local.step(SEARCH["action"])
    with command(tmp_path, "--progress", "--log", tmp_path / "log") as server, connect(server.url) as http:
        episode = start(http)
        replies = [http.request(how, path, json=body, params=ASK).json() for how, path, body in requests_of(episode)]
        replies[4] = replies[4]["results"][0]["episode"]
        assert [reply["progress"] for reply in replies] == [first] * 3 + [local.progress().to_json()] * 3
        assert "progress" not in episode | step(http, episode, "search[cup]").json()
        assert http.get(f"/api/episodes/{episode['id']}?progress=perhaps").status_code == 422
    assert says_so(tmp_path / "log") == 1


def test_a_log_says_so_for_good_and_once(sample_shop, tmp_path):
    said = []
    for progress in (False, True, True, False):
        with served(sample_shop, tmp_path, progress=progress, log=RunLog(tmp_path / "log", sample_shop)) as http:
            play(http, 0, purchase(sample_shop, 0))
        said.append(says_so(tmp_path / "log"))
    assert said == [0, 1, 1, 1]


def test_another_log_s_open_episode_cannot_go_on_beside_progress(sample_shop, tmp_path):
    log = RunLog(tmp_path / "log", sample_shop)
    with served(sample_shop, tmp_path, log=log) as http:
        episode = start(http, max_steps=1)
    with pytest.raises(UsageError, match="open episodes of the log"), served(sample_shop, tmp_path, progress=True):
        pass
    with served(sample_shop, tmp_path, log=log) as http:
        step(http, episode, "search[mug]").raise_for_status()
    with served(sample_shop, tmp_path, progress=True) as http:
        assert http.get("/api/health").json()["progress"]
    assert says_so(tmp_path / "log") == 0


def test_openenv_s_route_refuses_it_since_a_model_reads_the_whole_observation(sample_shop, tmp_path):
    client = needs("websockets.sync.client")
    with (
        served(sample_shop, tmp_path, progress=True) as http,
        client.connect(f"{http.url.replace('http', 'ws')}/ws", proxy=None) as socket,
    ):
        socket.send(json.dumps({"type": "reset", "data": {"progress": True}}))
        assert "does not take progress" in json.loads(socket.recv())["data"]["message"]
