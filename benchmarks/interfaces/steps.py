"""One pass of some episodes through one interface. Each pass has a fresh process, so no cache holds its answers.

An interface is a context manager that gives a function. That function plays episodes and returns their total reward.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import shopfloor
from benchmarks.interfaces.workloads import MAX_STEPS, Script, flags_of, open_shop, read_scripts, without_an_end
from benchmarks.measuring import cpu_seconds, serving

# These episodes are played before the clock starts, so that no import is timed.
WARM_UP = 3
BROWSER_STEPS = 40
MCP_CALLS = 900
MCP_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "timer", "version": "1"}}
EMPTY_MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("empty")
@server.tool(structured_output=False)
async def nothing() -> str:
    return ""
server.run()
"""


@contextmanager
def bare(settings, folder):
    """The suite's own `step`, with the page's text and its clickables."""
    shop = open_shop(settings)

    def play(scripts):
        total = 0
        for task, actions in scripts:
            state = shop.reset(task)
            page = shop.page(state)
            _ = page.text, page.clickables
            for action in actions:
                state = shop.step(state, action)
                page = shop.page(state)
                _ = page.text, page.clickables
            total += state.reward
        return total

    yield play


@contextmanager
def drop_in(view, settings, folder):
    """`WebAgentTextEnv`, with the available actions read after each step."""
    from web_agent_site.envs import WebAgentTextEnv

    env = WebAgentTextEnv(observation_mode=view, human_goals=False)

    def play(scripts):
        total = 0
        for task, actions in scripts:
            env.reset(session=task)
            for action in actions:
                total += env.step(action)[1]
                env.get_available_actions()
        return total

    yield play


def play_env(env, scripts):
    """Play episodes in an env that has Gymnasium's methods."""
    total = 0
    for task, actions in scripts:
        env.reset(options={"task_index": task})
        for action in actions:
            total += env.step(action)[1]
    return total


@contextmanager
def gymnasium_env(name, settings, folder):
    """An env as `gymnasium.make` gives it, with its usual wrappers."""
    import gymnasium

    with gymnasium.make(f"shopfloor:{name}", max_steps=MAX_STEPS, **settings) as env:
        yield partial(play_env, env)


@contextmanager
def chat(settings, folder):
    """`shopfloor.chat`, with the conversation read after each step."""
    from shopfloor.chat import Action, WebShopEnvironment

    env = WebShopEnvironment(open_shop(settings), observation_mode="text", max_steps=MAX_STEPS)

    def play(scripts):
        total = 0
        for task, actions in scripts:
            state, _ = env.reset(options={"task_index": task})
            for action in actions:
                result = env.step(state, Action(text=action))
                state = result.next_state
                _ = state.observation.messages
                total += result.rewards.total
        return total

    yield play


class Scripted:
    """An agent that costs almost nothing: it looks its action up."""

    actions_by_task = None

    def act(self, observation):
        """The script's next action."""
        return self.actions_by_task[observation.task][observation.turn]


@contextmanager
def evaluate(settings, folder):
    """A whole call of `shopfloor.evaluate`, which also writes the run's folder."""
    # The shop stays open, as it does for the other interfaces.
    _ = open_shop(settings)

    def play(scripts):
        Scripted.actions_by_task = dict(scripts)
        tasks = [script.task for script in scripts]
        output = tempfile.mkdtemp(dir=folder)
        run = shopfloor.evaluate(Scripted, tasks=tasks, max_turns=MAX_STEPS, output=output, quiet=True, **settings)
        return run.score * len(tasks)

    yield play


@contextmanager
def remote_env(settings, folder):
    """`RemoteEnv` and its `shopfloor serve`. The CPU time of both counts."""
    from shopfloor.client import RemoteEnv

    flags = flags_of(settings | {"port": 0, "store": folder / "store.sqlite"})
    with (
        serving(sys.executable, "-m", "shopfloor", "serve", *flags) as server,
        RemoteEnv(f"http://127.0.0.1:{server.port}", max_steps=MAX_STEPS) as env,
    ):
        yield partial(play_env, env)


INTERFACES = {
    "bare": bare,
    "text": partial(drop_in, "text"),
    "html": partial(drop_in, "html"),
    "gymnasium": partial(gymnasium_env, "WebShop-v0"),
    "chat": chat,
    "evaluate": evaluate,
    "remote": remote_env,
}


def time_episodes(interface, settings, scripts, folder):
    """The CPU time of a step, with its share of the resets, and the total reward."""
    timed = scripts[WARM_UP:]
    with interface(settings, folder) as play:
        play(scripts[:WARM_UP])
        began = cpu_seconds()
        reward = play(timed)
        seconds = cpu_seconds() - began
    return {"us": 1e6 * seconds / sum(len(script.actions) for script in timed), "reward": reward}


def one_long_episode(shop, scripts, steps):
    """The scripts' actions in a row, as one episode that does not end."""
    task = scripts[0].task
    actions = [action for script in scripts for action in script.actions]
    return Script(task, without_an_end(shop, task, actions[: 2 * steps])[:steps])


def time_mcp_server(arguments, calls):
    """The CPU time of a server on stdio until its first answer, and then of a call."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    began = cpu_seconds()
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(number, method, params):
            send(id=number, method=method, params=params)
            if "result" not in json.loads(server.stdout.readline() or "{}"):
                sys.exit(f"python {' '.join(arguments)} did not answer. Run it to see why.")

        ask(0, "initialize", MCP_GREETING)
        started = cpu_seconds()
        send(method="notifications/initialized")
        for number, call in enumerate(calls, 1):
            ask(number, "tools/call", call)
        return {"start_s": started - began, "us": 1e6 * (cpu_seconds() - started) / len(calls)}


def mcp(settings, scripts, folder):
    """`shopfloor mcp`. A server has one episode, so this is a long one."""
    shop = open_shop(settings)
    task, actions = one_long_episode(shop, scripts, MCP_CALLS)
    calls = [call._asdict() for call in map(shop.tools.call, actions) if call]
    flags = flags_of(settings | {"task": task, "max_turns": MAX_STEPS})
    return time_mcp_server(["-m", "shopfloor", "mcp", *flags], calls)


def empty_mcp(settings, scripts, folder):
    """A server of the same SDK whose one tool does nothing."""
    return time_mcp_server(["-c", EMPTY_MCP_SERVER], [{"name": "nothing", "arguments": {}}] * MCP_CALLS)


def browser_scripts(scripts):
    """The first episodes, as many as a browser plays in a few seconds. Each is cut to ten steps."""
    count = WARM_UP + math.ceil(BROWSER_STEPS / min(len(scripts[0].actions), 10))
    cut = [Script(task, actions[:10]) for task, actions in scripts[:count]]
    return [Script(task, actions[:1]) for task, actions in cut[:WARM_UP]] + cut[WARM_UP:]


def browser(settings, scripts, folder):
    """`WebShopBrowser-v0`. The CPU time of Chromium, of Playwright and of the site counts."""
    return time_episodes(partial(gymnasium_env, "WebShopBrowser-v0"), settings, browser_scripts(scripts), folder)


def page_load(settings, scripts, folder):
    """The same Chromium, which only loads the HTML of the same pages from a server of static files."""
    from shopfloor.integrations.browser.driver import Browser

    shop = open_shop(settings)
    scripts = browser_scripts(scripts)
    for task, actions in scripts:
        for turn, state in enumerate(accumulate(actions, shop.step, initial=shop.reset(task))):
            (folder / f"{task}-{turn}.html").write_text(shop.page(state).html, errors="replace")

    @contextmanager
    def static_pages(settings, folder):
        command = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", folder, 0]
        with serving(*command, stderr=subprocess.DEVNULL) as server:
            site = f"http://127.0.0.1:{server.port}"
            with closing(Browser(site, viewport=(1280, 800), headless=True, outside_pictures=False)) as chromium:

                def load(scripts):
                    for task, actions in scripts:
                        for turn in range(len(actions) + 1):
                            chromium.open(f"/{task}-{turn}.html")

                yield load

    return time_episodes(static_pages, settings, scripts, folder)


TIMERS = {name: partial(time_episodes, interface) for name, interface in INTERFACES.items()}
TIMERS |= {timer.__name__: timer for timer in (mcp, empty_mcp, browser, page_load)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=TIMERS)
    parser.add_argument("scripts", help="a file that the benchmark wrote in its work folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(TIMERS[args.interface](*read_scripts(args.scripts), Path(scratch))))
