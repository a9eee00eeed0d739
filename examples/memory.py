"""A memory across tasks: the model is shown its own successes in the earlier tasks that are most like this one.

python examples/memory.py qwen3:8b --base-url http://localhost:11434/v1 --max-tasks 20
"""

import argparse

import shopfloor
from shopfloor.agents import Decision, OpenAIBackend, SamplingParams

ROLE = "You shop online to carry out an instruction. Answer with one action only: search[words] or click[name]."


class Remembering:
    """An agent that keeps the actions of each task that it solved."""

    def __init__(self, backend):
        self.backend = backend
        self.solved = []

    def act(self, observation):
        """The model's next action."""
        words = set(observation.instruction.split())
        nearest = sorted(self.solved, key=lambda each: -len(words & set(each["instruction"].split())))[:2]
        examples = [f"You solved '{each['instruction']}' with: {'; '.join(each['actions'])}" for each in nearest]
        messages = [{"role": "system", "content": "\n".join([ROLE, *examples])}]
        for seen, decision in observation.history:
            messages += [{"role": "user", "content": seen.text}, {"role": "assistant", "content": decision.action}]
        page = f"{observation.text}\nYou can click: {', '.join(observation.clickables)}"
        reply = self.backend.complete([*messages, {"role": "user", "content": page}], SamplingParams())
        return Decision(reply.text.strip(), reply)

    def on_episode_end(self, outcome):
        """Remember a success."""
        if outcome.success:
            actions = [turn.decision.action for turn in outcome.history]
            self.solved.append({"instruction": outcome.instruction, "actions": actions})

    def state_dict(self):
        """All that the agent has learned."""
        return {"solved": self.solved}

    def load_state_dict(self, state):
        """Take back what `state_dict` gave."""
        self.solved = state["solved"]


def main():
    """Play the tasks in order, and print each reward as it comes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tasks", type=int, default=100)
    parser.add_argument("--output")
    parser.add_argument("--resume", action="store_true")
    flags = vars(parser.parse_args())
    agent = Remembering(OpenAIBackend(flags.pop("model"), base_url=flags.pop("base_url")))
    # `on_episode=wandb.log` would send each row to a tracker.
    run = shopfloor.evaluate(agent, name="Memory", on_episode=show, quiet=True, **flags)
    print(run)


def show(row):
    """Print an episode's reward."""
    print(f"Task {row['task']}: reward {row['reward']:.2f}")


if __name__ == "__main__":
    main()
