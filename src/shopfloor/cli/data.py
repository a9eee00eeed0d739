"""`shopfloor data`: download, build, list and check packs."""

from __future__ import annotations

from pathlib import Path

import click

from shopfloor.cli.options import PATH, json_flag
from shopfloor.cli.output import print_json, print_table, progress_bars
from shopfloor.data.importing import import_files
from shopfloor.data.installing import install
from shopfloor.data.official import TAGGER_NAME
from shopfloor.data.pack import Pack
from shopfloor.data.profiles import find_pack, list_packs
from shopfloor.data.sources.webshop import SourceFiles
from shopfloor.data.tagging import tag_pack
from shopfloor.data.verifying import official_profile, verify_pack
from shopfloor.progress import say
from shopfloor.suites.classic.exactness import check_exactness

_tagger = click.option("--tagger", help="A spaCy model or its folder. Default: SHOPFLOOR_TAGGER, or the pinned one.")
_workers = click.option("--workers", type=click.IntRange(1, 256), help="Processes. Default: one a core, up to 8.")


@click.group()
def data() -> None:
    """Download, build, list and check packs."""


@data.command()
@click.argument("what")
@click.option("--from", "source", type=PATH, help="Take the files from this folder.")
@_tagger
@_workers
@json_flag
def fetch(what: str, source: Path | None, tagger: str | None, workers: int | None, as_json: bool) -> None:
    """Download, check and import the official files.

    WHAT is small, full, goals (the human instructions alone) or tagger.
    """
    with progress_bars() as progress:
        result = install(what, source=source, tagger=tagger, workers=workers, progress=progress)
    if isinstance(result, Pack):
        _report(result, as_json)
    elif as_json:
        print_json({"path": str(result)})
    else:
        say(f"Ready: {result}")


@data.command("import")
@click.argument("name")
@click.option("--products", type=PATH, required=True, help="The product file, such as items_shuffle.json.")
@click.option("--attributes", type=PATH, required=True, help="The attribute file, such as items_ins_v2.json.")
@click.option("--instructions", type=PATH, help="The human instructions: items_human_ins.json.")
@_tagger
@_workers
@json_flag
def import_(
    name: str,
    products: Path,
    attributes: Path,
    instructions: Path | None,
    tagger: str | None,
    workers: int | None,
    as_json: bool,
) -> None:
    """Build a pack from local files, plain or gzipped."""
    files = SourceFiles(products, attributes, instructions)
    with progress_bars() as progress:
        pack = import_files(name, files, tagger=tagger, workers=workers, progress=progress)
    _report(pack, as_json)


@data.command("list")
@json_flag
def list_(as_json: bool) -> None:
    """Show the packs on this machine."""
    packs, faults = list_packs()
    if as_json:
        print_json([*map(_described, packs), *({"name": name, "error": fault} for name, fault in faults.items())])
        return
    print_table(
        ["Name", "Products", "Human goals", "Synthetic goals", "Tagged", "MB", "Path"],
        [
            [
                p.name,
                len(p),
                p.info.human_goals,
                p.info.synthetic_goals,
                p.info.tagged,
                p.container.size // 10**6,
                p.path,
            ]
            for p in packs
        ],
    )
    for name, fault in faults.items():
        say(f"{name}: {fault}")


@data.command()
@click.argument("name")
@_tagger
@_workers
@json_flag
def tag(name: str, tagger: str | None, workers: int | None, as_json: bool) -> None:
    """Tag every title of a large pack now, so that no worker loads spaCy. Run it again to resume."""
    with progress_bars() as progress:
        pack = tag_pack(find_pack(name).path, tagger=tagger, workers=workers, progress=progress)
    _report(pack, as_json)


@data.command()
@click.argument("name")
@json_flag
def verify(name: str, as_json: bool) -> None:
    """Check a pack's integrity, and compare the official data with the original's answers or known counts."""
    pack = find_pack(name)
    with progress_bars() as progress:
        passed = verify_pack(pack, progress)
    if official_profile(pack) == "small" and pack.info.tagger["name"] == TAGGER_NAME:
        passed.append(check_exactness(pack))
    if as_json:
        print_json({**_described(pack), "ok": True, "official": official_profile(pack), "checks": passed})
    else:
        say("\n".join([f"{pack.name} is sound.", *(f"  {check}" for check in passed)]))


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
