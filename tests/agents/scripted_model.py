"""A model that plays any suite by a script, so that a trainer's episodes can be compared with `shopfloor run`'s."""

import json
from typing import NamedTuple

from shopfloor import ShopSpec
from shopfloor.core.suite import SUITES
from shopfloor.tools import Toolset
from tests.agents.services import Raw
from tests.evaluation.runs import play_model
from tests.toy_suite import Crates

PARALLEL = "tests.agents.scripted_model:ParallelCrates"
# Each suite in its own style, and two in another.
SUITES_AND_STYLES = [*((suite, None) for suite in (*SUITES, PARALLEL)), ("classic", "tools"), (PARALLEL, "actions")]


class ParallelCrates(Crates):
    tools = Toolset(*Crates.tools.tools.values(), parallel_calls=True)


def completion(finish_reason=None, tool_calls=(), **message):
    """An answer in OpenAI's format. A call is a name with its arguments."""
    calls = [
        {"id": f"id{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(tool_calls)
    ]
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": None, "tool_calls": calls or None, **message},
        "finish_reason": finish_reason or ("tool_calls" if calls else "stop"),
    }
    return Raw(200, {"id": "r", "object": "chat.completion", "created": 1, "model": "tiny", "choices": [choice]})


class Turn(NamedTuple):
    text: str
    # Each a name with its arguments.
    calls: tuple = ()


class ScriptedModel:
    """Of three tasks, it solves one, solves one with sloppy replies, and runs out of turns in the last."""

    def __init__(self, suite, style=None):
        self.suite = ShopSpec(suite).open()
        self.style = style or self.suite.tools.default_style
        # A request shows only the instruction, so the tasks must differ in it.
        by_instruction = {self.suite.tasks[task].instruction: task for task in reversed(range(12))}
        lengths = {task: len(self.suite.oracle(task)) for task in by_instruction.values()}
        self.tasks = sorted(sorted((task for task in lengths if lengths[task] > 1), key=lengths.get)[:3])
        plain, sloppy, idle = (self.suite.oracle(task) for task in self.tasks)
        self.max_turns = max(len(plain), len(sloppy) + 1)
        scripts = [
            self._plain(plain),
            [Turn(f"<think>Perhaps {self._as_text(sloppy[0])}</think>I am not sure."), *map(self._sloppy, sloppy)],
            self._plain(idle[:1]) + [Turn("Let me see.")] * (self.max_turns - 1),
        ]
        self.scripts = dict(zip(self.tasks, scripts, strict=True))

    def settings(self, folder):
        """The flags that every interface is given."""
        (folder / "tasks.json").write_text(json.dumps(self.tasks))
        tasks = str(folder / "tasks.json")
        return {"suite": self.suite.name, "style": self.style, "tasks": tasks, "max_turns": self.max_turns}

    def task_of(self, prompt):
        forms = {task: self.suite.tasks[task].instruction for task in self.tasks}
        return next(task for task, text in forms.items() if text in prompt or json.dumps(text)[1:-1] in prompt)

    def answer(self, request):
        """A policy for the loopback service."""
        messages = request.body["messages"]
        task = self.task_of(next(each["content"] for each in messages if each["role"] == "user"))
        text, calls = self.scripts[task][sum(each["role"] == "assistant" for each in messages)]
        return completion(content=text, tool_calls=calls)

    def run(self, folder, service):
        """What `shopfloor run` makes of this model."""
        service.policy = self.answer
        run = play_model(folder / "run", service, max_tasks=None, **self.settings(folder))
        assert [episode.ended for episode in run.trajectories] == ["done", "done", "turn_limit"]
        return run

    def _plain(self, actions):
        if self.style != "tools":
            return [Turn(action) for action in actions]
        calls = [(name, json.dumps(arguments)) for name, arguments in map(self.suite.tools.call, actions)]
        size = 2 if self.suite.tools.parallel_calls else 1
        return [Turn("", tuple(calls[start : start + size])) for start in range(0, len(calls), size)]

    def _sloppy(self, action):
        name, arguments = self.suite.tools.call(action)
        return Turn(f"Next:\n{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})")

    def _as_text(self, action):
        return f"<tool_call>{json.dumps(self.suite.tools.call(action)._asdict())}</tool_call>"
