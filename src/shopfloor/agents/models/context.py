"""Noticing that a server drops messages to fit its context, and answers as if it had read them all."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Awaitable, Callable, Sequence

from shopfloor.agents.errors import RefusedError, SetupError
from shopfloor.agents.models.backend import Message, Reply

# A tokenizer makes about one token of each of these, or more.
_PIECE = re.compile(r"\w+|[^\w\s]+")
# Each is one token in the usual vocabularies.
_PADDING = ("red", "dog", "sun", "cup", "map", "tea", "box", "car")
# No context is this small, so a lower count says nothing.
_FEWEST_TOKENS = 256
# Tokens for each character. Below this, a count leaves something out, and is not just coarse.
_LEAST_RATE = 0.2
# By how much that rate may fall from one page to the next.
_RATE_TOLERANCE = 0.01

# Sends messages with the settings of the request in question, and gives a reply that is not used.
Ask = Callable[[Sequence[Message]], Awaitable[Reply]]


class ContextCheck:
    """The check that one server reads whole conversations.

    A count of prompt tokens that grows too little raises the doubt. It may also come from a cache that is counted
    apart, or from old reasoning that is left out, so one more request decides: with words added to every message of
    the user and the tools, the count rises by all of them only if no message is dropped.

    Some servers only estimate their tokens from the characters, and so always count too few. Once such a count has
    been cleared, its rate is what later counts are held to.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        # In pieces: the longest conversation that the server was seen to read whole.
        self._longest_read = 0
        # The fewest tokens for each character that it was seen to count for a text that it read whole.
        self._rate = math.inf
        self._has_true_counts = True
        self._random = random.Random()

    def doubts(self, messages: Sequence[Message], reply: Reply) -> bool:
        """Whether only a probe can tell if the server read all the messages."""
        if reply.prompt_tokens < _FEWEST_TOKENS or not self._has_true_counts:
            return False
        earlier, added = _since_last_reply(messages)
        at_known_rate = self._rate * (1 - _RATE_TOLERANCE) * _characters(added)
        grew_too_little = _rise(earlier, reply) < min(_pieces(added), at_known_rate)
        return grew_too_little and _pieces(messages) > self._longest_read

    async def require_whole(self, messages: Sequence[Message], reply: Reply, ask: Ask) -> None:
        """Raise a `SetupError` if the server gave this reply without reading all the messages."""
        if not self.doubts(messages, reply):
            return
        if await self._counts_padding(messages, reply, ask):
            self._longest_read = max(self._longest_read, _pieces(messages))
            self._learn_rate(messages, reply)
        elif (await ask([{"role": "user", "content": "OK"}])).prompt_tokens == reply.prompt_tokens:
            # Some gateways give the same count for every prompt.
            self._has_true_counts = False
        else:
            raise SetupError(
                f"{self._address} drops part of the conversation: its count of prompt tokens stopped at "
                f"{reply.prompt_tokens:,} while the conversation grew. That reply is not used. Give the server a "
                "larger context (Ollama: OLLAMA_CONTEXT_LENGTH=32768 ollama serve), or start a new run with --history."
            )

    def _learn_rate(self, messages: Sequence[Message], reply: Reply) -> None:
        """Note how the server counts, from a reply that was cleared, unless a cache or reasoning may explain it."""
        if any(map(_has_reasoning, messages)):
            return
        earlier, added = _since_last_reply(messages)
        rate = _rise(earlier, reply) / _characters(added)
        if min(rate, reply.prompt_tokens / _characters(messages)) >= _LEAST_RATE:
            self._rate = min(self._rate, rate)

    async def _counts_padding(self, messages: Sequence[Message], reply: Reply, ask: Ask) -> bool:
        # In a new order each time, so that no cache holds the padded messages.
        padding = " ".join(self._random.sample(_PADDING, len(_PADDING)))
        padded = [
            {**message, "content": f"{message['content']} {padding}"} if _can_be_padded(message) else message
            for message in messages
        ]
        try:
            again = await ask(padded)
        except RefusedError:
            # A server that refuses what is too long drops nothing.
            return True
        added = len(_PADDING) * sum(map(_can_be_padded, messages))
        return not again.prompt_tokens or _rise(reply, again) > added - len(_PADDING) / 2


def _since_last_reply(messages: Sequence[Message]) -> tuple[Reply, Sequence[Message]]:
    """The last reply whose count is known, and the messages from it on."""
    earlier = Reply()
    added = messages
    for place, message in enumerate(messages):
        if (known := message.get("reply")) and known.prompt_tokens:
            earlier = known
            added = messages[place:]
    return earlier, added


def _rise(before: Reply, after: Reply) -> int:
    """By how much the count of prompt tokens rose. Where the cached ones exceed it, they were counted apart."""
    rise = after.prompt_tokens - before.prompt_tokens
    if any(reply.cached_tokens > reply.prompt_tokens for reply in (before, after)):
        return rise + after.cached_tokens - before.cached_tokens
    return rise


def _texts(messages: Sequence[Message]) -> list[str]:
    """The messages' text, without the reasoning in it, which many chat templates leave out."""
    contents = (message.get("content") for message in messages)
    return [content.rpartition("</think>")[2] for content in contents if isinstance(content, str)]


def _pieces(messages: Sequence[Message]) -> int:
    return sum(len(_PIECE.findall(text)) for text in _texts(messages))


def _characters(messages: Sequence[Message]) -> int:
    return max(1, sum(map(len, _texts(messages))))


def _has_reasoning(message: Message) -> bool:
    reply = message.get("reply") or Reply()
    return bool(reply.reasoning or reply.reasoning_tokens or "</think>" in str(message.get("content")))


def _can_be_padded(message: Message) -> bool:
    return message["role"] in ("user", "tool") and isinstance(message.get("content"), str)
