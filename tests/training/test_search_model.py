import gzip
import json
import shutil
from collections import Counter

import pytest

from tests.support import needs, shared

torch = needs("torch")
transformers = needs("transformers")

from shopfloor.errors import DataError  # noqa: E402
from shopfloor.suites.classic.held_out import held_out_split  # noqa: E402
from shopfloor.training.paper_policy import search_model  # noqa: E402
from shopfloor.training.paper_policy.search_data import SearchExample, for_training, people_queries  # noqa: E402
from shopfloor.training.paper_policy.search_model import SearchModel  # noqa: E402

INSTRUCTIONS = ['Find me a "red" mug, and price lower than 20.00 dollars', "i'd like some blue socks for the winter"]
QUERIES = ["Red mug", "blue socks"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny BART with random weights, which reads letters."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *"abcdefghijklmnopqrstuvwxyz"]
    tokenizer = transformers.RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.BartConfig(
        vocab_size=len(tokens),
        d_model=32,
        max_position_embeddings=24,
        dropout=0.0,
        **{f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()},
    )
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("bart")
    SearchModel(transformers.BartForConditionalGeneration(config), tokenizer).save(path)
    return path


def pickled(folder, target, change):
    """The folder as the authors' is laid out: a config and a pickled state dict, with no tokenizer."""
    target.mkdir()
    shutil.copy(folder / "config.json", target)
    weights = SearchModel.load(folder).network.state_dict()
    change(weights)
    torch.save(weights, target / "pytorch_model.bin")
    return target


def test_it_learns_queries_and_keeps_them_when_saved(folder, tmp_path):
    model = SearchModel.load(folder)
    optimizer = torch.optim.Adam(model.network.parameters(), 5e-3)
    model.network.train()
    for _ in range(80):
        optimizer.zero_grad()
        model.loss(INSTRUCTIONS, QUERIES).backward()
        optimizer.step()
    beams = model.queries(INSTRUCTIONS, 3)
    assert model.network.training
    assert [len(each) for each in beams] == [3, 3]
    assert [each[0] for each in beams] == ["red mug", "blue socks"]
    model.save(tmp_path)
    assert SearchModel.load(tmp_path).queries(INSTRUCTIONS * 9, 3) == beams * 9
    assert model.queries([], 3) == []


def test_case_quotation_marks_and_the_price_do_not_reach_the_network(folder):
    model = SearchModel.load(folder)
    plain = model.loss(["its a mug"], ["a mug"])
    assert model.loss(['It\'s a "Mug", and price lower than 20.00 dollars'], [' A "mug"']) == plain
    assert model.loss(["its a jug"], ["a mug"]) != plain
    assert model.loss(["mug \ud800" * 50], ["\ud800"]).isfinite()


def test_a_folder_without_a_tokenizer_gets_that_of_bart(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(search_model, "PRETRAINED", str(folder))
    bare = SearchModel.load(pickled(folder, tmp_path / "bare", lambda weights: None))
    assert bare.loss(INSTRUCTIONS, QUERIES) == SearchModel.load(folder).loss(INSTRUCTIONS, QUERIES)


class Code:
    def __reduce__(self):
        return print, ("the code ran",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("model.encoder.layers.0.fc1.bias"), "lacks model.encoder.layers.0.fc1.bias"),
        (lambda weights: weights.update(extra=torch.zeros(1)), "has the unknown extra"),
        (lambda weights: weights.update({"model.encoder.layers.0.fc1.bias": torch.zeros(1)}), "another shape for"),
        (lambda weights: weights.update(extra=Code()), "could run code"),
    ],
)
def test_weights_that_are_not_exactly_the_networks_are_refused(folder, tmp_path, monkeypatch, capsys, change, message):
    monkeypatch.setattr(search_model, "PRETRAINED", str(folder))
    with pytest.raises(DataError, match=message):
        SearchModel.load(pickled(folder, tmp_path / "bad", change))
    assert "the code ran" not in capsys.readouterr().out


def test_a_folder_that_is_empty_or_cut_off_is_refused(folder, tmp_path):
    with pytest.raises(DataError, match="cannot be loaded"):
        SearchModel.load(tmp_path)
    shutil.copytree(folder, tmp_path / "cut")
    (tmp_path / "cut/model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:1000])
    with pytest.raises(DataError, match="cannot be loaded"):
        SearchModel.load(tmp_path / "cut")


def test_every_query_of_the_file_is_an_example(tmp_path):
    path = tmp_path / "goal_query_map.json"
    path.write_text(json.dumps({"a red mug": ["red mug", " ", "mug"], "socks": []}))
    assert people_queries(path) == [SearchExample("a red mug", "red mug"), SearchExample("a red mug", "mug")]


@pytest.mark.parametrize("text", ["", "{}", '["a mug"]', '{"a mug": "mug"}', '{"a mug": ["mu', "[" * 100_000])
def test_another_file_is_refused(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(DataError, match=r"Give baseline_models/data/goal_query_map\.json"):
        people_queries(tmp_path / "other.json")


def test_training_sees_no_test_or_eval_goal_without_any_pack():
    with gzip.open(shared("webshop/data/items_human_ins.json.gz")) as file:
        requests = [request for listed in json.load(file).values() for request in listed]
    instructions = [request["instruction"] for request in requests if request["instruction_attributes"]]
    splits = Counter(map(held_out_split, instructions))
    # Counted in the authors' human_goals.json. Some of the 500 and the 1,000 instructions are those of later goals too.
    assert splits == {"test": 541, "eval": 1082, None: 10464}
    examples = [SearchExample(f"{each.strip('.')}, and price lower than 30.00 dollars", "q") for each in instructions]
    kept = for_training(examples)
    assert len(kept) == splits[None]
    assert for_training(kept[:2], held_out=[kept[0].instruction.upper().replace("30.00", "40.00")]) == kept[1:2]
