"""Tiny catalogues in WebShop's format, and packs of them whose nouns are simply their titles' words."""

import json

from shopfloor.data.build import building, write_pack
from shopfloor.data.importer import origin
from shopfloor.data.pack import open_pack
from shopfloor.data.tagger import Tagger
from shopfloor.data.webshop_files import CatalogueReader, SourceFiles
from shopfloor.progress import silent

REQUEST = {"attributes": ["lead free"], "instruction": "Find me a mug", "instruction_attributes": ["lead free"]}


def record(asin="MUG0000001", **changes):
    return {
        "asin": asin,
        "name": "Plain Mug",
        "full_description": "A mug for tea.",
        "small_description": ["Lead free"],
        "pricing": "$12.50",
        "images": [],
        "product_category": "Home › Kitchen › Mugs",
        "category": "garden",
        "query": "mugs",
        "customization_options": None,
    } | changes


def write_files(folder, products, attributes=None, instructions=None):
    folder.mkdir(parents=True, exist_ok=True)
    if attributes is None:
        attributes = {product["asin"]: REQUEST for product in products if isinstance(product.get("asin"), str)}
    files = SourceFiles(*(folder / f"{slot}.json" for slot in SourceFiles._fields))
    for path, content in zip(files, (products, attributes, instructions or {}), strict=True):
        path.write_text(json.dumps(content))
    return files


def flags(files):
    return [part for slot, path in files.by_slot().items() for part in (f"--{slot}", path)]


def read_entries(files):
    return [entry for batch in CatalogueReader(files, silent).batches() for entry in batch.entries()]


def make_pack(folder, products, attributes=None, instructions=None, nouns=lambda title: title.lower().split()):
    reader = CatalogueReader(write_files(folder, products, attributes, instructions), silent)
    path = folder / "tiny.pack"
    with building(path):
        write_pack(
            path,
            reader.batches(),
            lambda titles: list(map(nouns, titles.values())),
            lambda: origin("tiny", reader.records, Tagger("words", "", "")),
        )
    return open_pack(path)
