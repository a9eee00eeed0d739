"""The time and the peak memory of importing a generated Shopify export, by its number of rows."""

import argparse
import csv
import random
import sys
import tempfile
from itertools import islice, product
from pathlib import Path

from benchmarks.measuring import measure, size_mb
from benchmarks.speed_report import table

HEADER = [
    "Handle", "Title", "Body (HTML)", "Vendor", "Type", "Tags", "Option1 Name", "Option1 Value", "Option2 Name",
    "Option2 Value", "Variant Price", "Variant Inventory Tracker", "Variant Inventory Qty",
]  # fmt: skip
COLOURS = ("Blue", "Red", "Green", "Black")
SIZES = ("Small", "Large")


def rows(generator):
    """Products of one to eight variants, in made-up words of which a few are common."""
    words = ["".join(generator.choices("aeioubdklmnprst", k=7)) for _ in range(50_000)]

    def text(count):
        return " ".join(words[int(len(words) * generator.random() ** 3)] for _ in range(count))

    for number in range(sys.maxsize):
        body = f"<p>{text(40)}</p><ul><li>{text(8)}</li><li>{text(8)}</li></ul>"
        described = [text(5), body, words[number % 500], words[500 + number % 90], f"{text(1)}, {text(1)}"]
        for colour, size in islice(product(COLOURS, SIZES), generator.randint(1, 8)):
            price = f"{generator.uniform(5, 200):.2f}"
            stock = generator.randrange(30)
            yield [f"item-{number}", *described, "Color", colour, "Size", size, price, "shopify", stock]
            described = [""] * len(described)


def costs(folder, count):
    """The row of the table for an export of `count` rows."""
    path = folder / "export.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([HEADER, *islice(rows(random.Random(0)), count)])
    command = [sys.executable, "-m", "shopfloor", "data", "import", "mine", "--products", path]
    measured = measure(command, env={"SHOPFLOOR_HOME": folder})
    return [count, size_mb(path), measured.seconds, 1e6 * measured.seconds / count, measured.peak_mb]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 150_000, 500_000])
    with tempfile.TemporaryDirectory() as work:
        found = [costs(Path(work), count) for count in parser.parse_args().rows]
    print(table(["Rows", "File, MB", "Seconds", "µs a row", "Peak MB"], found))
