"""The MCP address of an episode of `shopfloor serve`."""

import sys

import pytest

from shopfloor import ShopSpec
from shopfloor.agents.prompts import OVER
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from tests.integrations.mcp.support import converse, oracle_calls, text_of
from tests.support import needs

needs("mcp")

import httpx2  # noqa: E402
from mcp.client.streamable_http import streamable_http_client  # noqa: E402

from tests.server.serving import served, start  # noqa: E402

TOKEN = {"authorization": "Bearer secret"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("name", ["classic", "cart"])
def test_the_client_completes_a_task_and_rescore_agrees(name, mode, tmp_path):
    suite = ShopSpec(name).open()
    with served(suite, tmp_path, token="secret", log=RunLog(tmp_path / "log", suite)) as http:
        http.headers.update(TOKEN)
        path, other = (f"/api/episodes/{start(http, task)['id']}" for task in (3, 4))
        transport = streamable_http_client(f"{http.url}{path}/mcp", http_client=httpx2.AsyncClient(headers=TOKEN))
        calls = [("search", {}), *oracle_calls(suite, 3), ("search", {"query": "more"})]
        instructions, _, results = converse(transport, calls, mode)
        assert suite.tasks[3].instruction in instructions
        assert [result.is_error for result in results] == [True] + [False] * (len(calls) - 1)
        assert text_of(results[-1]) == OVER
        episode = http.get(path).json()
        assert (episode["reward"], episode["steps"], http.get(other).json()["steps"]) == (1, len(calls) - 1, 0)
    checked = rescore_run(open_run(tmp_path / "log"), lambda *_: None)
    # The other episode is still open.
    assert (checked["matches"], checked["episodes"], checked["bounds"]["average_reward"]) == (True, 1, [0.5, 1])


def test_the_address_is_under_the_servers_token_and_limits(sample_shop, tmp_path, monkeypatch):
    with served(sample_shop, tmp_path, token="secret") as http:
        http.headers.update(TOKEN | {"accept": "application/json, text/event-stream"})
        episode = f"/api/episodes/{start(http)['id']}"
        path = f"{episode}/mcp"
        assert len(http.post(path, json=LIST).json()["result"]["tools"]) == 3
        assert http.post(path, json=LIST, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert http.post(path, json=LIST, headers={"origin": "http://page.invalid"}).status_code == 403
        assert http.post(path, json=LIST | {"params": {"cursor": "x" * 2**20}}).status_code == 413
        assert http.post(path, content="{", headers={"content-type": "application/json"}).status_code == 400
        assert http.get(path).status_code == 405
        with monkeypatch.context() as patch:
            patch.delitem(sys.modules, "shopfloor.server.mcp")
            patch.setitem(sys.modules, "mcp.server.context", None)
            refusal = http.post(path, json=LIST)
            assert (refusal.status_code, ".[mcp]" in refusal.json()["error"]) == (503, True)
        http.delete(episode)
        assert http.post(path, json=LIST).status_code == 404
