"""Sale prices, and whether their dates say that they hold today."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cached_property

from shopfloor.data.exports.records import ExportTable, Record

_DATE = re.compile(r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})")
_YEAR_FIRST = "year first"
_MONTH_FIRST = "month first"
_DAY_FIRST = "day first"


def is_date(text: str) -> bool:
    """Whether a cell starts with a date in figures."""
    return bool(_readings(text))


def _date_fields(record: Record) -> tuple[str, str]:
    return record["sale_starts"], record["sale_ends"]


class Sales:
    """A reader of one export's sale prices. A date such as `12/28/26` shows how to read `1/2/27` in any row."""

    def __init__(self, table: ExportTable, dates: Callable[[Record], tuple[str, str]] = _date_fields) -> None:
        """`dates` gives the texts of a record's first and last day of sale."""
        self._table = table
        self._dates = dates
        self._today = date.today()

    def price(self, record: Record) -> str | float:
        """The field `sale_price`, unless its dates say that the sale is not on today."""
        return record.number("sale_price") if record["sale_price"] and self.is_on(record, "sale_price") else ""

    def is_on(self, record: Record, name: str) -> bool:
        """Whether today is within a record's dates. Unclear dates are refused as a fault of the field `name`."""
        starts, ends = self._dates(record)
        begun = {day <= self._today for day in self._days(starts)} if starts else {True}
        going = {day >= self._today for day in self._days(ends)} if ends else {True}
        answers = {one and other for one in begun for other in going}
        if len(answers) != 1:
            dates = f"{starts[:30]!r} to {ends[:30]!r}"
            record.refuse(name, f"has unclear dates ({dates}). Write them as 2025-12-31.")
        return answers.pop()

    def _days(self, text: str) -> list[date]:
        """The days that a date may mean in this file."""
        readings = _readings(text)
        if len(readings) > 1 and len(self._orders) == 1:
            return [readings[order] for order in self._orders]
        return list(readings.values())

    @cached_property
    def _orders(self) -> set[str]:
        """The orders of day and month that some date in the file proves."""
        orders: set[str] = set()
        for record in self._table.look_ahead():
            for readings in map(_readings, self._dates(record)):
                if len(readings) == 1:
                    orders.update(readings)
        return orders - {_YEAR_FIRST}


def _readings(text: str) -> dict[str, date]:
    """By each order under which a text is a date, that date."""
    found = _DATE.match(text)
    if not found:
        return {}
    one, two, three = map(int, found.groups())
    year = three + 2000 if three < 100 else three
    if len(found[1]) == 4:
        orders = {_YEAR_FIRST: (one, two, three)}
    else:
        orders = {_MONTH_FIRST: (year, one, two), _DAY_FIRST: (year, two, one)}
    readings = {}
    for order, parts in orders.items():
        with suppress(ValueError):
            readings[order] = date(*parts)
    return readings
