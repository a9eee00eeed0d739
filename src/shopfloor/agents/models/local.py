"""A Transformers model in this process."""

from __future__ import annotations

import asyncio
import math
import threading
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from shopfloor.agents.clock import current_clock, wait_for_result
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
from shopfloor.agents.models.device import choose_device
from shopfloor.errors import require_extra
from shopfloor.storage.unicode import well_formed

if TYPE_CHECKING:
    from shopfloor.agents.models.batching import GenerationRequest

# Generation needs a limit, and reasoning counts towards it.
_MAX_TOKENS = 8192
# The field of `extra` that goes to the chat template, under the name that vLLM and llama.cpp give it.
_TEMPLATE_FIELD = "chat_template_kwargs"


class TransformersBackend:
    """A Transformers model in this process.

    `model` is a name on the Hugging Face Hub or a folder. `device` is `cpu`, `cuda`, `cuda:N` or `mps`, and by default
    a GPU if there is one. Requests that are made at the same time are answered in one batch, and the start that a
    prompt shares with a recent one is not encoded again.
    """

    def __init__(self, model: str, *, device: str | None = None) -> None:
        self.model = model
        self._torch = require_extra("torch", "local")
        self._transformers = transformers = require_extra("transformers", "local")
        self._batching = require_extra("shopfloor.agents.models.batching", "local")
        device = choose_device(device or None)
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
        if self._torch.device(device).type == "cpu":
            network = network.float()
        self._context = getattr(network.config, "max_position_embeddings", math.inf)
        self._scheduler = self._batching.BatchScheduler(network.to(device).eval())
        # A fast tokenizer cannot be used by two threads at once.
        self._tokenizer_lock = threading.Lock()

    def complete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """The model's reply to messages and tools in OpenAI's format."""
        call = PendingCall(self.model, messages, params, tools)
        if call.known:
            return call.known
        with current_clock().asking_model():
            request = self._submit(messages, call.params, tools)
            try:
                return call.done(self._reply(request, params, tools))
            finally:
                request.cancel()

    async def acomplete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """`complete`, for an `async def`. When it is cancelled, the model stops after the next token."""
        call = PendingCall(self.model, messages, params, tools)
        if call.known:
            return call.known
        with current_clock().asking_model():
            request = self._submit(messages, call.params, tools)
            ended = asyncio.gather(asyncio.wrap_future(request.answer), return_exceptions=True)
            try:
                await asyncio.shield(ended)
            except asyncio.CancelledError:
                request.cancel()
                await asyncio.shield(ended)
                # The tokens that were written still count.
                with suppress(Exception):
                    call.done(self._reply(request, params, tools))
                raise
            return call.done(self._reply(request, params, tools))

    def connected(self) -> AbstractAsyncContextManager[None]:
        """A block that lasts for a run. A local model has no connection to open."""
        return nullcontext()

    def require_seed_honoured(self, params: SamplingParams, tools: Sequence[Tool]) -> None:
        """A local model takes any seed."""

    def _submit(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> GenerationRequest:
        if tools and "tools" not in self._chat_template:
            raise SetupError(f"The chat template of {self.model} has no tool calls. Use --style actions or react.")
        with self._tokenizer_lock:
            prompt = self._prompt(messages, params, tools)
            room = min(params.max_tokens or _MAX_TOKENS, self._context - len(prompt))
            if room < 1:
                raise RefusedError(
                    f"The prompt of {len(prompt)} tokens is too long for the model; --history shortens it"
                )
            options = {"max_new_tokens": room} | self._options(params)
        request: GenerationRequest = self._batching.GenerationRequest(prompt, options, params.seed, current_clock())
        self._scheduler.submit(request)
        return request

    def _reply(self, request: GenerationRequest, params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        try:
            tokens = wait_for_result(request.answer)
        except (ValueError, TypeError) as error:
            raise self._refusal(error) from error
        except RuntimeError as error:
            if not self._batching.is_out_of_memory(error):
                raise
            raise SetupError(f"{self.model} ran out of memory. Free some, or shorten --history.") from error
        with self._tokenizer_lock:
            reply = self._read(tokens, request.prompt, params, tools)
        require_effort_honoured(self.model, params, reply)
        if len(tokens) == request.options["max_new_tokens"]:
            reason = "length"
        elif reply.tool_calls:
            reason = "tool_calls"
        else:
            reason = "stop"
        return replace(reply, finish_reason=reason, prompt_tokens=len(request.prompt), completion_tokens=len(tokens))

    def _refusal(self, error: Exception) -> SetupError:
        return SetupError(f"{self.model} refuses its settings ({error}). Check --extra-body.")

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
            )["input_ids"][0]
        except require_extra("jinja2", "local").TemplateError as error:
            raise RefusedError(f"The chat template of {self.model} refuses the conversation: {error}") from error

    def _options(self, params: SamplingParams) -> dict[str, Any]:
        options: dict[str, Any] = {"do_sample": None if params.temperature is None else params.temperature > 0}
        if params.temperature != 0:
            options |= {"temperature": params.temperature, "top_p": params.top_p, "top_k": params.top_k}
        options |= {"stop_strings": list(params.stop_sequences), **params.extra, _TEMPLATE_FIELD: None}
        # `generate` would need the tokenizer for these, which it drops when it only prepares a request.
        if stops := options.pop("stop_strings"):
            try:
                criterion = self._transformers.StopStringCriteria(self._tokenizer, stops)
            except (ValueError, TypeError) as error:
                raise self._refusal(error) from error
            options["stopping_criteria"] = [*options.get("stopping_criteria", ()), criterion]
        return without_none(options)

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
