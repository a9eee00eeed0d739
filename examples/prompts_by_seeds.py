"""Three prompts by three seeds, to a LaTeX table and a figure.

python examples/prompts_by_seeds.py MODEL --base-url http://localhost:8000/v1 --tasks 100
"""

import argparse
from pathlib import Path

import shopfloor

RULES = "You shop online. Reply with one action: search[words] or click[button]."
PROMPTS = {
    "plain": RULES,
    "careful": f"{RULES} Choose every option that the instruction asks for before you buy.",
    "quick": f"{RULES} Search once, and buy the first product that fits.",
}

parser = argparse.ArgumentParser(description="Three prompts by three seeds, to table.tex and figure.pdf.")
parser.add_argument("model")
parser.add_argument("--base-url")
parser.add_argument("--tasks", type=int, default=100)
arguments = parser.parse_args()

runs = [
    shopfloor.evaluate(
        model=arguments.model,
        base_url=arguments.base_url,
        system_prompt=prompt,
        temperature=0.7,
        max_tasks=arguments.tasks,
        concurrency=8,
        name=name,
        sampling_seed=seed,
        output=f"runs/{name}-{seed}",
        resume=True,
    )
    for name, prompt in PROMPTS.items()
    for seed in range(3)
]
comparison = shopfloor.compare(*runs)
print(comparison)
Path("table.tex").write_text(comparison.latex(), encoding="utf-8")
comparison.save_figure("figure.pdf")
