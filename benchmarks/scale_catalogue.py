"""Write a catalogue of any size in WebShop's file format, for scale benchmarks.

Every product borrows its shape (category, price, options, field lengths) from one
of the 1,000 real products. Its text is spliced from real phrases, mostly of its
own category, plus rare made-up words, so term frequencies stay skewed and the
vocabulary keeps growing. The first 1,000 products are the real ones, and each of
the 10,136 ASINs with a human instruction gets a product, which gives all 12,087
human goals. The products do not fit those instructions: measure speed and memory
on this catalogue, never Score.

    scale_catalogue.py OUT_DIR [COUNT]     # the default count writes about 3.5 GB
"""

from __future__ import annotations

import gzip
import json
import random
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[2] / "shared" / "webshop" / "data"
FULL_COUNT = 1_181_430
PHRASE_WORDS = 4

Record = dict[str, Any]


def load(name: str) -> Any:
    """The content of one of the real files."""
    with gzip.open(DATA / f"{name}.gz", "rt", encoding="utf-8") as file:
        return json.load(file)


def bullets_of(product: Record) -> list[str]:
    """A product's features, as a list."""
    bullets = product["small_description"]
    return bullets if isinstance(bullets, list) else [bullets]


def phrases_of(text: str) -> list[str]:
    """A text cut into runs of a few words."""
    words = text.split()
    return [" ".join(words[i : i + PHRASE_WORDS]) for i in range(0, len(words), PHRASE_WORDS)]


class Writer:
    """A maker of new products in the likeness of real ones."""

    def __init__(self, real: list[Record]) -> None:
        self.random = random.Random(0)
        self.titles: dict[str, list[str]] = defaultdict(list)
        self.prose: dict[str, list[str]] = defaultdict(list)
        for product in real:
            self.titles[product["category"]] += phrases_of(product["name"])
            for text in [product["full_description"], *bullets_of(product)]:
                self.prose[product["category"]] += phrases_of(text)

    def rare_word(self) -> str:
        """A made-up word. Its frequency falls with its rank, as that of real words does."""
        rank = int(3_000_000 ** self.random.random())
        return "".join("bcdfgklmnp"[int(d)] + "aeiou"[int(d) % 5] for d in str(rank)) + "x"

    def like(self, text: str, pool: list[str]) -> str:
        """A text about as long as `text`, spliced from the phrases in `pool`."""
        if not text:
            return text
        count = text.count(" ") // PHRASE_WORDS + 1
        return " ".join([self.rare_word(), *self.random.choices(pool, k=count)])

    def product(self, model: Record, asin: str) -> Record:
        """A product with the model's shape, and with new text."""
        prose = self.prose[model["category"]]
        return model | {
            "asin": asin,
            "name": self.like(model["name"], self.titles[model["category"]]),
            "full_description": self.like(model["full_description"], prose),
            "small_description": [self.like(text, prose) for text in bullets_of(model)],
        }


def main(out: Path, count: int) -> None:
    """Write the three files of a catalogue of `count` products into `out`."""
    real = load("items_shuffle_1000.json")
    attributes = load("items_ins_v2_1000.json")
    human = load("items_human_ins.json")
    human_asins = iter(sorted(set(human) - set(attributes)))
    writer = Writer(real)
    out.mkdir(parents=True, exist_ok=True)
    with (out / "items_shuffle.json").open("w") as file:
        for position in range(count):
            if position < len(real):
                product = real[position]
            else:
                model = writer.random.choice(real)
                product = writer.product(model, next(human_asins, f"X{position:09d}"))
                attributes[product["asin"]] = attributes[model["asin"]]
            file.write(("[" if position == 0 else ", ") + json.dumps(product))
        file.write("]")
    (out / "items_ins_v2.json").write_text(json.dumps(attributes))
    (out / "items_human_ins.json").write_text(json.dumps(human))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) == 3 else FULL_COUNT)
