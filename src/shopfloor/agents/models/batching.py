"""Generation for many requests to one Transformers model: the prefix cache, the batch, and the queue before them.

Transformers' own continuous batching has no seed, stopping criteria or `generate` arguments for each request. So
`generate` prepares each request's logits processors and stopping criteria, and the requests share forward passes.
"""

from __future__ import annotations

import math
import threading
import traceback
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shopfloor.agents.clock import Clock
from shopfloor.errors import require_extra

if TYPE_CHECKING:
    import torch
    import transformers
else:
    torch = require_extra("torch", "local")
    transformers = require_extra("transformers", "local")

# The keys and values of each layer, shaped (rows, heads, tokens, width).
KeyValues = list[tuple[torch.Tensor, torch.Tensor]]

_MAX_ROWS = 32
# The prefix cache and the batch may each take this, or half the size of the weights if that is more.
_MIN_CACHE_BYTES = 2 * 2**30
# These arguments of `generate` only decide which token is chosen, and when a reply ends.
_BATCHABLE_OPTIONS = {
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p"),
    *("repetition_penalty", "no_repeat_ngram_size", "bad_words_ids", "suppress_tokens", "sequence_bias"),
    *("max_new_tokens", "min_new_tokens", "eos_token_id", "stopping_criteria"),
}


@dataclass(eq=False)
class GenerationRequest:
    """A prompt to continue. `options` are arguments of `generate`, and `answer` receives the new tokens."""

    prompt: torch.Tensor
    options: dict[str, Any]
    seed: int | None
    clock: Clock
    answer: Future[torch.Tensor] = field(default_factory=Future)
    # Whether it was answered in full, and not stopped by its caller or its clock.
    is_whole: bool = False
    _is_cancelled: bool = False

    def cancel(self) -> None:
        """Leave the queue, or stop after the next token."""
        self._is_cancelled = True
        self.answer.cancel()

    def finish(self, tokens: torch.Tensor) -> None:
        """Answer it with what follows the prompt in these tokens."""
        self.is_whole = not self._must_stop()
        self.answer.set_result(tokens[len(self.prompt) :].cpu())

    def generate(self, network: Any, **more: Any) -> Any:
        """Call the network's `generate` with this request."""
        prompt = self.prompt.to(network.device)[None]
        criteria = [*self.options.get("stopping_criteria", ()), self._must_stop]
        options = self.options | {"stopping_criteria": criteria}
        return network.generate(input_ids=prompt, attention_mask=torch.ones_like(prompt), **options, **more)

    def _must_stop(self, *_: object) -> bool:
        return self._is_cancelled or not self.clock.runs_out_in


class PrefixCache:
    """The keys and values of recent prompts. When they exceed `max_bytes`, the oldest are dropped."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: list[tuple[torch.Tensor, KeyValues]] = []

    def find(self, prompt: torch.Tensor) -> Any:
        """A new `DynamicCache` with the longest known start of a prompt, but never its last token."""
        known = [(_shared_length(tokens, prompt[:-1]), layers) for tokens, layers in self._entries]
        length, layers = max(known, key=lambda each: each[0], default=(0, []))
        if not length:
            return transformers.DynamicCache()
        return _dynamic_cache((keys[:, :, :length], values[:, :, :length]) for keys, values in layers)

    def add(self, prompt: torch.Tensor, layers: KeyValues) -> None:
        """Keep a prompt, in place of the prompts that it begins with."""
        self._entries = [each for each in self._entries if _shared_length(each[0], prompt) < len(each[0])]
        self._entries.append((prompt, layers))
        while self.size > self._max_bytes:
            del self._entries[0]

    def clear(self) -> None:
        """Drop all prompts."""
        self._entries.clear()

    @property
    def size(self) -> int:
        """The bytes that the keys and values take."""
        return sum(_size(layers) for _, layers in self._entries)


class _Row:
    """One request in a batch, with what `generate` has prepared for it."""

    def __init__(self, request: GenerationRequest, network: Any) -> None:
        self.request = request
        # Its keys and values, until a batch takes them over.
        self.layers: KeyValues = []
        request.generate(network, custom_generate=self._keep_prepared)
        self._random = None
        if request.seed is not None:
            self._random = torch.Generator(network.device).manual_seed(request.seed)

    def _keep_prepared(
        self, network: Any, input_ids: Any, logits_processor: Any, stopping_criteria: Any, **prepared: Any
    ) -> None:
        """`generate` calls this in place of its own loop."""
        self.tokens = input_ids
        self._processors = logits_processor
        self._criteria = stopping_criteria
        self._samples = prepared["generation_config"].do_sample
        self.forward_options = {"logits_to_keep": 1} if "logits_to_keep" in prepared else {}
        self.is_batchable = _is_batchable(network, prepared)

    @property
    def cached(self) -> int:
        """How many of its tokens have keys and values: all but the newest."""
        return int(self.tokens.shape[1]) - 1

    def advance(self, logits: torch.Tensor) -> None:
        """Choose the next token as `generate` does, and answer the request if that ends the reply."""
        try:
            scores = self._processors(self.tokens, logits[None].to(torch.float32, copy=True))
            if self._samples:
                token = torch.multinomial(scores.softmax(-1), 1, generator=self._random)
            else:
                token = scores.argmax(-1, keepdim=True)
            self.tokens = torch.cat([self.tokens, token], dim=1)
            if self._criteria(self.tokens, None).item():
                self.request.finish(self.tokens[0])
        except Exception as error:
            self.request.answer.set_exception(error)


class _Batch:
    """The rows that share each forward pass. Shorter rows are padded on the left."""

    def __init__(self, network: Any) -> None:
        self.rows: list[_Row] = []
        self._network = network
        self._cache: Any = None
        self._rows_in_cache: list[_Row] = []

    def step(self) -> None:
        """Add one token to each row, and drop the rows that have ended."""
        if self.rows != self._rows_in_cache:
            self._regroup()
        device = self._network.device
        positions = torch.tensor([[row.cached] for row in self.rows], device=device)
        width = self._cache.get_seq_length()
        logits = self._network(
            input_ids=torch.cat([row.tokens[:, -1:] for row in self.rows]),
            attention_mask=(torch.arange(width + 1, device=device) >= width - positions).long(),
            position_ids=positions,
            cache=self._cache,
            use_cache=True,
        ).logits
        for row, own in zip(self.rows, logits, strict=True):
            row.advance(own[-1])
        self.rows = [row for row in self.rows if not row.request.answer.done()]
        if not self.rows:
            self.clear()

    def clear(self) -> None:
        """Drop all rows, and free their memory."""
        self.rows = []
        self._rows_in_cache = []
        self._cache = None

    def _regroup(self) -> None:
        for place, row in enumerate(self._rows_in_cache):
            own = (slice(place, place + 1), slice(None), slice(-row.cached, None))
            row.layers = [(keys[own], values[own]) for keys, values in _layers_of(self._cache)]
        layers = zip(*(row.layers for row in self.rows), strict=True)
        self._cache = _dynamic_cache(map(_padded, zip(*layer, strict=True)) for layer in layers)
        for row in [*self._rows_in_cache, *self.rows]:
            row.layers = []
        self._rows_in_cache = list(self.rows)


class BatchScheduler:
    """The queue of a model's requests. One thread answers them, and a request joins the batch between two tokens."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._max_bytes = max(_MIN_CACHE_BYTES, network.get_memory_footprint() // 2)
        self._max_rows = _MAX_ROWS
        self._token_bytes = 0
        self._prefixes = PrefixCache(self._max_bytes)
        self._batch = _Batch(network)
        self._recent_greedy: list[GenerationRequest] = []
        self._worker = ThreadPoolExecutor(1, "shopfloor-model")
        # The lock guards the three fields below it.
        self._lock = threading.Lock()
        self._waiting: deque[GenerationRequest] = deque()
        self._served_clock: Clock | None = None
        self._pauses: dict[Clock, ExitStack] = {}

    def submit(self, request: GenerationRequest) -> None:
        """Put a request in the queue. Its clock is paused while it waits for other episodes."""
        with self._lock:
            self._waiting.append(request)
        request.answer.add_done_callback(lambda _: self._update_pauses())
        self._update_pauses()
        self._worker.submit(self._work)

    def _update_pauses(self) -> None:
        with self._lock:
            clocks = {each.clock for each in self._waiting if not each.answer.done()} - {self._served_clock}
            for clock in self._pauses.keys() - clocks:
                self._pauses.pop(clock).close()
            for clock in clocks - self._pauses.keys():
                self._pauses[clock] = ExitStack()
                self._pauses[clock].enter_context(clock.paused())

    def _work(self) -> None:
        with torch.no_grad():
            while self._waiting or self._batch.rows:
                for _ in range(len(self._waiting)):
                    if self._has_room(self._waiting[0]):
                        self._serve_next()
                if self._batch.rows:
                    self._step(self._batch)

    def _has_room(self, request: GenerationRequest) -> bool:
        lengths = [len(request.prompt), *(row.cached for row in self._batch.rows)]
        size = len(lengths) * max(lengths) * self._token_bytes
        return len(lengths) == 1 or (len(lengths) <= self._max_rows and size <= self._max_bytes)

    def _serve_next(self) -> None:
        with self._lock:
            request = self._waiting.popleft()
            self._served_clock = request.clock
        self._update_pauses()
        if request.answer.set_running_or_notify_cancel() and not self._answer_if_repeated(request):
            self._start(request)
        with self._lock:
            self._served_clock = None
        self._update_pauses()

    def _answer_if_repeated(self, request: GenerationRequest) -> bool:
        """Answer a greedy request as before. Under a template, a model that is stuck gets one prompt in every turn."""
        if request.options.get("do_sample") is not False:
            return False
        recent = [each for each in self._recent_greedy[-_MAX_ROWS:] if each.is_whole or not each.answer.done()]
        self._recent_greedy = [*recent, request]
        for each in recent:
            if each.is_whole and each.options == request.options and torch.equal(each.prompt, request.prompt):
                request.finish(torch.cat([request.prompt, each.answer.result()]))
                return True
        return False

    def _start(self, request: GenerationRequest) -> None:
        row = None
        try:
            row = self._prefill(request)
        except Exception as error:
            self._recover(error, self._batch)
        if row is None:
            self._generate_alone(request)
            return
        if request.answer.done():
            return
        if request.clock.runs_out_in == math.inf:
            self._batch.rows.append(row)
        else:
            # In a shared batch, the work for other episodes would use up this one's time.
            own = _Batch(self._network)
            own.rows.append(row)
            while own.rows:
                self._step(own)

    def _prefill(self, request: GenerationRequest) -> _Row | None:
        """A row with its first token, or None if the request cannot be in a batch."""
        if not request.options.keys() <= _BATCHABLE_OPTIONS:
            return None
        row = _Row(request, self._network)
        if not row.is_batchable:
            return None
        cache = self._prefixes.find(request.prompt)
        new_tokens = row.tokens[:, cache.get_seq_length() :]
        logits = self._network(input_ids=new_tokens, cache=cache, use_cache=True, **row.forward_options).logits
        row.layers = _layers_of(cache)
        self._token_bytes = _size(row.layers) // len(request.prompt)
        self._prefixes.add(request.prompt, row.layers)
        row.advance(logits[0, -1])
        return row

    def _step(self, batch: _Batch) -> None:
        try:
            batch.step()
        except Exception as error:
            self._recover(error, batch, is_shared=True)

    def _recover(self, error: Exception, batch: _Batch, *, is_shared: bool = False) -> None:
        """Answer a batch's requests one by one, if it has failed or is in the way. Each then gets its own error."""
        # The frames of the failed pass still refer to its tensors.
        traceback.clear_frames(error.__traceback__)
        if not (is_shared or is_out_of_memory(error)):
            return
        requests = [row.request for row in batch.rows if not row.request.answer.done()]
        batch.clear()
        self._prefixes.clear()
        if len(requests) > 1:
            self._max_rows = len(requests) // 2
        for request in requests:
            self._generate_alone(request)

    def _generate_alone(self, request: GenerationRequest) -> None:
        try:
            with torch.random.fork_rng(enabled=request.seed is not None):
                if request.seed is not None:
                    torch.manual_seed(request.seed)
                tokens = request.generate(self._network)[0]
            # Only now is the random state restored, which the caller may go on to use.
            request.finish(tokens)
        except Exception as error:
            request.answer.set_exception(error)


def is_out_of_memory(error: Exception) -> bool:
    """Whether an error says that a GPU is full. Apple's GPU raises a plain `RuntimeError`."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def _is_batchable(network: Any, prepared: dict[str, Any]) -> bool:
    """Whether cutting and padding the cache leaves a reply the same, by what `generate` has prepared for it."""
    cache = prepared.get("cache")
    # A sliding window or a recurrent state has forgotten the earlier tokens. Both are other classes of layer.
    layer_classes = {type(layer) for layer in cache.layers} if type(cache) is transformers.DynamicCache else set()
    positions = prepared.get("position_ids")
    # These encode a position differently once the longest row passes some length.
    rope = str(getattr(network.config.get_text_config(), "rope_parameters", None))
    return (
        layer_classes == {transformers.DynamicLayer}
        and positions is not None
        and positions.ndim == 2
        and "longrope" not in rope
        and "dynamic" not in rope
        and prepared["generation_config"].get_generation_mode() in ("greedy_search", "sample")
    )


def _shared_length(first: torch.Tensor, second: torch.Tensor) -> int:
    length = min(len(first), len(second))
    return int((first[:length] == second[:length]).cumprod(0).sum())


def _padded(rows: Iterable[torch.Tensor]) -> torch.Tensor:
    rows = list(rows)
    width = max(row.shape[2] for row in rows)
    return torch.cat([torch.nn.functional.pad(row, (0, 0, width - row.shape[2], 0)) for row in rows])


def _dynamic_cache(layers: Iterable[Iterable[torch.Tensor]]) -> Any:
    return transformers.DynamicCache(tuple(layer) for layer in layers)


def _layers_of(cache: Any) -> KeyValues:
    return [(layer.keys, layer.values) for layer in cache.layers]


def _size(layers: KeyValues) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in layers)
