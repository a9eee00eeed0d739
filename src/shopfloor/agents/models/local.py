"""A Transformers model in this process."""

from __future__ import annotations

import asyncio
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import Any

from shopfloor.agents.clock import current_clock
from shopfloor.agents.errors import RefusedError, SetupError
from shopfloor.agents.models.backend import (
    Message,
    Reply,
    SamplingParams,
    Tool,
    ToolCall,
    require_effort_honoured,
    without_none,
)
from shopfloor.agents.models.calls import PendingCall
from shopfloor.errors import require_extra
from shopfloor.storage.unicode import well_formed

# Generation needs a limit, and reasoning counts towards it.
_MAX_TOKENS = 8192
# The field of `extra` that goes to the chat template, under the name that vLLM and llama.cpp give it.
_TEMPLATE_FIELD = "chat_template_kwargs"


class TransformersBackend:
    """A Transformers model in this process.

    `model` is a name on the Hugging Face Hub or a folder. It answers one request at a time.
    """

    def __init__(self, model: str, *, device: str | None = None) -> None:
        self.model = model
        self._torch = torch = require_extra("torch", "local")
        transformers = require_extra("transformers", "local")
        if not device:
            device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model)
            network = transformers.AutoModelForCausalLM.from_pretrained(model)
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise SetupError(f"The model {model} cannot be loaded ({reason}). Check its name or folder.") from error
        if not self._tokenizer.chat_template:
            raise SetupError(f"The model {model} has no chat template. Use an instruction-tuned model.")
        self._chat_template = str(self._tokenizer.chat_template)
        # The tokenizer's own, or that of `transformers serve` for the model's family. Many others write Qwen's markup.
        template_for = require_extra("transformers.cli.serving.utils", "local").get_response_template
        self._response_template = template_for(self._tokenizer, network.config)
        if self._response_template is None and "<tool_call>" in self._chat_template:
            self._response_template = template_for(self._tokenizer, transformers.Qwen2Config())
        # Most processors emulate half precision, slowly.
        if device == "cpu":
            network = network.float()
        self._network = network.to(device).eval()
        self._lock = threading.Lock()
        # The last request that was answered in full and without sampling, and the tokens of its reply.
        self._last_greedy: tuple[object, Any] | None = None

    def complete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """The model's reply to messages and tools in OpenAI's format."""
        return self._complete(messages, params, tools, threading.Event())

    async def acomplete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """`complete`, for an `async def`. When it is cancelled, the model stops after the next token."""
        stop = threading.Event()
        answer = asyncio.ensure_future(asyncio.to_thread(self._complete, messages, params, tools, stop))
        try:
            return await asyncio.shield(answer)
        finally:
            stop.set()
            await asyncio.wait([answer])

    def connected(self) -> AbstractAsyncContextManager[None]:
        """A block that lasts for a run. A local model has no connection to open."""
        return nullcontext()

    def require_seed_honoured(self, params: SamplingParams, tools: Sequence[Tool]) -> None:
        """A local model takes any seed."""

    def _complete(
        self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool], stop: threading.Event
    ) -> Reply:
        call = PendingCall(self.model, messages, params, tools)
        return call.known or call.done(self._generate(messages, call.params, tools, stop))

    def _generate(
        self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool], stop: threading.Event
    ) -> Reply:
        if tools and "tools" not in self._chat_template:
            raise SetupError(f"The chat template of {self.model} has no tool calls. Use --style actions or react.")
        clock = current_clock()
        with clock.asking_model(), self._lock, self._torch.random.fork_rng(enabled=params.seed is not None):
            if params.seed is not None:
                self._torch.manual_seed(params.seed)
            prompt = self._prompt(messages, params, tools)
            length = prompt["input_ids"].shape[1]
            context = getattr(self._network.config, "max_position_embeddings", math.inf)
            room = min(params.max_tokens or _MAX_TOKENS, context - length)
            if room < 1:
                raise RefusedError(f"The prompt of {length} tokens is too long for the model; --history shortens it")
            options = {"max_new_tokens": room} | self._options(params)
            try:
                tokens = self._continuation(prompt, options, lambda *_: stop.is_set() or not clock.runs_out_in)
            except (ValueError, TypeError) as error:
                raise SetupError(f"{self.model} refuses its settings ({error}). Check --extra-body.") from error
            except self._torch.OutOfMemoryError as error:
                raise SetupError(f"{self.model} ran out of memory. Free some, or shorten --history.") from error
            reply = self._read(tokens, prompt["input_ids"][0], params, tools)
        require_effort_honoured(self.model, params, reply)
        if len(tokens) == room:
            reason = "length"
        elif reply.tool_calls:
            reason = "tool_calls"
        else:
            reason = "stop"
        return replace(reply, finish_reason=reason, prompt_tokens=length, completion_tokens=len(tokens))

    def _continuation(self, prompt: Any, options: dict[str, Any], must_stop: Callable[..., bool]) -> Any:
        """The tokens that follow the prompt. Under a template, a model that is stuck gets one prompt in every turn."""
        request = (prompt["input_ids"].tolist(), options)
        if self._last_greedy and self._last_greedy[0] == request:
            return self._last_greedy[1]
        written = self._network.generate(**prompt, **{"stopping_criteria": [must_stop]} | options)
        tokens = written[0, prompt["input_ids"].shape[1] :]
        if options.get("do_sample") is False and not must_stop():
            self._last_greedy = (request, tokens)
        return tokens

    def _prompt(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> Any:
        effort = params.reasoning_effort
        thinking = {"enable_thinking": effort != "none", "reasoning_effort": effort} if effort else {}
        try:
            return self._tokenizer.apply_chat_template(
                well_formed([self._for_template(message) for message in messages]),
                tools=list(tools) or None,
                add_generation_prompt=True,
                return_dict=True,
                return_tensors="pt",
                **thinking | params.extra.get(_TEMPLATE_FIELD, {}),
            ).to(self._network.device)
        except require_extra("jinja2", "local").TemplateError as error:
            raise RefusedError(f"The chat template of {self.model} refuses the conversation: {error}") from error

    def _options(self, params: SamplingParams) -> dict[str, Any]:
        options: dict[str, Any] = {"do_sample": None if params.temperature is None else params.temperature > 0}
        if params.temperature != 0:
            options |= {"temperature": params.temperature, "top_p": params.top_p, "top_k": params.top_k}
        if params.stop_sequences:
            options |= {"stop_strings": list(params.stop_sequences), "tokenizer": self._tokenizer}
        return without_none({**options, **params.extra, _TEMPLATE_FIELD: None})

    def _read(self, tokens: Any, prompt: Any, params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        written = self._tokenizer.decode(tokens, skip_special_tokens=True)
        parsed = self._parse(tokens, prompt, tools) or {"content": written}
        text = parsed.get("content") or ""
        reasoning = parsed.get("reasoning_content") or parsed.get("thinking") or ""
        for stop in params.stop_sequences:
            text = text.partition(stop)[0]
        count = len(self._tokenizer.encode(reasoning, add_special_tokens=False)) if reasoning.strip() else 0
        return Reply(text, ToolCall.all_of(parsed), raw=written, reasoning=reasoning, reasoning_tokens=count)

    def _parse(self, tokens: Any, prompt: Any, tools: Sequence[Tool]) -> dict[str, Any] | None:
        """The message as Transformers reads it. None leaves the reply as text."""
        # A template that knows no reasoning would drop it from the history.
        knows_reasoning = "think" in self._chat_template or "reasoning" in self._chat_template
        if self._response_template is None or not (tools or knows_reasoning):
            return None
        try:
            return dict(
                self._tokenizer.parse_response(
                    tokens, self._response_template, prefix=prompt, tools=list(tools) or None
                )
            )
        except ValueError:
            return None

    def _for_template(self, message: Message) -> Message:
        """Chat templates take a call's arguments as an object."""
        converted = {name: value for name, value in message.items() if name != "reply"}
        if reply := message.get("reply"):
            # Some templates know only a message's text, and expect its reasoning and calls there, as they were written.
            if "tool_calls" not in self._chat_template and message["content"].strip() == reply.text.strip():
                return converted | {"content": reply.raw}
            if reply.reasoning:
                converted["reasoning_content"] = reply.reasoning
        if calls := ToolCall.all_of(message):
            converted["tool_calls"] = [call.to_json(call.parsed_arguments() or {}) for call in calls]
        return converted
