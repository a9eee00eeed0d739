"""One search engine on the documents of the default pack, against Lucene's recorded rankings."""

import argparse
import json
import re
import tempfile
import time

import shopfloor
from benchmarks.probes import recorded
from benchmarks.replay import read_mapped_files
from shopfloor.search.analyzer import STOP_WORDS
from shopfloor.search.index import MAX_HITS

# Each takes a pack and a scratch folder, and gives a function from a query to the positions of its best products.


def with_shopfloor(pack, folder):
    """The search of the pack's own index."""
    return pack.index.search


def with_bm25s(pack, folder):
    """The search of bm25s, with Lucene's formula and parameters."""
    import bm25s
    import Stemmer

    options = {"stopwords": sorted(STOP_WORDS), "stemmer": Stemmer.Stemmer("porter"), "show_progress": False}
    engine = bm25s.BM25(method="lucene", k1=0.9, b=0.4)
    engine.index(bm25s.tokenize((product.document() for product in pack), **options), show_progress=False)

    def search(query):
        tokens = bm25s.tokenize(query, return_ids=False, **options)
        if not tokens[0]:
            return []
        positions, scores = engine.retrieve(tokens, k=MAX_HITS, show_progress=False)
        return positions[0][scores[0] > 0].tolist()

    return search


def with_tantivy(pack, folder):
    """The search of Tantivy, with its English stemmer."""
    import tantivy

    fields = tantivy.SchemaBuilder()
    fields.add_text_field("text", tokenizer_name="en_stem", index_option="freq")
    fields.add_unsigned_field("position", fast=True)
    index = tantivy.Index(fields.build(), folder)
    writer = index.writer(1_000_000_000, 1)
    for position, product in enumerate(pack):
        document = tantivy.Document(text=product.document())
        document.add_unsigned("position", position)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(query):
        words = [word for word in re.findall(r"[^\W_]+", query) if word not in STOP_WORDS]
        if not words:
            return []
        hits = searcher.search(index.parse_query(" ".join(words), ["text"]), MAX_HITS, count=False).hits
        return searcher.fast_field_values("position", [address for _, address in hits])

    return search


ENGINES = {"shopfloor": with_shopfloor, "bm25s": with_bm25s, "tantivy": with_tantivy}


def compare(engine, recording):
    """An engine's time for a query, and how well its top ten agree with Lucene's."""
    pack = shopfloor.load().pack
    rows = [row for row in recorded(recording) if row["asins"]]
    with tempfile.TemporaryDirectory(dir=pack.path.parent) as folder:
        search = ENGINES[engine](pack, folder)
        read_mapped_files()
        began = time.perf_counter()
        found = [search(row["query"]) for row in rows]
        seconds = time.perf_counter() - began
    tops = [(list(map(pack.asin_at, ours[:10])), row["asins"][:10]) for ours, row in zip(found, rows, strict=True)]
    return {
        "queries": len(rows),
        "ms": 1e3 * seconds / len(rows),
        "same_top_10": sum(ours == lucene for ours, lucene in tops) / len(rows),
        "shared_in_top_10": sum(len(set(ours) & set(lucene)) / len(lucene) for ours, lucene in tops) / len(rows),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("recording", choices=["searches", "searches_scaled"])
    print(json.dumps(compare(**vars(parser.parse_args()))))
