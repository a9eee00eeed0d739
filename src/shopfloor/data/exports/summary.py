"""What an import read, kept and left out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from shopfloor.data.money import DOLLARS, money
from shopfloor.data.product import Product
from shopfloor.data.variants import suits_tasks


@dataclass
class Skipped:
    """The rows that were left out for one reason: how many, and the line of the first."""

    rows: int
    first: int


@dataclass
class ImportSummary:
    """What the import of an export read, kept and left out."""

    format: str
    # What the numbers of rows count: `line` or `record`.
    unit: str
    place: Callable[[int], str]
    # By each field that was read, its column.
    columns: dict[str, str]
    currency: str = DOLLARS
    rows: int = 0
    products: int = 0
    variants: int = 0
    sold_out: int = 0
    lowest_cents: int = 0
    highest_cents: int = 0
    # By reason.
    skipped: dict[str, Skipped] = field(default_factory=dict)
    # The lines of the first two rows that differ, and yet make the same variant.
    alike: tuple[int, int] | None = None
    # Whether something is in stock and is not free.
    suits_tasks: bool = False
    # The new id, by the file's.
    renamed: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def skip(self, line: int, reason: str) -> None:
        """Count a row that is left out."""
        skipped = self.skipped.setdefault(reason, Skipped(0, line))
        skipped.rows += 1
        skipped.first = min(skipped.first, line)

    def keep(self, product: Product) -> None:
        """Count a product that is kept, with its variants and prices."""
        cents = [variant.cents for variant in product.variants]
        self.lowest_cents = min(*cents, self.lowest_cents) if self.products else min(cents)
        self.highest_cents = max(*cents, self.highest_cents)
        self.suits_tasks = self.suits_tasks or suits_tasks(product.options, product.variants)
        self.products += 1
        self.variants += len(cents)
        self.sold_out += sum(not variant.in_stock for variant in product.variants)

    def skipped_lines(self) -> list[str]:
        """A line for each reason for which rows were left out, in the order of the file."""
        in_order = sorted(self.skipped.items(), key=lambda pair: pair[1].first)
        return [f"{reason}: {each.rows:,} (the first is {self.unit} {each.first})" for reason, each in in_order]

    def lines(self) -> list[str]:
        """The summary as the command prints it, without the notices."""
        prices = dict.fromkeys(money(cents, self.currency) for cents in (self.lowest_cents, self.highest_cents))
        sold_out = f" ({self.sold_out:,} sold out)" if self.sold_out else ""
        return [
            f"Format: {self.format}",
            f"Columns: {', '.join(f'{name}={column}' for name, column in self.columns.items())}",
            f"Rows read: {self.rows:,}",
            f"Products kept: {self.products:,}",
            f"Variants kept: {self.variants:,}{sold_out}",
            f"Rows skipped: {sum(each.rows for each in self.skipped.values()):,}",
            *(f"  {line}" for line in self.skipped_lines()),
            f"Prices: {' to '.join(prices)}",
        ]

    def to_json(self) -> dict[str, Any]:
        """The summary as a JSON object."""
        return {
            "format": self.format,
            "columns": self.columns,
            "rows": self.rows,
            "products": self.products,
            "variants": self.variants,
            "sold_out": self.sold_out,
            "skipped": [{"reason": why, "rows": each.rows, "first": each.first} for why, each in self.skipped.items()],
            "renamed": self.renamed,
            "currency": self.currency,
            "prices": [self.lowest_cents / 100, self.highest_cents / 100],
            "notices": self.notices,
        }
