"""A model behind a service: OpenAI, any server that is compatible with it, Anthropic, Google or OpenRouter."""

from __future__ import annotations

import asyncio
import importlib
import os
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from shopfloor.agents.clock import current_clock, wait_for_result
from shopfloor.agents.errors import RefusedError, ServiceError, SetupError
from shopfloor.agents.models.backend import Message, Reply, SamplingParams, Tool, require_effort_honoured
from shopfloor.agents.models.calls import PendingCall
from shopfloor.agents.models.context import ContextCheck
from shopfloor.agents.models.service import DEFAULT_REQUEST_SECONDS, DEFAULT_RETRIES, Service
from shopfloor.errors import require_extra


class Provider(NamedTuple):
    """A kind of model service, with the variables that hold its address and its key."""

    name: str
    # The address of its own service.
    hosted: str
    address_variable: str
    key_variables: tuple[str, ...]
    # The client library, and the version that it adds to the address. People used to OpenAI's write that too.
    library: str = "openai"
    version: str = ""

    def address(self, base_url: str | None) -> str:
        """The address to call: the one given, else the environment's, else the provider's own."""
        address = base_url or os.environ.get(self.address_variable) or self.hosted
        path, mark, query = address.partition("?")
        return path.rstrip("/").removesuffix(self.version) + mark + query


_OPENAI = Provider("OpenAI", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
PROVIDERS = {
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "anthropic": Provider(
        "Anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",), "anthropic", "/v1"
    ),
    "google": Provider(
        "Google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "google.genai",
        "/v1beta",
    ),
    "openrouter": Provider(
        "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", ("OPENROUTER_API_KEY",)
    ),
}


_PROBE = ({"role": "user", "content": "Answer with the word OK."},)
# The least that the Responses API takes.
_PROBE_TOKENS = 16
# Each flag, with the parameters of a request that goes without it.
_WITHOUT: dict[str, dict[str, Any]] = {
    "--max-tokens": {"max_tokens": None},
    "--temperature": {"temperature": None},
    "--sampling-seed": {"seed": None},
    "--reasoning-effort": {"reasoning_effort": None},
    "--extra-body": {"extra": {}},
}
_LOOP_LOCK = threading.Lock()


class RemoteBackend:
    """A model of one of `PROVIDERS`. The key and the address default to its variables in the environment."""

    def __init__(
        self, provider: str, model: str, api_key: str | None, base_url: str | None, *, max_retries: int, timeout: float
    ) -> None:
        self.model = model
        known = PROVIDERS[provider]
        address = known.address(base_url)
        advice = f"Set {known.key_variables[0]} to the service's key."
        key = (api_key or next(filter(None, map(os.environ.get, known.key_variables)), "")).strip()
        if not key and address == known.hosted:
            raise SetupError(f"There is no key for {known.name}. {advice} For another service, give its base URL.")
        self._service = Service(address, key, advice, max_retries, timeout)
        require_extra("pydantic_ai", "llm")
        require_extra(known.library, "llm")
        client_class = importlib.import_module("shopfloor.agents.models.client").ModelClient
        # The libraries insist on a key, though a server of one's own often has none.
        self._new_client = partial(client_class, provider, model, key or "none", address, address == known.hosted)
        # A connection belongs to the event loop that opened it.
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}
        self._provider = provider
        # The makers' own services refuse a prompt that is too long. OpenRouter may cut out its middle.
        may_drop_messages = address != known.hosted or provider == "openrouter"
        self._context_check = ContextCheck(self._service.address) if may_drop_messages else None

    def complete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """Wait for the model's reply. Any thread may call this, also one that runs an event loop."""
        with _LOOP_LOCK:
            loop = _background_loop(os.getpid())
        answer = asyncio.run_coroutine_threadsafe(self.acomplete(messages, params, tools), loop)
        try:
            return wait_for_result(answer)
        finally:
            answer.cancel()

    async def acomplete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool] = ()) -> Reply:
        """`complete`, for an `async def`."""
        call = PendingCall(self.model, messages, params, tools)
        if call.params.seed != params.seed:
            self.require_seed_honoured(params, tools)
        return call.known or call.done(await self._complete(messages, call.params, tools))

    def require_seed_honoured(self, params: SamplingParams, tools: Sequence[Tool]) -> None:
        """Raise a `SetupError` if such a request would go without the seed that `--sampling-seed` gives it."""
        if not self._client().takes_seed(params, bool(tools)):
            raise SetupError(
                f"The API that serves {self.model} has no seed, so --sampling-seed cannot hold. Leave it out, and "
                "repeat the run under one --name: `shopfloor compare` takes those runs as repeats."
            )

    async def _complete(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        # The `openai` client's own message objects are taken too.
        messages = [each.model_dump() if hasattr(each, "model_dump") else each for each in messages]
        with current_clock().asking_model():
            try:
                reply = await self._request(messages, params, tools)
            except RefusedError as refusal:
                # Services word their refusals as they like. If a trivial prompt passes, the fault was this prompt's.
                if await self._accepts(params, tools):
                    raise
                raise SetupError(await self._explain(refusal, params, tools)) from None
        require_effort_honoured(self.model, params, reply)
        if not (self._context_check and self._context_check.doubts(messages, reply)):
            return reply
        brief = replace(params, max_tokens=_PROBE_TOKENS, cache=False)
        probes = []

        async def ask(probe: Sequence[Message]) -> Reply:
            answer = await self._request(probe, brief, tools)
            probes.append(replace(answer, text="", tool_calls=(), reasoning="", raw=None, message=None))
            return answer

        with current_clock().paused():
            # One at a time, since a probe may settle the doubts of the requests that wait.
            async with self._client().probing:
                await self._context_check.require_whole(messages, reply, ask)
        return replace(reply, probes=tuple(probes))

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """A block that lasts for a run. It opens and closes the connections of the running event loop."""
        client = self._client()
        try:
            yield
        finally:
            del self._clients[asyncio.get_running_loop()]
            await client.aclose()

    def _client(self) -> Any:
        if (loop := asyncio.get_running_loop()) not in self._clients:
            for closed in [each for each in list(self._clients) if each.is_closed()]:
                self._clients.pop(closed, None)
            with current_clock().paused():
                self._clients[loop] = self._new_client()
        return self._clients[loop]

    async def _request(self, messages: Sequence[Message], params: SamplingParams, tools: Sequence[Tool]) -> Reply:
        client = self._client()
        reply: Reply = await self._service.call(lambda: client.request(messages, params, tools))
        return reply

    async def _accepts(self, params: SamplingParams, tools: Sequence[Tool]) -> bool:
        """Whether a trivial prompt with these settings meets no refusal."""
        try:
            with current_clock().paused():
                await self._request(_PROBE, params, tools)
        except RefusedError:
            return False
        except ServiceError:
            pass
        return True

    async def _explain(self, refusal: RefusedError, params: SamplingParams, tools: Sequence[Tool]) -> str:
        """Find the setting that the service refuses, by leaving out one at a time."""
        refuses = f"{self._service.address} refuses every request ({refusal})."
        for flag, changes in _WITHOUT.items():
            if (plainer := replace(params, **changes)) != params and await self._accepts(plainer, tools):
                return f"{refuses} It accepts one without {flag}. Change that flag, or leave it out."
        if tools and await self._accepts(params, ()):
            other_api = ", or --provider openai-responses" if self._provider == "openai" else ""
            return f"{refuses} It accepts one without tools. Use --style actions{other_api}."
        return f"{refuses} Check the account's key and credit, --model, {', '.join(_WITHOUT)} and --style."


class OpenAIBackend(RemoteBackend):
    """OpenAI, or any compatible server. `timeout` is in seconds a request.

    The key and the address default to `OPENAI_API_KEY` and `OPENAI_BASE_URL`.
    """

    def __init__(
        self,
        model: str,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        max_retries: int = DEFAULT_RETRIES,
        timeout: float = DEFAULT_REQUEST_SECONDS,
    ) -> None:
        super().__init__("openai", model, api_key, base_url, max_retries=max_retries, timeout=timeout)


class AnthropicBackend(RemoteBackend):
    """Anthropic's service, whose API has no seed and no penalties. `timeout` is in seconds a request.

    The key and the address default to `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`.
    """

    def __init__(
        self,
        model: str,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        max_retries: int = DEFAULT_RETRIES,
        timeout: float = DEFAULT_REQUEST_SECONDS,
    ) -> None:
        super().__init__("anthropic", model, api_key, base_url, max_retries=max_retries, timeout=timeout)


@cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """The event loop of all blocking calls. Each process has its own, since a fork copies no thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="shopfloor-requests", daemon=True).start()
    return loop
