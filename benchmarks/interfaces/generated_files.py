"""Generated files for the commands that import: a Shopify export, and a log of the original site."""

import csv
import json
import random
import sys
from itertools import accumulate, islice, product

from shopfloor.storefront.state import DONE, ITEM, RESULTS, START
from shopfloor.storefront.urls import site_path

LOGGED_PAGES = {START: "index", RESULTS: "search_results", ITEM: "item_page", DONE: "done"}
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


def write_shopify_export(path, count, seed):
    """Write an export of `count` rows."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([HEADER, *islice(rows(random.Random(seed)), count)])
    return path


def write_site_log(path, shop, scripts):
    """Write the lines that the original site would log for these episodes."""
    with path.open("w") as file:
        for number, (task, actions) in enumerate(scripts):
            goal = shop.tasks[task]
            logged_goal = {
                "asin": goal.asin,
                "instruction_text": goal.instruction,
                "attributes": goal.attributes,
                "goal_options": dict(zip(goal.option_names, goal.options, strict=True)),
            }
            for state in accumulate(actions, shop.step, initial=shop.reset(task, session=f"session{number}")):
                line = {
                    "page": LOGGED_PAGES.get(state.view, "item_sub_page"),
                    "url": site_path(state),
                    "goal": logged_goal,
                    "content": {
                        "keywords": state.query.split(" "),
                        "page": state.page_number,
                        "asin": state.asin,
                        "options": dict(state.options),
                    },
                }
                print(json.dumps(line), file=file)
    return path
