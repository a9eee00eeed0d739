"""Calling a remote service: retries with back-off, and sorting its failures by their status and code."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar
from urllib.parse import urlsplit

from shopfloor.agents.clock import current_clock
from shopfloor.agents.errors import OutOfTimeError, RefusedError, ServiceError, SetupError
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import (
    note_keys_in,
    note_secret,
    note_secrets_of_address,
    redacted,
    without_known_secrets,
)

DEFAULT_RETRIES = 5
DEFAULT_REQUEST_SECONDS = 600.0
# In seconds.
_FIRST_WAIT = 0.5
_LONGEST_BACK_OFF = 30.0
_LONGEST_WAIT = 3600.0
# An address that has never answered is more likely wrong than down.
_RETRIES_OF_A_SILENT_ADDRESS = 2
# A reply that took too long will most likely do so again, and each try may be paid for.
_RETRIES_OF_A_SLOW_REPLY = 1
_QUOTED_CHARACTERS = 400
_DURATION = re.compile(r"(\d+(?:\.\d+)?)s")
_FOUR_NUMBERS = re.compile(r"\d+(\.\d+){3}")

# The fields of an error that hold a code for programs. Its message, which is for people, is only quoted.
_CODE_FIELDS = ("code", "type", "status", "reason", "error_code", "quotaId")
_QUOTA_CODE = re.compile(
    r"insufficient_(quota|balance|credit)|current_quota|billing|credit_|(spend|usage)_limit|perday"
)
_KEY_CODE = re.compile(r"api_key|authenticat")
_BUSY_CODE = re.compile(r"rate_?limit|too_many_requests|throttl|overloaded|unavailable|resource_exhausted")
_PROMPT_CODE = re.compile(r"context_(length|size)|content_(filter|policy)|flagged_input")
_BUSY_STATUSES = (408, 409, 424, 425, 429, 498, 499)
_REFUSAL_STATUSES = (400, 413, 422)

Answer = TypeVar("Answer")


class RequestError(Exception):
    """One failed request. `status` is None where no HTTP error came back, and `text` is then any description."""

    def __init__(
        self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None, *, reached: bool = True
    ) -> None:
        super().__init__(text if status is None else f"HTTP {status}: {text}")
        self.status = status
        self.reached = reached
        self.retry_after = _retry_after(headers or {})
        self.codes = ""
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
            self.codes = " ".join(_codes(body)).lower()
            if self.retry_after is None:
                self.retry_after = next(_retry_delays(body), None)


class _SlowReplyError(RequestError):
    """A request that outlasted its timeout."""


class Service:
    """The retry policy for one address. `key_advice` says where its key comes from."""

    def __init__(self, address: str, key: str, key_advice: str, retries: int, request_seconds: float) -> None:
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key holds a character that cannot be sent. {key_advice}")
        self.address = public_address(address)
        note_secret(key, is_sure=True)
        self._key_advice = key_advice
        self._retries = retries
        self._request_seconds = request_seconds
        self._was_reached = False
        # Set when an episode gives up before a `Retry-After` is over, so that the next ones wait for the rest.
        self._not_before = 0.0
        self._jitter = random.Random()

    async def call(self, request: Callable[[], Awaitable[Answer]]) -> Answer:
        """Make a request, and retry it while it raises a `RequestError` that may pass.

        Failed attempts and the waits after them are off the episode's clock.
        """
        clock = current_clock()
        wait = self._not_before - time.monotonic()
        attempts = 0
        slow_replies = 0
        while True:
            if wait > 0:
                with clock.paused():
                    await asyncio.sleep(wait)
            used = clock.used
            try:
                result = await self._attempt(request, clock.runs_out_in)
            except RequestError as error:
                clock.set_back(used)
                attempts += 1
                slow_replies += isinstance(error, _SlowReplyError)
                self._raise_if_lasting(error, attempts)
                wait = self._wait_after(error, attempts)
                if attempts > self._retries or slow_replies > _RETRIES_OF_A_SLOW_REPLY:
                    raise ServiceError(f"{self.address} failed {attempts} time(s) in a row: {_quote(error)}") from None
            else:
                self._was_reached = True
                return result

    async def _attempt(self, request: Callable[[], Awaitable[Answer]], seconds_left: float) -> Answer:
        try:
            return await asyncio.wait_for(request(), min(self._request_seconds, seconds_left))
        except asyncio.TimeoutError:
            if seconds_left < self._request_seconds:
                raise OutOfTimeError(f"{self.address} gave no answer before the episode's timeout") from None
            raise _SlowReplyError(f"no answer in {self._request_seconds:.3g} s, the --request-timeout") from None

    def _wait_after(self, error: RequestError, attempts: int) -> float:
        if error.retry_after is None:
            back_off = _FIRST_WAIT * 2.0 ** min(attempts - 1, 16)
            return min(back_off, _LONGEST_BACK_OFF) * self._jitter.uniform(0.75, 1)
        if attempts > self._retries:
            self._not_before = time.monotonic() + error.retry_after
        return error.retry_after

    def _raise_if_lasting(self, error: RequestError, attempts: int) -> None:
        """Raise unless trying again may help. A code outranks the status."""
        self._was_reached |= error.reached
        status = error.status
        codes = error.codes
        where = self.address
        text = _quote(error)
        if not self._was_reached and attempts > min(self._retries, _RETRIES_OF_A_SILENT_ADDRESS):
            raise SetupError(f"Nothing answers at {where} ({text}). Start the server, or check the address.") from None
        if status == 402 or _QUOTA_CODE.search(codes):
            raise SetupError(f"The account at {where} has no credit or quota left ({text}). Add some.") from None
        if _BUSY_CODE.search(codes):
            return
        if _PROMPT_CODE.search(codes):
            raise RefusedError(text) from None
        if status is None or status >= 500 or status in _BUSY_STATUSES:
            return
        if status in (401, 403) or _KEY_CODE.search(codes):
            raise SetupError(f"{where} refused the key ({text}). {self._key_advice}") from None
        if status not in _REFUSAL_STATUSES:
            raise SetupError(f"{where} has no such model or route ({text}). Check --model and --base-url.") from None
        if error.retry_after is None:
            raise RefusedError(text) from None


def _quote(error: RequestError) -> str:
    return " ".join(redacted(str(error)).split())[:_QUOTED_CHARACTERS]


def _retry_delays(error: Any) -> Iterator[float]:
    """The wait in seconds of each `RetryInfo` in an error's JSON, which is where Google states it."""
    if isinstance(error, list):
        for each in error:
            yield from _retry_delays(each)
    elif isinstance(error, dict):
        if delay := _DURATION.fullmatch(str(error.get("retryDelay"))):
            # Google rounds the wait down to whole seconds.
            yield min(float(delay[1]) + 1, _LONGEST_WAIT)
        yield from _retry_delays([error.get("error"), error.get("details")])


def _codes(error: Any) -> Iterator[str]:
    """The codes at any depth of an error's JSON."""
    if isinstance(error, list):
        for each in error:
            yield from _codes(each)
    elif isinstance(error, dict):
        for name, value in error.items():
            if name in _CODE_FIELDS and isinstance(value, str) and " " not in value:
                yield value
            # OpenRouter marks a moderated prompt by this field alone. Under `input`, a server repeats the request.
            elif name == "flagged_input":
                yield name
            elif name != "input":
                yield from _codes(value)


def public_address(address: str) -> str:
    """A service's address, checked, and without the parts that may hold a key. Those are noted as secrets."""
    try:
        parts = urlsplit(address)
        host = (parts.hostname or "").encode("idna").decode()
        if _FOUR_NUMBERS.fullmatch(host):
            ipaddress.IPv4Address(host)
        is_sound = parts.scheme in ("http", "https") and host and parts.port != 0 and address.isprintable()
    except ValueError:
        is_sound = False
    if not is_sound:
        raise UsageError("The service's address is not an HTTP address. Write it like http://localhost:8000/v1.")
    note_secrets_of_address(address)
    note_keys_in(address)
    return without_known_secrets(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the service asks for: in milliseconds, in seconds, or until a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else float(value) * unit
        except (ValueError, OverflowError):
            continue
        if not math.isnan(seconds):
            return min(max(seconds, 0.0), _LONGEST_WAIT)
    return None
