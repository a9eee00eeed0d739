"""Calling a remote service: retries with back-off, and telling its faults from the user's and the agent's."""

from __future__ import annotations

import ipaddress
import math
import random
import re
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar
from urllib.parse import urlsplit

from shopfloor.agents.deadline import seconds_left
from shopfloor.agents.failures import AgentError, ServiceError, SetupError
from shopfloor.errors import UsageError

DEFAULT_RETRIES = 5
DEFAULT_REQUEST_SECONDS = 300.0
_FIRST_WAIT, _LONGEST_BACK_OFF, _LONGEST_WAIT = 0.5, 30.0, 3600.0
# An address that has never answered is more likely wrong than down.
_RETRIES_OF_A_SILENT_ADDRESS = 2
_QUOTED_CHARACTERS = 400
# Servers without keys are given placeholders such as `x`, which would blot out every message.
_SHORTEST_SECRET = 6

_FOUR_NUMBERS = re.compile(r"\d+(\.\d+){3}")
_TOO_LONG = re.compile(r"context.(length|size|window)|maximum context|prompt is too long|too many tokens", re.I)
_MODERATED = re.compile(r"content.(filter|policy|management)|moderation|flagged", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.I)
_NO_MODEL = re.compile(r"model_not_found|(invalid|unknown|valid) model|model.{0,200}(not found|not exist)", re.I)

Result = TypeVar("Result")


class RequestError(Exception):
    """One failed request. `status` is None where no HTTP error came back."""

    def __init__(
        self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None, *, reached: bool = True
    ) -> None:
        super().__init__(text if status is None else f"HTTP {status}: {text}")
        self.status = status
        self.reached = reached
        self.retry_after = _retry_after(headers or {})


class Service:
    """The retry policy for one address. `key_advice` says where its key comes from."""

    def __init__(self, address: str, key: str, key_advice: str, retries: int, request_seconds: float) -> None:
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key holds a character that cannot be sent. {key_advice}")
        self._address = public_address(address)
        self._secrets = [text for text in (key, urlsplit(address).password or "") if len(text) >= _SHORTEST_SECRET]
        self._key_advice = key_advice
        self._retries = retries
        self._request_seconds = request_seconds
        self._was_reached = self._has_answered = False
        # Set when an episode gives up before a `Retry-After` is over, so that the next ones wait for the rest.
        self._not_before = 0.0
        self._jitter = random.Random()

    def call(self, request: Callable[[float], Result]) -> Result:
        """`request` takes its timeout in seconds, and raises `RequestError`."""
        wait, attempts, last = self._not_before - time.monotonic(), 0, "it asked for a pause"
        while True:
            if wait > 0:
                time.sleep(min(wait, seconds_left()))
            if not (left := seconds_left()):
                raise ServiceError(f"{self._address} gave no answer before the episode's timeout: {last}")
            try:
                result = request(min(self._request_seconds, left))
            except RequestError as error:
                attempts += 1
                last = self._quote(error)
                self._raise_if_lasting(error, last, attempts)
                wait = self._wait_after(error, attempts)
                if attempts > self._retries:
                    raise ServiceError(f"{self._address} failed {attempts} time(s) in a row: {last}") from None
            else:
                self._was_reached = self._has_answered = True
                return result

    def _wait_after(self, error: RequestError, attempts: int) -> float:
        if error.retry_after is None:
            return min(_FIRST_WAIT * 2.0 ** min(attempts - 1, 16), _LONGEST_BACK_OFF) * self._jitter.uniform(0.75, 1)
        if attempts > self._retries or error.retry_after >= seconds_left():
            self._not_before = time.monotonic() + error.retry_after
        return error.retry_after

    def _raise_if_lasting(self, error: RequestError, text: str, attempts: int) -> None:
        """Raise unless trying again may help."""
        self._was_reached |= error.reached
        status, where = error.status, self._address
        if not self._was_reached and attempts > min(self._retries, _RETRIES_OF_A_SILENT_ADDRESS):
            raise SetupError(f"Nothing answers at {where} ({text}). Start the server, or check the address.") from None
        if status is None or status >= 500:
            return
        if status == 402 or _NO_CREDIT.search(text):
            raise SetupError(f"The account at {where} has no credit left ({text}). Add some.") from None
        if status in (408, 409, 425, 429):
            return
        if status == 413 or _TOO_LONG.search(text):
            raise AgentError(f"The prompt is too long for the model; --history shortens it ({text})") from None
        if _MODERATED.search(text):
            raise AgentError(f"The service refused the prompt ({text})") from None
        if status in (401, 403):
            raise SetupError(f"{where} refused the key ({text}). {self._key_advice}") from None
        if status == 404 or _NO_MODEL.search(text):
            raise SetupError(f"{where} has no such model or route ({text}). Check the model and the address.") from None
        if not self._has_answered:
            raise SetupError(f"{where} refused the first request ({text}). Check the model and its settings.") from None
        raise ServiceError(f"{where} refused a request: {text}") from None

    def _quote(self, error: RequestError) -> str:
        text = str(error)
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return " ".join(text.split())[:_QUOTED_CHARACTERS]


def public_address(address: str) -> str:
    """A service's address, checked, and without the parts that may hold a key."""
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
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the service asks for: in milliseconds, in seconds, or until a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value) * unit
        except (ValueError, OverflowError):
            continue
        if not math.isnan(seconds):
            return min(max(seconds, 0.0), _LONGEST_WAIT)
    return None
