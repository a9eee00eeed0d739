"""The SDK's own client, and the command line of a scripted program."""

import asyncio
import json
import os
import shlex
import sys
from pathlib import Path

from tests.support import ROOT, needs


def stdio_server(*flags):
    arguments = ["-m", "shopfloor", "mcp", *map(str, flags)]
    return needs("mcp").StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=ROOT)


def converse(server, calls, mode="auto"):
    """The server's instructions, its tools, and the result of each call."""

    async def run():
        async with needs("mcp").Client(server, mode=mode) as client:
            tools = (await client.list_tools()).tools
            return client.instructions, tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(run())


def text_of(result):
    (content,) = result.content
    return content.text


def oracle_calls(suite, task):
    return [tuple(suite.tools.call(action)) for action in suite.oracle(task)]


def program(folder, suite, calls, then=None):
    """The command of a program that makes these calls in each task, and then ends in that way."""
    plan = {
        name: {suite.tasks[task].instruction: value for task, value in by_task.items()}
        for name, by_task in (("calls", calls), ("then", then or {}))
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    return shlex.join([sys.executable, str(Path(__file__).with_name("program.py")), str(folder / "plan.json")])
