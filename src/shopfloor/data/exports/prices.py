"""Prices and stock counts as people write them. A number that could be read two ways is never guessed."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import NamedTuple

from price_parser import Price

from shopfloor.data.exports.items import ExportItem
from shopfloor.data.exports.records import truth
from shopfloor.data.money import DOLLARS
from shopfloor.errors import DataError, UsageError

DECIMAL_MARKS = {"point": ".", "comma": ","}
MAX_PRICE = 10**12
_LONGEST = 60
_TWO_DECIMALS = "Write it with two decimals, as 1036.00."
_DECIMAL_FLAG = "Add --decimal point for the first, or --decimal comma for the second."
_DIGIT = re.compile(r"\d")
_WITH_EXPONENT = re.compile(r"-?[0-9](?:\.[0-9]+)?e[-+]?[0-9]{1,2}", re.IGNORECASE)
_PARTS = re.compile(
    r"(?P<before>[^0-9]*?)(?P<number>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,][-–]+|\.)?(?P<after>[^0-9]*)"
)
# How a number may be written, by its decimal mark. Groups of two digits are Indian.
_SHAPES = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[ '{other}][0-9]{{2,3}})*[ '{other}][0-9]{{3}})(?:[{mark}][0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_MINUS = re.compile(r"[-−–(]")
_CODE = re.compile(r"[A-Z]{3}")
_CODES_OF_SIGNS = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "zł": "PLN",
    "Kč": "CZK",
    "US$": DOLLARS,
    "CA$": "CAD",
    "C$": "CAD",
    "AU$": "AUD",
    "A$": "AUD",
    "NZ$": "NZD",
    "R$": "BRL",
    "EURO": "EUR",
}
# Several currencies share these signs, so a code in the file or `--currency` outranks them.
_USUAL_CODES = {"$": DOLLARS, "¥": "JPY"}
_STOCK_WORDS = {
    **dict.fromkeys(["instock", "available", "preorder", "backorder", "onbackorder", "unlimited"], None),
    **dict.fromkeys(["outofstock", "soldout", "unavailable"], 0),
}


class _PriceText(NamedTuple):
    """What the text of a price may mean."""

    # By each decimal mark under which the text is a number, that number.
    readings: dict[str, Decimal]
    currency: str
    # The number, where the readings agree.
    certain: Decimal | None = None


@lru_cache(maxsize=65536)
def _parse(text: str) -> _PriceText:
    if len(text) > _LONGEST:
        return _PriceText({}, "")
    text = " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").split())
    if _WITH_EXPONENT.fullmatch(text):
        return _PriceText(dict.fromkeys(_SHAPES, Decimal(text)), "", Decimal(text))
    parts = _PARTS.fullmatch(text)
    if not parts:
        return _PriceText({}, "")
    around = f"{parts['before']} {parts['after']}"
    words = _MINUS.sub("", around).strip(" )")
    currency = currency_of(words)
    if words and not currency:
        return _PriceText({}, "")
    sign = -1 if _MINUS.search(around) else 1
    readings = {}
    for mark, shape in _SHAPES.items():
        if shape.fullmatch(parts["number"]):
            number = "0" + parts["number"].replace("'", "")
            readings[mark] = sign * (Price.fromstring(number, decimal_separator=mark).amount or Decimal())
    amounts = list(readings.values())
    is_certain = amounts and amounts[0] == amounts[-1]
    return _PriceText(readings, currency, amounts[0] if is_certain else None)


@lru_cache(maxsize=256)
def currency_of(words: str) -> str:
    """The code that these words stand for, or else their sign. Nothing if they are not just a currency."""
    could_be_code = len(words) == 3
    spellings = (words.upper(), words) if could_be_code else (words, words.upper())
    for spelling in spellings:
        if spelling in _CODES_OF_SIGNS:
            return _CODES_OF_SIGNS[spelling]
        found = Price.fromstring(spelling).currency
        if found and not spelling.replace(found, "", 1).strip(" .$€£"):
            return _CODES_OF_SIGNS.get(found, found)
    return ""


def check_currency(code: str) -> str:
    """The three-letter code of the currency that a user names. An unknown one is a `UsageError`."""
    currency = currency_of(code.strip().upper())
    currency = _USUAL_CODES.get(currency, currency)
    if not _CODE.fullmatch(currency):
        raise UsageError(f"Unknown currency {code!r}. Use its three-letter code, such as EUR.")
    return currency


class PriceReader:
    """A reader of one file's prices. Show each to `note` before any is read: one may settle how to read another."""

    def __init__(self, place: Callable[[int], str], decimal: str | None = None, *, has_flags: bool = True) -> None:
        """`place` words a line for a message, and `has_flags` says whether a message may name the import's flags."""
        self._has_flags = has_flags
        self._place = place
        self._named_mark = DECIMAL_MARKS[decimal] if decimal else None
        self._marks: set[str] = set()
        # The first line of each.
        self._currencies: dict[str, int] = {}
        self.rounded = 0

    def note(self, line: int, price: str | float, currency: str = "") -> None:
        """Record a price's decimal mark and currency. `currency` is what another column says of the price."""
        if currency:
            if not currency_of(currency):
                raise DataError(f"{self._place(line)}: {currency[:20]!r} is no currency. Write a code such as EUR.")
            self._currencies.setdefault(currency_of(currency), line)
        if isinstance(price, str) and price:
            written = _parse(price)
            if len(written.readings) == 1:
                self._marks.update(written.readings)
            if written.currency:
                self._currencies.setdefault(written.currency, line)

    def currency(self, named: str | None) -> tuple[str, str | None]:
        """The file's currency, else the named one, else dollars; and a notice if the user should know why."""
        codes = [each for each in self._currencies if _CODE.fullmatch(each)]
        signs = [each for each in self._currencies if each not in codes]
        # A shared sign goes with any code that has no sign of its own.
        has_own_sign = bool(codes) and codes[0] in ("EUR", "GBP")
        stated = (codes + signs) if has_own_sign else (codes or signs)
        if len(stated) > 1:
            one, other = sorted(stated, key=self._currencies.__getitem__)[:2]
            raise DataError(
                f"{self._place(self._currencies[other])}: this price is in {other}, and earlier ones are in {one}. "
                "A shop has one currency. Export one market at a time."
            )
        if codes and named not in (None, codes[0]):
            return codes[0], f"The file's prices are in {codes[0]}, so --currency is not used."
        if codes:
            return codes[0], None
        if named:
            return named, None
        if signs:
            return _USUAL_CODES.get(signs[0], signs[0]), None
        return DOLLARS, "The file names no currency, so prices are shown in dollars. --currency names another."

    def cents(self, line: int, price: str | float) -> int | None:
        """A price in cents, or None for a cell that holds no number, such as an empty one or `on request`."""
        if isinstance(price, str) and not _DIGIT.search(price):
            return None
        amount = self._amount(line, price, "price")
        if amount < 0 or amount > MAX_PRICE:
            fault = "negative" if amount < 0 else "too large"
            raise DataError(f"{self._place(line)}: the price {price!r} is {fault}. {self._remedy('price')}")
        cents = int((amount * 100).to_integral_value(ROUND_HALF_UP))
        if cents != amount * 100:
            self.rounded += 1
        return cents

    def adjusted(self, item: ExportItem, cents: int) -> int:
        """A price in cents with the item's surcharge, which may be negative, and then its discount."""
        total = cents + 100 * self._amount(item.line, item.surcharge or 0.0, "surcharge")
        discount = self._amount(item.line, item.discount or 0.0, "discount")
        total -= total * discount / 100 if item.is_discount_percent else 100 * discount
        if not 0 <= total <= 100 * MAX_PRICE:
            raise DataError(
                f"{self._place(item.line)}: with its surcharge and discount, the price is {total / 100:.2f}. Fix them."
            )
        return int(total.to_integral_value(ROUND_HALF_UP))

    def stock(self, line: int, count: str | float) -> int | None:
        """The number in stock, or None where it is not tracked. A shop that has oversold has none."""
        if isinstance(count, float) or _DIGIT.search(count):
            return max(int(self._amount(line, count, "stock")), 0)
        word = re.sub(r"[\W_]", "", count.casefold())
        if not word or truth(word):
            return None
        if truth(word) is None and word not in _STOCK_WORDS:
            raise DataError(
                f"{self._place(line)}: the stock {count[:_LONGEST]!r} is unclear. Write a number, `in stock` or "
                "`out of stock`, or name another column with --column stock=NAME."
            )
        return _STOCK_WORDS.get(word, 0)

    def _remedy(self, field: str) -> str:
        return f"Fix it, or name another column with --column {field}=NAME." if self._has_flags else "Fix it."

    def _amount(self, line: int, written: str | float, field: str) -> Decimal:
        if isinstance(written, float):
            return Decimal(repr(min(max(written, -1e18), 1e18)))
        readings, _, certain = _parse(written)
        if certain is not None:
            return certain
        if not readings:
            raise DataError(
                f"{self._place(line)}: the {field} {written[:_LONGEST]!r} is not one number. {self._remedy(field)}"
            )
        if not self._named_mark and len(self._marks) != 1:
            raise DataError(
                f"{self._place(line)}: the {field} {written!r} could be {readings['.']} or {readings[',']}, and the "
                f"other prices do not settle it. {_DECIMAL_FLAG if self._has_flags else _TWO_DECIMALS}"
            )
        return readings[self._named_mark or next(iter(self._marks))]
