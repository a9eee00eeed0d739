"""The two shops under test, each set up on one catalogue in a work folder."""

import gzip
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import SHARED, measure, size_mb

TAGGER = SHARED / "webshop" / "tagger" / "en_core_web_sm-3.3.0"


class Catalogue(NamedTuple):
    name: str
    products: Path
    attributes: Path
    instructions: Path


def catalogue_of(work, count):
    """The real 1,000 products, or a generated catalogue that starts with them."""
    folder = work / f"catalogue-{count}"
    files = [folder / name for name in ("items_shuffle.json", "items_ins_v2.json", "items_human_ins.json")]
    if count == 1000:
        folder.mkdir(parents=True, exist_ok=True)
        for file, real in zip(files, ("items_shuffle_1000", "items_ins_v2_1000", "items_human_ins"), strict=True):
            file.write_bytes(gzip.decompress((SHARED / "webshop" / "data" / f"{real}.json.gz").read_bytes()))
    elif not all(file.exists() for file in files):
        measure([sys.executable, "-m", "benchmarks.scale_catalogue", folder, count])
    return Catalogue(f"size-{count}", *files)


class Shopfloor:
    """This shopfloor or, given its Python, another."""

    def __init__(self, work, catalogue, python=sys.executable):
        self.python = python
        self.catalogue = catalogue
        self.pack = work / "home" / "packs" / f"{catalogue.name}.pack"
        self.env = {"SHOPFLOOR_HOME": work / "home", "SHOPFLOOR_PROFILE": catalogue.name, "SHOPFLOOR_TAGGER": TAGGER}

    def run(self, *arguments, **options):
        return measure([self.python, *arguments], env=self.env, **options)

    def build(self, *flags):
        name, products, attributes, instructions = self.catalogue
        files = ["--products", products, "--attributes", attributes, "--instructions", instructions]
        built = self.run("-m", "shopfloor", "data", "import", name, *files, "--workers", 2, *flags, sample_memory=True)
        return {"build_s": built.seconds, "build_peak_mb": built.peak_mb, "disk_mb": size_mb(self.pack)}

    def build_and_tag(self):
        """What a default import does, with its two parts timed apart."""
        built = self.build("--no-tag")
        tagged = self.run("-m", "shopfloor", "data", "tag", self.catalogue.name, "--workers", 2, sample_memory=True)
        return built | {"tag_s": tagged.seconds, "tag_peak_mb": tagged.peak_mb, "disk_mb": size_mb(self.pack)}


class Original:
    """A copy of the user's checkout whose default data files are the catalogue's, as it is configured by no flag."""

    def __init__(self, work, catalogue, python, checkout):
        self.catalogue = catalogue
        self.python = python
        self.folder = work / f"original-{catalogue.name}"
        for part in ("web_agent_site", "search_engine"):
            built_before = shutil.ignore_patterns("indexes*", "resources*")
            shutil.copytree(checkout / part, self.folder / part, ignore=built_before, dirs_exist_ok=True)
        (self.folder / "data").mkdir(exist_ok=True)
        names = ("items_shuffle_1000.json", "items_ins_v2_1000.json", "items_human_ins.json")
        for name, file in zip(names, catalogue[1:], strict=True):
            (self.folder / "data" / name).unlink(missing_ok=True)
            (self.folder / "data" / name).symlink_to(file)

    def run(self, *arguments, inside=".", **options):
        return measure([self.python, *arguments], env={"PYTHONPATH": self.folder}, cwd=self.folder / inside, **options)

    def build(self):
        """Its converter and then its indexer, for the one index that it searches."""
        engine = self.folder / "search_engine"
        resources = [engine / f"resources{suffix}" for suffix in ("", "_100", "_1k", "_100k")]
        for folder in resources:
            folder.mkdir(exist_ok=True)
        indexer = "-m pyserini.index.lucene --collection JsonCollection --input resources --index indexes --threads 1"
        stored = "--generator DefaultLuceneDocumentGenerator --storePositions --storeDocvectors --storeRaw"
        stages = [
            self.run("convert_product_file_format.py", inside="search_engine", sample_memory=True),
            self.run(*indexer.split(), *stored.split(), inside="search_engine", sample_memory=True),
        ]
        for folder in resources:
            shutil.rmtree(folder)
        return {
            "build_s": sum(stage.seconds for stage in stages),
            "build_peak_mb": max(stage.peak_mb for stage in stages),
            "disk_mb": size_mb(engine / "indexes", *self.catalogue[1:]),
        }
