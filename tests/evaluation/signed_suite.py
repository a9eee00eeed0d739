"""A suite that pays -1 or 1. Release 8b4f7ec played it into the folder `signed_rewards`."""

from shopfloor import Result, Suite, SuiteState, TextPage


class Question:
    def __init__(self, number):
        self.instruction = f"Say yes to {number}."


class Signed(Suite):
    """Whatever the action, every fourth task pays 1."""

    max_steps = 2
    state_type = SuiteState
    tasks = tuple(map(Question, range(8)))

    def reset(self, task, *, session=None):
        return SuiteState(task)

    def step(self, state, action):
        return state.replace(valid=True, done=True, reward=1.0 if state.task % 4 == 3 else -1.0)

    def page(self, state):
        return TextPage(self.tasks[state.task].instruction)

    def result(self, state):
        return Result(state.reward, state.reward == 1)

    def oracle(self, task):
        return ["click[yes]"]
