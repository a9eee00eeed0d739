"""`export --format dpo` in the real `DPOTrainer`."""

import json

import pytest

from shopfloor.evaluation.export import export_run
from tests.evaluation.runs import play
from tests.integrations.test_trl import offline  # noqa: F401


@pytest.mark.parametrize("style", ["actions", "tools"])
@pytest.mark.usefixtures("offline")
def test_the_trainer_learns_from_the_two_answers_and_from_no_page(tmp_path, sample_shop, style):
    from datasets import load_dataset
    from trl import DPOConfig, DPOTrainer

    from tests.integrations.tiny_shopper import calls, save_tiny_shopper

    best = sample_shop.oracle(0)
    ways = [best, [*best[:2], "click[buy now]"], ["search[zzz]"] * 8]

    class Agent:
        def act(self, observation):
            return ways[observation.trial - 1][observation.turn]

    run = play(tmp_path / "run", agent=Agent, style=style, max_tasks=1, trials=3, max_turns=8)
    path = export_run(run, "dpo", our_prompt=True).path
    save_tiny_shopper(tmp_path / "model", ["No."], [(run.path / "dpo.jsonl").read_text()])
    dataset = load_dataset("json", data_files=path, split="train", cache_dir=str(tmp_path / "cache"))
    config = DPOConfig(tmp_path / "trained", max_steps=1, max_length=None, use_cpu=True, bf16=False, report_to=[])
    trainer = DPOTrainer(str(tmp_path / "model"), args=config, train_dataset=dataset)

    def written(action):
        return (action if style == "actions" else calls(sample_shop.tools.call(action))) + "<|im_end|>\n"

    decode = trainer.processing_class.decode
    pairs = [(decode(row["chosen_ids"]), decode(row["rejected_ids"])) for row in trainer.train_dataset]
    assert pairs == [(written(best[0]), written("search[zzz]")), (written(best[2]), written("click[buy now]"))]
    prompt = decode(trainer.train_dataset[1]["prompt_ids"])
    assert run.trajectories[0].steps[1].observation.text in prompt
    assert all(json.dumps(tool) in prompt for tool in run.config.episodes.prompting.tools)
    assert trainer.train().global_step == 1
