"""A local model's batch and prefix cache, checked against Transformers' `generate` on small random models."""

import asyncio
import random
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from shopfloor.agents import SamplingParams, SetupError, TransformersBackend
from shopfloor.agents import clock as clocks
from shopfloor.agents.models.calls import captured_calls
from shopfloor.errors import UsageError
from tests.evaluation.runs import play
from tests.support import needs

# Transformers reads a vocabulary for stop strings with the help of the word "abcdef".
WORDS = ["?", "end", *"abcdefghijklmnopqrstuv", "abcdef"]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "rope_theta": 100.0}
# Each model's type, its settings, and whether its requests can share a batch.
MODELS = {
    "plain": ("llama", {"num_key_value_heads": 1}, True),
    "learned positions": ("gpt2", {}, True),
    "sliding window": ("mistral", {"num_key_value_heads": 1, "sliding_window": 4}, False),
    "hybrid": ("lfm2", {"num_key_value_heads": 1, "layer_types": ["conv", "full_attention"]}, False),
    "long rope": ("llama", {"rope_parameters": LONG_ROPE | {"original_max_position_embeddings": 20}}, False),
}


class Model:
    """A saved random model, with a backend for it and the shapes of that backend's forward passes."""

    def __init__(self, folder, name="plain"):
        self.torch = needs("torch")
        transformers = needs("transformers")
        tokenizers = needs("tokenizers")
        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "?"))
        words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
        template = "{% for message in messages %}{{ message.content }} {% endfor %}"
        self.tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template)
        kind, settings, _ = MODELS[name]
        tokens = {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 1, "max_position_embeddings": 4000}
        # Large weights make a reply depend on every token of its prompt.
        config = transformers.AutoConfig.for_model(kind, initializer_range=0.5, **tokens, **SIZES, **settings)
        self.torch.manual_seed(0)
        self.network = transformers.AutoModelForCausalLM.from_config(config).eval()
        self.folder = str(folder)
        self.tokenizer.save_pretrained(folder)
        self.network.save_pretrained(folder)
        self.backend = TransformersBackend(self.folder, device="cpu")
        self.passes = []
        self.before_pass = lambda rows: None
        self.backend._scheduler._network.register_forward_pre_hook(self._note_pass, with_kwargs=True)

    def _note_pass(self, network, arguments, keywords):
        self.passes.append(tuple(keywords["input_ids"].shape))
        self.before_pass(self.passes[-1][0])

    @property
    def most_rows(self):
        return max(rows for rows, _ in self.passes)

    def ask(self, text, params):
        return self.backend.acomplete([{"role": "user", "content": text}], params)

    @contextmanager
    def held(self):
        """A block in which the model starts nothing, so that the requests of the block meet in the queue."""
        gate = threading.Event()
        self.backend._scheduler._worker.submit(gate.wait)
        try:
            yield
        finally:
            gate.set()

    def run_together(self, coroutines):
        async def run():
            with self.held():
                answers = asyncio.gather(*coroutines, return_exceptions=True)
                await asyncio.sleep(0)
            return await answers

        return asyncio.run(run())

    def ask_together(self, requests):
        return self.run_together([self.ask(*each) for each in requests])

    def expected(self, text, params):
        """The text and the token counts that plain `generate` gives."""
        prompt = self.tokenizer(text, return_tensors="pt")["input_ids"]
        options = {"do_sample": True, "temperature": params.temperature} if params.temperature else {}
        options["attention_mask"] = self.torch.ones_like(prompt)
        self.torch.manual_seed(params.seed or 0)
        tokens = self.network.generate(prompt, max_new_tokens=params.max_tokens, **options, **params.extra)
        new = tokens[0, prompt.shape[1] :]
        return self.tokenizer.decode(new), prompt.shape[1], len(new)

    def require_expected(self, requests, replies):
        found = [(each.text, each.prompt_tokens, each.completion_tokens) for each in replies]
        assert found == [self.expected(*each) for each in requests]


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path / "model")


def mixed_requests(count=8, seed=0):
    """Greedy and sampled requests of several lengths, which begin alike."""
    draw = random.Random(seed)
    requests = []
    for number in range(count):
        text = " ".join(["a b c", *draw.choices(WORDS[2:], k=draw.randint(1, 30))])
        extra = draw.choice([{}, {"repetition_penalty": 1.5}, {"min_new_tokens": 3}])
        requests.append((text, SamplingParams(number % 3 * 0.8, draw.randint(3, 12), seed=number, extra=extra)))
    return requests


def exactly(tokens, **more):
    return SamplingParams(0, tokens, extra={"min_new_tokens": tokens}, **more)


@pytest.mark.parametrize("name", MODELS)
def test_replies_are_those_of_generate_in_any_company(name, tmp_path):
    model = Model(tmp_path, name)
    requests = mixed_requests()
    for _ in range(2):
        replies = model.ask_together(requests)
        model.require_expected(requests, replies)
        requests = [(f"{text} {reply.text} d", params) for (text, params), reply in zip(requests, replies, strict=True)]
        requests.reverse()
    assert (model.most_rows > 1) == MODELS[name][2]


def test_requests_join_a_batch_as_others_leave_it(model):
    model.backend._scheduler._max_rows = 3
    requests = mixed_requests(24, seed=1)
    model.require_expected(requests, model.ask_together(requests))
    assert model.most_rows == 3


def test_only_the_new_part_of_a_prompt_is_encoded(model):
    requests = [(text, exactly(1)) for text in ("a b c d", "a b c d e f", "a b g", "a b c d e", "h")]
    model.require_expected(requests, model.ask_together(requests))
    assert [tokens for _, tokens in model.passes] == [4, 2, 1, 1, 1]


def test_other_arguments_of_generate_are_honoured(model):
    requests = [*mixed_requests(2), ("a b c", SamplingParams(0, 6, extra={"num_beams": 3}))]
    model.require_expected(requests, model.ask_together(requests))


def test_a_stop_string_ends_only_its_own_reply(model):
    whole = model.expected("a b", exactly(9))[0]
    stop = next(word for word in whole.split() if word in "abcdefghijklmnopqrstuv")
    stopped, other = model.ask_together([("a b", exactly(9, stop_sequences=[stop])), ("a b", exactly(9))])
    assert (stopped.text, stopped.finish_reason) == (whole.partition(stop)[0], "stop")
    assert stopped.completion_tokens < 9
    assert (other.text, other.finish_reason) == (whole, "length")


@pytest.mark.parametrize("extra", [{"no_such_argument": 1}, {"repetition_penalty": -1.0}, {"bad_words_ids": [[99]]}])
def test_an_error_belongs_to_its_request(model, extra):
    first, second = mixed_requests(2)
    before, error, after = model.ask_together([first, ("a", SamplingParams(0, 3, extra=extra)), second])
    assert isinstance(error, SetupError)
    assert "--extra-body" in str(error)
    model.require_expected([first, second], [before, after])


def test_a_batch_that_does_not_fit_is_answered_one_by_one_and_later_ones_are_smaller(model):
    def run_out(rows):
        if rows > most_rows:
            raise model.torch.OutOfMemoryError

    most_rows = 4
    model.before_pass = run_out
    requests = mixed_requests()
    for _ in range(2):
        model.passes.clear()
        model.require_expected(requests, model.ask_together(requests))
    assert 1 < model.most_rows <= 4
    most_rows = 0
    with pytest.raises(SetupError, match="ran out of memory"):
        asyncio.run(model.ask(*requests[1]))


def test_memory_is_bounded(tmp_path, monkeypatch):
    needs("transformers")
    # A token takes 128 bytes, so this is 100 tokens.
    monkeypatch.setattr("shopfloor.agents.models.batching._MIN_CACHE_BYTES", 12_800)
    model = Model(tmp_path)
    requests = [(f"{word} " * 30, exactly(3)) for word in WORDS[2:10]]
    model.require_expected(requests, model.ask_together(requests))
    assert model.most_rows == 3
    assert model.backend._scheduler._prefixes.size == 3 * 30 * 128


def test_cancelling_stops_only_that_request_and_counts_its_tokens(model):
    async def cancel_one():
        loop = asyncio.get_running_loop()

        async def cancel():
            doomed.cancel()
            for _ in range(3):
                await asyncio.sleep(0)

        model.before_pass = lambda rows: rows == 2 and asyncio.run_coroutine_threadsafe(cancel(), loop).result()
        with model.held():
            unstarted, doomed, kept = (asyncio.ensure_future(model.ask(text, exactly(9))) for text in "abc")
            await asyncio.sleep(0)
            unstarted.cancel()
            await asyncio.wait([unstarted])
        await asyncio.wait([doomed, kept])
        assert unstarted.cancelled()
        assert doomed.cancelled()
        return kept.result()

    with captured_calls() as log:
        model.require_expected([("c", exactly(9))], [asyncio.run(cancel_one())])
    assert [call.reply.completion_tokens for call in log.take()] == [2, 9]


def test_a_clock_counts_only_the_work_for_its_own_episode(model, monkeypatch):
    async def ask(clock, tokens):
        with clock.as_current():
            return await model.ask("a b", exactly(tokens))

    def take_a_second(rows):
        now[0] += 1

    now = [0]
    monkeypatch.setattr(clocks, "time", SimpleNamespace(monotonic=lambda: now[0]))
    model.before_pass = take_a_second
    twice = clocks.Clock(100)
    short = clocks.Clock(3)
    untimed = clocks.Clock(1, times_models=False)
    readings = []
    scheduler = model.backend._scheduler
    submit = scheduler.submit

    def submit_and_read(request):
        request.answer.add_done_callback(lambda _: readings.append(request.clock.used))
        submit(request)

    monkeypatch.setattr(scheduler, "submit", submit_and_read)
    replies = model.run_together([ask(untimed, 9), ask(twice, 4), ask(short, 9), ask(twice, 5)])
    assert [each.completion_tokens for each in replies] == [9, 4, 3, 5]
    assert readings == [4, 3, 9, 0]


def test_a_run_is_the_same_at_any_concurrency(model, tmp_path):
    options = {"model": model.folder, "provider": "local", "device": "cpu", "temperature": 1.5, "max_turns": 2}
    one, many = (play(tmp_path / str(count), concurrency=count, **options).trajectories for count in (1, 3))
    assert {each.task: each.replies for each in one} == {each.task: each.replies for each in many}
    assert [len(each.replies) for each in many] == [2, 2, 2]
    with pytest.raises(UsageError, match="--device abacus cannot be used"):
        play(tmp_path / "other", **options | {"device": "abacus"})
