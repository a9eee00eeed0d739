"""A real Transformers model: one with random weights made here, or with SHOPFLOOR_TESTS_SLOW=1 a trained one."""

import os
import shutil

import pytest

from shopfloor.agents import AgentError, SamplingParams, SetupError, TransformersBackend
from shopfloor.agents.clock import Clock
from tests.evaluation.runs import play
from tests.support import needs

HELLO = [{"role": "user", "content": "red mug"}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch, transformers, tokenizers = needs("torch"), needs("transformers"), needs("tokenizers")
    folder, words = tmp_path_factory.mktemp("model"), ["?", "red", "mug", "search[mug]", "click[search]"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=template).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=len(words), max_position_embeddings=900, eos_token_id=None, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


def test_a_seed_decides_the_sample(model):
    backend = TransformersBackend(model)
    first, same, other = (backend.complete(HELLO, SamplingParams(1.0, 12, seed=seed)) for seed in (1, 1, 2))
    assert first == same != other
    assert (first.completion_tokens, first.finish_reason) == (12, "length")


def test_with_no_temperature_a_model_samples_as_its_own_settings_say(model, tmp_path):
    sampling = shutil.copytree(model, tmp_path / "sampling")
    needs("transformers").GenerationConfig(do_sample=True).save_pretrained(sampling)
    for folder, different in ((model, 1), (sampling, 2)):
        backend = TransformersBackend(str(folder))
        replies = {backend.complete(HELLO, SamplingParams(max_tokens=12, seed=seed)).text for seed in (1, 1, 2)}
        assert len(replies) == different


def test_a_greedy_request_that_is_repeated_is_computed_once(model):
    backend = TransformersBackend(model)
    passes = []
    backend._scheduler._network.register_forward_hook(lambda *_: passes.append(1))
    first, again = (backend.complete(HELLO, SamplingParams(0, 6)) for _ in range(2))
    assert (again, len(passes)) == (first, 6)
    assert backend.complete(HELLO, SamplingParams(0, 4)).completion_tokens == 4
    backend.complete(HELLO * 2, SamplingParams(0, 4))
    assert len(passes) == 6 + 4 + 4


def test_a_reply_that_was_stopped_is_not_given_again(model):
    backend = TransformersBackend(model)
    with Clock(0).as_current():
        assert backend.complete(HELLO, SamplingParams(0, 6)).completion_tokens == 1
    assert backend.complete(HELLO, SamplingParams(0, 6)).completion_tokens == 6


def test_a_model_that_never_ends_a_reply_stops_the_run(tmp_path, model):
    with pytest.raises(SetupError, match=r"Every reply is cut off.*--max-tokens"):
        play(tmp_path, model=model, provider="local", max_turns=2, max_tokens=6)


def test_what_a_model_cannot_do_is_named(tmp_path, model):
    backend = TransformersBackend(model)
    with pytest.raises(AgentError, match="--history"):
        backend.complete(HELLO * 500, SamplingParams())
    with pytest.raises(SetupError, match="no tool calls"):
        backend.complete(HELLO, SamplingParams(), [{"type": "function"}])
    with pytest.raises(SetupError, match="cannot be loaded"):
        TransformersBackend(str(tmp_path))


@pytest.mark.skipif(os.environ.get("SHOPFLOOR_TESTS_SLOW") != "1", reason="downloads a model of 270 MB")
def test_a_trained_model_answers(tmp_path):
    needs("transformers")
    options = {"provider": "local", "max_tasks": 1, "max_turns": 1}
    (episode,) = play(tmp_path, model="HuggingFaceTB/SmolLM2-135M-Instruct", **options).trajectories
    assert (episode.ended, episode.error) == ("turn_limit", None)
    assert episode.replies[0].text.strip()
