"""Where the paper's policy comes from: pretrained models, the authors' weights, or a checkpoint. No code is loaded."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shopfloor.errors import DataError, require_extra
from shopfloor.training.checkpoint import POLICY_FILE, Arrays, Checkpoint
from shopfloor.training.paper_policy.choice_model import MARKERS, MOST_TOKENS, ChoiceModel
from shopfloor.training.paper_policy.loading import describe_misfit, loading, name_or_path, quietly
from shopfloor.training.paper_policy.policy import PaperPolicy
from shopfloor.training.paper_policy.search_model import AUTHORS, SearchModel

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")
transformers = require_extra("transformers", "local")

ENCODER = "bert-base-uncased"
# As the name of a search model, this stands for none.
NO_SEARCH_MODEL = "none"

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "model.pth")
# A buffer that older versions of Transformers saved; and the pooler and the value head, which no action depends on.
_MAY_BE_LEFT_OVER = ("bert.embeddings.position_ids",)
_MAY_BE_MISSING = ("bert.pooler.", "linear_3.")
# In a checkpoint, the arrays with this prefix are the bytes of the models' configs and tokenizers.
_FILES = "files/"


class AuthorsAgent(NamedTuple):
    """One of the paper's agents: its weights' name on the Hub, and how the code that tested it read a page."""

    repository: str
    # The RL code adds the four markers to its tokenizer as one token, so it reads each of them as ordinary text.
    has_markers: bool
    candidate_tokens: int
    search_candidates: int


AUTHORS_AGENTS = {
    "paper-il": AuthorsAgent("webshop/il-choice-bert-image_0", True, MOST_TOKENS, 1),
    "paper-il-rl": AuthorsAgent("webshop/il-rl-choice-bert-image_1", False, 64, 10),
}


def load_search_model(name: str) -> SearchModel | None:
    """The search model of this name or folder, or None for `none`."""
    return None if name == NO_SEARCH_MODEL else SearchModel.load(name)


def new_choice_model(encoder: str, *, images: bool) -> ChoiceModel:
    """A pretrained encoder, from the Hub or a folder, under new layers. They are drawn from torch's generator."""
    with loading(f"The encoder {encoder}"):
        name = name_or_path(encoder)
        network, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, weights_only=True, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if network.config.is_encoder_decoder or tokenizer.pad_token_id is None:
        raise DataError(f"{encoder} is not an encoder of text. Give --encoder a model like {ENCODER}.")
    # A pretrained model may have further heads, and may lack the pooler, which is not used.
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise DataError(
            f"The encoder {encoder} lacks {min(missing)}. Check that its weights belong to its config.json."
        )
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise DataError(f"The encoder {encoder} has no tokenizer. Save its tokenizer beside it.")
    tokenizer.add_tokens(list(MARKERS), special_tokens=True)
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    return ChoiceModel(network, tokenizer, images=images).eval()


def authors_policy(kind: str, choice_model: str | None = None, search_model: str | None = None) -> PaperPolicy:
    """One of the `AUTHORS_AGENTS`, on the CPU. A model that is not named is the authors' own, from the Hub."""
    agent = AUTHORS_AGENTS[kind]
    choice = authors_choice_model(agent, choice_model or agent.repository)
    return PaperPolicy(choice, load_search_model(search_model or AUTHORS), agent.search_candidates)


def authors_choice_model(agent: AuthorsAgent, source: str) -> ChoiceModel:
    """The choice model in a state dict of the authors' class: a file, a folder, or a repository on the Hub."""
    what = f"The choice model {source}"
    with loading(what):
        state = _read_state_dict(_weights_file(source))
    if any(key.startswith(_FILES) for key in state):
        raise DataError(f"{source} is a checkpoint of `shopfloor train`. Give it as --agent, or as --init.")
    with loading(f"{ENCODER}, which the authors' choice model is built on,"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
        config = transformers.AutoConfig.from_pretrained(ENCODER, vocab_size=len(tokenizer) + len(MARKERS))
    if agent.has_markers:
        tokenizer.add_tokens(list(MARKERS), special_tokens=True)
    # Parts that may be missing stay as they are drawn, and they count in the model's checksum.
    with seeded(0):
        encoder = transformers.AutoModel.from_config(config)
        images = "image_linear.weight" in state
        model = ChoiceModel(encoder, tokenizer, images=images, candidate_tokens=agent.candidate_tokens)
    own = model.state_dict()
    state = {key: tensor for key, tensor in state.items() if key not in _MAY_BE_LEFT_OVER}
    state = {key: tensor for key, tensor in own.items() if key.startswith(_MAY_BE_MISSING)} | state
    if fault := _misfit(own, state):
        raise DataError(f"{what} {fault}. Give a state dict of the authors' BertModelForWebshop.")
    model.load_state_dict(state)
    return model.eval()


def stored_tensors(policy: PaperPolicy) -> dict[str, torch.Tensor]:
    """The networks' weights by name. Weights that are tied have only the first of their names."""
    first_names: dict[int, tuple[str, torch.Tensor]] = {}
    for name, tensor in policy.networks.state_dict(keep_vars=True).items():
        first_names.setdefault(id(tensor), (name, tensor))
    return dict(first_names.values())


def arrays_of(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    """The tensors as arrays. On a CPU they share their memory."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def model_files(policy: PaperPolicy) -> Arrays:
    """The configs and the tokenizers, as arrays of bytes. With them a checkpoint needs no other file."""
    parts = {"choice": [policy.choice_model.bert.config, policy.choice_model.tokenizer]}
    if search := policy.search_model:
        parts["search"] = [search.network.config, search.network.generation_config, search.tokenizer]
    with tempfile.TemporaryDirectory() as name, quietly():
        folder = Path(name)
        for model, savable in parts.items():
            for part in savable:
                part.save_pretrained(folder / model)
        return {
            f"{_FILES}{path.parent.name}/{path.name}": np.frombuffer(path.read_bytes(), np.uint8)
            for path in folder.glob("*/*")
            if path.is_file()
        }


def files_in(checkpoint: Checkpoint) -> Arrays:
    """What `model_files` gave for a checkpoint."""
    return {name: array for name, array in checkpoint.weights.items() if name.startswith(_FILES)}


def policy_settings(policy: PaperPolicy) -> dict[str, Any]:
    """What a checkpoint holds of a policy beside its arrays."""
    return {"images": policy.reads_images, "search_candidates": policy.search_candidates, "bfloat16": policy.bfloat16}


def policy_of_checkpoint(checkpoint: Checkpoint) -> PaperPolicy:
    """The policy that a checkpoint holds, on the CPU."""
    files = files_in(checkpoint)
    with tempfile.TemporaryDirectory() as name, loading(f"The checkpoint {checkpoint.path}"), seeded(0):
        for key, content in files.items():
            # Only the last part of a stored name is used, so that nothing is written outside the folder.
            path = Path(name, "search" if key.startswith(f"{_FILES}search/") else "choice", Path(key).name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.tobytes())
        policy = _untrained_policy(Path(name), checkpoint.policy["paper"])
    own = stored_tensors(policy)
    state = {key: torch.from_numpy(array) for key, array in checkpoint.weights.items() if key not in files}
    if fault := _misfit(own, state):
        raise checkpoint.damaged(f"it {fault}")
    with torch.no_grad():
        for key, tensor in own.items():
            tensor.copy_(state[key])
    policy.networks.eval()
    return policy


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """A block in which torch draws from this seed. Afterwards the CPU's generator is as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def _untrained_policy(folder: Path, settings: Mapping[str, Any]) -> PaperPolicy:
    choice_model = ChoiceModel(*_untrained(transformers.AutoModel, folder / "choice"), images=settings["images"])
    search_model = None
    if (folder / "search").is_dir():
        search_model = SearchModel(*_untrained(transformers.AutoModelForSeq2SeqLM, folder / "search"))
        search_model.network.generation_config = transformers.GenerationConfig.from_pretrained(folder / "search")
    return PaperPolicy(choice_model, search_model, settings["search_candidates"], settings["bfloat16"])


def _untrained(family: Any, folder: Path) -> tuple[Any, Any]:
    """The network that a folder's config describes, and its tokenizer."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return family.from_config(config, dtype=torch.float32, trust_remote_code=False), tokenizer


def _weights_file(source: str) -> Path:
    source = name_or_path(source)
    # A training's policy is found only so that it can be refused with the right advice.
    for path in (Path(source), Path(source, POLICY_FILE)):
        if path.is_file():
            return path
    for name in _WEIGHT_FILES:
        found = transformers.utils.cached_file(source, name, _raise_exceptions_for_missing_entries=False)
        if found:
            return Path(found)
    raise FileNotFoundError(f"none of {', '.join(_WEIGHT_FILES)} could be had")


def _read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    if path.suffix == ".safetensors":
        state = require_extra("safetensors.torch", "local").load_file(path)
    else:
        state = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(state, dict) or not all(isinstance(key, str) and torch.is_tensor(state[key]) for key in state):
        raise ValueError("it is not a state dict")
    return state


def _misfit(own: Mapping[str, torch.Tensor], given: Mapping[str, torch.Tensor]) -> str | None:
    """How the given weights fail to be those of a network, in words."""
    shared = own.keys() & given.keys()
    return describe_misfit(
        missing=own.keys() - shared,
        unknown=given.keys() - shared,
        misshapen={key for key in shared if own[key].shape != given[key].shape},
        not_finite={key for key in shared if not given[key].isfinite().all()},
    )
