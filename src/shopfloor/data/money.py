"""Amounts of money, kept in hundredths of the currency's unit."""

from __future__ import annotations

DOLLARS = "USD"
_SIGNS = {DOLLARS: "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
_WITHOUT_CENTS = ("JPY", "KRW", "VND", "CLP", "ISK")


def money(cents: int, currency: str = DOLLARS, *, short: bool = False) -> str:
    """An amount as the shop prints it: `$8.50`, or `8.50 CHF`. `short` leaves out the decimals of a whole amount."""
    whole, rest = divmod(cents, 100)
    is_whole = not rest and (short or currency in _WITHOUT_CENTS)
    amount = str(whole) if is_whole else f"{whole}.{rest:02}"
    return _SIGNS[currency] + amount if currency in _SIGNS else f"{amount} {currency}"
