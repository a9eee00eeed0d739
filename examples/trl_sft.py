"""Fine-tune a small chat model on the teacher's turns with TRL's SFTTrainer, and evaluate it with the same prompts.

python examples/trl_sft.py --output tuned
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import torch
from datasets import Dataset
from transformers import AutoConfig
from trl import SFTConfig, SFTTrainer

import shopfloor

# Without a system prompt, many chat templates add a longer one of their own.
PROMPT = {"prompt_template": Path(__file__).parent / "prompts" / "short.jinja", "system_prompt": "You shop."}
# The label that TRL gives the tokens of a prompt.
NO_LOSS = -100


class AnswerTrainer(SFTTrainer):
    """TRL's trainer, with logits for the answer's tokens alone. On a CPU its own loss computes them for all."""

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        """The share of one turn in the mean loss of its optimizer step."""
        (targets,) = inputs["labels"][:, 1:]
        (positions,) = torch.where(targets != NO_LOSS)
        (logits,) = model(inputs["input_ids"], logits_to_keep=positions, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits, targets[positions], reduction="sum") / num_items_in_batch


def spread_tasks(per_product):
    """Training tasks, with the first few of each product. A few products have most of the goals."""
    shop = shopfloor.load(protocol="holdout")
    by_product = defaultdict(list)
    for task in shop.split("train"):
        by_product[shop.describe(task).target].append(task)
    return sorted(task for tasks in by_product.values() for task in tasks[:per_product])


def teachers_turns(tasks, folder):
    """A data set with a prompt and a completion for each turn. TRL puts the loss on the completion alone."""
    run = folder / "teacher"
    file = folder / "turns.jsonl"
    shopfloor.evaluate("teacher", protocol="holdout", tasks=tasks, output=run, quiet=True, **PROMPT)
    export = ["export", run, "--per-turn", "--min-reward", "1", "--output", file]
    subprocess.run([sys.executable, "-m", "shopfloor", *export], check=True)
    rows = []
    with file.open(encoding="utf-8") as lines:
        for line in lines:
            *prompt, answer = json.loads(line)["messages"]
            action = answer["content"]
            # A click on something that the short prompt leaves out would teach the model to make names up.
            if action.startswith("search[") or action.removeprefix("click") in prompt[-1]["content"]:
                rows.append({"prompt": prompt, "completion": [answer]})
    return Dataset.from_list(rows)


def fine_tune(model, turns, steps, folder):
    """Train on the turns, and save the model in the folder."""
    config = SFTConfig(
        output_dir=str(folder),
        num_train_epochs=1,
        max_steps=steps or -1,
        learning_rate=3e-4,
        warmup_steps=10,
        # One turn at a time needs no padding.
        per_device_train_batch_size=1,
        gradient_accumulation_steps=6,
        max_length=None,
        activation_checkpointing=False,
        bf16=True,
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
    )
    trainer = AnswerTrainer(model, args=config, train_dataset=turns)
    # They are a fifth of a small model's weights, and the task has no new words.
    trainer.model.get_input_embeddings().requires_grad_(False)
    trainer.train()
    trainer.save_model()


def read_flags():
    """The script's flags. They are checked here, since a fault would otherwise show only after the training."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    parser.add_argument("--per-product", type=int, default=2, help="the most training tasks of one product")
    parser.add_argument("--steps", type=int, help="optimizer steps; None is one pass over the turns")
    parser.add_argument("--max-tasks", type=int, default=100, help="the first tasks of each test split")
    parser.add_argument("--output", type=Path, default=Path("tuned"), help="a new folder for all that is written")
    flags = parser.parse_args()
    if any(count is not None and count < 1 for count in (flags.per_product, flags.steps, flags.max_tasks)):
        parser.error("--per-product, --steps and --max-tasks must be at least 1.")
    if flags.output.exists():
        parser.error(f"{flags.output} exists. Name a new folder with --output.")
    try:
        AutoConfig.from_pretrained(flags.model)
    except (OSError, ValueError) as error:
        parser.error(f"--model {flags.model} cannot be loaded: {error}")
    return flags


def main():
    """Make the data, train, and play the test tasks with the rule and with the model before and after."""
    flags = read_flags()
    turns = teachers_turns(spread_tasks(flags.per_product), flags.output)
    folder = flags.output / "model"
    start = time.process_time()
    fine_tune(flags.model, turns, flags.steps, folder)
    print(f"Training took {(time.process_time() - start) / 3600:.2f} hours of CPU.")

    local = {"provider": "local", "temperature": 0, "max_tokens": 96, "concurrency": 16, **PROMPT}
    agents = {
        "rule": {"agent": "rule"},
        "untuned": {"model": flags.model, **local},
        "tuned": {"model": str(folder), **local},
    }
    for protocol in ("holdout", "natural"):
        for name, agent in agents.items():
            output = flags.output / f"{protocol}-{name}"
            settings = {"name": name, "protocol": protocol, "max_tasks": flags.max_tasks, "output": output}
            try:
                print(f"{protocol}, {name}: {shopfloor.evaluate(**agent, **settings)}")
            except shopfloor.ShopfloorError as error:
                # A run stops if no reply has an action, as can happen before tuning. The others still count.
                print(f"{protocol}, {name}: not scored. {error}")


if __name__ == "__main__":
    try:
        main()
    except shopfloor.ShopfloorError as error:
        sys.exit(f"Error: {error}")
