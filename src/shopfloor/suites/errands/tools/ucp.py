"""The parts that the shop's replies share, in the shapes of the Universal Commerce Protocol."""

from __future__ import annotations

from datetime import date, timedelta
from typing import Any

from shopfloor.suites.errands.task import Errand

VERSION = "2026-04-08"
CURRENCY = "USD"
SITE = "https://market.example"
Json = dict[str, Any]


class CallError(Exception):
    """A call that is answered with an error, and changes nothing."""

    def __init__(self, code: str, content: str) -> None:
        super().__init__(content)
        self.code = code


def envelope(**fields: Any) -> Json:
    return {"ucp": {"version": VERSION}, **fields}


def error_message(code: str, content: str) -> Json:
    return {"type": "error", "code": code, "content": content, "severity": "recoverable"}


def error_reply(code: str, content: str) -> Json:
    return {"ucp": {"version": VERSION, "status": "error"}, "messages": [error_message(code, content)]}


def price(cents: int) -> Json:
    return {"amount": cents, "currency": CURRENCY}


def totals(**amounts: int) -> list[Json]:
    return [{"type": kind, "amount": amount} for kind, amount in amounts.items()]


def day(today: date, days: int) -> str:
    return (today + timedelta(days)).isoformat()


def moment(today: date, days: int) -> str:
    return f"{day(today, days)}T12:00:00Z"


def destination(errand: Errand, address: str) -> Json:
    return {"id": address, "street_address": errand.account.addresses[address]}


def quoted(text: str) -> str:
    """What an agent wrote, short enough to repeat in a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")
