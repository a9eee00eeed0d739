"""`shopfloor data`: download, build, list and check packs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shopfloor import load
from shopfloor.cli.import_export import import_own
from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, print_table, progress_bars
from shopfloor.data.download import install
from shopfloor.data.exports.formats import SOURCES
from shopfloor.data.exports.prices import DECIMAL_MARKS
from shopfloor.data.importer import import_files
from shopfloor.data.locate import FETCHED_PROFILES, find_pack, list_packs
from shopfloor.data.official import TAGGER_NAME
from shopfloor.data.pack import Pack, open_pack, tag_command
from shopfloor.data.title_nouns import is_tagged, tag_pack
from shopfloor.data.verify import official_profile, verify_pack
from shopfloor.data.webshop_files import SourceFiles
from shopfloor.errors import UsageError
from shopfloor.progress import say

_tagger = click.option("--tagger", help="A spaCy model or its folder. Default: SHOPFLOOR_TAGGER, or the pinned one.")
_workers = click.option(
    "--workers", type=click.IntRange(1, 256), help="Processes. Default: one a core, up to 8; for an export, 1."
)
_no_tag = click.option("--no-tag", is_flag=True, help="Leave a large pack's titles for `data tag`, or for each worker.")


@click.group()
def data() -> None:
    """Download, build, list and check packs."""


@data.command()
@click.argument("what")
@click.option("--from", "source", type=PATH, help="Take the files from this folder.")
@_tagger
@_no_tag
@_workers
@json_flag
def fetch(what: str, source: Path | None, tagger: str | None, no_tag: bool, workers: int | None, as_json: bool) -> None:
    """Download, check and import the official files.

    WHAT is small, full, goals (the human instructions alone) or tagger.
    """
    if what in ("goals", "tagger"):
        _refuse_flags(f"`fetch {what}` builds no pack", tagger=tagger, no_tag=no_tag, workers=workers)
    with progress_bars() as progress:
        result = install(what, source=source, tagger=tagger, workers=workers, progress=progress)
    if what in FETCHED_PROFILES:
        _finish_import(result, tagger, workers, no_tag=no_tag, as_json=as_json)
    elif as_json:
        print_json({"path": str(result)})
    else:
        say(f"Ready: {result}")


@data.command("import")
@click.argument("name")
@click.option("--products", type=PATH, required=True, help="Your shop's export, or WebShop's items_shuffle.json.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="Such as title=Name, or brand= to leave a field unread. May be repeated.",
)
@click.option("--show", multiple=True, metavar="COLUMN", help="A further column that agents may see. May be repeated.")
@click.option("--currency", help="A code such as EUR, where the export names none.")
@click.option("--decimal", type=click.Choice(list(DECIMAL_MARKS)), help="How to read a price such as 1,036.")
@click.option("--encoding", help="Needed only for one other than Unicode and Windows-1252.")
@click.option("--separator", help="The mark between cells, or tab. Default: the header row's.")
@click.option("--format", type=click.Choice(list(SOURCES)), help="Default: recognised by the columns.")
@click.option("--dry-run", is_flag=True, help="Show what an export gives, with three products, and store nothing.")
@click.option("--attributes", type=PATH, help="With WebShop's files: the attribute file, such as items_ins_v2.json.")
@click.option("--instructions", type=PATH, help="With WebShop's files: the human instructions, items_human_ins.json.")
@_tagger
@_no_tag
@_workers
@json_flag
def import_(
    name: str,
    products: Path,
    attributes: Path | None,
    instructions: Path | None,
    tagger: str | None,
    no_tag: bool,
    workers: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Build a pack from your shop's export, or from files in WebShop's format. Each may be gzipped."""
    if attributes is None:
        reason = "Without --attributes the file is a shop's export"
        _refuse_flags(reason, instructions=instructions, tagger=tagger, no_tag=no_tag)
        import_own(name, products, workers=workers or 1, as_json=as_json, **reading)
        return
    reading["column"] = reading.pop("columns")
    _refuse_flags("With --attributes the files are in WebShop's format", **reading)
    files = SourceFiles(products, attributes, instructions)
    with progress_bars() as progress:
        path = import_files(name, files, tagger=tagger, workers=workers, progress=progress).path
    _finish_import(path, tagger, workers, no_tag=no_tag, as_json=as_json)


@data.command("list")
@json_flag
def list_(as_json: bool) -> None:
    """Show the packs on this machine."""
    packs, faults = list_packs()
    if as_json:
        broken = [{"name": name, "error": fault} for name, fault in faults.items()]
        print_json([*map(_described, packs), *broken])
        return
    header = ["Name", "Products", "Human goals", "Synthetic goals", "Tagged", "MB", "Path"]
    print_table(header, [_table_row(pack) for pack in packs])
    for name, fault in faults.items():
        say(f"{name}: {fault}")


@data.command()
@click.argument("name", required=False)
@_tagger
@_workers
@json_flag
def tag(name: str | None, tagger: str | None, workers: int | None, as_json: bool) -> None:
    """Tag every title of a large pack now, so that no worker loads spaCy. Run it again to resume.

    NAME is a profile or a path. Default: SHOPFLOOR_PROFILE, else full, else small, else the sample.
    """
    _report(_tagged(find_pack(name).path, tagger, workers), as_json)


@data.command()
@click.argument("name", required=False)
@json_flag
def verify(name: str | None, as_json: bool) -> None:
    """Check a pack's integrity, and compare the official data with the original's answers or known counts.

    NAME is a profile or a path. Default: SHOPFLOOR_PROFILE, else full, else small, else the sample.
    """
    pack = find_pack(name)
    with progress_bars() as progress:
        passed = verify_pack(pack, progress)
    if official_profile(pack) == "small" and pack.info.tagger["name"] == TAGGER_NAME:
        passed.append(load(pack.path).check_exactness())
    if as_json:
        print_json({**_described(pack), "ok": True, "official": official_profile(pack), "checks": passed})
    else:
        say("\n".join([f"{pack.name} is sound.", *(f"  {check}" for check in passed)]))


def _refuse_flags(reason: str, **flags: object) -> None:
    """Refuse, by name, those of the flags that were given."""
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value not in (None, False, ())]
    if given:
        raise UsageError(f"{reason}. Leave out {', '.join(given)}.")


def _finish_import(path: Path, tagger: str | None, workers: int | None, *, no_tag: bool, as_json: bool) -> None:
    if no_tag:
        if is_tagged(path):
            print(f"--no-tag skips nothing here: every title of {path.stem} is tagged already.", file=sys.stderr)
        _report(open_pack(path), as_json)
        return
    if not is_tagged(path):
        print(f"{path.stem} can be used now. Its titles are being tagged; Ctrl-C leaves it usable.", file=sys.stderr)
    _report(_tagged(path, tagger, workers), as_json)


def _tagged(path: Path, tagger: str | None, workers: int | None) -> Pack:
    try:
        with progress_bars() as progress:
            return tag_pack(path, tagger=tagger, workers=workers, progress=progress)
    except KeyboardInterrupt:
        print(f"Stopped. The pack is usable. To go on: {tag_command(path)}", file=sys.stderr)
        raise


def _table_row(pack: Pack) -> list[object]:
    info = pack.info
    megabytes = pack.container.size // 10**6
    return [pack.name, len(pack), info.human_goals, info.synthetic_goals, info.tagged, megabytes, pack.path]


def _described(pack: Pack) -> dict[str, object]:
    return {**pack.info.to_json(), "name": pack.name, "path": str(pack.path), "bytes": pack.container.size}


def _report(pack: Pack, as_json: bool) -> None:
    if as_json:
        print_json(_described(pack))
        return
    info = pack.info
    say(
        f"{pack.name}: {info.products:,} products from {info.records:,} records, {info.human_goals:,} human and "
        f"{info.synthetic_goals:,} synthetic goals, {info.tagged:,} titles tagged by {info.tagger['name']}.\n"
        f"Stored in {pack.path}. Try: shopfloor run --profile {pack.name} --agent rule"
    )
    if info.tagged < info.products:
        say(f"Workers load spaCy to tag the other titles. To avoid that, run: {tag_command(pack.path)}")
