"""Reading and building data leaves the settings of the user's process alone."""

from tests.support import run_python

PROGRAM = """
import codecs, csv, gc, logging, os, random, signal, sys, threading, warnings
from pathlib import Path
import numpy

def settings():
    return {
        "environment": dict(os.environ),
        "warnings": [each for each in warnings.filters if each[2].__module__ == "builtins"],
        "logging": (logging.root.level, logging.root.handlers[:]),
        "csv": csv.field_size_limit(),
        "gc": gc.get_threshold(),
        "ctrl-c": signal.getsignal(signal.SIGINT),
        "threads": threading.active_count(),
        "generators": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "numpy": numpy.geterr(),
        "error handlers": handlers[:],
    }

handlers = []
codecs.register_error = lambda name, handler: handlers.append(name)
before = settings()

from shopfloor.data.exports.importer import Export, import_export
from shopfloor.data.locate import find_pack
from shopfloor.data.tagger import find_tagger
from shopfloor.storage.json_lines import encode_json

folder = Path(sys.argv[1])
(folder / "shop.csv").write_text("title,price,description\\nMug,1," + "word " * 100_000)
assert import_export(folder / "shop.pack", Export(folder / "shop.csv")).products == 1
assert find_pack("sample").index.search("mug")
assert find_tagger(sys.argv[2]).nouns(["A Coffee Mug"]) == [["coffee", "mug"]]
assert encode_json(chr(233)).isascii()
after = settings()
print([name for name in before if before[name] != after[name]])
"""


def test_no_setting_of_the_process_changes(tmp_path, tagger, empty_home, monkeypatch):
    # This process may have imported threadpoolctl, which sets it.
    monkeypatch.delenv("KMP_DUPLICATE_LIB_OK", raising=False)
    assert run_python("-c", PROGRAM, tmp_path, tagger).stdout.strip() == "[]"


def test_a_worker_starts_without_the_builder_or_the_downloader(sample_shop):
    program = "import sys, shopfloor; shopfloor.load('sample').reset(0); print(*sys.modules)"
    loaded = set(run_python("-c", program).stdout.split())
    assert "shopfloor.data.pack" in loaded
    assert not loaded & {"shopfloor.data.build", "shopfloor.search.indexer", "httpx", "huggingface_hub", "spacy"}
