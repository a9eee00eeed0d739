"""The recipe for fine-tuning, in the real `SFTTrainer` with a tiny model."""

import json
import runpy
import sys

import pytest

import shopfloor
from tests.integrations.test_trl import offline  # noqa: F401
from tests.support import ROOT, run_python

RECIPE = ROOT / "examples" / "trl_sft.py"


@pytest.fixture
def recipe(offline):  # noqa: F811
    return runpy.run_path(str(RECIPE))


@pytest.fixture
def model(recipe, tmp_path):
    from tests.integrations.tiny_shopper import save_tiny_shopper

    save_tiny_shopper(tmp_path / "tiny", ["search[patio lantern]"], ["Find me pillows. Answer click[buy now]."])
    return str(tmp_path / "tiny")


def chats(run, *flags):
    file = run / "chats.jsonl"
    run_python("-m", "shopfloor", "export", run, "--per-turn", "--output", file, *flags)
    return [json.loads(line)["messages"] for line in file.read_text(encoding="utf-8").splitlines()]


def test_the_recipe_trains_and_then_plays_with_the_prompts_of_its_data(
    recipe, model, small, no_default_profile, tmp_path, monkeypatch
):
    from safetensors.torch import load_file

    output = tmp_path / "tuned"
    flags = ["--model", model, "--output", output, "--per-product", 1, "--steps", 2, "--max-tasks", 1]
    monkeypatch.setattr(sys, "argv", [RECIPE.name, *map(str, flags)])
    recipe["main"]()

    shop = shopfloor.load(protocol="holdout")
    taught = list(shopfloor.open_run(output / "teacher").episodes())
    assert {row["task"] for row in taught} <= set(shop.split("train"))
    assert len(taught) == len({row["target"] for row in taught}) == 265
    before, after = (load_file(folder / "model.safetensors") for folder in (tmp_path / "tiny", output / "model"))
    assert not before["lm_head.weight"].equal(after["lm_head.weight"])
    for protocol in ("holdout", "natural"):
        runs = [shopfloor.open_run(output / f"{protocol}-{name}") for name in ("rule", "untuned", "tuned")]
        assert all(run.complete for run in runs)
        assert len({tuple(row["task_id"] for row in run.episodes()) for run in runs}) == 1
    played = chats(output / "holdout-tuned")
    assert played[0][-1]["content"] == "search[patio lantern]"
    rows = recipe["teachers_turns"](shop.split("test")[:1], tmp_path / "same-task")
    assert played[0][:-1] == rows[0]["prompt"]


def test_the_loss_is_trls_own_and_lies_on_the_answer(recipe, model, tmp_path):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    answers = ["click[buy now]", "click[red]"]
    prompt = [{"role": "user", "content": "Find me pillows."}]
    rows = [{"prompt": prompt, "completion": [{"role": "assistant", "content": answer}]} for answer in answers]
    batch = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    logs = []
    for trainer_class in (SFTTrainer, recipe["AnswerTrainer"]):
        config = SFTConfig(str(tmp_path / "trained"), max_steps=1, logging_steps=1, use_cpu=True, bf16=False, **batch)
        trainer = trainer_class(model, args=config, train_dataset=Dataset.from_list(rows))
        trainer.train()
        logs.append([trainer.state.log_history[0][name] for name in ("loss", "grad_norm")])
    assert logs[1] == pytest.approx(logs[0], rel=1e-4)
    learned = [label for label in trainer.train_dataset[0]["labels"] if label != recipe["NO_LOSS"]]
    assert trainer.processing_class.decode(learned) == "click[buy now]<|im_end|>\n"


def test_no_click_is_taught_that_the_prompt_does_not_show(recipe, small, no_default_profile, tmp_path):
    tasks = shopfloor.load(protocol="holdout").split("train")[:200]
    rows = recipe["teachers_turns"](tasks, tmp_path)
    assert "click[next >]" in {step["action"] for step in shopfloor.open_run(tmp_path / "teacher").steps()}
    assert "click[next >]" not in {row["completion"][0]["content"] for row in rows}
    assert sum(row["completion"][0]["content"] == "click[buy now]" for row in rows) > len(tasks) / 2


class Wanderer:
    """Visits every kind of page, and makes one click that the shop refuses."""

    def act(self, observation):
        moves = ["search[decorative pillows, emerald green]", "click[b08l2zdwn2]", "click[black]", "click[plaid]"]
        moves += ["click[features]", "click[< prev]", "click[back to search]", "search[zzzqqq]", "click[next >]"]
        return moves[observation.turn]


def test_the_short_prompt_shows_each_kind_of_page(small, tmp_path):
    template = ROOT / "examples" / "prompts" / "short.jinja"
    settings = {"profile": small, "prompt_template": template, "max_tasks": 1, "max_turns": 9}
    run = shopfloor.evaluate(Wanderer, **settings, output=tmp_path / "run", quiet=True)
    prompts = [messages[0]["content"].split("\n") for messages in chats(run.path, "--our-prompt")]
    assert {lines[0] for lines in prompts} == {run.trajectories[0].instruction}
    start, results, item, _, refused, features, *_, nothing_found = (lines[1:] for lines in prompts)
    assert start == ["Answer search[words]."]
    assert len(results) == 3 + 1
    assert "PAVILIA Decorative Sherpa Throw Pillow Covers, Set of 2, 18x18, [b08l2zdwn2]" in results
    assert item[0].startswith("Options: color: [beige latte] [black] ")
    assert item[0].endswith(" [white] size: [18''x18''] [20''x20'']")
    assert item[1:] == ["Clicked:", "Answer click[option] or click[buy now]."]
    assert refused == [item[0], "Clicked: [black] [plaid]", item[2]]
    assert features == ["Answer click[back to search] or click[< prev]."]
    assert nothing_found == ["Answer click[id]."]


@pytest.mark.parametrize(
    "flags", [("--max-tasks", "0"), ("--per-product", "0"), ("--model", "./lost"), ("--output", ".")]
)
def test_a_bad_flag_stops_the_recipe_before_it_writes_anything(recipe, model, tmp_path, monkeypatch, capsys, flags):
    monkeypatch.setattr(sys, "argv", [RECIPE.name, "--model", model, "--output", str(tmp_path / "out"), *flags])
    with pytest.raises(SystemExit):
        recipe["main"]()
    assert flags[0] in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
