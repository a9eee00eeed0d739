"""Measurements of shopfloor alone, each for a fresh process, on the pack that SHOPFLOOR_PROFILE names."""

import argparse
import gzip
import json
import multiprocessing
import os
import random
import time

import numpy as np

import shopfloor
from benchmarks.measuring import SHARED, size_mb
from benchmarks.replay import private_mb, read_mapped_files
from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.data.home import pack_path
from shopfloor.search.analyzer import analyze
from shopfloor.storage.tables import ByteTable, to_text


def recorded(name):
    with gzip.open(SHARED / "webshop" / "reference" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def browse(shop, generator, steps):
    """Episodes of one search, random clicks and, if they end on a product, its purchase."""
    while steps > 0:
        task = generator.randrange(len(shop.tasks))
        words = shop.tasks[task].instruction.split()
        state = shop.step(shop.reset(task), f"search[{' '.join(generator.sample(words, min(len(words), 6)))}]")
        for _ in range(18):
            page = shop.page(state)
            assert page.text
            choices = [name for name in page.clickables if name not in ("buy now", "back to search")]
            state = shop.step(state, f"click[{generator.choice(choices or ['back to search'])}]")
        shop.step(state, "click[buy now]")
        steps -= 20


def rankings():
    shop, rows = shopfloor.load(), recorded("searches_scaled")
    same = sum([product.asin for product in shop.search(row["query"])] == row["asins"] for row in rows)
    return {"queries": len(rows), "identical": same}


def worst_query():
    """The longest action of the most common words: each once, and then so few that each is repeated."""
    shop = shopfloor.load(goals="human")
    terms = ByteTable(shop.pack.container, "index.terms")
    by_frequency = np.argsort(-np.diff(shop.pack.container.array("index.starts")))[:5000].tolist()
    words = [word for word in (to_text(terms[term]) for term in by_frequency) if analyze(word) == [word]]
    costs = {}
    for distinct in (len(words), 1000, 300, 10):
        query = " ".join(words[:distinct] * MAX_ACTION_LENGTH)[: MAX_ACTION_LENGTH - len("search[]")]
        began = time.perf_counter()
        assert "Total results: 50" in shop.page(shop.step(shop.reset(0), f"search[{query}]")).text
        costs[len(set(query.split()))] = round(1e3 * (time.perf_counter() - began), 1)
    return {"ms_by_distinct_words": costs, "worst_ms": max(costs.values())}


def soak():
    shop, generator = shopfloor.load(goals="human"), random.Random(0)
    memory = []
    for _ in range(10):
        browse(shop, generator, 100_000)
        memory.append(round(private_mb(), 1))
    return {"private_mb_by_100k_steps": memory}


def synthetic_goals():
    """Opening the synthetic goals under a seed that no worker has used, and then again."""
    seed, seconds = random.getrandbits(32), []
    for show_attrs in (False, True):
        began = time.perf_counter()
        shop = shopfloor.load(goals="synthetic", seed=seed, show_attrs=show_attrs)
        assert shop.page(shop.reset(0)).text
        seconds.append(round(time.perf_counter() - began, 2))
    browse(shop, random.Random(0), 20_000)
    return {"goals": len(shop.tasks), "new_seed_s": seconds[0], "known_seed_s": seconds[1], "private_mb": private_mb()}


def _crowd_member(seed, barrier, results):
    shop = shopfloor.load(goals="human", seed=seed)
    barrier.wait(600)
    browse(shop, random.Random(seed), 1000)
    barrier.wait(600)
    results.put(private_mb())


def crowd(workers=256):
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(workers + 1), context.Queue()
    processes = [context.Process(target=_crowd_member, args=(seed, barrier, results)) for seed in range(workers)]
    for process in processes:
        process.start()
    barrier.wait(600)
    began = time.perf_counter()
    barrier.wait(600)
    rate = 1000 * workers / (time.perf_counter() - began)
    memory = [results.get() for _ in processes]
    for process in processes:
        process.join()
    return {
        "workers": workers,
        "steps_per_s": round(rate),
        "private_mb_most": max(memory),
        "all_with_pack_mb": sum(memory) + size_mb(pack_path(os.environ["SHOPFLOOR_PROFILE"])),
    }


PROBES = {probe.__name__: probe for probe in (rankings, worst_query, synthetic_goals, crowd, soak)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe", choices=PROBES)
    probe = PROBES[parser.parse_args().probe]
    shopfloor.load(goals="human")
    read_mapped_files()
    print(json.dumps(probe()))
