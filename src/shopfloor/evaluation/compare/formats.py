"""A comparison as a table of words, as flat records, and as LaTeX."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from string import ascii_lowercase
from typing import Any

from shopfloor.evaluation.display import MEASURES, measure, span
from shopfloor.evaluation.tables import ResultTable, latex_text, printable_line
from shopfloor.wording import counted, listed

# The measures that papers report. Tables show the differences of these alone.
MAIN_MEASURES = ("average_reward", "success_rate")
_LEAST_P_SHOWN = 0.001

Row = Mapping[str, Any]


def comparison_table(comparison: Mapping[str, Any]) -> ResultTable:
    """A comparison as a table. Its title says how each row is paired."""
    rows = comparison["runs"]
    has_seeds = any(row["seeds"] > 1 for row in rows)
    counts = ("tasks", "seeds") if has_seeds else ("tasks",)
    differing = MAIN_MEASURES if len(rows) > 1 else ()
    columns = ["Run", "Agent", *map(str.capitalize, counts), *MEASURES.values()]
    for name in differing:
        columns += [
            f"{MEASURES[name]} - A (95% interval)",
            "p (Holm)" if count_tests(rows) > 1 else "p",
            "Better/worse",
        ]
    lines = []
    for row in rows:
        cells = [printable_line(f"{row['label']}: {row['name'] or row['run']}"), printable_line(row["agent"])]
        cells += [f"{row[key]:,}" for key in counts]
        cells += [_value_cell(name, row[name]) for name in MEASURES]
        lines.append(cells + [cell for name in differing for cell in _difference_cells(name, row)])
    return ResultTable(_pairing(rows, [row["label"] for row in rows]), columns, lines)


def remark_lines(comparison: Mapping[str, Any]) -> list[str]:
    """What stands under the table: the notes, and then the warnings."""
    return [*comparison["notes"], *(f"Warning: {warning}" for warning in comparison["warnings"])]


def comparison_records(comparison: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A comparison for a spreadsheet: a record for each row, with one value in each cell."""
    records = []
    for row in comparison["runs"]:
        keys = ("label", "run", "agent", "tasks", "complete", "name", "seeds", "pairing", "paired_tasks")
        record = {key: row[key] for key in keys}
        for name in MEASURES:
            record[name] = row[name]["value"]
            for key in ("sd", "difference", "p_value", "adjusted_p_value", "tasks_better", "tasks_worse"):
                record[f"{name}_{key}"] = row[name].get(key)
            for key in ("interval", "bounds", "difference_interval", "difference_bounds"):
                record[f"{name}_{key}_low"], record[f"{name}_{key}_high"] = row[name].get(key) or (None, None)
        records.append(record | {"caveats": " ".join(row["caveats"])})
    return records


def count_tests(rows: Sequence[Row]) -> int:
    """How many rows are tested against the first."""
    return sum(row["pairing"] in ("paired", "unpaired") for row in rows)


def titles(rows: Sequence[Row]) -> list[str]:
    """What a paper calls each row: its name, or else its folder's. Where two are the same, the label follows."""
    names = [row["name"] or PurePath(row["run"]).name or row["run"] for row in rows]
    counts = Counter(names)
    return [f"{name} ({row['label']})" if counts[name] > 1 else name for name, row in zip(names, rows, strict=True)]


def trial_sentences(trial: int | None) -> list[str]:
    """The sentence that names the trial of a comparison, if it is of one."""
    return [] if trial is None else [f"Each run is taken as it stood in trial {trial:,}."]


def footnotes(rows: Sequence[Row]) -> dict[str, str]:
    """The mark of each of the rows' caveats. It is empty for one that holds of all rows."""
    counts = Counter(caveat for row in rows for caveat in row["caveats"])
    marks = {caveat: "" for caveat, count in counts.items() if count == len(rows)}
    for place, caveat in enumerate([caveat for caveat in counts if caveat not in marks]):
        marks[caveat] = ascii_lowercase[place] if place < len(ascii_lowercase) else str(place + 1)
    return marks


def marks_of(row: Row, marks: Mapping[str, str]) -> str:
    """A row's marks, such as `a,c`, from the `footnotes` of all rows."""
    return ",".join(mark for caveat, mark in marks.items() if mark and caveat in row["caveats"])


def latex_table(comparison: Mapping[str, Any]) -> str:
    """A comparison as a booktabs table. Intervals have a line of their own, so that it fits the width of a page."""
    rows = comparison["runs"]
    has_differences = len(rows) > 1
    head = ["", "Seeds"]
    for name in MAIN_MEASURES:
        head += [MEASURES[name], r"$\Delta$", "$p$"] if has_differences else [MEASURES[name]]
    marks = footnotes(rows)
    body: list[str] = []
    for title, row in zip(titles(rows), rows, strict=True):
        cells = [(latex_text(title) + _superscript(marks_of(row, marks)), ""), (str(row["seeds"]), "")]
        for name in MAIN_MEASURES:
            cells.append(_latex_value(row[name]))
            if has_differences:
                cells += _latex_difference(row[name])
        if body:
            body.append(r"\addlinespace")
        body.append(" & ".join(above for above, _ in cells) + r" \\[-2pt]")
        body.append(" & ".join(below and rf"{{\scriptsize {below}}}" for _, below in cells) + r" \\")
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}[t]",
        r"\centering\small\setlength{\tabcolsep}{3.5pt}",
        rf"\caption{{{_latex_caption(comparison)}}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{l{'c' * (len(head) - 1)}}}",
        r"\toprule",
        " & ".join(head) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _pairing(rows: Sequence[Row], names: Sequence[str]) -> str:
    """How the rows are paired with the first. Where that differs between them, each is named."""
    names_of_pairings = defaultdict(list)
    for name, row in zip(names[1:], rows[1:], strict=True):
        words = {
            "paired": f"paired on {counted(row['paired_tasks'], 'task')}",
            "unpaired": "not paired",
            "bounds": "not paired, because episodes are missing",
        }
        names_of_pairings[words[row["pairing"]]].append(name)
    if len(names_of_pairings) > 1:
        return "; ".join(f"{listed(named)}: {pairing}" for pairing, named in names_of_pairings.items())
    return next(iter(names_of_pairings), "one row, with nothing to pair").capitalize()


def _value_cell(name: str, each: Row) -> str:
    if each["value"] is None:
        return f"{span(name, each['bounds'])} (bounds)" if each["bounds"] else "-"
    cell = f"{measure(name, each['value'])} ({_interval_text(name, each['interval'])})"
    return cell if each["sd"] is None else f"{cell}, SD {measure(name, each['sd'])}"


def _difference_cells(name: str, row: Row) -> list[str]:
    each = row[name]
    if "difference" not in each:
        bounds = each.get("difference_bounds")
        return [f"{span(name, bounds, '+')} (bounds)" if bounds else "-", "-", "-"]
    interval = _interval_text(name, each["difference_interval"], "+")
    return [
        f"{measure(name, each['difference'], '+')} ({interval})",
        "-" if each["adjusted_p_value"] is None else f"{each['adjusted_p_value']:.2g}",
        f"{each['tasks_better']:,}/{each['tasks_worse']:,}" if row["pairing"] == "paired" else "-",
    ]


def _interval_text(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    return span(name, interval, sign) if interval else "no interval"


def _latex_value(each: Row) -> tuple[str, str]:
    """A measure, and what stands under it."""
    if each["value"] is None:
        return _latex_bounds(each["bounds"])
    spread = "" if each["sd"] is None else rf" \pm {_points(each['sd'])}"
    return f"${_points(each['value'])}{spread}$", _latex_interval(each["interval"])


def _latex_difference(each: Row) -> list[tuple[str, str]]:
    """A difference and its p-value, each with what stands under it."""
    if "difference" not in each:
        return [_latex_bounds(each.get("difference_bounds"), "+"), ("--", "")]
    difference = (f"${_points(each['difference'], '+')}$", _latex_interval(each["difference_interval"], "+"))
    p_value = each["adjusted_p_value"]
    if p_value is None:
        return [difference, ("--", "")]
    return [difference, (f"${{<}}{_LEAST_P_SHOWN}$" if p_value < _LEAST_P_SHOWN else f"${p_value:.3f}$", "")]


def _latex_interval(interval: Sequence[float] | None, sign: str = "") -> str:
    return f"$[{', '.join(_points(end, sign) for end in interval)}]$" if interval else ""


def _latex_bounds(bounds: Sequence[float] | None, sign: str = "") -> tuple[str, str]:
    if not bounds:
        return "--", ""
    return " to ".join(f"${_points(end, sign)}$" for end in bounds), "bounds"


def _points(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}.1f}"


def _superscript(marks: str) -> str:
    return marks and rf"\textsuperscript{{{marks}}}"


def _latex_caption(comparison: Mapping[str, Any]) -> str:
    rows = comparison["runs"]
    tasks = {row["tasks"] for row in rows}
    on_tasks = f" on {counted(tasks.pop(), 'task')}" if len(tasks) == 1 else ""
    sentences = [f"Score and success rate (SR){on_tasks}, times 100.", *trial_sentences(comparison["trial"])]
    if any(row["seeds"] > 1 for row in rows):
        sentences.append(r"Values are means $\pm$ the SD between seeds, with 95\% intervals over tasks and seeds.")
    else:
        sentences.append(r"Brackets hold 95\% intervals over tasks.")
    if len(rows) > 1:
        pairing = _pairing(rows, [latex_text(title) for title in titles(rows)])
        sentences += [r"$\Delta$ is the difference from the first row.", f"{pairing}."]
    if count_tests(rows) > 1:
        sentences.append(
            f"Each $p$ has Holm's correction for {count_tests(rows)} comparisons; no interval is adjusted."
        )
    if not all(row["complete"] for row in rows):
        sentences.append("Bounds count each missing episode as 0 and as 1.")
    sentences += [_superscript(mark) + latex_text(caveat) for caveat, mark in footnotes(rows).items()]
    return " ".join(sentences)
