"""Train a search model on people's queries of the train split, and score it against their queries of the test split.

It needs the `local` extra. The defaults take a few minutes on one core.
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.baselines import print_table
from shopfloor.evaluation.statistics import clustered_mean
from shopfloor.search.analyzer import analyze
from shopfloor.suites.classic.held_out import clean_instruction, held_out_split
from shopfloor.training.paper_policy.search_data import for_training, people_queries
from shopfloor.training.paper_policy.search_model import SearchModel

BATCH = 16
MEASURES = ["Precision", "Recall", "F1", "Same terms"]


def train(model, examples, epochs, learning_rate, seed):
    """AdamW with linear decay, in bfloat16. The last weights are kept, so no held-out query decides anything."""
    torch.manual_seed(seed)
    shuffler = random.Random(seed)
    batches = []
    for _ in range(epochs):
        order = shuffler.sample(examples, len(examples))
        batches += [order[first : first + BATCH] for first in range(0, len(order), BATCH)]
    optimizer = torch.optim.AdamW(model.network.parameters(), learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(batches))
    model.network.train()
    for batch in batches:
        with torch.autocast(model.network.device.type, torch.bfloat16):
            loss = model.loss([each.instruction for each in batch], [each.query for each in batch])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def overlap(query, typed):
    """The measures of one query against one person's, on the terms that the search engine makes of them."""
    ours = Counter(analyze(query))
    theirs = Counter(analyze(clean_instruction(typed)))
    common = (ours & theirs).total()
    if not common:
        return [0.0] * len(MEASURES)
    return [common / ours.total(), common / theirs.total(), 2 * common / (ours + theirs).total(), float(ours == theirs)]


def scores(queries, typed):
    """For each measure, a value for each instruction: the mean over the queries that people typed for it."""
    rows = [[overlap(query, each) for each in people] for query, people in zip(queries, typed, strict=True)]
    return [[fmean(values[measure] for values in row) for row in rows] for measure in range(len(MEASURES))]


def cell(values, least):
    """The mean over instructions with its 95% interval, in percent."""
    mean = clustered_mean(values, range(len(values)))
    low, high = mean.interval(least, 1.0)
    return f"{100 * mean.value:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def main():
    """Train, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="the authors' goal_query_map.json")
    parser.add_argument("--model", default="google-t5/t5-small", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("--epochs", type=int, default=4, help="0 scores the model as it is")
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=Path, help="a folder to save the model in")
    options = parser.parse_args()
    examples = people_queries(options.queries)
    training = for_training(examples)
    test = defaultdict(list)
    for instruction, query in examples:
        if held_out_split(instruction) == "test":
            test[instruction].append(query)
    model = SearchModel.load(options.model, options.device)
    began = time.process_time()
    train(model, training, options.epochs, options.learning_rate, options.seed)
    print(f"{options.epochs} epochs on {len(training):,} queries took {time.process_time() - began:.0f} s of CPU time.")
    if options.output:
        model.save(options.output)
    print(f"The test has {sum(map(len, test.values())):,} queries for {len(test):,} instructions.\n")
    copied = scores([clean_instruction(instruction) for instruction in test], test.values())
    written = scores([best for (best,) in model.queries(list(test), 1)], test.values())
    gains = [[ours - copy for ours, copy in zip(*pair, strict=True)] for pair in zip(written, copied, strict=True)]
    rows = [
        ["A copy of the instruction", *(cell(values, 0.0) for values in copied)],
        ["The search model", *(cell(values, 0.0) for values in written)],
        ["The difference, paired", *(cell(values, -1.0) for values in gains)],
    ]
    print_table(["Query", *MEASURES], rows)


if __name__ == "__main__":
    main()
