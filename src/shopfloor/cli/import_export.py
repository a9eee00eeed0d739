"""`shopfloor data import` of a shop's own export, and what it reports."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from shopfloor.cli.output import print_json, progress_bars
from shopfloor.core.suite import ShopSpec, Suite
from shopfloor.data.exports.importer import Export, import_export
from shopfloor.data.exports.summary import ImportSummary
from shopfloor.data.importer import new_pack_path
from shopfloor.data.pack import Pack, open_pack
from shopfloor.errors import EmptySplitError, UsageError
from shopfloor.progress import say
from shopfloor.storefront.state import ITEM, State

_SPLITS = ("test", "eval", "train")
_SHOWN_VIEWS = (ITEM, "description", "features")
_SHOWN_PRODUCTS = 3
_SHOWN_CHARACTERS = 600


def import_own(
    name: str, file: Path, *, columns: tuple[str, ...], dry_run: bool, workers: int, as_json: bool, **reading: Any
) -> None:
    """Import an export as the pack `name`, and print what it holds. A dry run stores nothing."""
    named = dict(map(_column, columns))
    if len(named) < len(columns):
        raise UsageError("--column names one field twice. Give each field one column.")
    export = Export(file, columns=named, **reading)
    path = new_pack_path(name)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, path.name) if dry_run else path
        with progress_bars() as progress:
            summary = import_export(path, export, workers=workers, progress=progress)
        described = _described(summary, open_pack(path), with_pages=dry_run)
    if as_json:
        print_json({"name": name, "path": None if dry_run else str(path), **described})
        return
    say("\n".join(_lines(summary, described)))
    stored = f"Stored in {path}. Try: shopfloor run --profile {name} --agent oracle"
    say("\nThis was a dry run: nothing is stored." if dry_run else stored)


def _column(text: str) -> tuple[str, str]:
    field, equals, column = text.partition("=")
    if not field or not equals:
        raise UsageError(f"--column takes a field and your name for its column, such as title=Name, not {text!r}.")
    return field.strip().lower(), column


def _described(summary: ImportSummary, pack: Pack, *, with_pages: bool) -> dict[str, Any]:
    """The summary, with each suite's number of tasks by split, and perhaps the pages of a few products."""
    suites = {name: ShopSpec(name, str(pack.path)).open() for name in ("classic", "cart")}
    tasks = {name: {split: _count(suite, split) for split in _SPLITS} for name, suite in suites.items()}
    described = {"digest": pack.info.digest, **summary.to_json(), "tasks": tasks}
    if with_pages:
        positions = range(0, len(pack), max(len(pack) // _SHOWN_PRODUCTS, 1))[:_SHOWN_PRODUCTS]
        described["pages"] = {asin: _pages(suites["classic"], asin) for asin in map(pack.asin_at, positions)}
    return described


def _pages(shop: Suite[Any], asin: str) -> dict[str, str]:
    """By view, the text of a product's pages. The instruction is blank, since the shop may have no task."""
    return {view: shop.page(State(0, "", view, asin=asin, instruction="")).blocks[-1].text for view in _SHOWN_VIEWS}


def _count(suite: Suite[Any], split: str) -> int:
    try:
        return len(suite.split(split))
    except EmptySplitError:
        return 0


def _lines(summary: ImportSummary, described: dict[str, Any]) -> list[str]:
    lines = summary.lines()
    for suite, counts in described["tasks"].items():
        by_split = ", ".join(f"{count:,} {split}" for split, count in counts.items())
        lines.append(f"{suite.capitalize()} tasks: {sum(counts.values()):,} ({by_split})")
    lines += [f"Notice: {notice}" for notice in summary.notices]
    for asin, pages in described.get("pages", {}).items():
        lines += ["", f"Product {asin}, as an agent sees it:"]
        for view, text in pages.items():
            lines.append(f"  {view}: {text[:_SHOWN_CHARACTERS]}{'…' if len(text) > _SHOWN_CHARACTERS else ''}")
    return lines
