"""An agent loop for verl. It plays the rows that `shopfloor dataset` writes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from shopfloor.agents.models.backend import Reply, ToolCall
from shopfloor.agents.parse import without_reasoning
from shopfloor.errors import UsageError, require_extra
from shopfloor.integrations.dataset import episode_metrics, start_episode

require_extra("verl.experimental.agent_loop", "verl")

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput  # noqa: E402
from verl.experimental.agent_loop.tool_parser import ToolParser  # noqa: E402
from verl.tools.schemas import OpenAIFunctionToolSchema  # noqa: E402
from verl.utils.profiler import simple_timer  # noqa: E402

__all__ = ["ShopAgentLoop"]


@dataclass
class _TokenStream:
    """The tokens of one rollout. The model's own are kept as it sampled them, and are never encoded again."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] | None
    tokens: list[int]
    # For each token after the prompt: 1 if the model wrote it, and its log-probability where verl asks for those.
    mask: list[int] = field(default_factory=list)
    log_probs: list[float] | None = None
    routed_experts: Any = None
    replies: int = 0
    # Keeps the requests on one server, which has the stream in its cache.
    request_id: str = field(default_factory=lambda: uuid4().hex)
    timings: dict[str, float] = field(default_factory=dict)
    extra_fields: dict[str, Any] = field(default_factory=dict)


class ShopAgentLoop(AgentLoopBase):
    """The agent loop with which verl plays the rows of `shopfloor dataset`."""

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> AgentLoopOutput:
        """Play a row's episode until it is over, or `response_length` is used up."""
        episode = start_episode(row.get("extra_info") or {})
        rollout = await self._start(list(row["raw_prompt"]), episode.tools or None)
        while True:
            reply = await self._generate(rollout, sampling_params)
            with simple_timer("tool_calls", rollout.timings):
                following = episode.answer(reply)
            if episode.over or reply.finish_reason == "length":
                break
            has_room = await self._show(rollout, following)
            if not has_room:
                break
        trajectory = episode.trajectory()
        prompt_length = len(rollout.tokens) - len(rollout.mask)
        metrics = episode_metrics(trajectory) | {"out_of_tokens": float(not episode.over)}
        return AgentLoopOutput(
            prompt_ids=rollout.tokens[:prompt_length],
            response_ids=rollout.tokens[prompt_length:],
            response_mask=rollout.mask,
            response_logprobs=rollout.log_probs,
            routed_experts=rollout.routed_experts,
            reward_score=trajectory.reward,
            num_turns=2 * rollout.replies,
            metrics=rollout.timings,
            extra_fields={**rollout.extra_fields, **episode.progress_info, "reward_extra_info": metrics},
        )

    async def _start(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> _TokenStream:
        tokens = await self.ct_build_initial_tokens(messages, tools=tools)
        limit = self.rollout_config.prompt_length
        # verl would cut off the start, and with it the tools and the rules.
        if len(tokens) >= limit:
            raise UsageError(f"The first prompt does not fit in {limit:,} tokens. Raise data.max_prompt_length.")
        return _TokenStream(messages, tools, tokens)

    async def _generate(self, rollout: _TokenStream, sampling_params: dict[str, Any]) -> Reply:
        room = self.rollout_config.response_length - len(rollout.mask)
        parser = ToolParser.get_tool_parser(self.rollout_config.multi_turn.format, self.tokenizer)
        params = {**sampling_params, "max_tokens": room}
        if rollout.tools and parser.stop_token_ids:
            params["stop_token_ids"] = [*(params.get("stop_token_ids") or ()), *parser.stop_token_ids]
        with simple_timer("generate_sequences", rollout.timings):
            output = await self.server_manager.generate(
                request_id=rollout.request_id, prompt_ids=rollout.tokens, sampling_params=params
            )
        await self._keep(rollout, output)

        tokens = output.token_ids
        has_end_token = bool(tokens) and tokens[-1] in self.tokenizer.all_special_ids
        end = self.tokenizer.decode(tokens[-1:]) if has_end_token else ""
        text = self.tokenizer.decode(tokens)
        # verl reports a reply that ran out of tokens as completed.
        is_cut_off = output.stop_reason == "aborted" or (len(tokens) >= room and not end)
        calls = await self._tool_calls(parser, text, rollout) if rollout.tools and not is_cut_off else ()
        reply = Reply(text.removesuffix(end), calls, "length" if is_cut_off else "stop")
        rollout.messages.append(_assistant_message(reply))
        return reply

    async def _keep(self, rollout: _TokenStream, output: Any) -> None:
        log_probs = (rollout.log_probs or []) if output.log_probs else rollout.log_probs
        merged, rollout.mask, rollout.log_probs = await self.ct_merge_assistant_token(
            rollout.tokens, output.token_ids, rollout.mask, log_probs, assistant_logprobs=output.log_probs or None
        )
        rollout.tokens = merged.token_ids
        rollout.routed_experts = output.routed_experts
        rollout.replies += 1
        # Asynchronous training weighs a rollout by the oldest and the newest weights that wrote it.
        oldest = {key: value for key, value in rollout.extra_fields.items() if key == "min_global_steps"}
        rollout.extra_fields = output.extra_fields | oldest

    async def _tool_calls(self, parser: Any, text: str, rollout: _TokenStream) -> tuple[ToolCall, ...]:
        # verl's parsers would also take a call that the model only considers.
        tokens = self.tokenizer.encode(without_reasoning(text), add_special_tokens=False)
        _, found = await parser.extract_tool_calls(tokens, list(map(_parser_schema, rollout.tools or ())))
        return tuple(
            ToolCall(call.tool_call_id or f"call_{rollout.replies}_{number}", call.name, call.arguments)
            for number, call in enumerate(found)
        )

    async def _show(self, rollout: _TokenStream, following: list[dict[str, Any]]) -> bool:
        """Append the shop's messages, if they leave room for a reply."""
        messages = rollout.messages + following
        merged, mask, log_probs = await self.ct_merge_context_msg(
            rollout.messages, messages, rollout.tokens, rollout.mask, rollout.log_probs, tools=rollout.tools
        )
        if len(mask) >= self.rollout_config.response_length:
            return False
        rollout.messages = messages
        rollout.tokens = merged.token_ids
        rollout.mask = mask
        rollout.log_probs = log_probs
        return True


def _assistant_message(reply: Reply) -> dict[str, Any]:
    """A reply as a message, which is never encoded. Some chat templates look in it for the tool that answers."""
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.parsed_arguments() or {}}}
        for call in reply.tool_calls
    ]
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if calls:
        message["tool_calls"] = calls
    return message


def _parser_schema(tool: dict[str, Any]) -> Any:
    """A tool with only each argument's type, which verl's class demands and JSON Schema does not."""
    function = tool["function"]
    properties = function["parameters"].get("properties", {})
    types = {name: {"type": schema.get("type", "object")} for name, schema in properties.items()}
    return OpenAIFunctionToolSchema(
        type="function", function={**function, "parameters": {"type": "object", "properties": types}}
    )
