import json
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.support import needs

torch = needs("torch")
transformers = needs("transformers")

import shopfloor  # noqa: E402
from shopfloor.agents.agent import Observation  # noqa: E402
from shopfloor.errors import DataError, ShopfloorWarning, UsageError  # noqa: E402
from shopfloor.evaluation.logged_run import RunLog  # noqa: E402
from shopfloor.evaluation.run_folder import RunFolder  # noqa: E402
from shopfloor.training import checkpoint_agent  # noqa: E402
from shopfloor.training.checkpoint import POLICY_FILE, read_checkpoint, write_checkpoint  # noqa: E402
from shopfloor.training.config import make_config  # noqa: E402
from shopfloor.training.demonstrations import open_demonstrations  # noqa: E402
from shopfloor.training.folder import STATE_FILE  # noqa: E402
from shopfloor.training.loop import Training  # noqa: E402
from shopfloor.training.paper_policy import weights  # noqa: E402
from shopfloor.training.paper_policy.agent import PaperAgent  # noqa: E402
from shopfloor.training.paper_policy.observations import click_choice  # noqa: E402
from shopfloor.training.paper_policy.policy import PaperPolicy, Situation  # noqa: E402
from shopfloor.training.paper_policy.search_model import SearchModel  # noqa: E402
from shopfloor.training.paper_policy.trainer import (  # noqa: E402
    ActorCriticSettings,
    ImitationSettings,
    PaperActorCritic,
    PaperImitation,
)

LETTERS = "abcdefghijklmnopqrstuvwxyz"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A tiny BERT with random weights, which knows the words of the buttons and reads others letter by letter."""
    words = ["click", "buy", "now", "item", "back", "next", "prev", "search", "[", "]"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *LETTERS, *(f"##{letter}" for letter in LETTERS)]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    folder = tmp_path_factory.mktemp("bert")
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    with weights.seeded(0):
        config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=72, **sizes)
        transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def search_model(tmp_path_factory):
    """A tiny BART with random weights, which writes a few letters."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *LETTERS]
    tokenizer = transformers.RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    config = transformers.BartConfig(vocab_size=len(tokens), d_model=16, max_position_embeddings=6, **halves)
    folder = tmp_path_factory.mktemp("bart")
    with weights.seeded(0):
        SearchModel(transformers.BartForConditionalGeneration(config), tokenizer).save(folder)
    return str(folder)


@pytest.fixture(scope="module")
def config():
    return make_config(profile="sample", max_turns=6, eval_tasks=3)


@pytest.fixture
def state(encoder, monkeypatch):
    """A state dict with the keys of the authors', on the tiny encoder."""
    monkeypatch.setattr(weights, "ENCODER", encoder)
    with weights.seeded(1):
        return dict(weights.new_choice_model(encoder, images=True).state_dict())


@pytest.fixture
def play(state, tmp_path):
    """Run the authors' agent, by default with `state` in a folder of the Hub's layout."""

    def run(agent="paper-il", weights=state, **settings):
        (tmp_path / "hub").mkdir(exist_ok=True)
        torch.save(weights, tmp_path / "hub" / "pytorch_model.bin")
        settings = {"model": tmp_path / "hub", "search_model": "none", "max_tasks": 4, "max_turns": 6, **settings}
        output = tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        shopfloor.evaluate(agent, output=output, quiet=True, **settings)
        return RunFolder(output)

    return run


@pytest.fixture
def image_features(sample_shop, tmp_path, monkeypatch):
    """Gives a function that lays out large features for every picture, where they are looked for."""
    monkeypatch.setattr("shopfloor.data.image_features.home", lambda: tmp_path)

    def lay_out(width=512):
        pack = sample_shop.pack
        addresses = sorted({pack.product(goal.asin).image for goal in sample_shop.tasks})
        (tmp_path / "features").mkdir()
        torch.save(addresses, tmp_path / "features" / "feat_ids.pt")
        torch.save(torch.full((len(addresses), width), 9.0), tmp_path / "features" / "feat_conv.pt")

    return lay_out


def actions(folder):
    return {episode.task: [step.action for step in episode.steps] for episode in folder.read_trajectories()}


def notices(folder):
    return " ".join(folder.read_header().config.episodes.tasks.notices)


def digest(folder):
    return folder.read_header().config.agent.checkpoint_sha256


def pages(shop, task):
    """The pages on the teacher's way, from the search page to the last item page."""
    episode = shopfloor.Episode(shop, task)
    while not episode.over:
        yield episode.page
        episode.step(episode.progress().best_actions[0])


def imitation(config, encoder, search_model="none", run=None, queries=None, **changes):
    settings = ImitationSettings(encoder=encoder, search_model=search_model, **{"updates": 4, **changes})
    return PaperImitation(config, settings, open_demonstrations(config, run), queries)


def test_a_pages_scores_do_not_depend_on_the_other_pages_of_its_batch(encoder, sample_shop):
    model = weights.new_choice_model(encoder, images=True)
    choices = [click_choice(page, random.Random(0)) for task in range(3) for page in list(pages(sample_shop, task))[1:]]
    images = torch.randn(len(choices), 512, generator=torch.Generator().manual_seed(0))
    for choice, image, together in zip(choices, images, model(choices, images), strict=True):
        (alone,) = model([choice], image[None])
        assert torch.allclose(alone.log_probabilities, together.log_probabilities, atol=1e-5)
        assert torch.allclose(alone.value, together.value, atol=1e-5)


def test_a_teachers_click_is_put_back_when_a_long_list_loses_it():
    page = shopfloor.TextPage("Options", [f"size {number}" for number in range(40)])
    offered = click_choice(page, random.Random(0)).candidates
    lost = next(f"click[{name}]" for name in page.clickables if (f"click[{name}]",) * 2 not in offered)
    assert click_choice(page, random.Random(0), [lost]).candidates == (*offered, (lost, lost))


def test_episodes_that_wait_are_answered_in_one_batch(encoder, sample_shop):
    batches = []
    inside = threading.Event()

    class Watched(PaperPolicy):
        def pick(self, situations, temperature):
            batches.append(len(situations))
            inside.set()
            while sum(batches) + agent._waiting.qsize() < 4:
                time.sleep(0.01)
            return super().pick(situations, temperature)

    agent = PaperAgent(Watched(weights.new_choice_model(encoder, images=False), None))
    observations = [Observation.of(shopfloor.Episode(sample_shop, task), (), 1, 0, {}) for task in range(4)]
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(agent.act, observations[0])
        inside.wait()
        others = list(pool.map(agent.act, observations[1:]))
    assert batches == [1, 3]
    assert [first.result(), *others] == [f"search[{each.instruction.lower()}]" for each in observations]


@pytest.mark.parametrize("agent", ["paper-il", "paper-il-rl"])
def test_a_run_depends_on_its_sampling_seed_and_not_on_its_concurrency(play, search_model, agent):
    alone = actions(play(agent, search_model=search_model))
    assert actions(play(agent, search_model=search_model, concurrency=4)) == alone
    assert actions(play(agent, search_model=search_model, sampling_seed=1)) != alone


def test_at_a_temperature_of_0_the_seed_does_not_matter(play):
    assert actions(play(temperature=0)) == actions(play(temperature=0, sampling_seed=1))


def test_the_rl_agent_chooses_among_ten_queries_and_the_instruction(state, search_model, sample_shop, tmp_path):
    torch.save(state, tmp_path / "model.pth")
    policy = weights.authors_policy("paper-il-rl", str(tmp_path / "model.pth"), search_model)
    episode = shopfloor.Episode(sample_shop, 0)
    (pick,) = policy.pick([Situation.of(episode.instruction, episode.page, 0, 0)])
    queries = [*filter(None, policy.search_model.queries([episode.instruction], 10)[0]), episode.instruction.lower()]
    assert [candidate.text for candidate in pick.choice.candidates] == [f"search[{query}]" for query in queries]
    assert len(policy.choice_model.tokenizer.tokenize("[button]")) > 1


def test_a_file_a_folder_and_safetensors_give_the_same_agent(play, state, tmp_path):
    torch.save(state, tmp_path / "model.pth")
    needs("safetensors.torch").save_file(state, tmp_path / "model.safetensors")
    older = state | {"bert.embeddings.position_ids": torch.arange(72)[None]}
    runs = [play(), play(model=tmp_path / "model.pth"), play(model=tmp_path), play(weights=older)]
    assert len(set(map(digest, runs))) == 1
    assert digest(play(weights=state | {"linear_2.bias": torch.ones(1)})) != digest(runs[0])
    without_value = {key: tensor for key, tensor in state.items() if not key.startswith("linear_3.")}
    assert actions(play(weights=without_value)) == actions(runs[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {key: state[key] for key in state if key != "attn.dot_scale"}, "lacks attn.dot_scale"),
        (lambda state: state | {"extra.weight": torch.ones(1)}, "has the unknown extra.weight"),
        (lambda state: state | {"linear_2.bias": torch.ones(2)}, "another shape for linear_2.bias"),
        (lambda state: state | {"linear_2.bias": torch.tensor([torch.nan])}, "not finite in linear_2.bias"),
        (lambda state: [*state.values()], "not a state dict"),
        (lambda state: torch.nn.Linear(1, 1), "holds more than weights"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(play, state, tmp_path, change, message):
    with pytest.raises(DataError, match=message):
        play(weights=change(state))
    assert not list(tmp_path.glob("run*"))


@pytest.mark.parametrize("content", [b"", b"hello", b"(.", b"\x80\x02J", b"PK\x03\x04", b"<html>"])
@pytest.mark.parametrize("name", ["model.pth", "model.safetensors"])
def test_a_damaged_file_of_weights_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match="The choice model"):
        weights.authors_policy("paper-il", str(tmp_path), "none")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"device": "abacus"}, "--device abacus cannot be used"), ({"suite": "cart"}, "cannot play the cart suite")],
)
def test_settings_that_cannot_be_honoured_are_refused(play, settings, message):
    with pytest.raises(UsageError, match=message):
        play(**settings)


@pytest.mark.parametrize("setting", [{"temperature": 0}, {"sampling_seed": 1}, {"device": "cpu"}])
def test_the_feature_policy_refuses_the_settings_of_the_papers(stored, tmp_path, setting):
    with pytest.raises(UsageError, match="always takes its best action"):
        shopfloor.evaluate(str(stored), output=tmp_path, **setting)


def test_a_result_says_when_image_features_were_absent(play, state, image_features):
    absent = play()
    image_features()
    present = play()
    blind = play(weights={key: tensor for key, tensor in state.items() if not key.startswith("image_linear.")})
    assert "were absent" in notices(absent)
    assert "image features" not in notices(present)
    assert "trained without image features" in notices(blind)
    assert digest(present) != digest(absent)


def test_image_features_of_another_width_are_refused(play, image_features):
    image_features(width=8)
    with pytest.raises(DataError, match="8 numbers each, not 512"):
        play()


def test_image_features_reach_the_item_page_alone(config, encoder, image_features, sample_shop):
    image_features()
    trainer = imitation(config, encoder)
    trainer.start(None, 0)
    policy = trainer._policy
    choices = [click_choice(page, random.Random(0)) for page in list(pages(sample_shop, 0))[1:3]]
    both = zip(policy.scores(choices), replace(policy, images=None).scores(choices), strict=True)
    assert [torch.equal(one.log_probabilities, other.log_probabilities) for one, other in both] == [True, False]


@pytest.mark.parametrize("method", ["imitation", "rl"])
def test_an_interrupted_training_resumes_to_the_same_bytes(config, encoder, search_model, method, tmp_path):
    def training(name):
        models = {"encoder": encoder, "search_model": search_model, "tasks_per_update": 2}
        if method == "imitation":
            trainer = imitation(config, teacher_share=0.5, **models)
        else:
            trainer = PaperActorCritic(config, ActorCriticSettings(**models))
        return Training(trainer, tmp_path / name, 4, eval_every=2)

    def interrupt(done, point):
        if done == 3:
            raise KeyboardInterrupt

    training("whole").run()
    with pytest.raises(KeyboardInterrupt):
        training("broken").run(watch=interrupt)
    halfway = read_checkpoint(tmp_path / "broken" / STATE_FILE)
    training("broken").run(resume=True)
    assert (tmp_path / "broken" / POLICY_FILE).read_bytes() == (tmp_path / "whole" / POLICY_FILE).read_bytes()
    whole, broken = (read_checkpoint(tmp_path / name / STATE_FILE) for name in ("whole", "broken"))
    assert whole.digest == broken.digest
    changed = {name.split(".")[0] for name, array in whole.weights.items() if (array != halfway.weights[name]).any()}
    assert changed == ({"choice", "search"} if method == "imitation" else {"choice"})


def test_imitation_learns_the_clicks_of_a_run_and_never_those_of_its_test_tasks(config, encoder, tmp_path):
    shop = config.shop
    log = RunLog(tmp_path, shop)
    for task, detour in ((config.train_tasks[0], []), (shop.split("test")[0], ["click[reviews]", "click[< prev]"])):
        asin = shop.tasks[task].asin
        search = f"search[{shop.pack.product(asin).title}]"
        log.record(task, [search, "click[nothing]", f"click[{asin}]", *detour, "click[Buy Now]"])
    trainer = imitation(config, encoder, run=tmp_path, updates=30, learning_rate=0.02, no_dropout=True)
    trainer.start(None, 0)
    for number in range(30):
        assert [episode.turns for episode in trainer.update(number, np.random.default_rng(number))] == [3]
    item_page = list(pages(shop, config.train_tasks[0]))[2]
    assert trainer._policy.pick([Situation.of("", item_page, 0, 0)], 0)[0].action == "click[buy now]"


def test_a_run_with_a_page_that_the_training_lacks_is_refused(config, encoder, tmp_path):
    shopfloor.evaluate("oracle", show_attrs=True, split="train", max_tasks=1, output=tmp_path, quiet=True)
    with pytest.raises(UsageError, match="Add --show-attrs"):
        imitation(config, encoder, run=tmp_path)


def test_the_reward_teaches_to_buy(config, encoder):
    settings = ActorCriticSettings(encoder=encoder, search_model="none", tasks_per_update=8, learning_rate=0.01)
    trainer = PaperActorCritic(config, settings)
    trainer.start(None, 0)
    batches = [trainer.update(number, np.random.default_rng(number)) for number in range(20)]
    early, late = (np.mean([each.reward for batch in part for each in batch]) for part in (batches[:4], batches[-4:]))
    assert late > early + 0.15


def test_peoples_queries_are_learnt_without_those_of_test_and_eval_tasks(
    config, encoder, search_model, tmp_path, monkeypatch
):
    tasks = {"test": config.shop.split("test")[0], "eval": config.eval_tasks[0], "train": config.train_tasks[0]}
    queries = {config.shop.tasks[task].instruction: [split] for split, task in tasks.items()}
    (tmp_path / "queries.json").write_text(json.dumps(queries))
    learnt = []
    loss = SearchModel.loss
    monkeypatch.setattr(SearchModel, "loss", lambda model, *pairs: learnt.extend(pairs[1]) or loss(model, *pairs))
    trainer = imitation(config, encoder, search_model, queries=tmp_path / "queries.json")
    trainer.start(None, 0)
    trainer.update(0, np.random.default_rng(0))
    assert learnt == ["train"] * 4
    assert "Of 3 queries, 2 of test or eval goals are left out." in trainer.notices


def test_imitation_then_rl_then_a_run_that_needs_no_other_file(cli, encoder, search_model, tmp_path):
    quick = ("--max-turns", 6, "--eval-tasks", 8, "--updates", 2, "--tasks-per-update", 2, "--json")
    models = ("--policy", "paper", "--encoder", encoder, "--search-model", search_model)
    printed = cli("train", "imitation", *quick, *models, "--bfloat16", "--output", tmp_path / "first")
    assert "No image features were found" in printed.err
    rl = ("train", "rl", *quick, "--init", tmp_path / "first", "--output", tmp_path / "second")
    best = json.loads(cli(*rl).out)["best"]
    run = ("run", "--split", "eval", "--max-tasks", 8, "--max-turns", 6, "--concurrency", 3, "--json")
    result = json.loads(cli(*run, "--agent", tmp_path / "second", "--output", tmp_path / "run").out)
    assert result["average_reward"] == pytest.approx(best["eval_score"])
    assert np.mean([len(taken) for taken in actions(RunFolder(tmp_path / "run")).values()]) == best["eval_turns"]

    checkpoint = read_checkpoint(tmp_path / "second")
    assert [settings["method"] for settings in checkpoint.trainings] == ["imitation", "rl"]
    assert checkpoint_agent(tmp_path / "first").policy.bfloat16
    with pytest.raises(UsageError, match="search_candidates was 10, not 1"):
        cli(*rl, "--resume", "--search-candidates", 1)
    with pytest.raises(UsageError, match="--init and --encoder both name"):
        cli(*rl, "--encoder", encoder)
    del checkpoint.weights["choice.attn.dot_scale"]
    write_checkpoint(tmp_path / POLICY_FILE, checkpoint)
    with pytest.raises(DataError, match=r"is damaged: it lacks choice\.attn\.dot_scale"):
        checkpoint_agent(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("rl", "--encoder", "any"), "--encoder is for --policy paper"),
        (("rl", "--choice-model", "any"), "or give --policy paper"),
        (("rl", "--policy", "paper", "--choice-model", "any", "--encoder", "any"), "both name the weights"),
        (("imitation", "--queries", "any"), "--queries is for --policy paper"),
        (("rl", "--policy", "paper", "--group-size", 2), "--group-size is for --policy features"),
        (("rl", "--policy", "paper", "--ray", "auto"), "--ray is for --policy features"),
        (("imitation", "--policy", "paper", "--teacher-share", "nan"), "must be from 0 to 1"),
        (("imitation", "--policy", "paper", "--teacher-share", 1, "--demonstrations", "any"), "Leave out --teacher"),
        (("imitation", "--policy", "paper", "--search-model", "none", "--queries", "any"), "Leave out --queries"),
        (("rl", "--policy", "paper", "--search-model", "none", "--search-candidates", 2), "Leave out --search-cand"),
    ],
)
def test_flags_that_do_not_fit_the_policy_are_refused(cli, tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        cli("train", *flags, "--output", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_model_of_the_wrong_kind_is_refused(cli, encoder, search_model, stored, tmp_path):
    train = ("train", "rl", "--policy", "paper", "--output", tmp_path / "out")
    with pytest.raises(DataError, match="is not an encoder"):
        cli(*train, "--encoder", search_model)
    with pytest.raises(DataError, match="cannot be loaded"):
        cli(*train, "--encoder", tmp_path)
    with pytest.raises(UsageError, match="--init holds another policy"):
        cli(*train, "--init", stored)


def test_an_encoder_that_would_have_random_layers_is_refused(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path, dirs_exist_ok=True)
    transformers.AutoConfig.from_pretrained(encoder, num_hidden_layers=2).save_pretrained(tmp_path)
    with pytest.raises(DataError, match=r"lacks encoder\.layer\.1\."):
        weights.new_choice_model(str(tmp_path), images=False)


def test_rl_starts_from_the_authors_imitation_weights(cli, state, tmp_path):
    torch.save(state, tmp_path / "model.pth")
    quick = ("--max-turns", 4, "--eval-tasks", 1, "--updates", 1, "--learning-rate", 1e-9)
    start = ("--policy", "paper", "--choice-model", tmp_path / "model.pth", "--search-model", "none")
    assert "--max-turns 4 --agent" in cli("train", "rl", *quick, *start, "--output", tmp_path / "rl").out
    trained = read_checkpoint(tmp_path / "rl").weights
    assert np.allclose(trained["choice.linear_1.weight"], state["linear_1.weight"].numpy())
    with pytest.raises(UsageError, match="There is no search model"):
        cli("train", "rl", "--init", tmp_path / "rl", "--search-candidates", 5, "--output", tmp_path / "more")
    with pytest.raises(DataError, match="Give it as --agent"):
        weights.authors_policy("paper-il", str(tmp_path / "rl" / POLICY_FILE), "none")
    with pytest.raises(DataError, match="Give it as --agent"):
        weights.authors_policy("paper-il", str(tmp_path / "rl"), "none")
    with pytest.raises(UsageError, match="is of the policy paper"):
        cli("train", "rl", "--resume", "--output", tmp_path / "rl")


@pytest.mark.parametrize("flag", ["--choice-model", "--encoder", "--search-model"])
@pytest.mark.parametrize("path", ["./lost", "lost.pth", "~/lost/model"])
def test_a_missing_path_is_not_taken_for_a_name_on_the_hub(cli, encoder, tmp_path, flag, path):
    others = ("--encoder", encoder) if flag == "--search-model" else ()
    with pytest.raises(DataError, match="There is no file or folder"):
        cli("train", "rl", "--policy", "paper", *others, flag, path, "--output", tmp_path / "out")


def test_a_training_says_when_its_weights_cannot_use_image_features(cli, state, image_features, tmp_path):
    image_features()
    torch.save({key: value for key, value in state.items() if not key.startswith("image_")}, tmp_path / "model.pth")
    quick = ("--max-turns", 3, "--eval-tasks", 1, "--updates", 1, "--search-model", "none", "--output", tmp_path / "rl")
    with pytest.warns(ShopfloorWarning, match="no layer for image features"):
        cli("train", "rl", "--policy", "paper", "--choice-model", tmp_path / "model.pth", *quick)
