"""An agent program that starts quickly: it speaks MCP with the standard library alone.

Its first argument is a JSON file. `calls` has the tool calls for each instruction, and `then` says how to end.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(600)"


def ask(method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    with urlopen(Request(os.environ["SHOPFLOOR_MCP_URL"], body, headers)) as reply:
        return json.load(reply)["result"]


def leave_children(folder):
    """Start a child that ignores SIGTERM, in a session of its own, and note both processes."""
    child = subprocess.Popen([sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE, start_new_session=True)
    child.stdout.readline()
    for pid in (os.getppid(), os.getpid(), child.pid):
        (folder / f"{pid}.pid").touch()


def main(script):
    plan = json.loads(script.read_text())
    client = {"name": "program", "version": "1"}
    instructions = ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)["instructions"]
    instruction = next((text for text in plan["calls"] if instructions.startswith(f"Task: {text}\n\n")), None)
    handed = {name: value for name, value in os.environ.items() if name.startswith("SHOPFLOOR_")}
    files = [Path(handed[f"SHOPFLOOR_{name}"]).read_text("utf-8") for name in ("PROMPT_FILE", "MCP_CONFIG")]
    print(json.dumps({"arguments": sys.argv[2:], "folder": [*map(str, Path().iterdir())], "files": files, **handed}))
    Path("left-behind").touch()
    resumed = re.search(r"interrupted after (\d+)", instructions)
    for name, arguments in plan["calls"].get(instruction, ())[int(resumed[1]) if resumed else 0 :]:
        ask("tools/call", name=name, arguments=arguments)
    sys.stdout.flush()
    then = plan["then"].get(instruction)
    if then in ("hang", "leave children"):
        leave_children(script.parent)
    if then == "hang":
        time.sleep(600)
    if then == "chatter":
        for _ in range(300):
            print("word " * 20_000)
        print("The end.")
    if then == "crash":
        print("I won, with a reward of 1.", file=sys.stderr, flush=True)
        # Windows has no SIGKILL, but there SIGTERM ends a process just as abruptly.
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
