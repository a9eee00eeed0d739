"""Record what the original's `WebEnv` and choice model answer, for tests/parity/test_paper_agents.py.

Run it with the original's own Python and packages, on its 1,000 products, in its folder baseline_models:

    python PATH/scripts/record_paper_agents.py FOLDER

FOLDER gets the encoder's files, and the weights as the original saves them.
"""

import argparse
import ast
import json
import os
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers

PARITY = Path(__file__).resolve().parent.parent / "tests" / "parity"
ORIGINAL = Path.cwd()
sys.path[:0] = [str(ORIGINAL), str(PARITY)]

import paper_inputs as inputs  # noqa: E402
from agent import Agent  # noqa: E402
from env import WebEnv  # noqa: E402
from models.bert import BertConfigForWebshop, BertModelForWebshop  # noqa: E402


def from_script(script, name, **names):
    """One function of a script of the original, whose imports would start a training."""
    tree = ast.parse((ORIGINAL / script).read_text())
    tree.body = [node for node in tree.body if getattr(node, "name", None) == name]
    exec(compile(tree, script, "exec"), names)
    return names[name]


def rl_options(**changes):
    """The defaults of its RL, with some changes."""
    options = from_script("train_rl.py", "parse_args", argparse=argparse)()[0]
    vars(options).update(changes)
    return options


def open_env(goals):
    """The `WebEnv` with its own defaults. In place of a picture's features it gives the picture's address."""
    random.seed(233)
    env = WebEnv(rl_options(human_goals=goals == "human", get_image=0, extra_search_path=""), "test")
    env.get_image = 1
    env.env.feats = [product["MainImage"] for product in env.env.server.all_products]
    env.env.ids = {address: index for index, address in enumerate(env.env.feats)}
    return env


def play(env, walk, task):
    """The turns of one walk."""
    page, info = env.reset(task)
    instruction = env.session["goal"]["instruction_text"]
    turns = []
    for step in range(inputs.MOST_STEPS):
        candidates = info["valid"]
        if candidates[0].startswith("search["):
            stored = instruction.partition(", and price lower than")[0]
            env.extra_search = {stored: [inputs.random_query(walk, step, instruction)]}
            candidates = env.get_valid_actions()
        picture = info.get("image_feat")
        turn = [page, candidates, picture if isinstance(picture, str) else None]
        random.seed(inputs.cut_seed(walk, step + 1))
        page, reward, done, info = env.step(candidates[inputs.random_choice(walk, step, candidates)])
        turns.append([*turn, round(reward / 10, 9)])
        if done:
            break
    return turns


def scored_places(walks):
    """The walk and step of the first page of each kind: search, results, an item whose list was cut, and features."""
    kinds = [
        lambda page, candidates: candidates[0].startswith("search["),
        lambda page, candidates: "click[next >]" in candidates and len(candidates) > 10,
        lambda page, candidates: "You have clicked" in page and page.count("button_]") > 25,
        lambda page, candidates: len(candidates) == 2 and "click[< prev]" in candidates and len(page) > 400,
    ]
    places = [(walk, step) for walk, turns in enumerate(walks) for step in range(len(turns))]
    return [next(place for place in places if is_kind(*walks[place[0]][place[1]][:2])) for is_kind in kinds]


def write_encoder():
    """The original loads its encoder and its tokenizer by this name, and a folder goes before the Hub."""
    transformers.BertModel(transformers.BertConfig(**inputs.ENCODER)).save_pretrained("bert-base-uncased")
    Path("bert-base-uncased/vocab.txt").write_text("\n".join(inputs.vocabulary()) + "\n")


def random_model(image):
    """The original's class with the random weights, saved as its imitation does and as the Hub has it."""
    model = BertModelForWebshop(BertConfigForWebshop(image=image)).eval()
    for name, parameter in model.named_parameters():
        parameter.data = torch.from_numpy(inputs.random_array(name, parameter.shape))
    torch.save(model.state_dict(), f"image_{image:d}.pth")
    model.save_pretrained(f"image_{image:d}")
    return model


def rl_scores(image, turns):
    """For each turn, the log-probabilities and the value in its RL, which has a tokenizer of its own."""
    agent = Agent(rl_options(get_image=image, bert_path=f"image_{image:d}.pth"))
    rows = []
    for page, candidates, picture, _ in turns:
        state = SimpleNamespace(obs=agent.encode(page), image_feat=torch.from_numpy(inputs.image_features(picture)))
        chances, _, value = agent.network.rl_forward([state], agent.encode_valids([candidates]), value=True, act=True)
        rows.append(rounded([*chances.tolist(), value.item()]))
    return rows


def imitation_scores(model, turns, most_tokens):
    """For each turn, the log-probabilities in its imitation and its test, which both take one page at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained("bert-base-uncased", truncation_side="left")
    tokenizer.add_tokens(["[button]", "[button_]", "[clicked button]", "[clicked button_]"], special_tokens=True)
    process = from_script("train_choice_il.py", "process")
    collate = from_script("train_choice_il.py", "data_collator", torch=torch)
    padding = {"truncation": True, "padding": "max_length"}
    rows = []
    for page, candidates, picture, _ in turns:
        states = tokenizer(process(page), max_length=512, **padding)
        actions = tokenizer([process(each) for each in candidates], max_length=most_tokens, **padding)
        sample = {"sizes": len(candidates), "images": inputs.image_features(picture).tolist(), "labels": 0}
        for key in ("input_ids", "attention_mask"):
            sample.update({f"state_{key}": states[key], f"action_{key}": actions[key]})
        rows.append(rounded(model(**collate([sample])).logits[0].tolist()))
    return rows


def rounded(numbers):
    """To the precision of float32."""
    return [round(number, 7) for number in numbers]


def main():
    """Write the recording."""
    folder = Path(sys.argv.pop())
    envs = {goals: open_env(goals) for goals in ("human", "synthetic")}
    walks = [play(envs[goals], walk, task) for walk, (goals, task) in enumerate(inputs.WALKS)]
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    Path("walks.json").write_text(json.dumps(walks))
    write_encoder()
    # Its RL moves every tensor to a GPU.
    torch.Tensor.cuda = lambda tensor: tensor
    places = scored_places(walks)
    turns = [walks[walk][step] for walk, step in places]
    recording = {"walks": [inputs.digest(walk) for walk in walks], "places": places}
    for image in (False, True):
        model = random_model(image)
        recording[f"image_{image:d}"] = {
            "config": json.loads(Path(f"image_{image:d}/config.json").read_text()),
            "shapes": {name: list(tensor.shape) for name, tensor in model.state_dict().items()},
            "scores": {
                64: rl_scores(image, turns),
                128: imitation_scores(model, turns, 128),
                512: imitation_scores(model, turns, 512),
            },
        }
    (PARITY / "paper_agents.json").write_text(json.dumps(recording) + "\n")


if __name__ == "__main__":
    main()
