"""Let GEPA (`pip install gepa`) improve a system prompt on training tasks, and compare the result on test tasks.

python examples/optimise_prompt.py qwen3:8b --base-url http://localhost:11434/v1 --budget 300
"""

import argparse
import itertools
from pathlib import Path

import gepa

import shopfloor
from shopfloor.agents import OpenAIBackend, SamplingParams

FIRST_PROMPT = "You shop online to carry out an instruction. Answer with one action: search[words] or click[name]."


class ShopAdapter(gepa.GEPAAdapter):
    """What GEPA needs of a task: the score of a prompt, and an account of how it did."""

    def __init__(self, folder, **model):
        self.folders = (folder / f"candidate-{number}" for number in itertools.count(1))
        self.model = model

    def evaluate(self, batch, candidate, capture_traces=False):
        """Play a batch of tasks, in which GEPA may list one twice."""
        settings = {"tasks": sorted(set(batch)), "system_prompt": candidate["prompt"], **self.model}
        run = shopfloor.evaluate(**settings, output=next(self.folders), quiet=True)
        if not run.complete:
            raise SystemExit(" ".join(run.notices))
        episodes = {row["task"]: row | {"turns": []} for row in run.episodes()}
        for step in run.steps():
            episodes[step["task"]]["turns"].append({"Page": step["observation"], "Reply": step["reply"]})
        played = [episodes[task] for task in batch]
        return gepa.EvaluationBatch(played, [episode["reward"] for episode in played], trajectories=played)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        """What the model reads before it writes a better prompt."""
        accounts = []
        for episode in eval_batch.trajectories:
            feedback = f"The reward was {episode['reward']:.2f} of 1. What went wrong: {episode['failure_reason']}."
            accounts.append({"Instruction": episode["instruction"], "Turns": episode["turns"], "Feedback": feedback})
        return {"prompt": accounts}


def main():
    """Optimise the prompt, and play the test tasks with the first prompt and with the best."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tasks", type=int, default=30, help="Of each split: train, eval and test.")
    parser.add_argument("--budget", type=int, default=300, help="The episodes that GEPA may play.")
    parser.add_argument("--output", type=Path, default=Path("optimised"))
    flags = parser.parse_args()
    model = {"model": flags.model, "provider": "openai", "base_url": flags.base_url}
    backend = OpenAIBackend(flags.model, base_url=flags.base_url)
    shop = shopfloor.load()
    result = gepa.optimize(
        seed_candidate={"prompt": FIRST_PROMPT},
        trainset=list(shop.split("train")[: flags.max_tasks]),
        valset=list(shop.split("eval")[: flags.max_tasks]),
        adapter=ShopAdapter(flags.output, **model),
        reflection_lm=lambda text: backend.complete([{"role": "user", "content": text}], SamplingParams()).text,
        max_metric_calls=flags.budget,
    )
    print(f"The best prompt:\n{result.best_candidate['prompt']}")
    for name, prompt in {"first": FIRST_PROMPT, "optimised": result.best_candidate["prompt"]}.items():
        settings = {"split": "test", "max_tasks": flags.max_tasks, "system_prompt": prompt, **model}
        run = shopfloor.evaluate(**settings, name=name, output=flags.output / name, quiet=True)
        print(f"On the test tasks, with the {name} prompt: {run}")


if __name__ == "__main__":
    main()
