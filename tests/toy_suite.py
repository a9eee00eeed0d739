"""A whole suite in one file, as a user would write it: fill a crate with fruit, and ship it."""

import json

from shopfloor import Failure, Result, Suite, SuiteState, TaskInfo, TextPage
from shopfloor.tools import Tool, Toolset

# What `--suite` takes.
TOY = "tests.toy_suite:Crates"
GAPPED = "tests.toy_suite:GappedCrates"
FRUITS = ["apples", "pears", "plums"]
ADD = {"fruit": {"type": "string", "enum": FRUITS}, "count": {"type": "integer", "minimum": 1}}


class Order:
    def __init__(self, fruit, count):
        self.fruit, self.count = fruit, count
        self.instruction = f"Ship a crate of {count} {fruit}."


class Crate(SuiteState, frozen=True):
    contents: tuple[str, ...] = ()


class Crates(Suite):
    role = "You pack crates of fruit."
    max_steps = 6
    state_type = Crate
    tasks = tuple(Order(fruit, count) for count in range(2, 6) for fruit in FRUITS)
    tools = Toolset(
        Tool("add", "Put fruit into the crate.", {"type": "object", "properties": ADD, "required": list(ADD)}),
        Tool("ship", "Send the crate off.", {"type": "object", "properties": {}}),
    )

    def reset(self, task, *, session=None):
        return Crate(task)

    def step(self, state, action):
        name, arguments = self.tools.call(action) or (None, {})
        fruit, count = arguments.get("fruit"), arguments.get("count")
        if name == "add" and fruit in FRUITS and count in range(1, 100):
            return state.replace(valid=True, contents=state.contents + (fruit,) * int(count))
        if name == "ship":
            order = self.tasks[state.task]
            right = min(state.contents.count(order.fruit), order.count)
            return state.replace(valid=True, done=True, reward=right / max(order.count, len(state.contents)))
        return state.replace(valid=False)

    def page(self, state):
        contents = ", ".join(state.contents) or "nothing"
        return TextPage(
            f"{self.tasks[state.task].instruction} The crate {'held' if state.done else 'holds'} {contents}."
        )

    def result(self, state):
        failures = [] if state.reward == 1 else [Failure("contents", "The order was not shipped as it was given.")]
        return Result(state.reward, not failures, failures)

    def oracle(self, task):
        order = self.tasks[task]
        add = {"name": "add", "arguments": {"fruit": order.fruit, "count": order.count}}
        return [json.dumps(add), json.dumps({"name": "ship", "arguments": {}})]


class GappedCrates(Crates):
    """Its splits have gaps, its tasks have levels and kinds, and its seed turns the list."""

    def __init__(self, spec):
        super().__init__(spec)
        self.tasks = tuple(Order(FRUITS[(spec.seed + n // 2) % 3], 2 + n % 7) for n in range(60))

    def describe(self, task):
        return TaskInfo(f"crate_{task:06}", self.tasks[task].fruit, 1 + task // 4 % 2)

    def split(self, name):
        rests = {"test": [0], "eval": [1], "train": [2, 4], "all": range(5)}[name]
        return [task for task in range(len(self.tasks)) if task % 5 in rests]
