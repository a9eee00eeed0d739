"""The speed benchmark's results as Markdown tables and a plot."""

import json

SMALL, FULL = 1000, 1_181_430
HEADLINES = [
    (SMALL, "steps_per_s", "1,000 products: steps a second"),
    (SMALL, "start_s", "1,000 products: import to first page, s"),
    (FULL, "steps_per_s", "1.18M: steps a second"),
    (FULL, "search_ms", "1.18M: one search step, ms"),
    (FULL, "start_s", "1.18M: import to first page, s"),
    (FULL, "private_mb", "1.18M: private memory of a worker, MB"),
    (FULL, "build_s", "1.18M: building from the JSON files, s"),
    (FULL, "build_peak_mb", "1.18M: peak memory while building, MB"),
    (FULL, "disk_mb", "1.18M: size on disk, MB"),
]
COSTS = {
    "steps_per_s": "Steps a second",
    "search_ms": "Search step, ms",
    "start_s": "First page, s",
    "private_mb": "Private memory, MB",
    "build_s": "Build, s",
    "tag_s": "Tagging, s",
    "disk_mb": "Disk, MB",
}


def figure(value):
    return value if isinstance(value, str) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header, rows):
    return "\n".join("| " + " | ".join(map(figure, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def tables(results):
    headlines = []
    for size, key, name in HEADLINES:
        if {"original", "shopfloor"} <= results.get(size, {}).keys():
            theirs, ours = results[size]["original"][key], results[size]["shopfloor"][key]
            ratio = f"{figure(ours / theirs)}×" if key == "steps_per_s" else f"1/{figure(theirs / ours)}"
            headlines.append([name, theirs, ours, ratio])
    costs = [
        [size, *(found["shopfloor"][key] for key in COSTS)]
        for size, found in sorted(results.items())
        if "shopfloor" in found
    ]
    engines = [
        [size, name, found["ms"], f"{found['same_top_10']:.1%}", f"{found['shared_in_top_10']:.1%}"]
        for size in sorted(results)
        for name, found in results[size].get("engines", {}).items()
    ]
    probes = {k: v for k, v in results.get(FULL, {}).items() if k not in ("shopfloor", "original", "engines")}
    return "\n\n".join(
        [
            table(["Measure", "The original", "shopfloor", "Ratio"], headlines),
            table(["Products", *COSTS.values()], costs),
            table(["Products", "Engine", "ms a query", "Same top 10 as Lucene", "Of Lucene's top 10 found"], engines),
            *(f"{name}: {json.dumps(result)}" for name, result in probes.items()),
        ]
    )


def draw_costs(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    plot = Figure(figsize=(10, 5.6), layout="constrained")
    shared = {key: title for key, title in COSTS.items() if key != "tag_s"}
    for axes, (key, title) in zip(plot.subplots(2, 3).flat, shared.items(), strict=True):
        for name, colour in (("original", "#b45309"), ("shopfloor", "#1d4ed8")):
            sizes = [size for size in sorted(results) if name in results[size]]
            axes.loglog(sizes, [results[size][name][key] for size in sizes], "o-", color=colour, label=name)
        axes.set_title(title)
        axes.set_xticks([SMALL, 10_000, 100_000, FULL], ["1k", "10k", "100k", "1.18M"])
        axes.grid(alpha=0.3)
    plot.axes[0].legend()
    plot.supxlabel("Products (the first 1,000 are real, the rest generated)")
    with rc_context({"svg.fonttype": "none"}):
        plot.savefig(path, metadata={"Date": None, "Creator": None})
