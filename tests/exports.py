"""Importing exports in tests."""

import csv
import io
import random

from shopfloor.data.exports.importer import Export, import_export
from shopfloor.data.pack import open_pack


def imported(folder, content, **reading):
    """The pack and the summary of an export, which is a path, a text or bytes."""
    file = content
    if isinstance(content, str | bytes):
        file = folder / "export"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    path = folder / f"shop{len(list(folder.glob('*.pack')))}.pack"
    summary = import_export(path, Export(file, **reading))
    return open_pack(path), summary


def as_csv(rows, delimiter=","):
    """Rows of lists, or of dicts whose keys make the header."""
    if isinstance(rows[0], dict):
        header = list({name: None for row in rows for name in row})
        rows = [header, *([row.get(name, "") for name in header] for row in rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def sold(product):
    """The price and the stock of each variant, by its values."""
    return {tuple(dict(variant.options).values()): (variant.cents, variant.stock) for variant in product.variants}


def skipped(summary):
    return {reason: (each.rows, each.first) for reason, each in summary.skipped.items()}


def awkward_shop(seed, products=30):
    """A Shopify export with gaps, scarce stock, namesakes, free products, and values that clash with each other."""
    rng = random.Random(seed)
    rows = []
    groups = {
        "Color": ["Blue", "Navy Blue", "Red"],
        "Waist": ["30", "32"],
        "Length": ["32", "34"],
        "Wrap": ["Yes", "No"],
    }
    groups |= {"Size": ["S/M", "L [tall]"], "Pack": ["Cart", "Buy Now"]}
    for number in range(products):
        kind = rng.choice(["Jeans", "Mug", "Footwear", ""])
        names = rng.sample(list(groups), rng.randint(0, 3))
        head = {"Title": f"{rng.choice(['Alder', 'Birch', 'Cedar'])} {kind or 'Gift'}", "Type": kind}
        head |= {"Vendor": rng.choice(["Acme", "Borealis"]), "Tags": rng.choice(["organic", "summer, gift", ""])}
        head |= {f"Option{place} Name": name for place, name in enumerate(names, 1)}
        for _ in range(rng.randint(1, 6) if names else 1):
            row = {"Handle": f"shop/item-{number}", "Variant Price": rng.choice(["0", "4.99", "20", "35.50", "120"])}
            row |= {"Variant Inventory Tracker": rng.choice(["shopify", "shopify", ""])}
            row |= {"Variant Inventory Qty": rng.choice([0, 1, 1, 3, 40])}
            rows.append(head | row | {f"Option{n} Value": rng.choice(groups[name]) for n, name in enumerate(names, 1)})
            head = {}
    return as_csv(rows)
