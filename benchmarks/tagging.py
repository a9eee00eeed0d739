"""`write FILE COUNT` lists a pack's first titles, and `time FILE` tags them with whichever shopfloor is installed."""

import importlib
import importlib.util
import json
import sys
import time
from pathlib import Path

import shopfloor


def write(path, count):
    """Save the first titles of the default pack as JSON."""
    pack = shopfloor.load(goals="human").pack
    path.write_text(json.dumps([pack.product_at(position).title for position in range(int(count))]))


def tag(path):
    """Print the milliseconds that one title takes, and the nouns."""
    # The first release kept the tagger in another package.
    package = "shopfloor.data" if importlib.util.find_spec("shopfloor.data") else "shopfloor.pack"
    tagger = importlib.import_module(f"{package}.tagger").find_tagger()
    titles = json.loads(path.read_text())
    tagger.nouns(titles[:1])
    began = time.perf_counter()
    nouns = tagger.nouns(titles)
    print(json.dumps({"ms": 1e3 * (time.perf_counter() - began) / len(titles), "nouns": nouns}))


if __name__ == "__main__":
    job, file, *rest = sys.argv[1:]
    {"write": write, "time": tag}[job](Path(file), *rest)
