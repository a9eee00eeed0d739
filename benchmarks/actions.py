"""The slowest actions within the length limit, as ratios to ordinary text of that length.

Each candidate repeats a few awkward pieces, inside a form of action, on each kind of page.
"""

import argparse
import json
import random
import time
from itertools import count, product

from benchmarks.speed_report import table
from shopfloor import ShopSpec
from shopfloor.core.actions import MAX_ACTION_LENGTH

PIECES = [
    *" \t\n[]{}\"'\\.,:_-<>&%#*a1é中ア한ไא", "\u0301", "\u200d", "\u00ad", "\ufe0f", "\u20e3", "\ud800", "🇩", "👍",
    "🏽", "ℹ", "İ", "ß", "'s", "a.", "1,", "search[", "click[", "ing", "www.", "&amp;", "%20",
]  # fmt: skip
FORMS = {
    "classic": ["search[{}]", "click[{}]", "think[{}]", "{}"],
    "cart": ["search[{}]", "click[{}]", "{}"],
    "errands": [
        '{{"name": "search_catalog", "arguments": {{"catalog": {{"query": "{}"}}}}}}',
        '{{"name": "ask_customer", "arguments": {{"topic": "size", "item": "{}"}}}}',
        "{}",
    ],
}


def filled(form, unit):
    """The longest action of this form that repeats the unit."""
    unit = json.dumps(unit, ensure_ascii=False)[1:-1] if form.startswith("{{") else unit
    return form.format(unit * ((MAX_ACTION_LENGTH - len(form)) // len(unit)))


def milliseconds(suite, state, action):
    """The CPU time of a step, with its page as text and as HTML."""
    began = time.process_time()
    page = suite.page(suite.step(state, action))
    assert page.text
    assert page.html
    return 1e3 * (time.process_time() - began)


def descriptions(profile):
    """Ordinary text: products' descriptions, an action's length at a time."""
    pack = ShopSpec(profile=profile).open().pack
    text = ""
    for position in count():
        text += f"{pack.product_at(position).description} "
        if len(text) >= MAX_ACTION_LENGTH:
            yield text
            text = ""


def slowest(name, profile, prose, candidates):
    """A suite's row of the table: its slowest action beside ordinary text."""
    suite = ShopSpec(name, profile=None if name == "errands" else profile).open()
    states = [suite.reset(0)]
    for action in suite.oracle(0)[:2]:
        states.append(suite.step(states[-1], action))
    form = FORMS[name][0]
    texts = (filled(form, next(prose)[: MAX_ACTION_LENGTH - 300]) for _ in range(5))
    ordinary = sorted(milliseconds(suite, states[0], text) for text in texts)[2]
    generator = random.Random(0)
    units = [*PIECES, *("".join(generator.choices(PIECES, k=generator.randint(2, 4))) for _ in range(candidates))]
    times = [
        # The second, shorter action is new to every cache, and screens out the machine's hiccups.
        (min(milliseconds(suite, state, filled(form, unit).replace(unit, "", cut)) for cut in (0, 1)), form, unit)
        for unit, form, state in product(units, FORMS[name], states)
    ]
    most, form, unit = max(times)
    return [name, len(times), ordinary, most, most / ordinary, ascii(form.format(unit + "..."))[-30:]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="small")
    parser.add_argument("--candidates", type=int, default=300)
    args = parser.parse_args()
    prose = descriptions(args.profile)
    rows = [slowest(name, args.profile, prose, args.candidates) for name in FORMS]
    print(table(["Suite", "Actions", "Ordinary text, ms", "The slowest, ms", "Ratio", "Which"], rows))
