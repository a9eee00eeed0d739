"""The paper's agents against paper_agents.json, which scripts/record_paper_agents.py wrote with the original's code.

That was WebShop at 64fa2a5, over its own shop, with torch 1.11.0 and Transformers 4.19.2. Never write it from ours.
"""

import json
import random
import shutil
from pathlib import Path

import pytest

import shopfloor
from tests.parity import paper_inputs as inputs
from tests.support import needs

torch = needs("torch")
transformers = needs("transformers")

from shopfloor.training.paper_policy import weights  # noqa: E402
from shopfloor.training.paper_policy.observations import click_choice, search_choice  # noqa: E402

RECORDED = json.loads(Path(__file__).with_name("paper_agents.json").read_text())


def play(shop, walk, task):
    """Each choice of a walk, with the reward that followed it."""
    state = shop.reset(task)
    instruction = shop.tasks[task].instruction
    turns = []
    for step in range(inputs.MOST_STEPS):
        page = shop.page(state)
        if page.has_search_bar:
            choice = search_choice(page, [inputs.random_query(walk, step, instruction), instruction.lower()])
        else:
            choice = click_choice(page, random.Random(inputs.cut_seed(walk, step)))
        state = shop.step(state, choice.candidates[inputs.random_choice(walk, step, texts(choice))].action)
        turns.append((choice, round(state.reward, 9)))
        if state.done:
            break
    return turns


def texts(choice):
    return [candidate.text for candidate in choice.candidates]


@pytest.fixture(scope="module")
def walks(small):
    shops = {goals: shopfloor.load(small, goals=goals) for goals in ("human", "synthetic")}
    return [play(shops[goals], walk, task) for walk, (goals, task) in enumerate(inputs.WALKS)]


def test_pages_candidates_pictures_and_rewards_are_those_of_its_env(walks):
    rows = [[[choice.state, texts(choice), choice.picture, reward] for choice, reward in turns] for turns in walks]
    assert list(map(inputs.digest, rows)) == RECORDED["walks"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """The recording's config and vocabulary, in place of those of bert-base-uncased."""
    folder = tmp_path_factory.mktemp("bert")
    transformers.BertConfig(**inputs.ENCODER).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(inputs.vocabulary()) + "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "ENCODER", str(folder))
        yield


@pytest.fixture(scope="module")
def choices(walks):
    return [walks[walk][step][0] for walk, step in RECORDED["places"]]


@pytest.fixture(scope="module")
def saved(bert, tmp_path_factory):
    """The random weights as the original saved them: without images in the Hub's layout, and with them as a file."""
    folder = tmp_path_factory.mktemp("weights")
    (folder / "config.json").write_text(json.dumps(RECORDED["image_0"]["config"]))
    for model, file in (("image_0", "pytorch_model.bin"), ("image_1", "epoch_9.pth")):
        shapes = RECORDED[model]["shapes"]
        state = {name: torch.from_numpy(inputs.random_array(name, shape)) for name, shape in shapes.items()}
        torch.save(state | {"bert.embeddings.position_ids": torch.arange(512).unsqueeze(0)}, folder / file)
    yield {"image_0": str(folder), "image_1": str(folder / "epoch_9.pth")}
    # They take 200 MB.
    shutil.rmtree(folder)


@pytest.mark.parametrize("model", ["image_0", "image_1"])
@pytest.mark.parametrize(("agent", "most_tokens"), [("paper-il-rl", 64), ("paper-il", 128), ("paper-il", 512)])
def test_log_probabilities_are_the_originals(saved, choices, model, agent, most_tokens):
    """The limits are those of its RL, whose rows end with the value, of its imitation, and of its test."""
    reading = weights.AUTHORS_AGENTS[agent]
    if most_tokens == 128:
        reading = reading._replace(candidate_tokens=128)
    images = torch.stack([torch.from_numpy(inputs.image_features(choice.picture)) for choice in choices])
    with torch.no_grad():
        scores = weights.authors_choice_model(reading, saved[model])(choices, images)
    for ours, theirs in zip(scores, RECORDED[model]["scores"][str(most_tokens)], strict=True):
        value = [ours.value.item()] if agent == "paper-il-rl" else []
        assert [*ours.log_probabilities.tolist(), *value] == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(("agent", "model"), [("paper-il", "image_0"), ("paper-il-rl", "image_1")])
def test_weights_that_the_original_saved_play(saved, small, tmp_path, agent, model):
    shop = {"profile": small, "goals": "human", "tasks": [0], "max_turns": 2}
    run = shopfloor.evaluate(agent, model=saved[model], search_model="none", output=tmp_path, quiet=True, **shop)
    (episode,) = run.trajectories
    assert [step.action.partition("[")[0] for step in episode.steps] == ["search", "click"]
    assert episode.invalid_actions == 0
