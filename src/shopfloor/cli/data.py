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
from shopfloor.data.importer import import_files, new_pack_path
from shopfloor.data.locate import FETCHED_PROFILES, find_pack, list_packs
from shopfloor.data.official import TAGGER_NAME
from shopfloor.data.pack import Pack, open_pack, tag_command
from shopfloor.data.title_nouns import is_tagged, tag_pack
from shopfloor.data.verify import official_profile, verify_pack
from shopfloor.data.webshop_files import SourceFiles
from shopfloor.errors import UsageError
from shopfloor.progress import say
from shopfloor.wording import counted

_tagger = click.option(
    "--tagger",
    help="The spaCy model that finds the nouns of titles, as a name or a folder. Default: SHOPFLOOR_TAGGER, or else "
    "en_core_web_sm 3.3.0, which the original uses.",
)
_workers = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="The number of processes. Default: one for each core, up to 8. For a shop's export, the default is 1.",
)
_no_tag = click.option(
    "--no-tag",
    is_flag=True,
    help="Do not tag the titles of a large pack. Each worker then loads spaCy, until you run `data tag`.",
)


@click.group()
def data() -> None:
    """Download, import, list and check catalogues.

    Each catalogue is stored in one file, called a pack. The name of a pack is a profile.
    """


@data.command()
@click.argument("what")
@click.option("--from", "source", type=PATH, help="Read the files from this folder instead of downloading them.")
@_tagger
@_no_tag
@_workers
@json_flag
def fetch(what: str, source: Path | None, tagger: str | None, no_tag: bool, workers: int | None, as_json: bool) -> None:
    """Download, check and import WebShop's official files.

    WHAT is small (1,000 products), full (1.18M products), goals (only the human instructions) or tagger (only the
    spaCy model). Fetching full needs the data extra.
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
@click.option(
    "--products",
    type=PATH,
    required=True,
    help="Your shop's export, or a product file in WebShop's format, such as items_shuffle.json.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="Read a field from this column of the export, as in title=Name. To ignore a field, name no column, as in "
    "brand=. You can repeat this flag.",
)
@click.option(
    "--show",
    multiple=True,
    metavar="COLUMN",
    help="Show this extra column to agents, among the product's features. You can repeat this flag.",
)
@click.option("--currency", help="The currency, such as EUR, if the export does not state one. Default: dollars.")
@click.option(
    "--decimal",
    type=click.Choice(list(DECIMAL_MARKS)),
    help="The decimal mark. It is needed only if a price such as 1,036 is ambiguous.",
)
@click.option("--encoding", help="The export's text encoding. Unicode and Windows-1252 are detected without it.")
@click.option(
    "--separator", help="The character between cells, or the word tab. By default, it is detected from the header row."
)
@click.option(
    "--format",
    type=click.Choice(list(SOURCES)),
    help="The export's format. By default, it is detected from the columns.",
)
@click.option(
    "--dry-run", is_flag=True, help="Print a summary of the export and three of its products, but store nothing."
)
@click.option("--attributes", type=PATH, help="The attribute file in WebShop's format, such as items_ins_v2.json.")
@click.option(
    "--instructions", type=PATH, help="The human instructions in WebShop's format, such as items_human_ins.json."
)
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
    """Build a pack from your shop's export, or from files in WebShop's format.

    NAME is the new pack's profile. An existing pack of that name is replaced. Any file can be gzipped.

    Without --attributes, the product file is read as a shop's export. With --attributes, the files are read in
    WebShop's format. --instructions, --tagger and --no-tag apply only to WebShop's format. The flags from --column to
    --dry-run apply only to an export.
    """
    # Many disks ignore the case of a file's name.
    if attributes is None and name.lower() in FETCHED_PROFILES:
        raise UsageError(f"The name {name!r} is reserved for WebShop's catalogue. Give your shop another name.")
    if new_pack_path(name).exists():
        print(
            f"An import replaces the pack {name}. If its content changes, runs on the earlier pack can no longer be "
            "resumed or rescored. To keep both packs, use another name.",
            file=sys.stderr,
        )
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
    """List the packs on this machine."""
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
@click.option(
    "--tagger",
    help="The name or folder of the pack's own tagger on this machine. To use a different tagger, import again.",
)
@_workers
@json_flag
def tag(name: str | None, tagger: str | None, workers: int | None, as_json: bool) -> None:
    """Find the nouns in all titles of a large pack.

    Workers then do not need to load spaCy. If you interrupt this command, run it again to resume.

    NAME is a profile or the path of a pack. The default is SHOPFLOOR_PROFILE, or else the first of full, small and
    sample that exists.
    """
    _report(_tagged(find_pack(name).path, tagger, workers), as_json)


@data.command()
@click.argument("name", required=False)
@json_flag
def verify(name: str | None, as_json: bool) -> None:
    """Check that a pack is not damaged.

    For WebShop's small catalogue, this also replays episodes and compares them with the original's answers. For the
    full catalogue, it compares the known counts and the test goals.

    NAME is a profile or the path of a pack. The default is SHOPFLOOR_PROFILE, or else the first of full, small and
    sample that exists.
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
        print(f"Stopped. The pack is usable. To resume: {tag_command(path)}", file=sys.stderr)
        raise


def _table_row(pack: Pack) -> list[object]:
    info = pack.info
    megabytes = pack.container.size // 10**6
    # An export stores no goals, since its tasks are generated.
    goals: list[object] = ["none", "generated"] if info.export else [info.human_goals, info.synthetic_goals]
    return [pack.name, len(pack), *goals, info.tagged, megabytes, pack.path]


def _described(pack: Pack) -> dict[str, object]:
    return {**pack.info.to_json(), "name": pack.name, "path": str(pack.path), "bytes": pack.container.size}


def _report(pack: Pack, as_json: bool) -> None:
    if as_json:
        print_json(_described(pack))
        return
    info = pack.info
    say(
        f"{pack.name}: {counted(info.products, 'product')} from {counted(info.records, 'record')}, "
        f"{info.human_goals:,} human and {counted(info.synthetic_goals, 'synthetic goal')}, "
        f"{counted(info.tagged, 'title')} tagged by {info.tagger['name']}.\n"
        f"Stored in {pack.path}. Try: shopfloor run --profile {pack.name} --agent rule"
    )
    if info.tagged < info.products:
        say(f"Workers load spaCy to tag the other titles. To avoid that, run: {tag_command(pack.path)}")
