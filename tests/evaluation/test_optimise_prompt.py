"""The example of prompt optimisation, with the real GEPA and a loopback model."""

import runpy
import sys

from shopfloor import open_run
from tests.agents.services import Says, turn_of
from tests.support import ROOT, needs

ADVICE = "Choose every option before you buy."


def test_gepa_finds_the_better_prompt_without_the_test_tasks(tmp_path, service, sample_shop, monkeypatch, capsys):
    needs("gepa")
    needs("pydantic_ai")
    tasks = {split: set(sample_shop.split(split)[:2]) for split in ("train", "eval", "test")}
    by_instruction = {sample_shop.tasks[task].instruction: task for each in tasks.values() for task in each}
    reflections = []

    def answer(request):
        """It buys with no options, until its prompt tells it to choose them."""
        first, *later = (message["content"] for message in request.body["messages"])
        if not later:
            reflections.append(first)
            return Says(f"```\n{ADVICE}\n```")
        actions = sample_shop.oracle(next(task for text, task in by_instruction.items() if text in later[0]))
        return Says((actions if first == ADVICE else [*actions[:2], "click[buy now]"])[turn_of(request) - 1])

    service.policy = answer
    flags = ["tiny", "--base-url", f"{service.address}/v1", "--max-tasks", "2", "--budget", "8", "--output", tmp_path]
    monkeypatch.setattr(sys, "argv", ["optimise_prompt.py", *map(str, flags)])
    runpy.run_path(str(ROOT / "examples" / "optimise_prompt.py"), run_name="__main__")

    assert f"The best prompt:\n{ADVICE}" in capsys.readouterr().out
    (reflection,) = reflections
    assert {task for text, task in by_instruction.items() if text in reflection} == tasks["train"]
    assert "click[buy now]" in reflection
    tried = {row["task"] for folder in tmp_path.glob("candidate-*") for row in open_run(folder).episodes()}
    assert tried == tasks["train"] | tasks["eval"]
    first = open_run(tmp_path / "first")
    optimised = open_run(tmp_path / "optimised")
    assert {row["task"] for row in optimised.episodes()} == tasks["test"]
    assert first.score < optimised.score == 1
