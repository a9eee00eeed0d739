"""pydantic-ai's own agent, in a process for each episode, beside the same model under `--model`."""

import json
import os
import re
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shopfloor import evaluate
from shopfloor.agents.prompts import OVER
from tests.support import ROOT, needs

slow = pytest.mark.skipif(os.environ.get("SHOPFLOOR_TESTS_SLOW") != "1", reason="set SHOPFLOOR_TESTS_SLOW=1")


def decide(pages):
    """Search for the instruction, slip twice, open the first result, choose the options that are named, and buy."""
    instruction = re.search(r"Instruction: \[SEP\] (.*?) \[SEP\]", pages[0])[1]
    clicks = re.findall(r"click\[(.*?)\](?:, |$)", pages[-1].rpartition("Available actions:")[2])
    if len(pages) <= 3:
        return [("search", {"query": instruction}), ("click", {"target": "nothing"}), ("click", {})][len(pages) - 1]
    if len(pages) == 4:
        return "click", {"target": clicks[2]}
    named = [name for name in clicks if f": {name}," in instruction.lower()]
    return "click", {"target": [*named, "buy now"][min(len(pages) - 5, len(named))]}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        pages = [message["content"] for message in request["messages"] if message["role"] in ("user", "tool")]
        message = {"role": "assistant", "content": "I have bought it."}
        if OVER not in pages[-1]:
            name, arguments = decide(pages)
            offered = next(tool["function"]["name"] for tool in request["tools"] if name in tool["function"]["name"])
            function = {"name": offered, "arguments": json.dumps(arguments)}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"c{len(pages)}", "type": "function", "function": function}],
            }
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = json.dumps({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model_address(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield address
        server.shutdown()


@pytest.mark.parametrize("tasks", [2, pytest.param(50, marks=slow)])
def test_the_framework_gets_the_score_that_its_policy_gets_in_process(tasks, model_address, small, tmp_path):
    needs("fastmcp")
    command = shlex.join([sys.executable, str(ROOT / "examples" / "mcp_agent.py"), "openai-chat:scripted"])
    settings = {"profile": small, "protocol": "verl-agent", "max_tasks": tasks, "concurrency": 8, "quiet": True}
    outside = evaluate(command=command, output=tmp_path / "outside", **settings)
    inside = evaluate(model="scripted", base_url=model_address, style="tools", output=tmp_path / "inside", **settings)
    played = [[(each.actions, each.ended, each.reward) for each in run.trajectories] for run in (outside, inside)]
    assert played[0] == played[1]
    assert outside.score == inside.score > 0.3
    assert all("I have bought it." in path.read_text() for path in (outside.path / "output").iterdir())
