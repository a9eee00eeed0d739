"""The model calls that an agent makes. Each goes to the log of its context, which follows tasks and thread pools."""

from __future__ import annotations

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

from shopfloor.agents.clock import current_clock
from shopfloor.agents.models.backend import Message, Reply, SamplingParams, Tool, ToolCall, stated_cost, token_count
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import without_known_secrets


class ModelCall(NamedTuple):
    """One request to a model, with its reply. The messages and tools are in OpenAI's format."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    reply: Reply
    model: str | None = None
    seed: int | None = None
    #: Whether no action could come of it: its turn was interrupted, or a resumed run showed the agent that turn again.
    discarded: bool = False

    @property
    def request(self) -> str:
        """The messages and tools, as JSON text."""
        return json.dumps([self.messages, self.tools], ensure_ascii=False)


class CallLog:
    """The calls that were made in one block of `captured_calls`. Any thread may add to it.

    With a `seed`, a call through a built-in backend that has no seed of its own gets one, and no two get the same.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._seed = seed
        self._lock = threading.Lock()
        self._begun = 0
        self._calls: dict[int, ModelCall] = {}
        self._repeats: Counter[str] = Counter()
        self._known: list[ModelCall] = []
        # The calls that reached no log while this one was open. They may have been this block's, or another's.
        self.strays = 0

    def take(self) -> list[ModelCall]:
        """Remove and give the calls that have been answered, in the order in which they began."""
        if not self._calls:
            return []
        with self._lock:
            calls = [self._calls[number] for number in sorted(self._calls)]
            self._calls.clear()
        return calls

    def begin_turn(self, seed: int | None, known: Iterable[ModelCall] = ()) -> None:
        """Seed the next calls with `seed`. One that repeats a `known` call gets its reply, and asks no model."""
        with self._lock:
            self._seed = seed
            self._repeats.clear()
            self._known = list(known)

    def begin(self, call: ModelCall, *, may_seed: bool) -> tuple[int, ModelCall]:
        """A new call's number, and the call with its seed."""
        with self._lock:
            self._begun += 1
            if may_seed and self._seed is not None:
                # By the request and not by the number, since threads begin in any order.
                request = call.request
                self._repeats[request] += 1
                source = json.dumps([self._seed, request, self._repeats[request]])
                call = call._replace(seed=int.from_bytes(hashlib.sha256(source.encode()).digest()[:4], "big"))
            return self._begun, call

    def known_reply(self, call: ModelCall) -> Reply | None:
        """The reply of a known call that asked the same. Each is given once."""
        with self._lock:
            for place, known in enumerate(self._known):
                if known._replace(reply=call.reply) == call:
                    return self._known.pop(place).reply
        return None

    def add(self, number: int, call: ModelCall) -> None:
        """Keep a call that has been answered."""
        with self._lock:
            self._calls[number] = call


_current: ContextVar[CallLog | None] = ContextVar("calls", default=None)
_open_logs: set[CallLog] = set()
_opening = threading.Lock()


class _ThreadPools:
    """While a block is open, has `ThreadPoolExecutor` hand the log and the episode's clock to its work.

    Python does not, and nothing else can tell which of several episodes a pool's thread works for. Work from outside
    a block is untouched.
    """

    def __init__(self) -> None:
        self._submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    def follow(self) -> None:
        """Wrap `submit`."""
        submit = self._submit = ThreadPoolExecutor.submit

        def submit_in_context(pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return submit(pool, _in_this_block(work), *args, **kwargs)

        self._wrapper = submit_in_context
        ThreadPoolExecutor.submit = submit_in_context  # type: ignore[assignment, method-assign]

    def leave(self) -> None:
        """Put `submit` back, unless another library has wrapped it since."""
        if ThreadPoolExecutor.submit is self._wrapper:
            ThreadPoolExecutor.submit = self._submit  # type: ignore[method-assign]


_thread_pools = _ThreadPools()


def _in_this_block(work: Callable[..., Any]) -> Callable[..., Any]:
    """A function that does this work with the present log and clock, in whichever thread."""
    log = _current.get()
    if log is None:
        return work
    clock = current_clock()

    def work_in_block(*args: Any, **kwargs: Any) -> Any:
        token = _current.set(log)
        try:
            with clock.as_current():
                return work(*args, **kwargs)
        finally:
            _current.reset(token)

    return work_in_block


@contextmanager
def captured_calls(seed: int | None = None) -> Iterator[CallLog]:
    """A block whose model calls go to a new log: also those of its tasks, and of what it gives to a thread pool.

    Of nested blocks, only the innermost gets a call.
    """
    log = CallLog(seed)
    token = _current.set(log)
    with _opening:
        if not _open_logs:
            _thread_pools.follow()
        _open_logs.add(log)
    try:
        yield log
    finally:
        with _opening:
            _open_logs.discard(log)
            if not _open_logs:
                _thread_pools.leave()
        _current.reset(token)


class PendingCall:
    """A call that a backend is about to make. It sends `params`, unless the reply is `known`, and then calls `done`."""

    def __init__(self, model: str, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> None:
        self._log = _current.get()
        self.params = params
        self.known: Reply | None = None
        if self._log:
            call = ModelCall(_plain(messages), _plain(tools), Reply(), model, params.seed)
            self._number, self._call = self._log.begin(call, may_seed=not params.has_seed)
            self.params = replace(params, seed=self._call.seed)
            self.known = self._log.known_reply(self._call)

    def done(self, reply: Reply) -> Reply:
        """Record the call, and give its reply."""
        if self._log:
            self._log.add(self._number, self._call._replace(reply=reply))
        _count_if_stray(self._log)
        return reply


def record_call(
    messages: Sequence[Message],
    response: Any,
    tools: Sequence[Tool] = (),
    *,
    choice: int = 0,
    cost: float | None = None,
    model: str | None = None,
) -> Reply:
    """Record a call that an agent made with a client of its own, and give its `Reply`, for a `Decision`.

    `response` is a chat completion in OpenAI's format, as the `openai` package and LiteLLM give it, or a `Reply`.
    `choice` says which of its choices the agent uses. `cost` is in US dollars, and `model` is by default the one that
    the response names. Outside a run, nothing is recorded.
    """
    reply = response if isinstance(response, Reply) else _completion_reply(json_copy(response), choice)
    if cost is not None:
        reply = replace(reply, cost=cost)
    if log := _current.get():
        if model is None and isinstance(reply.raw, dict):
            model = reply.raw.get("model")
        call = ModelCall(_plain(messages), _plain(tools), reply, str(model) if model else None)
        log.add(*log.begin(call, may_seed=False))
    _count_if_stray(log)
    return reply


def json_copy(value: Any) -> Any:
    """A copy of a value as plain JSON. A pydantic model and an array become their content, and the rest its `repr`."""

    def content(other: Any) -> Any:
        if hasattr(other, "model_dump"):
            return other.model_dump(exclude_none=True)
        if hasattr(other, "tolist"):
            return other.tolist()
        return dict(other) if isinstance(other, Mapping) else repr(other)

    try:
        return json.loads(json.dumps(value, default=content))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"A value cannot be recorded ({error}). Use texts, numbers, lists and dicts.") from error


def _completion_reply(completion: Any, choice: int) -> Reply:
    try:
        chosen = completion["choices"][choice]
        message = chosen["message"]
        usage = completion.get("usage") or {}
        reason = str(chosen.get("finish_reason") or "stop")
        is_refusal = message.get("refusal") or reason == "content_filter"
        return Reply(
            text=str(message.get("content") or message.get("refusal") or ""),
            tool_calls=ToolCall.all_of(message),
            finish_reason="refusal" if is_refusal else reason,
            prompt_tokens=token_count(usage, "prompt_tokens"),
            completion_tokens=token_count(usage, "completion_tokens"),
            raw=completion,
            reasoning=str(message.get("reasoning_content") or message.get("reasoning") or ""),
            reasoning_tokens=token_count(usage.get("completion_tokens_details"), "reasoning_tokens"),
            cached_tokens=token_count(usage.get("prompt_tokens_details"), "cached_tokens"),
            cost=stated_cost(usage),
        )
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(
            f"record_call was not given a chat completion in OpenAI's format that has choice {choice}. For another "
            "client, give it Reply(text, prompt_tokens=..., completion_tokens=...)."
        ) from error


def _count_if_stray(log: CallLog | None) -> None:
    if log not in _open_logs:
        for each in list(_open_logs):
            each.strays += 1


def _plain(items: Sequence[Any]) -> list[dict[str, Any]]:
    """A copy of messages or tools as JSON values, without keys, and without the replies that messages may hold."""
    sent = [{**each, "reply": None} if isinstance(each, Mapping) else each for each in items]
    copy: list[dict[str, Any]] = json_copy(sent)
    for each in copy:
        if not isinstance(each, dict):
            raise UsageError(f"Messages and tools are lists of dicts in OpenAI's format, and {each!r:.80} is no dict.")
        each.pop("reply", None)
    return without_known_secrets(copy)
