"""Reflexion (Shinn et al., 2023): after a failure the model writes itself advice, and tries the task again.

python examples/reflexion.py qwen3:8b --base-url http://localhost:11434/v1 --max-tasks 20
"""

import argparse

import shopfloor
from shopfloor.agents import Decision, OpenAIBackend, SamplingParams

ROLE = "You shop online to carry out an instruction. Answer with one action only: search[words] or click[name]."
REFLECT = "In two sentences, tell yourself what to do differently in your next attempt at this task."


class Reflexion:
    """An agent that reads its own advice from the earlier trials of a task."""

    def __init__(self, backend):
        self.backend = backend
        # By task. The keys are text, as JSON has them.
        self.advice = {}

    def act(self, observation):
        """The model's next action."""
        messages = self.conversation(observation.task, observation.history)
        reply = self.backend.complete([*messages, page_message(observation)], SamplingParams())
        return Decision(reply.text.strip(), reply)

    def on_episode_end(self, outcome):
        """Reflect on a failure, if the task is to be played again."""
        if outcome.trials_left and not outcome.success:
            question = {"role": "user", "content": f"{outcome.feedback} The reward was {outcome.reward:.2f}. {REFLECT}"}
            messages = [*self.conversation(outcome.task, outcome.history), question]
            reply = self.backend.complete(messages, SamplingParams())
            self.advice.setdefault(str(outcome.task), []).append(reply.text.strip())

    def conversation(self, task, history):
        """The role, the last three pieces of advice, and the turns so far."""
        advice = [f"Your advice to yourself: {text}" for text in self.advice.get(str(task), [])[-3:]]
        messages = [{"role": "system", "content": "\n".join([ROLE, *advice])}]
        for observation, decision in history:
            messages += [page_message(observation), {"role": "assistant", "content": decision.action}]
        return messages

    def state_dict(self):
        """All that the agent has learned."""
        return {"advice": self.advice}

    def load_state_dict(self, state):
        """Take back what `state_dict` gave."""
        self.advice = state["advice"]


def page_message(observation):
    """A page, with what can be clicked on it."""
    return {"role": "user", "content": f"{observation.text}\nYou can click: {', '.join(observation.clickables)}"}


def main():
    """Play each task until it succeeds, and print the cumulative SR after each trial."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tasks", type=int, default=100)
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--output")
    parser.add_argument("--resume", action="store_true")
    flags = vars(parser.parse_args())
    agent = Reflexion(OpenAIBackend(flags.pop("model"), base_url=flags.pop("base_url")))
    run = shopfloor.evaluate(agent, name="Reflexion", until_success=True, **flags)
    for row in run.metrics["by_trial"]:
        print(f"Trial {row['trial']}: {row['cumulative_success_rate']:.1%} solved")
    print(f"{run.metrics['tokens']['total']:,} tokens, with the reflections. Results are in {run.path}")


if __name__ == "__main__":
    main()
